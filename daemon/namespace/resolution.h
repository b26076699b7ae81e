/* From a name to the keys of the blobs that it stands for, in one snapshot. Nothing here touches
 * the store, so any thread may resolve. */
#ifndef NAMESPACE_RESOLUTION_H
#define NAMESPACE_RESOLUTION_H

#include "namespace/snapshot.h"
#include "recipes/source.h"

#include <string.h>

/* What a request asks for. */
typedef struct request_spec {
    lease_kind kind;
    asset_form form;   /* of an asset itself */
    asked_range range; /* of an asset, which then comes without its needs */
    delivery delivery; /* of the other members, and of all sounds */
    const char *name;
} request_spec;

uint64_t request_spec_hash(const request_spec *spec);
bool request_specs_are_equal(const request_spec *a, const request_spec *b);

/* The paths of a set's members, in order. All who hold the same set share this. */
typedef struct path_list {
    size_t ref_count;     /* the loop's alone */
    uint64_t searched_in; /* the report that last searched it, and what that found */
    size_t found_at;
    size_t size_bytes;
    /* For each member: 1 if it needs other assets or else 0, its path, and its path_list_file. */
    char records[];
} path_list;

/* Returns NULL when out of memory. */
path_list *path_list_of_one(const char *path);
path_list *path_list_retain(path_list *paths);
void path_list_release(path_list *paths);

/* Returns the path at `*cursor`, which starts at 0, and moves past it. `has_needs` may be NULL. */
const char *path_list_next(const path_list *paths, size_t *cursor, bool *has_needs);

/* For a path from the list: the loose file on disk that a client must check before it answers by
 * itself, or "". */
static inline const char *path_list_file(const char *path) {
    return path + strlen(path) + 1;
}

/* Enough to tell whether a set has changed. */
typedef struct set_summary {
    bool exists;
    uint64_t version;   /* as a lease's. Size and CRC-32 stand for the bytes of a zip's entry */
    uint64_t keys_hash; /* if this is the same too, the bytes are sure to be */
} set_summary;

/* The `content` of a FAILED message. */
static inline uint32_t set_summary_content(const set_summary *summary) {
    return summary->exists ? (uint32_t)(summary->version + summary->keys_hash) | 1 : 0;
}

/* May wait for the disk. */
set_summary resolve_summary(const snapshot *snapshot, const request_spec *spec);

typedef struct resolution {
    bool gives_no_hint; /* set by the caller: see `lookup` */
    set_summary summary;
    bool repeats; /* the name has these members for as long as the snapshot is current */
    size_t count;
    bool lacks_sizes; /* see sizer_create */
    buffer sources;   /* their origins are the snapshot's */
    path_list *paths;
    assetd_status status; /* if the set does not exist */
    char *cause;          /* NULL when out of memory */
} resolution;

/* Fills a zeroed resolution. With `quick` it waits for no disk and does little work, or else
 * returns false and leaves the resolution zeroed. */
bool resolve(resolution *resolution, const snapshot *snapshot, const request_spec *spec,
             bool quick);

/* Derived data belongs to all of its sources' bytes, so that is how it resolves. This gives its
 * builder the needs as they are to be delivered. */
void resolution_deliver(resolution *resolution, delivery delivery);

void resolution_free(resolution *resolution, background *background);

blob_source *resolution_sources(const resolution *resolution);
void resolution_describe(const resolution *resolution, const snapshot *snapshot, size_t index,
                         wanted *wanted);
void source_describe(const blob_source *source, const snapshot *snapshot, wanted *wanted);

#endif
