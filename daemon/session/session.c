#include "session/session.h"

#include "base/text.h"
#include "requests/answers.h"
#include "requests/cells.h"
#include "requests/load_lists.h"
#include "requests/quota.h"
#include "session/own_stack.h"
#include "session/query.h"
#include "system/descriptors.h"
#include "system/log.h"
#include "system/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client that held this many leaves enough free heap to be worth returning. */
enum { MANY_REQUESTS = 4096 };

typedef struct session {
    const services *services;
    client client;
    cells cells;
    queries queries;
    index_waiter index;
    own_stack stack;
    bool is_greeted, is_closed;
    bool has_reload_unsent, has_parts_unsent; /* that the daemon's content failed, or its own */

    /* What the next message waits for, beside a query and a request that is starting. */
    chore ending;
    request *released;

    bool wants_stream_socket;
    connection *streams; /* or NULL */

    connection connection; /* last, since most of it stays untouched */
} session;

static session *session_of(const connection *connection) {
    return connection->owner;
}

static bool is_for_streams(const connection *connection) {
    return connection == session_of(connection)->streams;
}

static void wake(client *client) {
    session *session = CONTAINER_OF(client, struct session, client);
    connection_mark_dirty(&session->connection);
    if (session->streams && !list_empty(&client->unsent_passing))
        connection_mark_dirty(session->streams);
}

static bool greet(session *session, const message *hello, error *error) {
    const services *services = session->services;
    if (hello->text_bytes > 0)
        text_printable(session->client.name, sizeof session->client.name, hello->text);
    const arena *arena = loader_arena(services->loader);
    message welcome = {
        .type = MESSAGE_WELCOME,
        .welcome = {.arena_bytes = arena->size_bytes, .watches = services->settings->watch}};
    int file = arena_reopen(arena->file, O_RDONLY);
    bool sent = file >= 0 && connection_send_descriptor(&session->connection, &welcome, file) &&
                space_send_counters(session->client.space, &session->connection);
    int code = errno;
    if (file >= 0)
        close(file);
    if (!sent && code != EPIPE)
        return FAIL(error, ASSETD_IO, "cannot send the arena: %s", strerror(code));
    session->is_greeted = true;
    return true;
}

static urgency urgency_of(const store *store, const message *message) {
    uint64_t deadline_ns = message->acquire.deadline_ms * NS_PER_MS;
    return (urgency){.waited = message->acquire.flags & ACQUIRE_WAITED,
                     .priority = message->acquire.priority,
                     .deadline_ns = deadline_ns ? store->now_ns + deadline_ns : NEVER_NS};
}

static size_t real_request_count(const client *client) {
    return client->by_id.count - client->account.prefetch_count;
}

static limit passed_limit(session *session) {
    if (real_request_count(&session->client) > session->services->settings->max_leases)
        return LIMIT_LEASES;
    return leases_fit_heap(session->services->store, &session->client.account);
}

static bool allow(session *session, request *request, const message *message, error *error) {
    const request_spec *spec = &request->name->spec;
    if (spec->kind > LEASE_LOAD_LIST || spec->form > FORM_TEXTURE ||
        (spec->range.is_set && (spec->form == FORM_IMAGE || spec->form == FORM_TEXTURE)) ||
        !is_sound_format(spec->delivery.rate_hz, spec->delivery.channels))
        return FAIL(error, ASSETD_UNSUPPORTED, "%s: there is no such kind of request",
                    request_text(request));
    return request_kind(request) != LEASE_MOUNT ||
           own_stack_add(&session->stack, request, message, error);
}

static bool check_id(const session *session, uint64_t id, error *error) {
    return (id != 0 && !(id & PROTOCOL_DAEMON_ID) && !request_find(&session->client, id)) ||
           FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": that id is not free", id);
}

static request_spec spec_of(const session *session, const message *message) {
    request_spec spec = {.kind = message->acquire.kind,
                         .delivery = message->acquire.delivery,
                         .name = message->text};
    if (spec.kind == LEASE_ASSET)
        spec.form = message->acquire.form;
    if (spec.kind == LEASE_ASSET && (message->acquire.flags & ACQUIRE_RANGE))
        spec.range = (asked_range){true, message->acquire.flags & ACQUIRE_STREAMED,
                                   message->acquire.offset_bytes, message->acquire.size_bytes};
    if (spec.kind == LEASE_CELL)
        spec.delivery = cells_delivery(&session->cells, message->acquire.world);
    return spec;
}

