#include "src/assets/requests/members.h"

#include "base/array.h"
#include "src/assets/requests/repeats.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_BLOCK_BYTES = 65536 };

/* Members end together, so they share allocations. */
typedef struct member_block {
    struct member_block *earlier;
    size_t used_bytes, size_bytes;
    _Alignas(client_member) char bytes[];
} member_block;

static member_block *block_with_room(client_request *request, size_t wanted_bytes) {
    member_block *last = request->member_blocks;
    if (last && last->size_bytes - last->used_bytes >= wanted_bytes)
        return last;
    size_t size_bytes = last ? MIN(last->size_bytes * 2, LARGEST_BLOCK_BYTES) : 0;
    size_bytes = MAX(size_bytes, wanted_bytes * 2);
    member_block *block = malloc(sizeof *block + size_bytes);
    if (!block)
        return NULL;
    *block = (member_block){.earlier = last, .size_bytes = size_bytes};
    return request->member_blocks = block;
}

client_view *members_add(assetd_client *client, client_request *request, const char *path,
                         const client_view *like) {
    size_t path_bytes = strlen(path);
    size_t member_bytes = roundup(sizeof(client_member) + path_bytes + 1, _Alignof(client_member));
    member_block *block = block_with_room(request, member_bytes);
    if (!block || !array_reserve(&request->members, &request->member_capacity,
                                 request->member_count + 1, sizeof(client_member *)))
        return NULL;
    client_member *member = (client_member *)(void *)(block->bytes + block->used_bytes);
    uint64_t id = handles_add(&client->handles, member), hash = hash_bytes(path, path_bytes);
    if (!id || !table_add(&request->members_by_path, hash, member)) {
        if (id)
            handles_remove(&client->handles, id);
        return NULL;
    }
    block->used_bytes += member_bytes;
    member->view = (client_view){.parent = request,
                                 .id = id,
                                 .hash = hash,
                                 .data = like->data,
                                 .size_bytes = like->size_bytes,
                                 .version = like->version,
                                 .shape = like->shape,
                                 .form = like->form,
                                 .number = like->number,
                                 .file = repeats_share_file(like->file)};
    memcpy(member->path, path, path_bytes + 1);
    request->members[request->member_count++] = member;
    client->lease_count += client_request_weight(request);
    return &member->view;
}

static bool has_path(const void *member, const void *path) {
    return strcmp(((const client_member *)member)->path, path) == 0;
}

const client_member *members_find(const client_request *request, const char *path) {
    return table_find(&request->members_by_path, hash_text(path), has_path, path);
}

void members_drop(assetd_client *client, client_request *request) {
    for (size_t i = 0; i < request->member_count; i++) {
        repeats_remove(&client->repeats, &request->members[i]->view);
        repeats_drop_file(&request->members[i]->view);
        handles_remove(&client->handles, request->members[i]->view.id);
    }
    for (member_block *block; (block = request->member_blocks); free(block))
        request->member_blocks = block->earlier;
    client->lease_count -= request->member_count * client_request_weight(request);
    free(request->members);
    table_free(&request->members_by_path);
    request->members = NULL;
    request->member_count = request->member_capacity = request->members_received = 0;
}
