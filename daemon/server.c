#include "server.h"

#include "base/array.h"
#include "load/sweep.h"
#include "requests/cells.h"
#include "requests/changes.h"
#include "requests/derived.h"
#include "requests/load_lists.h"
#include "session/arrivals.h"
#include "session/session.h"
#include "socket/listener.h"
#include "system/log.h"
#include "system/notify.h"
#include "system/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { ACCEPTS_A_STEP = 16 };

/* How long one step goes on with each kind of long work: admissions, chores and worlds. */
enum { LONG_WORK_NS = 250000 };

struct server {
    services services;
    loop loop;
    trace trace;
    spaces spaces;
    moves moves;
    worlds worlds;
    clients clients;
    changes changes;
    sessions sessions;
    arrivals arrivals;
    sweep sweep;

    listener *listener;
    int signals;
    uv_poll_t *signals_poll, *listener_poll, *control_poll;
    uint64_t watchdog_ns, watchdog_period_ns;
};

static uint64_t step_watchdog(server *server, uint64_t now_ns) {
    uint64_t period_ns = server->watchdog_period_ns;
    if (period_ns == 0)
        return NEVER_NS;
    if (now_ns >= server->watchdog_ns) {
        if (!loader_is_stuck(server->services.loader, now_ns - MIN(now_ns, period_ns)))
            notify_alive();
        server->watchdog_ns = now_ns + period_ns;
    }
    return server->watchdog_ns;
}

static uint64_t step_idle_exit(server *server, uint64_t now_ns) {
    uint64_t idle_ns = server->services.settings->idle_exit_ns;
    if (idle_ns == 0 || server->clients.count > 0 || server->arrivals.count > 0)
        return NEVER_NS;
    uint64_t due_ns = server->sessions.last_change_ns + idle_ns;
    if (due_ns <= now_ns)
        loop_stop(&server->loop);
    return due_ns;
}

static uint64_t step_sweep(server *server) {
    return sweep_step(&server->sweep, loader_arena(server->services.loader), server->services.store,
                      server->sessions.last_change_ns);
}

static uint64_t read_clock(store *store) {
    return store->now_ns = stopwatch_now_ns();
}

static void step_leases(store *store) {
    uint64_t stop_ns = read_clock(store) + LONG_WORK_NS;
    while (leases_due_ns(store) <= store->now_ns && store->now_ns < stop_ns) {
        leases_step(store);
        read_clock(store);
    }
}

/* It leaves no event untaken, since a failure that is to be retried must not be sent. */
static uint64_t step_worlds(server *server, store *store) {
    uint64_t stop_ns = read_clock(store) + LONG_WORK_NS;
    clients_take_events(&server->clients);
    do {
        uint64_t retry_due_ns = clients_retry(&server->clients);
        uint64_t derived_due_ns = derived_step(&server->clients);
        uint64_t worlds_due_ns = worlds_step(&server->worlds);
        uint64_t lists_due_ns = load_lists_step(&server->clients);
        if (!clients_take_events(&server->clients))
            return MIN(MIN(retry_due_ns, worlds_due_ns), MIN(lists_due_ns, derived_due_ns));
    } while (read_clock(store) < stop_ns);
    return 0;
}

static uint64_t step(void *user) {
    server *server = user;
    store *store = server->services.store;
    loader *loader = server->services.loader;
    step_leases(store);
    clients_take_events(&server->clients);
    connections_serve(&server->sessions.connections);
    loader_wake(loader);
    loop_do_chores(&server->loop, read_clock(store) + LONG_WORK_NS);
    uint64_t due_ns = reloader_step(server->services.reloader, store->now_ns);
    uint64_t worlds_due_ns = step_worlds(server, store);
    changes_step(&server->changes);
    loader_wake(loader);
    uint64_t connections_due_ns = connections_flush(&server->sessions.connections);

    uint64_t now_ns = read_clock(store);
    uint64_t dues_ns[] = {
        worlds_due_ns,
        connections_due_ns,
        server->clients.has_list_due || !list_empty(&server->clients.builders.undecided) ? 0
                                                                                         : NEVER_NS,
        loader_step(loader),
        leases_due_ns(store),
        step_watchdog(server, now_ns),
        step_idle_exit(server, now_ns),
        arrivals_step(&server->arrivals, now_ns),
        step_sweep(server),
        log_step(now_ns)};
    for (size_t i = 0; i < COUNT_OF(dues_ns); i++)
        due_ns = MIN(due_ns, dues_ns[i]);
    return due_ns;
}

static void use_snapshot(void *user, space *space) {
    server *server = user;
    if (space->id == 0)
        loader_configure(server->services.loader);
    sessions_use_snapshot(space);
    names_mark_all_stale(&server->clients.names, space);
    changes_step(&server->changes);
}

static bool is_compared(void *user) {
    return changes_are_told(&((server *)user)->changes);
}

static void note_reload(void *user) {
    sessions_note_reload(&((server *)user)->sessions);
}

static void note_parts_failed(void *user, space *space) {
    (void)user;
    sessions_note_parts_failed(space);
}

