/* Making a client, its first connection, and its end, which waits for its last pin. */
#include "protocol/recording.h"
#include "src/assets/derived.h"
#include "src/assets/launch/launcher.h"
#include "src/assets/own_content.h"
#include "src/assets/pump/connection.h"
#include "src/assets/pump/inbox.h"
#include "src/assets/requests/mapping.h"
#include "src/assets/requests/pins.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_S = 3 };

static int open_recording(const char *name) {
    const char *file = secure_getenv(RECORDING_VARIABLE);
    int recording = file ? open(file, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK) : -1;
    if (!file || recording >= 0)
        return recording;
    error cause;
    error_set(&cause, ASSETD_IO, "%s cannot open %s: %m", name, file);
    struct sockaddr_un address = recording_address(file);
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender >= 0) {
        sendto(sender, cause.text, strlen(cause.text), 0, &address, sizeof address);
        close(sender);
    }
    return -1;
}

static assetd_client *create(const char *name) {
    assetd_client *client = client_count_forks() ? calloc(1, sizeof *client) : NULL;
    if (!client)
        return NULL;
    client->main.socket = client->waker.epoll = client->waker.timer = client->discard.descriptor =
        -1;
    client->streams.socket = client->streams.out_descriptor = -1;
    client->in_descriptor = client->main.out_descriptor = -1;
    client->waker.bell = -1;
    client->pins.users = client->pins.turns = 1;
    client->fork_depth = client_fork_depth;
    client->patience_ns = PATIENCE_S * NS_PER_S;
    client->handles.salt = hash_number(hash_number(stopwatch_now_ns()) ^ (uintptr_t)client);
    client->query.id = CLIENT_FIRST_QUERY_ID;
    snprintf(client->name, sizeof client->name, "%s", name ? name : program_invocation_short_name);
    client->recording = open_recording(client->name);
    list_init(&client->old_mappings);
    list_init(&client->requests);
    list_init(&client->released);
    list_init(&client->publishing);
    list_init(&client->events);
    list_init(&client->tasks);
    list_init(&client->main.queue);
    list_init(&client->streams.queue);
    list_init(&client->batch);
    return client;
}

static assetd_status aim(assetd_client *client, const assetd_options *options) {
    assetd_status status = client_check_reserved(client, options->reserved,
                                                 sizeof options->reserved, "assetd_options");
    if (status != ASSETD_OK)
        return status;
    bool has_settings = options->settings || options->config;
    bool is_private = has_settings || (!options->socket && (options->mounts || options->manifests));
    if (has_settings && options->socket)
        return client_fail(
            client, ASSETD_INVALID,
            "assetd_options names a socket, and also describes a private daemon: leave "
            "out `socket`, or `settings` and `config`");
    if (is_private && options->keep_version)
        return client_fail(client, ASSETD_INVALID,
                           "assetd_options.keep_version is for a shared daemon: set `socket`");
    if (is_private) {
        client->launcher = client_launcher_create(options, &client->error);
        return client->launcher ? ASSETD_OK : client->error.status;
    }
    const char *path = options->socket ? options->socket : secure_getenv("ASSETD_SOCKET");
    if (!options->socket && (!path || !*path))
        return client_fail(client, ASSETD_NO_DAEMON,
                           "no daemon is named: set $ASSETD_SOCKET or assetd_options.socket to a "
                           "running daemon's socket, or give `mounts` to start a private one");
    return greeting_address(path, &client->address, &client->error) &&
                   own_content_read(&client->own, options, &client->error)
               ? ASSETD_OK
               : client->error.status;
}

/* They follow the welcome at once. Left unread, they would make a new client look as if it had
 * work. */
static void await_counters(assetd_client *client) {
    uint64_t deadline_ns = stopwatch_now_ns() + client->patience_ns;
    while (client->state == CONNECTION_OPEN && client->local.counters_due &&
           !deadline_passed(deadline_ns)) {
        client_sleep(client, deadline_ns);
        inbox_receive(client, &client->main, deadline_ns);
    }
}

/* Until `retry_until_ns`, finding no daemon is taken to mean that it is between two lives. */
static assetd_status open_connection(assetd_client *client, uint64_t retry_until_ns) {
    uint64_t timeout_ns = client->patience_ns * GREETING_TIMEOUT_S / PATIENCE_S;
    uint64_t deadline_ns = stopwatch_now_ns() + timeout_ns;
    for (client->state = CONNECTION_WAITING;; client_sleep(client, deadline_ns)) {
        if (!connection_advance(client) && client->connection_error.status != ASSETD_PENDING &&
            (client->connection_error.status != ASSETD_NO_DAEMON ||
             deadline_passed(retry_until_ns)))
            return client_fail_with(client, &client->connection_error);
        if (client->state == CONNECTION_OPEN) {
            await_counters(client);
            return own_content_send(client);
        }
        if (!deadline_passed(deadline_ns))
            continue;
        if (!client->launcher)
            return client_fail(client, ASSETD_NO_DAEMON,
                               "the daemon at %s gave no answer in %u s; is it stopped?",
                               client->address.sun_path, (unsigned)(timeout_ns / NS_PER_S));
        if (client_launcher_is_stopped(client->launcher))
            return client_fail(client, ASSETD_NO_DAEMON, "a signal has stopped the private daemon");
        /* A private daemon cannot fail unseen, so it has all the time that its mounts need. */
        deadline_ns += timeout_ns;
    }
}

