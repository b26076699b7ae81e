#include "session/lease_messages.h"

#include "base/array.h"
#include "requests/derived.h"
#include "requests/load_lists.h"
#include "requests/quota.h"
#include "session/ending.h"

#include <inttypes.h>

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
    if (spec->kind > LEASE_DERIVED || spec->form > FORM_TEXTURE ||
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
    if (spec.kind == LEASE_DERIVED)
        spec.name += MIN(message->acquire.recipe_bytes, message->text_bytes);
    if (spec.kind == LEASE_CELL)
        spec.delivery = cells_delivery(&session->cells, message->acquire.world);
    return spec;
}

static bool acquire(session *session, const message *message, bool is_passing, error *error) {
    store *store = session->services->store;
    uint64_t id = message->acquire.id;
    request_spec spec = spec_of(session, message);
    bool restored = message->acquire.flags & ACQUIRE_RESTORED;
    request *builder = spec.kind == LEASE_DERIVED ? request_find(&session->client, id) : NULL;
    if (builder && request_kind(builder) == LEASE_DERIVED)
        request_destroy(builder);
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
        return spec.kind != LEASE_CELL ||
               cells_restore(&session->cells, request, message->acquire.world,
                             message->acquire.flags & ACQUIRE_LEAVING, error);
    } else if (spec.kind == LEASE_DERIVED) {
        derived_acquire(request, message, session->published);
    } else if (spec.kind != LEASE_MOUNT) {
        lease_acquire(store, &request->lease);
    }
    return true;
}

/* The first of a lease's blobs is the request's own bytes, unless it has only members. */
static size_t index_of(const request *request, uint32_t member) {
    bool has_own = request_kind(request) != LEASE_GROUP && request_kind(request) != LEASE_DERIVED;
    return member == COPY_OWN ? 0 : (size_t)member + has_own;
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
                              .form = recipe.form == FORM_DERIVED ? FORM_BYTES : recipe.form,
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
    ending_begin(session);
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
        if (request->derivation)
            derived_reschedule(request);
        if (request->load_list)
            load_list_reschedule(request->load_list);
    } else {
        request->pool.reported = true;
        request->pool.live = message->pool.live;
        request->pool.idle = message->pool.idle;
        request->pool.misses = message->pool.misses;
    }
}

bool lease_message_handle(session *session, const message *message, error *error) {
    if (message->type == MESSAGE_ACQUIRE)
        return acquire(session, message, false, error);
    if (message->type == MESSAGE_COPY)
        return copy(session, message, error);
    handle_for_request(session, message);
    return true;
}

/* These may come in the middle of any other message's work, so each is done in one step. */
bool lease_message_handle_passing(session *session, const message *message, error *error) {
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