static bool acquire(session *session, const message *message, bool is_passing, error *error) {
    store *store = session->services->store;
    uint64_t id = message->acquire.id;
    request_spec spec = spec_of(session, message);
    bool restored = message->acquire.flags & ACQUIRE_RESTORED;
    if (!check_id(session, id, error))
        return false;
    if (spec.kind == LEASE_CELL && !restored)
        return FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": a cell comes by a world", id);
    request *request = request_create(&session->client, id, &spec, urgency_of(store, message));
    if (!request)
        return fail_no_memory(error);
    request->lease.is_passing = is_passing;
    if (message->acquire.flags & ACQUIRE_NO_WAIT)
        request->lease.patience = PATIENCE_NONE;
    if (message->acquire.flags & ACQUIRE_PIN)
        lease_mark_pin(&request->lease);
    else
        load_lists_note_use(&session->client, &spec);
    limit passed = passed_limit(session);
    if (passed) {
        lease_refuse(store, &request->lease, passed);
    } else if (!allow(session, request, message, error)) {
        lease_fail(store, &request->lease, error->status, error->text);
    } else if (spec.kind == LEASE_LOAD_LIST) {
        request->sent.ready = restored;
        load_list_open(request, message->acquire.offset_bytes);
    } else if (restored) {
        request->has_failed = message->acquire.flags & ACQUIRE_FAILED;
        request_restore(request, spec.kind == LEASE_MOUNT ? 0 : message->acquire.version);
        return spec.kind != LEASE_CELL || cells_restore(&session->cells, request, message, error);
    } else if (spec.kind != LEASE_MOUNT) {
        lease_acquire(store, &request->lease);
    }
    return true;
}

/* The first of a lease's blobs is the request's own bytes, except in a group. */
static size_t index_of(const request *request, uint32_t member) {
    return member == COPY_OWN ? 0 : (size_t)member + (request_kind(request) != LEASE_GROUP);
}

/* The client reads these bytes already, so a copy cannot be refused as a request can. A failure
 * breaks the client off, which keeps the lease that it copied from. */
static bool copy(session *session, const message *message, error *error) {
    client *client = &session->client;
    uint64_t id = message->copy.id;
    request *from = request_find(client, message->copy.from);
    if (!check_id(session, id, error))
        return false;
    if (!from || from->lease.state != LEASE_READY)
        return FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": it copies no ready lease", id);
    bool whole = message->copy.member == COPY_WHOLE;
    size_t index = index_of(from, message->copy.member);
    if (whole ? request_kind(from) >= LEASE_CELL || from->lease.dropped_bytes ||
                    from->lease.ref_count > PROTOCOL_COPIED_ASSETS
              : !lease_holds(&from->lease, index))
        return FAIL(error, ASSETD_PROTOCOL, "request %" PRIu64 ": that cannot be copied", id);
    /* Twice the limit, since the client cannot count what it has yet to hear of. */
    uint64_t most_leases = 2 * session->services->settings->max_leases;
    const account *account = &client->account;
    if (account->held[TIER_REAL].refs - account->claimed_refs >= most_leases ||
        real_request_count(client) >= most_leases)
        return quota_refuse(client, LIMIT_LEASES, request_text(from), error);
    request_spec spec = from->name->spec;
    if (!whole) {
        recipe recipe = from->lease.refs[index].blob->key.recipe;
        spec = (request_spec){.kind = LEASE_ASSET,
                              .form = recipe.form,
                              .delivery = {.channels = recipe.channels,
                                           .rate_hz = recipe.rate_hz,
                                           .max_side = recipe.max_side,
                                           .linear = recipe.linear},
                              .name = message->text};
    }
    request *made = request_create(client, id, &spec, from->lease.urgency);
    if (made && (whole ? request_copy(made, from) : request_copy_member(made, from, index))) {
        if (message->copy.is_pin)
            lease_mark_pin(&made->lease);
        else
            load_lists_note_use(client, &spec);
        if (from->lease.is_listed)
            load_list_count_copy(from);
        return true;
    }
    if (made)
        request_destroy(made);
    return fail_no_memory(error);
}

static void free_session(session *session) {
    const services *services = session->services;
    bool was_large = session->client.by_id.capacity >= MANY_REQUESTS;
    client_free(&session->client);
    free(session->streams);
    free(session);
    leases_end_draining(services->store);
    if (was_large)
        background_trim_heap(services->background);
}

/* Ends a released request, the worlds and lists that are closing, and after a hang-up everything.
 */
