#include "load/forms.h"

#include "base/array.h"
#include "files/origin.h"
#include "load/decoding.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_KEPT_PROBES = 65536 };

typedef struct kept_probe {
    blob_key key;
    media_info info;
    list in_order;
} kept_probe;

/* Equal keys have equal bytes, so an answer never goes stale. The oldest makes way for a new one.
 */
static struct {
    pthread_mutex_t lock;
    table by_key;
    list order;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER, .order = {&kept.order, &kept.order}};

static blob_key whole_key(const blob_source *source) {
    const entry *entry = &source->entry;
    return (blob_key){.device = entry->device,
                      .inode = entry->inode,
                      .file_version = entry->file_version,
                      .offset = entry->offset,
                      .entry_version = entry->version + entry->method,
                      .form = source->form};
}

/* One more than the size, so that an empty range is not the whole. */
blob_key source_key(const blob_source *source) {
    blob_key key = whole_key(source);
    if (source->range.is_set) {
        key.range_offset = source->range.offset_bytes;
        key.range_bytes = MIN(source->range.size_bytes, UINT64_MAX - 1) + 1;
    }
    return key;
}

uint64_t source_whole_bytes(const blob_source *source) {
    return source->form == FORM_BYTES ? source->entry.size_bytes : source->info.size_bytes;
}

uint64_t source_offset_bytes(const blob_source *source) {
    return MIN(source->range.offset_bytes, source_whole_bytes(source));
}

uint64_t source_size_bytes(const blob_source *source) {
    uint64_t rest_bytes = source_whole_bytes(source) - source_offset_bytes(source);
    return source->range.is_set ? MIN(source->range.size_bytes, rest_bytes) : rest_bytes;
}

asset_shape source_shape(const blob_source *source) {
    const media_info *info = &source->info;
    return source->form == FORM_SOUND ? (asset_shape){.sound = {info->channels, info->rate_hz}}
                                      : (asset_shape){.image = {info->width, info->height}};
}

static bool recall(const blob_key *key, media_info *info) {
    pthread_mutex_lock(&kept.lock);
    const kept_probe *found =
        table_find(&kept.by_key, blob_key_hash(key), starts_with_blob_key, key);
    if (found)
        *info = found->info;
    pthread_mutex_unlock(&kept.lock);
    return found != NULL;
}

static kept_probe *take_oldest(void) {
    kept_probe *oldest = CONTAINER_OF(list_take(&kept.order), kept_probe, in_order);
    table_remove(&kept.by_key, blob_key_hash(&oldest->key), oldest);
    return oldest;
}

static void keep(const blob_key *key, const media_info *info) {
    kept_probe *made = malloc(sizeof *made), *unused = made;
    if (!made)
        return;
    *made = (kept_probe){.key = *key, .info = *info};
    pthread_mutex_lock(&kept.lock);
    if (!table_find(&kept.by_key, blob_key_hash(key), starts_with_blob_key, key) &&
        table_add(&kept.by_key, blob_key_hash(key), made)) {
        list_append(&kept.order, &made->in_order);
        unused = kept.by_key.count > MOST_KEPT_PROBES ? take_oldest() : NULL;
    }
    pthread_mutex_unlock(&kept.lock);
    free(unused);
}

bool source_probe(blob_source *source, bool quick, error *error) {
    if (source->form == FORM_BYTES)
        return true;
    blob_key key = whole_key(source);
    if (recall(&key, &source->info))
        return true;
    if (quick)
        return FAIL(error, ASSETD_PENDING, "the file has not been probed");
    media_kind kind = source->form == FORM_IMAGE ? MEDIA_IMAGE : MEDIA_SOUND;
    if (!decoding_probe(&source->entry, kind, &source->info, error))
        return false;
    keep(&key, &source->info);
    return true;
}

static asset_form form_of_extension(const char *path) {
    static const struct {
        const char *extension;
        asset_form form;
    } known[] = {{".png", FORM_IMAGE}, {".jpg", FORM_IMAGE},  {".jpeg", FORM_IMAGE},
                 {".tga", FORM_IMAGE}, {".bmp", FORM_IMAGE},  {".ogg", FORM_SOUND},
                 {".oga", FORM_SOUND}, {".opus", FORM_SOUND}, {".flac", FORM_SOUND},
                 {".mp3", FORM_SOUND}, {".wav", FORM_SOUND}};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(known); i++)
        if (strcasecmp(dot, known[i].extension) == 0)
            return known[i].form;
    return FORM_BYTES;
}

/* A blueprint has the name of its prefab or cell, which may look like a file's. */
bool form_of_member(const entry *entry, delivery delivery, asset_form *form) {
    *form = FORM_BYTES;
    if ((!delivery.images && !delivery.sounds) || entry->origin->kind == ORIGIN_MEMORY)
        return true;
    asset_form decoded = form_of_extension(entry->path);
    unsigned choice = decoded == FORM_IMAGE   ? delivery.images
                      : decoded == FORM_SOUND ? delivery.sounds
                                              : ASSETD_DELIVER_BYTES;
    if (choice == ASSETD_DELIVER_DECODED)
        *form = decoded;
    return choice != ASSETD_DELIVER_NOTHING;
}

const char *form_name(asset_form form) {
    return form == FORM_IMAGE ? "image" : form == FORM_SOUND ? "sound" : "bytes";
}
