#include "server/session.h"

#include "base/array.h"
#include "server/notify.h"
#include "server/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { ACCEPTS_A_STEP = 16 };

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

uv_poll_t *server_poll(server *server, int descriptor, int events, uv_poll_cb callback,
                       void *data) {
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll || uv_poll_init(&server->loop, poll, descriptor) != 0) {
        free(poll);
        return NULL;
    }
    poll->data = data;
    uv_poll_start(poll, events, callback);
    return poll;
}

void server_unpoll(uv_poll_t *poll) {
    if (poll)
        uv_close((uv_handle_t *)poll, free_handle);
}

void server_configure(server *server) {
    const settings *settings = &server->settings;
    store_configure(&server->store, &(store_settings){.tick_hz = settings->tick_hz,
                                                      .load_ns = settings->load_ns,
                                                      .unload_ns = settings->unload_ns,
                                                      .spare_ns = settings->spare_ns,
                                                      .most_refs = settings->max_leases});
    server->store.unbudgeted = server->bursting_count > 0;
    workers_configure(server->workers, settings->tick_hz, settings->load_ns,
                      server->store.unbudgeted);
}

static void on_hurry(uv_idle_t *idle) {
    (void)idle;
}

/* libuv's timers count whole milliseconds from a cached clock, so this is an absolute timerfd. */
static void wake_at(server *server, uint64_t due_ns) {
    if (due_ns <= server->store.now_ns || !list_empty(&server->busy_sessions)) {
        uv_idle_start(&server->hurry, on_hurry);
        return;
    }
    uv_idle_stop(&server->hurry);
    if (due_ns == server->timer_ns)
        return;
    server->timer_ns = due_ns;
    struct itimerspec when = {.it_value = stopwatch_timespec(due_ns == NEVER_NS ? 0 : due_ns)};
    timerfd_settime(server->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static uint64_t step_watchdog(server *server) {
    uint64_t period_ns = server->watchdog_period_ns, now_ns = server->store.now_ns;
    if (period_ns == 0)
        return NEVER_NS;
    if (now_ns >= server->watchdog_ns) {
        if (!workers_stuck(server->workers, now_ns - MIN(now_ns, period_ns)))
            notify_alive();
        server->watchdog_ns = now_ns + period_ns;
    }
    return server->watchdog_ns;
}

static uint64_t step_idle_exit(server *server) {
    if (server->settings.idle_exit_ns == 0 || server->session_count > 0)
        return NEVER_NS;
    uint64_t due_ns = server->last_client_ns + server->settings.idle_exit_ns;
    if (due_ns <= server->store.now_ns)
        uv_stop(&server->loop);
    return due_ns;
}

static void server_step(uv_prepare_t *step) {
    server *server = step->data;
    server->store.now_ns = stopwatch_now_ns();
    sessions_serve(server);
    uint64_t due_ns = content_step(server), worlds_due_ns, retry_due_ns;
    requests_take_events(server);
    do {
        retry_due_ns = requests_retry(server, false);
        worlds_due_ns = worlds_step(&server->worlds);
    } while (requests_take_events(server));
    workers_wake(server->workers);
    uint64_t sessions_due_ns = sessions_flush(server);

    server->store.now_ns = stopwatch_now_ns();
    uint64_t dues_ns[] = {worlds_due_ns,         retry_due_ns,
                          sessions_due_ns,       store_step(&server->store),
                          step_watchdog(server), step_idle_exit(server)};
    workers_wake(server->workers);
    for (size_t i = 0; i < COUNT_OF(dues_ns); i++)
        due_ns = MIN(due_ns, dues_ns[i]);
    wake_at(server, due_ns);
}

static void on_timer(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    server *server = poll->data;
    uint64_t count;
    if (read(server->timer, &count, sizeof count) > 0)
        server->timer_ns = NEVER_NS;
}

static void on_events(uv_async_t *events) {
    loading_collect(events->data);
}

static void on_signal(uv_signal_t *handle, int number) {
    if (number == SIGHUP)
        content_reload_all(handle->data);
    else
        uv_stop(handle->loop);
}

static void on_listener(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    server *server = poll->data;
    for (int socket, count = 0;
         count < ACCEPTS_A_STEP && (socket = listener_accept(server->listener)) >= 0; count++)
        session_open(server, socket);
}

static void on_control(uv_poll_t *poll, int status, int events) {
    (void)events;
    char packet[PROTOCOL_PACKET_BYTES];
    int socket = -1;
    ssize_t size = status == 0 ? packet_receive(CONTROL_SOCKET, packet, &socket) : 0;
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        uv_stop(poll->loop);
    else if (socket >= 0)
        session_open(poll->data, socket);
}

static bool open_loop(server *server, error *error) {
    int code = uv_loop_init(&server->loop);
    server->has_loop = code == 0;
    if (code || (code = uv_async_init(&server->loop, &server->events, on_events)))
        return FAIL(error, ASSETD_IO, "cannot start the event loop: %s", uv_strerror(code));
    server->events.data = server->step.data = server;
    uv_idle_init(&server->loop, &server->hurry);
    uv_prepare_init(&server->loop, &server->step);
    static const int numbers[COUNT_OF(server->signals)] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        server->signals[i].data = server;
        if ((code = uv_signal_init(&server->loop, &server->signals[i])) ||
            (code = uv_signal_start(&server->signals[i], on_signal, numbers[i])))
            return FAIL(error, ASSETD_IO, "cannot handle signals: %s", uv_strerror(code));
    }
    server->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (server->timer < 0)
        return FAIL(error, ASSETD_IO, "cannot make a timer: %s", strerror(errno));
    server->timer_poll = server_poll(server, server->timer, UV_READABLE, on_timer, server);
    return server->timer_poll || fail_no_memory(error);
}

static bool open_doors(server *server, error *error) {
    if (server->settings.is_private &&
        !(server->control_poll =
              server_poll(server, CONTROL_SOCKET, UV_READABLE, on_control, server)))
        return FAIL(error, ASSETD_INVALID,
                    "--private is for the client library, which passes a socket");
    server->listener = listener_open(&server->settings, error);
    if (!server->listener)
        return false;
    int socket = listener_descriptor(server->listener);
    return socket < 0 ||
           (server->listener_poll =
                server_poll(server, socket, UV_READABLE, on_listener, server)) ||
           fail_no_memory(error);
}

bool server_open(server *server, buffer *problems) {
    list_init(&server->mounts);
    list_init(&server->retrying);
    list_init(&server->sessions);
    list_init(&server->busy_sessions);
    list_init(&server->resting_sessions);
    trace_init(&server->trace);
    /* The workers inherit this. */
    thread_defer_to_games();
    cells_init(server);
    server->timer = server->arena.file = server->arena.read_only = -1;
    server->timer_ns = NEVER_NS;
    server->watchdog_period_ns = notify_watchdog_ns();

    error error = {0};
    if (open_loop(server, &error) && content_open(server, problems) &&
        loading_open(server, &error) && open_doors(server, &error))
        return true;
    if (error.status)
        buffer_printf(problems, "%s\n", error.text);
    return false;
}

void server_run(server *server) {
    server_configure(server);
    server->started_ns = server->last_client_ns = stopwatch_now_ns();
    uv_prepare_start(&server->step, server_step);
    notify_ready();
    uv_run(&server->loop, UV_RUN_DEFAULT);
    notify_stopping();
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* The workers stop before any lease ends, and nothing is punched: games go on reading. */
void server_close(server *server) {
    server_unpoll(server->listener_poll);
    server_unpoll(server->control_poll);
    server_unpoll(server->timer_poll);
    if (server->listener)
        listener_close(server->listener);
    if (server->workers) {
        workers_stop(server->workers);
        loading_collect(server);
        LIST_EACH (link, &server->sessions)
            session_close(CONTAINER_OF(link, session, in_server));
        workers_destroy(server->workers);
    }
    if (server->has_store)
        store_free(&server->store);
    arena_close(&server->arena);
    content_close(server);
    if (server->has_loop) {
        uv_walk(&server->loop, close_handle, NULL);
        uv_run(&server->loop, UV_RUN_DEFAULT);
        uv_loop_close(&server->loop);
    }
    if (server->timer >= 0)
        close(server->timer);
}
