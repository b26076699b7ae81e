#include "session/ending.h"

#include "requests/load_lists.h"

#include <stdlib.h>

/* A client that held this many leaves enough free heap to be worth returning. */
enum { MANY_REQUESTS = 4096 };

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
void ending_begin(session *session) {
    list_remove(&session->ending.in_loop);
    session->ending.step = end_step;
    loop *loop = session->services->loop;
    if (end_step(&session->ending) != CHORE_DONE)
        loop_add_chore(loop, &session->ending);
}
