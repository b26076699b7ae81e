/* Which results are kept, what they are called, and the digests that prove them. */
#include "recipes/results.h"

#include "base/array.h"
#include "files/loose.h"

#include <isa-l/crc.h>
#include <string.h>

/* About 24 s of stereo. Longer sounds are music, which games stream. */
enum { SHORT_SOUND_BYTES = 4 << 20 };

bool result_is_worth_keeping(const blob_source *source) {
    recipe recipe = source->recipe;
    if (!disk_cache_takes(source->info.size_bytes) || recipe.form == FORM_BYTES)
        return false;
    if (recipe.form == FORM_DERIVED)
        return source_is_published(source);
    bool is_copied = recipe.packed == recipe.form && recipe.form != FORM_TEXTURE &&
                     path_is_uncompressed(source->entry.path);
    return !is_copied && !source->range.is_set && !source->info.is_container &&
           !source->entry.flaw &&
           (recipe.form != FORM_SOUND || source->info.size_bytes <= SHORT_SOUND_BYTES);
}

static digest digest_of(const void *head, size_t head_bytes, const char *text, size_t text_bytes) {
    struct sha256_ctx state;
    sha256_init(&state);
    sha256_update(&state, head_bytes, head);
    sha256_update(&state, text_bytes, (const uint8_t *)text);
    return digest_finish(&state);
}

/* A mod's file may have taken over the helper that decodes its other files. So what comes from a
 * client's own mount on a shared daemon is kept apart. */
digest result_name(const blob_source *source) {
    const entry *entry = &source->entry;
    const origin *origin = entry->origin;
    if (source->recipe.form == FORM_DERIVED)
        return (digest){{entry->device, entry->inode}};
    bool is_zip = origin->kind == ORIGIN_ZIP;
    const uint64_t facts[] = {source->recipe.packed, entry->size_bytes, is_zip ? entry->crc : 0,
                              origin->roots ? hash_text(origin->name) : 0,
                              origin->roots ? origin->opened.st_ino : 0};
    const char *path = is_zip ? "" : entry->path + origin->prefix_bytes;
    return digest_of(facts, sizeof facts, path, strlen(path));
}

uint32_t result_header_crc(const result_header *header) {
    return crc32_gzip_refl(0, (const uint8_t *)&header->name,
                           offsetof(result_header, crc) - offsetof(result_header, name));
}

bool result_header_is_sound(const result_header *header, digest name) {
    return header->format == RESULT_FORMAT && header->crc == result_header_crc(header) &&
           digests_are_equal(header->name, name);
}

/* SquashFS, FAT and some servers have no times of their own, or count them in long steps. */
blob_key result_seen_key(const entry *entry) {
    const origin *origin = entry->origin;
    struct stat status = origin->opened;
    bool is_known = origin->kind == ORIGIN_ZIP ||
                    loose_stat(origin, entry->path + origin->prefix_bytes, &status);
    return is_known && status.st_ctim.tv_nsec % (long)NS_PER_MS != 0
               ? source_key(&(blob_source){.entry = *entry})
               : (blob_key){0};
}

digest derived_recipe(uint32_t user, const char *text, size_t text_bytes) {
    return digest_of(&user, sizeof user, text, text_bytes);
}

digest derived_name(const derived_facts *facts) {
    const digest parts[] = {facts->recipe, facts->content};
    return digest_of(parts, sizeof parts, "", 0);
}

blob_source derived_source(digest name, origin *origin, uint64_t size_bytes) {
    return (blob_source){.entry = {.origin = origin,
                                   .size_bytes = size_bytes,
                                   .stored_bytes = size_bytes,
                                   .device = name.words[0],
                                   .inode = name.words[1]},
                         .recipe = {.form = FORM_DERIVED},
                         .info = {.size_bytes = size_bytes, .is_known = true, .is_exact = true}};
}
