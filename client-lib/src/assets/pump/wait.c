#include "src/assets/pump/wait.h"

#include "src/assets/pump/connection.h"

/* A game that leaves a wait to take its turn stays outside the budget this long. So a loop of waits
 * tells the daemon once. */
#define LINGER_NS (100 * NS_PER_MS)

static void stop(pump_task *task) {
    waiter *stopped = CONTAINER_OF(task, waiter, task);
    list_remove(&task->in_client);
    stopped->set_waited(stopped, false);
}

static uint64_t stop_when_due(pump_task *task, uint64_t deadline_ns) {
    (void)deadline_ns;
    if (deadline_passed(task->due_ns))
        stop(task);
    return task->due_ns;
}

static void leave_list(pump_task *task) {
    list_remove(&task->in_client);
}

/* A caller who only looks has not given up its core. */
static turn look(waiter *waiter, assetd_client *client, int timeout_ms) {
    turn turn = waiter->whose_turn(waiter);
    if (turn == TURN_NOBODY || timeout_ms == 0)
        return turn;
    list_remove(&waiter->task.in_client);
    waiter->task =
        (pump_task){.due_ns = NEVER_NS, .is_wait = true, .run = stop_when_due, .end = leave_list};
    list_append(&client->tasks, &waiter->task.in_client);
    waiter->set_waited(waiter, true);
    return turn;
}

assetd_status waiter_wait(waiter *waiter, assetd_client *client, int timeout_ms) {
    uint64_t deadline_ns =
        timeout_ms < 0 ? NEVER_NS : stopwatch_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    turn turn = look(waiter, client, timeout_ms);
    assetd_status status;
    while ((status = client_pump_briefly(client)) <= ASSETD_PENDING &&
           (turn = look(waiter, client, timeout_ms)) == TURN_DAEMON &&
           !deadline_passed(deadline_ns))
        client_sleep(client, deadline_ns);
    if (turn != TURN_GAME && list_linked(&waiter->task.in_client))
        stop(&waiter->task);
    else if (timeout_ms != 0)
        waiter->task.due_ns = stopwatch_now_ns() + LINGER_NS;
    outbox_send(client, &client->main, 0);
    waker_update(client);
    return status > ASSETD_PENDING ? status : turn == TURN_NOBODY ? ASSETD_OK : ASSETD_PENDING;
}
