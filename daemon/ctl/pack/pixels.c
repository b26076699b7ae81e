#include "ctl/pack/pixels.h"

#include "base/array.h"
#include "files/reader.h"
#include "formats/image/formats.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each thread holds a whole image. This is 16384 pixels square. */
#define MOST_BYTES ((uint64_t)1 << 30)

bool decode_file(media_kind kind, const uint8_t *bytes, size_t size_bytes, uint64_t most_bytes,
                 decoded_file *decoded, error *error) {
    media_input input = media_input_of_memory(bytes, size_bytes);
    media_task task = {.input = &input};
    if (!media_probe(kind, &input, &task.info, error))
        return false;
    task.size_bytes = task.info.size_bytes;
    if (task.size_bytes > most_bytes)
        return FAIL(error, ASSETD_LIMIT, "decodes to %" PRIu64 " bytes, and the most is %" PRIu64,
                    task.size_bytes, most_bytes);
    task.out = malloc((size_t)MAX(task.size_bytes, 1));
    if (!task.out)
        return fail_no_memory(error);
    if (!media_decode(&task, error)) {
        free(task.out);
        return false;
    }
    *decoded = (decoded_file){task.out, (size_t)task.size_bytes};
    return true;
}

static bool decode(const uint8_t *bytes, size_t size_bytes, entry *pixels, error *error) {
    decoded_file image;
    if (!decode_file(MEDIA_IMAGE, bytes, size_bytes, MOST_BYTES, &image, error))
        return false;
    pixels_name name;
    pixels_key_to_name(pixels_key_of(bytes, size_bytes), name);
    return entry_from_memory(pixels, name, image.bytes, image.size_bytes, error);
}

/* The daemon will give the same error to a game that asks for the pixels. */
static bool go_without(const entry *file, pixels_warner *warn, const error *error) {
    if (error->status == ASSETD_NO_MEMORY)
        return false;
    warn(file->path, error->text);
    return true;
}

bool pixels_of_file(const entry *file, entry *pixels, pixels_warner *warn, error *error) {
    uint8_t head[MEDIA_HEAD_BYTES] = {0};
    if (!entry_read(file, head, (size_t)MIN(sizeof head, file->size_bytes), error))
        return false;
    if (!png_format.matches(head) || file->size_bytes > MOST_BYTES)
        return true;
    size_t size_bytes = (size_t)file->size_bytes;
    uint8_t *bytes = malloc(size_bytes);
    if (!bytes)
        return fail_no_memory(error);
    bool done = entry_read(file, bytes, size_bytes, error) &&
                (decode(bytes, size_bytes, pixels, error) || go_without(file, warn, error));
    free(bytes);
    return done;
}