static void on_signal(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    server *server = poll->data;
    struct signalfd_siginfo signal;
    if (read(server->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP)
        reloader_reload(server->services.reloader);
    else
        loop_stop(&server->loop);
}

static void on_listener(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    server *server = poll->data;
    for (int socket, count = 0;
         count < ACCEPTS_A_STEP && (socket = listener_accept(server->listener)) >= 0; count++)
        arrivals_add(&server->arrivals, socket);
}

static void on_control(uv_poll_t *poll, int status, int events) {
    (void)events;
    server *server = poll->data;
    char packet[PROTOCOL_PACKET_BYTES];
    int socket = -1;
    ssize_t size = status == 0 ? packet_receive(CONTROL_SOCKET, packet, &socket) : 0;
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        loop_stop(&server->loop);
    else if (socket >= 0)
        arrivals_add(&server->arrivals, socket);
}

/* A handler could interrupt any thread, and the thread sanitizer loses a signal that it must put
 * off. A blocked signal waits in the kernel until the loop reads it. */
static int open_signals(void) {
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &taken, NULL);
    return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool handle_signals(server *server, error *error) {
    if (server->signals < 0)
        return FAIL(error, ASSETD_IO, "cannot handle signals: out of descriptors or memory");
    server->signals_poll =
        loop_poll(&server->loop, server->signals, UV_READABLE, on_signal, server);
    return server->signals_poll || fail_no_memory(error);
}

static bool listen_for_clients(server *server, const settings *settings, error *error) {
    loop *loop = &server->loop;
    if (settings->is_private &&
        !(server->control_poll = loop_poll(loop, CONTROL_SOCKET, UV_READABLE, on_control, server)))
        return FAIL(error, ASSETD_INVALID,
                    "--private is for the client library, which passes a socket");
    server->listener = listener_open(settings, error);
    if (!server->listener)
        return false;
    int socket = listener_descriptor(server->listener);
    return socket < 0 ||
           (server->listener_poll = loop_poll(loop, socket, UV_READABLE, on_listener, server)) ||
           fail_no_memory(error);
}

/* The last load from a replaced pack ends on the loop, and closing that file frees its blocks. */
static background *closing_background;

static void close_in_background(int descriptor) {
    background_close(closing_background, descriptor);
}

static bool open_parts(server *server, const settings *settings, error *error) {
    services *services = &server->services;
    *services = (struct services){.settings = settings,
                                  .started_ns = stopwatch_now_ns(),
                                  .loop = &server->loop,
                                  .trace = &server->trace,
                                  .spaces = &server->spaces,
                                  .moves = &server->moves,
                                  .worlds = &server->worlds,
                                  .clients = &server->clients};
    trace_init(&server->trace);
    moves_init(&server->moves);
    if (!loop_open(&server->loop, error) ||
        !(services->background = background_create(&server->loop, error)))
        return false;
    if (!(services->loader = loader_create(settings, services->background, &server->trace)))
        return fail_no_memory(error);
    services->store = loader_store(services->loader);
    closing_background = services->background;
    origin_close_with(close_in_background);
    clients_init(&server->clients, settings, services->loader, services->background,
                 &server->trace);
    changes_init(&server->changes, &server->clients, &server->loop);
    sessions_init(&server->sessions, services);
    arrivals_init(&server->arrivals, &server->sessions);
    server->spaces = (spaces){.settings = settings,
                              .background = services->background,
                              .published = use_snapshot,
                              .user = server};
    services->census_taker = census_taker_create(&server->clients, &server->loop);
    if (!(services->census_taker || fail_no_memory(error)) || !handle_signals(server, error) ||
        !loader_open(services->loader, &server->loop, error))
        return false;
    cells_init_worlds(&server->worlds, services->store);
    return spaces_open(&server->spaces, error);
}

server *server_open(settings *settings, int argc, char *const *argv, buffer *problems) {
    server *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    /* The other threads inherit these two. */
    thread_defer_to_games();
    made->signals = open_signals();
    made->watchdog_period_ns = notify_watchdog_ns();
    error error = {0};
    reloader_host host = {&made->loop, &made->spaces, &made->moves,     made,
                          is_compared, note_reload,   note_parts_failed};
    if (open_parts(made, settings, &error) &&
        (made->services.reloader = reloader_open(&host, settings, argc, argv, problems)) &&
        listen_for_clients(made, settings, &error)) {
        own_heap_trim();
        return made;
    }
    if (error.status)
        buffer_printf(problems, "%s\n", error.text);
    server_close(made);
    return NULL;
}

void server_run(server *server) {
    server->sessions.last_change_ns = stopwatch_now_ns();
    notify_ready();
    loop_run(&server->loop, step, server);
    notify_stopping();
    log_step(NEVER_NS);
}

/* The workers stop before any lease ends. Sessions cancel their tasks before those are waited for.
 */
static void close_parts(server *server) {
    services *services = &server->services;
    loader_stop(services->loader, server->clients.count > 0);
    /* The arena lasts as long as their views do, and its cache is of no use to them. */
    if (server->clients.count > 0)
        store_punch_unleased(services->store);
    arrivals_close(&server->arrivals);
    sessions_close_all(&server->sessions);
    background_stop(services->background);
    changes_free(&server->changes);
    while (!list_empty(&server->loop.chores))
        loop_do_chores(&server->loop, NEVER_NS);
    census_taker_destroy(services->census_taker);
    reloader_close(services->reloader);
    moves_free(&server->moves);
    space_release(server->spaces.own);
    clients_free(&server->clients);
    loader_close(services->loader);
    origin_close_with(NULL);
}

void server_close(server *server) {
    loop_unpoll(server->signals_poll);
    close(server->signals);
    loop_unpoll(server->listener_poll);
    loop_unpoll(server->control_poll);
    if (server->listener)
        listener_close(server->listener);
    if (server->services.loader)
        close_parts(server);
    loop_close(&server->loop);
    loader_destroy(server->services.loader);
    background_destroy(server->services.background);
    free(server);
}
