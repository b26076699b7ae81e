#include "recipes/source.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "files/origin.h"
#include "protocol/texture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_NOTES = 65536, MOST_CHANNELS = 32 };

#define KEEP_REPLACED_NS (10 * NS_PER_S)

/* With a recipe in its key it has that form's info, with FORM_DERIVED the file's digest, and with
 * none the file's blame. */
typedef struct note {
    blob_key key;
    blob_info info;
    digest content;
    uint64_t place;   /* a hash of its mount, path and recipe, or 0 if nothing replaces it */
    uint64_t used_ns; /* or 0 until it is replaced */
    list in_order;
    assetd_status status;
    char cause[];
} note;

/* Equal keys have equal bytes, so a note never goes stale. The oldest makes way for a new one. A
 * note that one of another version has replaced goes sooner, unless a request still uses it. */
static struct {
    pthread_mutex_t lock;
    table by_key, by_place; /* the second has none that is replaced */
    list order, replaced;
    recipe recipes[MOST_RECENT_RECIPES];
    size_t recipe_count; /* that there have been */
} notes = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .order = {&notes.order, &notes.order},
           .replaced = {&notes.replaced, &notes.replaced}};

static blob_key whole_key(const entry *entry, recipe recipe) {
    return (blob_key){.device = entry->device,
                      .inode = entry->inode,
                      .file_version = entry->file_version,
                      .offset = entry->offset,
                      .entry_version = entry->version + entry->method,
                      .recipe = recipe};
}

/* One more than the size, so that an empty range is not the whole. */
blob_key source_key(const blob_source *source) {
    blob_key key = whole_key(&source->entry, source->recipe);
    if (source->range.is_set) {
        key.range_offset = source->range.offset_bytes;
        key.range_bytes = MIN(source->range.size_bytes, UINT64_MAX - 1) + 1;
    }
    return key;
}

uint64_t source_whole_bytes(const blob_source *source) {
    return source->recipe.form == FORM_BYTES ? source->entry.size_bytes : source->info.size_bytes;
}

uint64_t source_offset_bytes(const blob_source *source) {
    return MIN(source->range.offset_bytes, source_whole_bytes(source));
}

uint64_t source_size_bytes(const blob_source *source) {
    uint64_t rest_bytes = source_whole_bytes(source) - source_offset_bytes(source);
    return source->range.is_set ? MIN(source->range.size_bytes, rest_bytes) : rest_bytes;
}

static note note_for(const entry *entry, recipe recipe) {
    uint64_t file = hash_number(hash_text(entry->origin->name)) + hash_text(entry->path);
    return (note){.key = whole_key(entry, recipe), .place = hash_number(file) + recipe.packed};
}

static void keep_for_a_while(note *replaced) {
    replaced->used_ns = stopwatch_now_ns();
    table_remove(&notes.by_place, replaced->place, replaced);
    list_move(&notes.replaced, &replaced->in_order);
}

static note *find_note(blob_key key) {
    note *found = table_find(&notes.by_key, blob_key_hash(&key), starts_with_blob_key, &key);
    if (found && found->used_ns)
        keep_for_a_while(found);
    return found;
}

static void drop_note(note *dropped) {
    list_remove(&dropped->in_order);
    table_remove(&notes.by_key, blob_key_hash(&dropped->key), dropped);
    table_remove(&notes.by_place, dropped->place, dropped);
    free(dropped);
}

static void make_way(uint64_t place) {
    note *former = place ? table_find(&notes.by_place, place, NULL, NULL) : NULL;
    if (former)
        keep_for_a_while(former);
    LIST_EACH (at, &notes.replaced) {
        note *oldest = CONTAINER_OF(at, note, in_order);
        if (notes.by_key.count < MOST_NOTES &&
            stopwatch_now_ns() < oldest->used_ns + KEEP_REPLACED_NS)
            break;
        drop_note(oldest);
    }
    if (notes.by_key.count == MOST_NOTES)
        drop_note(CONTAINER_OF(notes.order.next, note, in_order));
}

static void note_recipe(recipe used) {
    for (size_t i = 0; i < MOST_RECENT_RECIPES; i++)
        if (notes.recipes[i].packed == used.packed)
            return;
    if (used.form != FORM_BYTES && used.form != FORM_DERIVED)
        notes.recipes[notes.recipe_count++ % MOST_RECENT_RECIPES] = used;
}

/* An estimate does not replace the true size. */
static void keep_note(note head, const char *cause) {
    size_t cause_bytes = strlen(cause) + 1;
    note *made = malloc(sizeof *made + cause_bytes);
    if (!made)
        return;
    *made = head;
    memcpy(made->cause, cause, cause_bytes);
    pthread_mutex_lock(&notes.lock);
    note *old = find_note(head.key);
    if (old && old->info.is_exact)
        made->info = old->info;
    if (old)
        drop_note(old);
    make_way(made->place);
    list_append(&notes.order, &made->in_order);
    if (!table_add(&notes.by_key, blob_key_hash(&made->key), made))
        drop_note(made);
    else if (made->place)
        table_add(&notes.by_place, made->place, made);
    note_recipe(head.key.recipe);
    pthread_mutex_unlock(&notes.lock);
}

