/* The files, their forms and ranges, and which of them a name leads to for each client. */
#include "sim/sim.h"

#include <stdio.h>

enum { DECODED_FACTOR = 3, MODDED_EVERY = 3 };

/* Sizes of every order of magnitude, and some at the edges of a page and of a slice. */
static uint64_t random_size(sim *sim) {
    uint64_t largest_bytes = sim->setup.largest_bytes, page_bytes = sim->setup.page_bytes;
    uint64_t edges[] = {0, 1, 63, 64, page_bytes - 1, page_bytes, SLICE_BYTES, SLICE_BYTES + 1};
    if (one_in(sim, 8))
        return edges[below(sim, COUNT_OF(edges))];
    return below(sim, largest_bytes >> below(sim, 8));
}

void content_init(sim *sim) {
    for (size_t i = 0; i < FILES; i++) {
        file *made = &sim->files[i];
        made->most_bytes = random_size(sim);
        made->kind = (work_kind)below(sim, WORK_DECODE);
        made->slowness = 1 + below(sim, 8);
        if (i > 0 && one_in(sim, sim->setup.twin_odds)) {
            size_t other = i - 1 - below(sim, MIN(i, MOST_SET));
            sim->files[other].kin = sim->files[other].kin ? sim->files[other].kin : other + 1;
            *made = sim->files[other];
            made->collides = one_in(sim, sim->setup.collision_odds);
        }
        snprintf(made->path, sizeof made->path, "f%zu", i);
    }
    /* A mod's file is loose, with a size that is often the base's, or is a copy in a zip. */
    for (size_t i = 0; i < COUNT_OF(sim->mod_files); i++) {
        file *made = &sim->mod_files[i];
        *made = sim->files[i % FILES];
        made->mod = 1 + i / FILES;
        made->kin = one_in(sim, 2) ? made->kin : 0;
        made->most_bytes = made->kin || one_in(sim, 2) ? made->most_bytes : random_size(sim);
    }
}

file_set random_set(sim *sim, size_t count) {
    file_set set = {.count = count};
    size_t first = below(sim, FILES), stride = 1 + below(sim, FILES / MOST_SET);
    for (size_t i = 0; i < count; i++)
        set.files[i] = &sim->files[(first + i * stride) % FILES];
    set.part = one_in(sim, sim->setup.decode_odds) ? PART_DECODED : PART_BYTES;
    return set;
}

member content_find(const sim *sim, const client *client, const file *named, uint64_t part) {
    if (!client->mod && !client->keeps)
        return (member){named, named->version, part, false};
    size_t index = (size_t)(named - sim->files);
    if (client->mod && index % MODDED_EVERY == 0) {
        const file *own = &sim->mod_files[(client->mod - 1) * FILES + index];
        return (member){own, own->version, part, client->keeps};
    }
    uint64_t version = client->keeps ? client->kept_versions[index] : named->version;
    return (member){named, version, part, client->keeps};
}

bool member_is_lost(const member *member) {
    return !member->file->kin && member->version != member->file->version;
}

uint64_t member_offset(const member *member) {
    return member->part >= PART_RANGE ? (member->part - PART_RANGE) * RANGE_BYTES : 0;
}

uint64_t member_bytes(const member *member) {
    uint64_t most_bytes = member->file->most_bytes;
    uint64_t bytes = most_bytes - most_bytes * (member->version % 3) / 16;
    if (member->part >= PART_RANGE)
        return MIN(bytes - MIN(bytes, member_offset(member)), RANGE_BYTES);
    return member->part == PART_DECODED ? bytes * DECODED_FACTOR : bytes;
}

uint64_t set_most_bytes(const sim *sim, const client *client, const file_set *set) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < set->count; i++) {
        member largest = content_find(sim, client, set->files[i], set->part);
        largest.version = 0;
        bytes += member_bytes(&largest);
    }
    return bytes;
}

static uint64_t inode_of(const file *file) {
    return hash_number(hash_text(file->path) + file->mod);
}

static uint64_t checksum_of(const member *member) {
    return hash_number(member->file->kin * 3 + member->version % 3);
}

uint64_t bytes_id(const member *member) {
    const file *file = member->file;
    uint64_t id = file->kin && !file->collides ? checksum_of(member)
                                               : hash_number(inode_of(file) + member->version);
    return hash_number(id + member->part);
}

/* As daemon/namespace/resolution.c does. */
void member_describe(const member *member, wanted *wanted) {
    const file *file = member->file;
    family_kind of_path = member->part >= PART_RANGE || member->is_kept ? FAMILY_NONE : FAMILY_PATH;
    *wanted =
        (struct wanted){.key = {.inode = inode_of(file),
                                .file_version = member->version,
                                .recipe.form = member->part},
                        .size_bytes = member_bytes(member),
                        .version = member->version,
                        .family_kind = file->kin ? FAMILY_CHECKSUM : of_path,
                        .family = member->part + (file->kin ? checksum_of(member) : inode_of(file)),
                        .is_streamed = member->part >= PART_RANGE,
                        .path = file->path,
                        .path_hash = hash_text(file->path),
                        .source = member};
}
