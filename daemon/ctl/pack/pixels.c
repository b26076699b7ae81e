#include "ctl/pack/entries.h"

#include "base/array.h"
#include "base/buffer.h"
#include "recipes/maker.h"

#include <stdlib.h>
#include <string.h>

/* Each thread holds a whole image. This is 16384 pixels square. */
#define MOST_BYTES ((uint64_t)1 << 30)

static void add_piece(void *pixels, const void *bytes, size_t size_bytes) {
    if (size_bytes == 0)
        buffer_free(pixels);
    else
        buffer_add(pixels, bytes, size_bytes);
}

static bool decode(const entry *file, pixels_key key, entry *pixels, error *error) {
    blob_source source = {.entry = *file, .recipe = recipe_of(FORM_IMAGE, (delivery){0})};
    if (!make_now(&source, NULL, NULL, NULL, error))
        return false;
    if (source.info.size_bytes > MOST_BYTES)
        return FAIL(error, ASSETD_LIMIT, "has more than 1 GiB of pixels");
    buffer made = {0};
    if (!make_now(&source, add_piece, &made, NULL, error) ||
        (made.failed && !fail_no_memory(error))) {
        buffer_free(&made);
        return false;
    }
    pixels_name name;
    pixels_key_to_name(key, name);
    return entry_from_memory(pixels, name, made.data, made.size_bytes, error);
}

/* The daemon will give the same error to a game that asks for the pixels. */
static bool go_without(const entry *file, pixels_warner *warn, const error *error) {
    if (error->status == ASSETD_NO_MEMORY)
        return false;
    warn(file->path, error->text);
    return true;
}

bool pixels_of_file(const entry *file, entry *pixels, pixels_warner *warn, error *error) {
    uint8_t head[4] = {0};
    if (!entry_read(file, head, (size_t)MIN(sizeof head, file->size_bytes), error))
        return false;
    if (memcmp(head, "\x89PNG", sizeof head) != 0 || file->size_bytes > MOST_BYTES)
        return true;
    size_t size_bytes = (size_t)file->size_bytes;
    uint8_t *bytes = malloc(size_bytes);
    if (!bytes)
        return fail_no_memory(error);
    bool done = entry_read(file, bytes, size_bytes, error) &&
                (decode(file, pixels_key_of(bytes, size_bytes), pixels, error) ||
                 go_without(file, warn, error));
    free(bytes);
    return done;
}