static chore_result end_step(chore *chore) {
    session *session = CONTAINER_OF(chore, struct session, ending);
    if (session->released && !request_destroy_step(session->released))
        return CHORE_MORE;
    session->released = NULL;
    if (!load_lists_close_step(&session->client, session->is_closed) ||
        !cells_close_step(&session->cells))
        return CHORE_MORE;
    if (!session->is_closed) {
        connection_mark_dirty(&session->connection);
        return CHORE_DONE;
    }
    const store *store = session->services->store;
    size_t work = 0;
    LIST_EACH (link, &session->client.requests) {
        request *each = CONTAINER_OF(link, request, in_client);
        work += 1 + each->lease.ref_count;
        if (!request_destroy_step(each) || work >= store->settings.step_items)
            return CHORE_MORE;
    }
    free_session(session);
    return CHORE_DONE;
}

/* Most things end in their first step, and never become a chore. */
static void begin_ending(session *session) {
    list_remove(&session->ending.in_loop);
    loop *loop = session->services->loop;
    if (end_step(&session->ending) != CHORE_DONE)
        loop_add_chore(loop, &session->ending);
}

static void release(session *session, request *request) {
    if (request->lease.cell) {
        cell_state_confirm(request->lease.cell);
        return;
    }
    if (request_kind(request) == LEASE_MOUNT)
        own_stack_remove(&session->stack, request);
    if (request->load_list)
        load_list_close(request->load_list);
    else
        session->released = request;
    begin_ending(session);
}

static void set_burst(session *session, bool on) {
    session->client.account.lane.unbudgeted = on && session->services->settings->burst == BURST_OWN;
    if (on != session->client.burst)
        loader_count_burst(session->services->loader, on);
    session->client.burst = on;
}

static void see_descriptor(connection *connection, int descriptor) {
    loader *loader = session_of(connection)->services->loader;
    old_arenas_add(loader_old_arenas(loader), loader_arena(loader), descriptor);
    own_stack_see_descriptor(&session_of(connection)->stack, descriptor);
}

static void add_old_place(const services *services, request *request, const message *message) {
    old_books *old = old_arenas_find(loader_old_arenas(services->loader), message->old_place.inode);
    range place = {message->old_place.offset, message->old_place.size_bytes};
    if (old && place.size_bytes > 0 && request->restored && request->lease.state == LEASE_IDLE &&
        request_kind(request) != LEASE_MOUNT)
        lease_add_old(services->store, &request->lease,
                      index_of(request, message->old_place.member), old, place,
                      message->old_place.path_hash);
}

/* A message about a request may cross the news that it has ended, so an unknown id is no error.
 * A prefetch belongs to its cell or its list. */
static void handle_for_request(session *session, const message *message) {
    store *store = session->services->store;
    request *request = request_find(&session->client, message->lease.id);
    if (!request || request->lease.prefetch || request->lease.is_listed)
        return;
    if (message->type == MESSAGE_RELEASE) {
        release(session, request);
    } else if (message->type == MESSAGE_OLD_PLACE) {
        add_old_place(session->services, request, message);
    } else if (message->type == MESSAGE_DROP) {
        if (request->sent.ready && message->copy.member < COPY_OWN)
            lease_drop(store, &request->lease, index_of(request, message->copy.member));
    } else if (message->type == MESSAGE_RESCHEDULE) {
        if (!request->lease.cell) /* its world decides */
            lease_reschedule(store, &request->lease, urgency_of(store, message));
        if (request->load_list)
            load_list_reschedule(request->load_list);
    } else {
        request->pool.reported = true;
        request->pool.live = message->pool.live;
        request->pool.idle = message->pool.idle;
        request->pool.misses = message->pool.misses;
    }
}

/* These may come in the middle of any other message's work, so each is done in one step. */
static bool dispatch_passing(session *session, const message *message, error *error) {
    if (message->type == MESSAGE_ACQUIRE && spec_of(session, message).range.is_streamed)
        return acquire(session, message, true, error);
    if (message->type != MESSAGE_RELEASE && message->type != MESSAGE_RESCHEDULE)
        return FAIL(error, ASSETD_PROTOCOL, "the stream socket takes only streamed ranges");
    request *range = request_find(&session->client, message->lease.id);
    if (!range || !range->name->spec.range.is_streamed || range->restored)
        return true;
    if (message->type == MESSAGE_RELEASE)
        request_destroy(range);
    else
        handle_for_request(session, message);
    return true;
}

