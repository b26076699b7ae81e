/* Hashes the sources of derived data, and looks for its result in the disk cache. */
#include "recipes/results.h"

#include "base/list.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct derived_finder {
    maker maker;
    const blob_source *_Atomic *current;
    const blob_source *end;
    derived_facts *facts;
    hasher *hasher;
    enum { HASHING, LOOKING, FOUND } stage;
    struct sha256_ctx all; /* of each source's path and digest */
} derived_finder;

static void look_on_disk(derived_facts *facts) {
    digest name = derived_name(facts);
    result_header header;
    int file = disk_cache_find(name);
    facts->is_on_disk = file >= 0 && pread(file, &header, sizeof header, 0) == sizeof header &&
                        result_header_is_sound(&header, name);
    facts->size_bytes = facts->is_on_disk ? header.size_bytes : 0;
    if (facts->is_on_disk) /* it may be served from memory for days */
        disk_cache_note_use(file);
    if (file >= 0)
        close(file);
}

static reader_result find_slice(maker *maker, portion *portion, error *error) {
    derived_finder *self = CONTAINER_OF(maker, derived_finder, maker);
    const blob_source *source = *self->current;
    digest content;
    if (self->stage == FOUND)
        return READER_DONE;
    reader_result result = hasher_slice(&self->hasher, &source->entry, portion, &content, error);
    maker->has_begun = self->hasher != NULL;
    if (result != READER_DONE)
        return result;
    sha256_update(&self->all, strlen(source->entry.path) + 1, (const uint8_t *)source->entry.path);
    sha256_update(&self->all, sizeof content, (const uint8_t *)&content);
    if (++source < self->end) {
        *self->current = source;
        hasher_plan(&source->entry, maker);
        return READER_MORE;
    }
    self->facts->content = digest_finish(&self->all);
    self->stage = LOOKING;
    maker->next_bytes = 1;
    return READER_BLOCKED;
}

static void fetch(maker *maker) {
    derived_finder *self = CONTAINER_OF(maker, derived_finder, maker);
    if (self->stage == HASHING) {
        hasher_fetch(self->hasher);
        return;
    }
    look_on_disk(self->facts);
    self->stage = FOUND;
}

static void end(maker *maker) {
    derived_finder *self = CONTAINER_OF(maker, derived_finder, maker);
    hasher_leave(&self->hasher);
    free(self);
}

maker *derived_finder_create(const blob_source *sources, size_t count,
                             const blob_source *_Atomic *current, derived_facts *facts) {
    static const maker_kind kind = {find_slice, fetch, end, NULL};
    derived_finder *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (derived_finder){
        .maker.kind = &kind, .current = current, .end = sources + count, .facts = facts};
    *current = sources;
    sha256_init(&made->all);
    hasher_plan(&sources->entry, &made->maker);
    return &made->maker;
}
