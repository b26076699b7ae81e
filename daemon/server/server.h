/* The daemon: one libuv loop that joins the core to sockets, content, the arena and the workers.
 *
 * Callbacks only take in what happened. server_step, which runs before each wait, acts on it in one
 * fixed order, so nothing is re-entered and answers leave in batches. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "content/manifest.h"
#include "content/watch.h"
#include "core/world.h"
#include "server/listener.h"
#include "server/own_heap.h"
#include "server/workers.h"

enum { CONTROL_SOCKET = 3 };

/* What is being served. A reload builds the new one whole before it replaces the old. */
typedef struct content {
    catalog *catalog;
    manifest *manifest;
    cell_index cell_index;
    watch *watch; /* or NULL */
} content;

typedef struct server {
    int argc;
    char *const *argv;
    settings settings;
    content content;
    error reload_error;   /* of the last reload, if it has a status */
    bool manifest_behind; /* the one on disk was refused */
    list mounts;          /* the requests of mounts that games have added, lowest first */

    arena arena;
    store store;
    worlds worlds;
    workers *workers;
    list retrying; /* requests whose files were changing under them */

    listener *listener;
    list sessions, busy_sessions, resting_sessions;
    uint64_t served_id, served_ns,
        other_served_ns; /* the last session served, and the one before */
    size_t session_count, bursting_count;
    uint64_t next_session_id;

    uv_loop_t loop;
    uv_prepare_t step;
    uv_idle_t hurry; /* keeps the loop from sleeping */
    uv_async_t events;
    uv_signal_t signals[3];
    uv_poll_t *listener_poll, *control_poll, *timer_poll, *watch_poll;
    int timer;
    uint64_t timer_ns, watchdog_ns, watchdog_period_ns, started_ns, last_client_ns;
    bool has_loop, has_store;

    trace trace;
    meter unload_meter;
    uint64_t loads, loaded_bytes, load_failures, reloads;
} server;

/* server.c. Fill in the arguments and the settings. Close it even if it fails to open. */
bool server_open(server *server, buffer *problems);
void server_run(server *server);
void server_close(server *server);

/* Hands the settings, and burst mode, to the core and the workers. */
void server_configure(server *server);

/* Calls back on `events` until server_unpoll, which accepts NULL. Gives NULL on failure. */
uv_poll_t *server_poll(server *server, int descriptor, int events, uv_poll_cb callback, void *data);
void server_unpoll(uv_poll_t *poll);

/* loading.c: what the store asks of its host, and what comes back from the workers. */
bool loading_open(server *server, error *error);
void loading_collect(server *server);

/* content.c */
bool content_open(server *server, buffer *problems);
void content_close(server *server);

/* For SIGHUP: reads the settings and all content again. Bad ones leave the old in force. */
void content_reload_all(server *server);

/* Applies changes on disk that are due. Gives the time when more are, or NEVER_NS. */
uint64_t content_step(server *server);

/* As catalog_mount, and logs the names that the mount cannot serve. */
bool content_mount(catalog *catalog, const char *spec, uint32_t *id, error *error);

/* After a mount or an unmount. */
void content_remounted(server *server);

/* report.c */
json_t *report_status(server *server, const void *asker);
json_t *report_why(server *server, const char *path, error *error);

#endif
