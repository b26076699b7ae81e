#include "src/assets/repeats.h"

#include <string.h>

/* Only the newest few can be of this generation and not ready yet. */
enum { MOST_TRIED = 4 };

static request_spec spec_of(const client_view *view) {
    return view_is_member(view) ? (request_spec){.form = view->form} : view->parent->spec;
}

static uint64_t hash_of(const client_view *view) {
    return view->name_hash +
           (view_is_member(view) ? 0 : hash_number(view->parent->spec.offset_bytes));
}

static bool asks_the_same(const void *listed, const void *view) {
    request_spec a = spec_of(listed), b = spec_of(view);
    return a.kind == b.kind && a.form == b.form && a.flags == b.flags &&
           a.offset_bytes == b.offset_bytes && a.size_bytes == b.size_bytes &&
           strcmp(view_name(listed), view_name(view)) == 0;
}

void repeats_add(assetd_client *client, client_view *view) {
    uint64_t hash = hash_of(view);
    client_view *older = table_find(&client->repeats, hash, asks_the_same, view);
    view->repeat.listed = table_add(&client->repeats, hash, view);
    if (view->repeat.listed && older) {
        table_remove(&client->repeats, hash, older);
        older->repeat.newer = view;
        view->repeat.older = older;
    }
}

/* Behind its source, so that short-lived copies are not the source of more. */
void repeats_add_copy(client_view *copy, client_view *source) {
    if (!source->repeat.listed)
        return;
    copy->repeat = source->repeat;
    copy->repeat.newer = source;
    if (copy->repeat.older)
        copy->repeat.older->repeat.newer = copy;
    source->repeat.older = copy;
}

void repeats_remove(assetd_client *client, client_view *view) {
    if (!view->repeat.listed)
        return;
    client_view *newer = view->repeat.newer, *older = view->repeat.older;
    if (older)
        older->repeat.newer = newer;
    if (newer) {
        newer->repeat.older = older;
        return;
    }
    table_remove(&client->repeats, hash_of(view), view);
    if (older)
        (void)table_add(&client->repeats, hash_of(older), older);
}

client_view *repeats_find(const assetd_client *client, const client_request *request) {
    uint64_t generation = local_generation(client);
    if (generation == 0)
        return NULL;
    const client_view *wanted = &request->own;
    client_view *view = table_find(&client->repeats, hash_of(wanted), asks_the_same, wanted);
    for (int tried = 0; view && tried < MOST_TRIED; view = view->repeat.older, tried++) {
        const client_request *parent = view->parent;
        bool same_members = parent->member_count < PROTOCOL_COPIED_ASSETS &&
                            memcmp(&parent->delivery, &request->delivery, sizeof(delivery)) == 0;
        if (parent->generation != generation || parent->changed ||
            !(view_is_member(view) || same_members))
            continue;
        size_t leases = client->lease_count + (view_is_member(view) ? 0 : parent->member_count);
        return leases <= client->local.counters->most_leases ? view : NULL;
    }
    return NULL;
}
