/* Any bytes as an image: they fail with a cause, or every pixel is written.
 * As a texture they give a whole chain, at a size that the file's length chooses.
 * A PNG has its CRCs put right first, and must equal what libpng gives if both accept it. */
#include "formats/image/image.h"
#include "protocol/texture.h"
#include "support/images.h"
#include "support/media.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

enum { MOST_BYTES = 1 << 20, CHUNK_FRAME_BYTES = 12 };

static void mend_crcs(uint8_t *file, size_t size_bytes) {
    for (size_t at = 8; at + CHUNK_FRAME_BYTES <= size_bytes;) {
        uint32_t word;
        memcpy(&word, file + at, sizeof word);
        size_t data_bytes = be32toh(word);
        if (data_bytes > size_bytes - at - CHUNK_FRAME_BYTES)
            return;
        word = htobe32((uint32_t)crc32_z(0, file + at + 4, data_bytes + 4));
        at += data_bytes + CHUNK_FRAME_BYTES;
        memcpy(file + at - sizeof word, &word, sizeof word);
    }
}

typedef struct gathered {
    media_output output;
    uint8_t *pixels;
    size_t size_bytes;
} gathered;

static void gather(media_output *output) {
    gathered *out = (gathered *)output;
    memcpy(out->pixels + out->size_bytes, output->room, output->used_bytes);
    out->size_bytes += output->used_bytes;
}

/* Returns the pixels, decoded over `filler`, or NULL. */
static uint8_t *decode(media_input *input, recipe recipe, size_t size_bytes, uint8_t filler) {
    static uint8_t room[MEDIA_OUTPUT_BYTES];
    memset(room, filler, MIN(size_bytes, sizeof room));
    gathered out = {.output = {.room = room, .flush = gather}, .pixels = malloc(size_bytes)};
    error error = {0};
    bool done = recipe.form == FORM_TEXTURE
                    ? image_decode_texture(input, recipe, &(asset_shape){0}, &out.output, &error)
                    : image_decode(input, &(asset_shape){0}, &out.output, &error);
    gather(&out.output);
    if (done ? out.size_bytes != size_bytes : error.status == ASSETD_OK)
        abort();
    if (done)
        return out.pixels;
    free(out.pixels);
    return NULL;
}

static void check_texture(media_input *input, asset_shape image, const uint8_t *pixels) {
    recipe recipe = {.form = FORM_TEXTURE,
                     .max_side = input->size_bytes % 8 * input->size_bytes % 64,
                     .linear = input->size_bytes % 3 == 0};
    size_t size_bytes = texture_size_bytes(texture_of_image(image, recipe));
    uint8_t *chain = decode(input, recipe, size_bytes, 0);
    uint8_t *again = decode(input, recipe, size_bytes, 0xff);
    if (!chain != !pixels || !again != !pixels ||
        (chain && memcmp(chain, again, size_bytes) != 0) ||
        (chain && !recipe.max_side && memcmp(chain, pixels, image_size_bytes(image)) != 0))
        abort();
    free(chain);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    uint8_t *file = memcpy(malloc(size_bytes), data, size_bytes);
    bool png = size_bytes > 0 && file[0] == 0x89;
    if (png)
        mend_crcs(file, size_bytes);
    media_input input = media_input_of_memory(file, size_bytes);
    asset_shape shape = {0};
    bool measured = image_measure(&input, &shape, &(error){0});
    size_t image_bytes = image_size_bytes(shape);
    uint8_t *pixels =
        measured && image_bytes <= MOST_BYTES ? decode(&input, (recipe){0}, image_bytes, 0) : NULL;
    if (pixels) {
        uint8_t *again = decode(&input, (recipe){0}, image_bytes, 0xff);
        uint8_t *reference = png ? reference_picture(file, size_bytes).pixels : NULL;
        if (!again || memcmp(pixels, again, image_bytes) != 0 ||
            (reference && memcmp(pixels, reference, image_bytes) != 0))
            abort();
        free(reference);
        free(again);
    }
    if (measured && image_bytes <= MOST_BYTES)
        check_texture(&input, shape, pixels);
    free(pixels);
    free(file);
    return 0;
}