bool source_recall(blob_source *source) {
    if (source->recipe.form == FORM_BYTES || source->info.is_exact)
        return true;
    pthread_mutex_lock(&notes.lock);
    const note *found = find_note(whole_key(&source->entry, source->recipe));
    if (found)
        source->info = found->info;
    pthread_mutex_unlock(&notes.lock);
    return source->info.is_known;
}

void source_learn(blob_source *source, asset_shape shape, uint64_t size_bytes, bool is_exact) {
    source->info = (blob_info){
        shape, size_bytes, source->info.file_crc64, source->info.is_container, true, is_exact};
    note head = note_for(&source->entry, source->recipe);
    head.info = source->info;
    keep_note(head, "");
}

bool source_recall_digest(const entry *entry, digest *content) {
    pthread_mutex_lock(&notes.lock);
    const note *found = find_note(whole_key(entry, (recipe){.form = FORM_DERIVED}));
    if (found)
        *content = found->content;
    pthread_mutex_unlock(&notes.lock);
    return found != NULL;
}

void source_learn_digest(const entry *entry, digest content) {
    note head = note_for(entry, (recipe){.form = FORM_DERIVED});
    head.content = content;
    keep_note(head, "");
}

void source_blame(const blob_source *source, const error *error) {
    keep_note((note){.key = whole_key(&source->entry, (recipe){0}), .status = error->status},
              error->text);
}

bool source_check_blame(const blob_source *source, error *error) {
    pthread_mutex_lock(&notes.lock);
    const note *found = find_note(whole_key(&source->entry, (recipe){0}));
    if (found)
        error_set(error, found->status, "%s", found->cause);
    pthread_mutex_unlock(&notes.lock);
    return !found;
}

size_t recent_recipes(recipe out[MOST_RECENT_RECIPES]) {
    pthread_mutex_lock(&notes.lock);
    memcpy(out, notes.recipes, sizeof notes.recipes);
    size_t count = MIN(notes.recipe_count, MOST_RECENT_RECIPES);
    pthread_mutex_unlock(&notes.lock);
    return count;
}

bool shape_is_possible(recipe recipe, asset_shape shape, uint64_t size_bytes) {
    if (recipe.form == FORM_TEXTURE)
        return texture_is_possible(shape) && texture_first_mip(shape, recipe.max_side) == 0 &&
               size_bytes == texture_size_bytes(shape);
    if (recipe.form == FORM_IMAGE)
        return shape.image.width - 1 < MOST_SIDE && shape.image.height - 1 < MOST_SIDE &&
               size_bytes == image_size_bytes(shape);
    return shape.sound.channels - 1 < MOST_CHANNELS && shape.sound.rate_hz > 0 &&
           (!recipe.channels || shape.sound.channels == recipe.channels) &&
           (!recipe.rate_hz || shape.sound.rate_hz == recipe.rate_hz) && size_bytes <= INT64_MAX &&
           size_bytes % sound_frame_bytes(shape) == 0;
}

static asset_form form_of_extension(const char *path) {
    static const struct {
        const char *extension;
        asset_form form;
    } known[] = {{".png", FORM_IMAGE},   {".jpg", FORM_IMAGE},   {".jpeg", FORM_IMAGE},
                 {".webp", FORM_IMAGE},  {".tga", FORM_IMAGE},   {".bmp", FORM_IMAGE},
                 {".ogg", FORM_SOUND},   {".oga", FORM_SOUND},   {".opus", FORM_SOUND},
                 {".flac", FORM_SOUND},  {".mp3", FORM_SOUND},   {".wav", FORM_SOUND},
                 {".dds", FORM_TEXTURE}, {".ktx2", FORM_TEXTURE}};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(known); i++)
        if (strcasecmp(dot, known[i].extension) == 0)
            return known[i].form;
    return FORM_BYTES;
}

bool path_is_uncompressed(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot &&
           (!strcasecmp(dot, ".wav") || !strcasecmp(dot, ".tga") || !strcasecmp(dot, ".bmp"));
}

/* A blueprint has the name of its prefab or cell, which may look like a file's. */
bool recipe_of_member(const entry *entry, delivery delivery, recipe *recipe) {
    *recipe = recipe_of(FORM_BYTES, delivery);
    if ((!delivery.images && !delivery.sounds) || entry->origin->kind == ORIGIN_MEMORY)
        return true;
    asset_form decoded = form_of_extension(entry->path);
    unsigned choice = decoded == FORM_BYTES   ? ASSETD_DELIVER_BYTES
                      : decoded == FORM_SOUND ? delivery.sounds
                                              : delivery.images;
    if (choice == ASSETD_DELIVER_TEXTURES && decoded != FORM_SOUND)
        *recipe = recipe_of(FORM_TEXTURE, delivery);
    else if (choice == ASSETD_DELIVER_DECODED && decoded != FORM_TEXTURE)
        *recipe = recipe_of(decoded, delivery);
    return choice != ASSETD_DELIVER_NOTHING;
}

const char *form_name(asset_form form) {
    static const char *const names[] = {"bytes", "image", "sound", "texture", "derived"};
    return names[form < COUNT_OF(names) ? form : FORM_BYTES];
}
