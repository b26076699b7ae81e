#include "system/loop.h"

#include "base/stopwatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

uv_poll_t *loop_poll(loop *loop, int descriptor, int events, uv_poll_cb callback, void *data) {
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll || uv_poll_init(&loop->uv, poll, descriptor) != 0) {
        free(poll);
        return NULL;
    }
    poll->data = data;
    uv_poll_start(poll, events, callback);
    return poll;
}

void loop_unpoll(uv_poll_t *poll) {
    if (poll)
        uv_close((uv_handle_t *)poll, free_handle);
}

static bool check_start(int code, error *error) {
    return code == 0 ||
           FAIL(error, ASSETD_IO, "cannot start the event loop: %s", uv_strerror(code));
}

bool loop_add_async(loop *loop, uv_async_t *async, uv_async_cb callback, void *data, error *error) {
    async->data = data;
    return check_start(uv_async_init(&loop->uv, async, callback), error);
}

void loop_add_chore(loop *loop, chore *chore) {
    if (!list_linked(&chore->in_loop))
        list_append(&loop->chores, &chore->in_loop);
}

void loop_do_chores(loop *loop, uint64_t stop_ns) {
    for (list *link; (link = list_take(&loop->chores));) {
        chore *next = CONTAINER_OF(link, chore, in_loop);
        chore_result result = next->step(next);
        if (result != CHORE_DONE)
            loop_add_chore(loop, next);
        if (result == CHORE_YIELD || stopwatch_now_ns() >= stop_ns)
            return;
    }
}

static void on_hurry(uv_idle_t *idle) {
    (void)idle;
}

static void on_timer(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    loop *loop = poll->data;
    uint64_t count;
    if (read(loop->timer, &count, sizeof count) > 0)
        loop->timer_ns = NEVER_NS;
}

/* libuv's timers count whole milliseconds from a cached clock, so this is an absolute timerfd. */
static void before_wait(uv_prepare_t *handle) {
    loop *loop = handle->data;
    uint64_t due_ns = loop->step(loop->user);
    if (!list_empty(&loop->chores) || (due_ns != NEVER_NS && due_ns <= stopwatch_now_ns())) {
        uv_idle_start(&loop->hurry, on_hurry);
        return;
    }
    uv_idle_stop(&loop->hurry);
    if (due_ns == loop->timer_ns)
        return;
    loop->timer_ns = due_ns;
    struct itimerspec when = {.it_value = stopwatch_timespec(due_ns == NEVER_NS ? 0 : due_ns)};
    timerfd_settime(loop->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

bool loop_open(loop *loop, error *error) {
    *loop = (struct loop){.timer_ns = NEVER_NS, .before_wait.data = loop};
    list_init(&loop->chores);
    if (!(loop->is_open = check_start(uv_loop_init(&loop->uv), error)))
        return false;
    uv_idle_init(&loop->uv, &loop->hurry);
    uv_prepare_init(&loop->uv, &loop->before_wait);
    loop->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (loop->timer < 0)
        return FAIL(error, ASSETD_IO, "cannot make a timer: %s", strerror(errno));
    loop->timer_poll = loop_poll(loop, loop->timer, UV_READABLE, on_timer, loop);
    return loop->timer_poll || fail_no_memory(error);
}

void loop_run(loop *loop, loop_step *step, void *user) {
    loop->step = step;
    loop->user = user;
    uv_prepare_start(&loop->before_wait, before_wait);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_stop(loop *loop) {
    uv_stop(&loop->uv);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_close(loop *loop) {
    if (!loop->is_open)
        return;
    loop_unpoll(loop->timer_poll);
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    if (loop->timer >= 0)
        close(loop->timer);
}
