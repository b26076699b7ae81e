/* The input is a DDS or a KTX2. A header that passes must place every run within the file, and the
 * maker must then make just the size that it gave, or fail in zstd. */
#include "formats/texture/container.h"
#include "recipes/maker.h"
#include "support/test.h"

#include <stdlib.h>

enum { MOST_MADE_BYTES = 4 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void count_piece(void *user, const void *bytes, size_t size_bytes) {
    (void)bytes;
    *(uint64_t *)user += size_bytes;
}

static void make(const uint8_t *data, size_t size, const container *file, uint16_t max_side) {
    blob_source source = {.recipe = recipe_of(FORM_TEXTURE, (delivery){.max_side = max_side})};
    error error;
    REQUIRE(entry_from_memory(&source.entry, "a", memcpy(malloc(size), data, size), size, &error));
    uint64_t made_bytes = 0;
    if (make_now(&source, count_piece, &made_bytes, NULL, &error))
        REQUIRE(shape_is_possible(source.recipe, source.info.shape, made_bytes));
    else
        REQUIRE(file->is_zstd);
    origin_release(source.entry.origin);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    container file;
    error error;
    if (!container_parse(data, size, size % 2, &file, &error))
        return 0;
    REQUIRE(texture_is_possible(file.shape));
    for (uint32_t i = 0; i < file.shape.texture.mip_count; i++) {
        const container_mip *mip = &file.mips[i];
        uint64_t last = mip->offset + (file.run_count - 1) * file.stride_bytes;
        REQUIRE(last < size && mip->stored_bytes - 1 < size - last);
        REQUIRE(mip->size_bytes * file.run_count == texture_mip_bytes(file.shape, i));
    }
    if (texture_size_bytes(file.shape) <= MOST_MADE_BYTES)
        make(data, size, &file, data[size - 1] % 16);
    return 0;
}