static bool dispatch(session *session, const message *message, error *error) {
    if (!session->is_greeted)
        return greet(session, message, error);
    switch (message->type) {
    case MESSAGE_ACQUIRE:
        return acquire(session, message, false, error);
    case MESSAGE_COPY:
        return copy(session, message, error);
    case MESSAGE_RELEASE:
    case MESSAGE_RESCHEDULE:
    case MESSAGE_POOL:
    case MESSAGE_OLD_PLACE:
    case MESSAGE_DROP:
        handle_for_request(session, message);
        return true;
    case MESSAGE_PRESENT: /* any message says that */
    case MESSAGE_DISCARD: /* its descriptor was taken with the packet */
        return true;
    case MESSAGE_BURST:
        set_burst(session, message->toggle.on);
        return true;
    case MESSAGE_QUERY:
        return queries_begin(&session->queries, message) || fail_no_memory(error);
    case MESSAGE_WANT_INDEX:
        session->index.is_waiting = true;
        return true;
    case MESSAGE_WANT_STREAM_SOCKET:
        session->wants_stream_socket = true;
        return true;
    case MESSAGE_WORLD_OPEN:
    case MESSAGE_WORLD_CLOSE:
    case MESSAGE_FOCUS:
    case MESSAGE_LEVEL:
    case MESSAGE_WORLD_APPLY:
        if (!cells_handle(&session->cells, message, error))
            return false;
        if (message->type == MESSAGE_WORLD_CLOSE)
            begin_ending(session);
        return true;
    default:
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: no request has the type %u",
                    (unsigned)message->type);
    }
}

/* A copy, a level and a focus point have no answer that could refuse them. So a client that they
 * take to twice a limit on the heap is broken off. */
static bool handle(connection *connection, const message *message, error *error) {
    client *client = &session_of(connection)->client;
    uint64_t had_bytes = client->account.own_heap_bytes;
    leases_hear(client->clients->store, &client->account);
    if (message->text_bytes > PROTOCOL_NAME_BYTES && session_of(connection)->is_greeted)
        return FAIL(error, ASSETD_LIMIT, "a name of %zu bytes is past the limit of %d",
                    message->text_bytes, PROTOCOL_NAME_BYTES);
    if (is_for_streams(connection))
        return dispatch_passing(session_of(connection), message, error);
    if (!dispatch(session_of(connection), message, error))
        return false;
    if (message->type == MESSAGE_ACQUIRE || message->type == MESSAGE_QUERY ||
        client->account.own_heap_bytes <= had_bytes)
        return true;
    limit passed = account_heap_limit(client->clients->store, &client->account, HEAP_DOUBLE);
    return !passed || quota_refuse(client, passed, "a copy, a level or a focus point", error);
}

static bool is_ready(const connection *connection) {
    const session *session = session_of(connection);
    if (is_for_streams(connection))
        return true;
    return client_is_settled(&session->client) && !session->queries.current &&
           own_stack_is_settled(&session->stack) && !list_linked(&session->ending.in_loop);
}

static bool write_reload_failure(session *session) {
    const error *error = session->has_reload_unsent ? reloader_error(session->services->reloader)
                                                    : &session->client.space->reload_error;
    message failed = {.type = MESSAGE_RELOAD_FAILED, .outcome.status = error->status};
    if ((session->has_reload_unsent || session->has_parts_unsent) && error->status &&
        !connection_put(&session->connection, failed, error->text))
        return false;
    session->has_reload_unsent = session->has_parts_unsent = false;
    return true;
}

