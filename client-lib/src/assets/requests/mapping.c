#include "src/assets/requests/mapping.h"

#include "base/array.h"
#include "base/sparse_map.h"
#include "base/standard_descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ALIGNMENT = 64, STEP_VIEWS = 64 };

/* An old arena is unlocked in this many parts at most. The kernel keeps all locks on a file in one
 * list, so each gap slows every later call. */
enum { PARTS = 4096 };
#define UNLOCKED UINT32_MAX

struct client_mapping {
    char *base;
    uint64_t size_bytes, last_used_byte;
    int descriptor;
    int child_descriptor;    /* with a lock of its own, during a fork. Otherwise -1 */
    list uncounted, counted; /* requests */

    /* Only for an old one. */
    list in_client;
    bool shares_lock; /* with another process, so no part is unlocked */
    uint64_t inode, part_bytes;
    uint32_t *view_counts; /* for each part, or UNLOCKED */
    size_t next_part;      /* those before it have views, or are unlocked */
};

client_mapping *client_mapping_open(int descriptor, uint64_t size_bytes, error *error) {
    if (!shared_has_size(descriptor, size_bytes)) {
        error_set(error, ASSETD_PROTOCOL, "the daemon's arena is not of the size that it declares");
        return NULL;
    }
    if (!lock_arena(descriptor)) {
        error_set(error, ASSETD_IO, "cannot lock the daemon's arena: %m");
        return NULL;
    }
    client_mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping) {
        fail_no_memory(error);
        return NULL;
    }
    mapping->base = (char *)map_shared(descriptor, size_bytes);
    if (!mapping->base) {
        error_set(error, ASSETD_NO_MEMORY,
                  "cannot map the daemon's arena of %" PRIu64
                  " bytes: lower memory.cap, or raise this process's limit on address space",
                  size_bytes);
        free(mapping);
        return NULL;
    }
    mapping->size_bytes = size_bytes;
    mapping->descriptor = descriptor;
    mapping->child_descriptor = -1;
    list_init(&mapping->uncounted);
    list_init(&mapping->counted);
    return mapping;
}

const char *client_mapping_bytes(client_mapping *mapping, uint64_t offset, uint64_t size_bytes) {
    static const _Alignas(ALIGNMENT) char nothing[ALIGNMENT];
    if (size_bytes == 0)
        return nothing;
    bool fits = offset < mapping->size_bytes && size_bytes < mapping->size_bytes - offset;
    if (!fits || offset % ALIGNMENT != 0)
        return NULL;
    mapping->last_used_byte = MAX(mapping->last_used_byte, offset + size_bytes);
    return mapping->base + offset;
}

static void close_if_unused(assetd_client *client, client_mapping *mapping) {
    if (!list_empty(&mapping->uncounted) || !list_empty(&mapping->counted))
        return;
    munmap(mapping->base, (size_t)mapping->size_bytes);
    client_discard(client, mapping->descriptor);
    list_remove(&mapping->in_client);
    free(mapping->view_counts);
    free(mapping);
}

/* View 0 is the request's own, and its members follow. */
static const client_view *view_at(const client_request *request, size_t index) {
    return index == 0 ? &request->own : &request->members[index - 1]->view;
}

/* `change` is 1 or -1. The zero byte after a view is a part of it. */
static void count_view(client_mapping *mapping, const client_view *view, int change) {
    if (view->size_bytes == 0)
        return;
    uint64_t offset = (uint64_t)(view->data - mapping->base);
    size_t first = (size_t)(offset / mapping->part_bytes);
    for (size_t part = first; part <= (offset + view->size_bytes) / mapping->part_bytes; part++)
        mapping->view_counts[part] += (uint32_t)change;
    mapping->next_part = MIN(mapping->next_part, first);
}

void client_mapping_attach(client_mapping *mapping, client_request *request) {
    if (request->own.size_bytes == 0 && request->member_count == 0)
        return;
    request->mapping = mapping;
    list_append(&mapping->uncounted, &request->in_mapping);
}

void client_mapping_detach(assetd_client *client, client_request *request) {
    client_mapping *mapping = request->mapping;
    list_remove(&request->in_mapping);
    if (!mapping || mapping == client->mapping)
        return;
    for (size_t i = 0; i < request->counted_views; i++)
        count_view(mapping, view_at(request, i), -1);
    client->old_mappings_busy = true;
    close_if_unused(client, mapping);
}

void client_mapping_drop(assetd_client *client, client_view *member) {
    const client_request *request = member->parent;
    if (request->counted_views > 1 &&
        member->number <= view_at(request, request->counted_views - 1)->number) {
        count_view(request->mapping, member, -1);
        client->old_mappings_busy = true;
    }
    member->data = NULL;
    member->size_bytes = 0;
}

void client_mapping_retire(assetd_client *client) {
    client_mapping *mapping = client->mapping;
    if (!mapping)
        return;
    client->mapping = NULL;
    client->old_mappings_busy = true;
    struct stat about;
    mapping->inode = fstat(mapping->descriptor, &about) == 0 ? about.st_ino : 0;
    /* The last part has no view, and stands for all the rest of the arena. */
    uint64_t page_bytes = (uint64_t)getpagesize();
    mapping->part_bytes = (mapping->last_used_byte / page_bytes / (PARTS - 1) + 1) * page_bytes;
    list_append(&client->old_mappings, &mapping->in_client);
    close_if_unused(client, mapping);
}

