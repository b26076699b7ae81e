/* What a blob is made from, and what is known of it before it is made. Any thread may ask. */
#ifndef RECIPES_SOURCE_H
#define RECIPES_SOURCE_H

#include "core/store.h"
#include "files/disk_cache.h"
#include "files/entry.h"

/* Part of an asset in its form, as it was asked for: it may pass the end. Zeroed, it is the whole.
 */
typedef struct asked_range {
    bool is_set, is_streamed;
    uint64_t offset_bytes, size_bytes;
} asked_range;

/* Of a whole decoded form. A sound's size is an estimate until it has been decoded to its end. */
typedef struct blob_info {
    asset_shape shape;
    uint64_t size_bytes;
    uint64_t file_crc64; /* if the pack may hold the pixels, or else 0 */
    bool is_container;   /* a DDS or a KTX2, which needs no decoder */
    bool is_known, is_exact;
} blob_info;

typedef struct blob_source {
    entry entry;
    recipe recipe;
    asked_range range;
    blob_info info;
} blob_source;

static inline bool source_is_published(const blob_source *source) {
    return source->recipe.form == FORM_DERIVED && source->entry.is_part;
}

blob_key source_key(const blob_source *source);
uint64_t source_whole_bytes(const blob_source *source);

/* Where the blob lies in the whole. */
uint64_t source_offset_bytes(const blob_source *source);
uint64_t source_size_bytes(const blob_source *source);

/* The latest sizes are remembered. Recalling brings the info up to date, and returns whether the
 * size is known. */
bool source_recall(blob_source *source);
void source_learn(blob_source *source, asset_shape shape, uint64_t size_bytes, bool is_exact);

/* So are the digests of files. */
bool source_recall_digest(const entry *entry, digest *content);
void source_learn_digest(const entry *entry, digest content);

/* So are the files that have ended two helpers. The check fails for those, with their error. */
void source_blame(const blob_source *source, const error *error);
bool source_check_blame(const blob_source *source, error *error);

bool shape_is_possible(recipe recipe, asset_shape shape, uint64_t size_bytes);

/* The latest recipes that have been used, other than for bytes. Returns their number. */
enum { MOST_RECENT_RECIPES = 32 };
size_t recent_recipes(recipe out[MOST_RECENT_RECIPES]);

/* Chooses a member's recipe by its extension. Returns false if the member is left out. */
bool recipe_of_member(const entry *entry, delivery delivery, recipe *recipe);

/* By its extension: whether decoding it is little more than a copy. */
bool path_is_uncompressed(const char *path);

/* "bytes", "image", "sound", "texture" or "derived". */
const char *form_name(asset_form form);

#endif