/* Returns the client's end, or -1. */
static int open_stream_socket(session *session) {
    int ends[2];
    if (session->streams || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    connection *made = descriptor_is_for_games(ends[1]) ? malloc(sizeof *made) : NULL;
    if (made && connection_open(made, session->connection.all, ends[0], session)) {
        session->streams = made;
        return ends[1];
    }
    free(made);
    close(ends[0]);
    close(ends[1]);
    return -1;
}

/* A client that gets none sends its ranges with its other messages. */
static bool write_stream_socket(session *session) {
    if (!session->wants_stream_socket)
        return true;
    message answer = {.type = MESSAGE_STREAM_SOCKET};
    int end = open_stream_socket(session);
    bool sent = connection_send_descriptor(&session->connection, &answer, end);
    bool is_full = !sent && errno == EAGAIN;
    if (end >= 0)
        close(end);
    if (end >= 0 && !sent) {
        connection_close(session->streams);
        free(session->streams);
        session->streams = NULL;
    }
    session->wants_stream_socket =
        is_full || (!sent && !connection_put(&session->connection, answer, NULL));
    return !session->wants_stream_socket;
}

static bool write_answers(connection *connection) {
    session *session = session_of(connection);
    if (is_for_streams(connection))
        return answers_put_all(connection, &session->client.unsent_passing);
    return own_stack_write(&session->stack) && write_stream_socket(session) &&
           answers_write(connection, &session->client) &&
           cells_write(&session->cells, connection) &&
           load_lists_write(&session->client, connection) &&
           queries_write(&session->queries, connection) && write_reload_failure(session) &&
           space_write_index(session->client.space, &session->index);
}

static void note_broken_off(connection *connection, const error *error) {
    client *client = &session_of(connection)->client;
    client->error = error->text;
    log_line("client %s (pid %d): %s", client->name, client->pid, error->text);
}

static void note_count(sessions *sessions) {
    char text[64];
    snprintf(text, sizeof text, "Serving %zu clients", sessions->services->clients->count);
    notify_status(text);
    sessions->last_change_ns = stopwatch_now_ns();
}

static void close_session(connection *connection) {
    session *session = session_of(connection);
    store *store = session->services->store;
    store->now_ns = stopwatch_now_ns();
    if (session->streams && session->streams->poll)
        connection_close(session->streams);
    if (is_for_streams(connection))
        return;
    connection_close(connection);
    client_leave(&session->client);
    note_count(CONTAINER_OF(connection->all, sessions, connections));
    queries_close(&session->queries);
    own_stack_close(&session->stack);
    list_remove(&session->index.in_waiters);
    set_burst(session, false);
    cells_close_all(&session->cells);
    session->is_closed = true;
    leases_begin_draining(store);
    begin_ending(session);
}

void sessions_init(sessions *sessions, const services *services) {
    static const connection_host host = {is_ready,      handle,          see_descriptor,
                                         write_answers, note_broken_off, close_session};
    *sessions = (struct sessions){.services = services, .last_change_ns = stopwatch_now_ns()};
    connections_init(&sessions->connections, &host, services->loop, services->background);
}

static void init_session(session *made, const services *services, int socket) {
    memset(made, 0, offsetof(session, connection));
    made->services = services;
    made->cells = (cells){.all_worlds = services->worlds, .client = &made->client};
    made->queries = (queries){.services = services, .client = &made->client};
    made->index.connection = &made->connection;
    made->stack = (own_stack){.services = services,
                              .cells = &made->cells,
                              .connection = &made->connection,
                              .index = &made->index};
    made->ending.step = end_step;
    client_init(&made->client, services->clients, wake);
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    made->client.pid = peer.pid;
    text_printable(made->client.name, sizeof made->client.name, "unnamed");
    client_join(&made->client, services->spaces->own);
}

bool sessions_open(sessions *sessions, int socket) {
    session *made = malloc(sizeof *made);
    if (!made || !connection_open(&made->connection, &sessions->connections, socket, made)) {
        free(made);
        return false;
    }
    init_session(made, sessions->services, socket);
    note_count(sessions);
    return true;
}

static session *session_at(list *in_clients) {
    return CONTAINER_OF(CONTAINER_OF(in_clients, client, in_clients), session, client);
}

void sessions_close_all(sessions *sessions) {
    LIST_EACH (link, &sessions->services->clients->all)
        close_session(&session_at(link)->connection);
}

void sessions_note_reload(sessions *sessions) {
    const services *services = sessions->services;
    bool failed = reloader_error(services->reloader)->status != ASSETD_OK;
    LIST_EACH (link, &services->clients->all) {
        session *each = session_at(link);
        /* budget.burst may have changed, and the limits may have risen. */
        set_burst(each, each->client.burst);
        account_allow_retries(services->store, &each->client.account);
        each->has_reload_unsent = failed && each->is_greeted;
        if (failed)
            connection_mark_dirty(&each->connection);
    }
}

void sessions_use_snapshot(space *space) {
    LIST_EACH (link, &space->clients) {
        session *each = CONTAINER_OF(link, session, client.in_space);
        cells_use_snapshot(&each->cells);
        load_lists_use_snapshot(&each->client);
    }
}

void sessions_note_parts_failed(space *space) {
    LIST_EACH (link, &space->clients) {
        session *each = CONTAINER_OF(link, session, client.in_space);
        each->has_parts_unsent = true;
        connection_mark_dirty(&each->connection);
    }
}