/* If one is not sent, the daemon only charges and frees less. */
void client_mappings_announce(assetd_client *client) {
    LIST_EACH (at, &client->old_mappings)
        (void)message_send(client->main.socket, &(message){.type = MESSAGE_DISCARD},
                           CONTAINER_OF(at, client_mapping, in_client)->descriptor);
}

bool client_mapping_put_places(assetd_client *client, client_request *request) {
    const client_mapping *mapping = request->mapping;
    message place = {.type = MESSAGE_OLD_PLACE,
                     .old_place = {.id = request->own.id, .inode = mapping->inode}};
    for (size_t i = 0; i < STEP_VIEWS && request->placed_views <= request->member_count &&
                       client->main.out_bytes + message_bytes(&place) <= sizeof client->main.out;
         i++) {
        const client_view *view = view_at(request, request->placed_views++);
        if (view->size_bytes == 0)
            continue;
        place.old_place.offset = (uint64_t)(view->data - mapping->base);
        place.old_place.size_bytes = view->size_bytes;
        place.old_place.path_hash = hash_text(view_name(view));
        place.old_place.member = view_number(view);
        outbox_put(client, &place);
    }
    return request->placed_views > request->member_count;
}

static void count_step(client_mapping *mapping) {
    client_request *request = CONTAINER_OF(mapping->uncounted.next, client_request, in_mapping);
    for (size_t i = 0; i < STEP_VIEWS && request->counted_views <= request->member_count; i++)
        count_view(mapping, view_at(request, request->counted_views++), 1);
    if (request->counted_views > request->member_count) {
        list_remove(&request->in_mapping);
        list_append(&mapping->counted, &request->in_mapping);
    }
}

/* Unlocks the next run of parts with no view. If that fails, they last until the mapping ends. */
static void unlock_step(client_mapping *mapping) {
    size_t first = mapping->next_part;
    while (first < PARTS && mapping->view_counts[first] != 0)
        first++;
    size_t end = first;
    while (end < PARTS && mapping->view_counts[end] == 0)
        mapping->view_counts[end++] = UNLOCKED;
    mapping->next_part = end;
    struct flock run = {.l_type = F_UNLCK,
                        .l_start = (off_t)(first * mapping->part_bytes),
                        .l_len = end == PARTS ? 0 : (off_t)((end - first) * mapping->part_bytes)};
    if (end > first)
        (void)fcntl(mapping->descriptor, F_OFD_SETLK, &run);
}

void client_mappings_unlock(assetd_client *client, uint64_t deadline_ns) {
    LIST_EACH (at, &client->old_mappings) {
        client_mapping *mapping = CONTAINER_OF(at, client_mapping, in_client);
        if (mapping->shares_lock)
            continue;
        if (!mapping->view_counts)
            mapping->view_counts = calloc(PARTS, sizeof *mapping->view_counts);
        while (mapping->view_counts && mapping->next_part < PARTS) {
            (list_empty(&mapping->uncounted) ? unlock_step : count_step)(mapping);
            if (deadline_passed(deadline_ns))
                return;
        }
    }
    client->old_mappings_busy = false;
}

/* Only the daemon's user can open an arena again. */
bool client_mappings_begin_fork(assetd_client *client, int arena) {
    if (client->mapping && !lock_arena(client->mapping->child_descriptor = arena))
        return false;
    LIST_EACH (at, &client->old_mappings) {
        client_mapping *mapping = CONTAINER_OF(at, client_mapping, in_client);
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", mapping->descriptor);
        int own = above_standard_descriptors(open(path, O_RDONLY | O_CLOEXEC));
        mapping->child_descriptor = own;
        if (own >= 0 ? !lock_arena(own) : errno != EACCES && errno != ENOENT)
            return false;
    }
    return true;
}

/* The child maps the arena again, since a mapping would keep its parent's lock alive. */
static void end_fork(client_mapping *mapping, pid_t child) {
    int spare = mapping->child_descriptor;
    mapping->child_descriptor = -1;
    if (spare < 0) {
        mapping->shares_lock |= child >= 0;
        return;
    }
    if (child == 0) {
        map_sparse_at(mapping->base, (size_t)mapping->size_bytes, PROT_READ, MAP_SHARED, spare);
        close(mapping->descriptor);
        mapping->descriptor = spare;
        mapping->next_part = 0;
        for (size_t part = 0; mapping->view_counts && part < PARTS; part++)
            if (mapping->view_counts[part] == UNLOCKED)
                mapping->view_counts[part] = 0;
    } else {
        close(spare);
    }
}

void client_mappings_end_fork(assetd_client *client, pid_t child) {
    if (client->mapping)
        end_fork(client->mapping, child);
    LIST_EACH (at, &client->old_mappings)
        end_fork(CONTAINER_OF(at, client_mapping, in_client), child);
    client->old_mappings_busy = !list_empty(&client->old_mappings);
}