static void hang_up(assetd_client *client) {
    client->state = CONNECTION_NEVER_MADE;
    connection_close_socket(client);
    client_launcher_leave(client->launcher);
    client->launcher = NULL;
}

static assetd_status finish(assetd_client *client, assetd_status status) {
    client->connected = status == ASSETD_OK;
    client->backoff_ns = 0;
    if (status != ASSETD_OK) {
        client->connection_error = client->error;
        hang_up(client);
    }
    return status;
}

assetd_status assetd_connect(const assetd_options *options, assetd_client **client) {
    static const assetd_options defaults;
    if (!client)
        return ASSETD_INVALID;
    options = options ? options : &defaults;
    *client = create(options->name);
    if (!*client)
        return ASSETD_NO_MEMORY;
    assetd_status status = aim(*client, options);
    return finish(*client, status == ASSETD_OK ? open_connection(*client, 0) : status);
}

assetd_status assetd_connect_same(assetd_client *existing, assetd_client **client) {
    if (!client)
        return ASSETD_INVALID;
    *client = existing ? create(existing->name) : NULL;
    if (!*client)
        return ASSETD_NO_MEMORY;
    if (!existing->connected)
        return finish(*client, client_fail_with(*client, &existing->connection_error));
    if (!own_content_copy(&(*client)->own, &existing->own, &(*client)->error))
        return finish(*client, ASSETD_NO_MEMORY);
    (*client)->address = existing->address;
    (*client)->patience_ns = existing->patience_ns;
    (*client)->launcher = client_launcher_share(existing->launcher);
    uint64_t retry_until_ns = existing->launcher ? stopwatch_now_ns() + existing->patience_ns : 0;
    return finish(*client, open_connection(*client, retry_until_ns));
}

static void close_layers(assetd_client *client) {
    LIST_EACH (at, &client->tasks) {
        pump_task *task = CONTAINER_OF(at, pump_task, in_client);
        task->end(task);
    }
    if (client->layer)
        client->layer->close(client);
}

static void destroy(assetd_client *client) {
    hang_up(client);
    close_layers(client);
    if (client->layer)
        client->layer->end(client);
    if (client->waker.bell >= 0)
        close(client->waker.bell);
    client_requests_free(client);
    client_mapping_retire(client);
    local_forget(client);
    client_discard(client, -1);
    shared_index_drop(client, NEVER_NS);
    client_discard(client, -1);
    buffer_free(&client->spare_listing);
    buffer_free(&client->listing);
    if (client->recording >= 0)
        close(client->recording);
    free(client->entries);
    own_content_free(&client->own);
    free(client);
}

/* The daemon stops reading a client that does not read. What is unsent when it has been silent for
 * `patience_ns` keeps its bytes until the next unpin. */
static void send_releases(assetd_client *client, uint64_t patience_ns) {
    uint64_t deadline_ns = stopwatch_now_ns() + patience_ns;
    while (client->state == CONNECTION_OPEN && !client_is_forked(client)) {
        pins_collect(client, NEVER_NS);
        bool sent = outbox_send(client, &client->main, NEVER_NS);
        if (inbox_receive(client, &client->main, NEVER_NS) == INBOX_SOME || sent)
            deadline_ns = stopwatch_now_ns() + patience_ns;
        else if (!(client->main.out_blocked || client->local.mounts_outstanding) ||
                 deadline_passed(deadline_ns))
            return;
        else
            client_sleep(client, deadline_ns);
    }
}

/* Once the game has disconnected, the threads that unpin do the pump's work. One that finds another
 * at it leaves its turn to that one, so none waits. */
static void take_turns(assetd_client *client) {
    size_t turns;
    do {
        turns = client->pins.turns;
        send_releases(client, 0);
    } while (atomic_fetch_sub(&client->pins.turns, turns) > turns);
}

/* The socket keeps the leases of the pins, and the mappings keep their bytes if the daemon ends. */
static void leave_to_pins(assetd_client *client) {
    close_layers(client);
    if (client->stream_socket != STREAM_SOCKET_UNWANTED)
        outbox_set_stream_socket(client, -1);
    if (client->bursting)
        assetd_burst(client, false);
    pins_release_others(client);
    local_mounts_changed(client); /* its answer shows that the daemon has come past the releases */
    send_releases(client, client->patience_ns);
    client_launcher_leave(client->launcher);
    client->launcher = NULL;
    take_turns(client);
}

void assetd_disconnect(assetd_client *client) {
    if (!client)
        return;
    derived_await_published(client, NULL);
    /* First, since a forked child shares the epoll set and the timer with its parent. */
    waker_close(&client->waker);
    if (client->pins.users > 1)
        leave_to_pins(client);
    if (--client->pins.users == 0)
        destroy(client);
}

void assetd_unpin(assetd_pinned *pin) {
    if (!pin)
        return;
    assetd_client *client = pin->client;
    pins_end(pin);
    if (client->pins.turns++ == 0)
        take_turns(client);
    if (--client->pins.users == 0)
        destroy(client);
}
