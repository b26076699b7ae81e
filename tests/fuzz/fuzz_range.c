/* Reads ranges of a sound entry in zstd's seekable format, after the input has changed its bytes.
 * The input is a range, then changes, most of them to the table. */
#include "base/array.h"
#include "files/seek_table.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"
#include "support/zips.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

enum { FRAMES = 9, SIZE_BYTES = FRAMES * SEEK_FRAME_BYTES, RANGE_BYTES = 6 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t original[SIZE_BYTES];
static buffer sound;
static char path[32];

static void prepare(void) {
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("zip", 0));
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    buffer table = {0};
    for (size_t i = 0; i < FRAMES; i++) {
        char frame[256];
        uint8_t *bytes = memset(original + i * SEEK_FRAME_BYTES, (int)i, SEEK_FRAME_BYTES);
        size_t stored_bytes = ZSTD_compress2(zstd, frame, sizeof frame, bytes, SEEK_FRAME_BYTES);
        buffer_add(&sound, frame, stored_bytes);
        seek_table_add(&table, (uint32_t)stored_bytes, SEEK_FRAME_BYTES);
    }
    seek_table_finish(&table);
    REQUIRE(buffer_add(&sound, table.data, table.size_bytes));
    buffer_free(&table);
    ZSTD_freeCCtx(zstd);
}

static void check_range(const entry *entry, const uint8_t *data, bool changed) {
    static range_pool pool;
    size_t offset = (size_t)(data[0] | data[1] << 8 | data[2] << 16) % (SIZE_BYTES + 1);
    size_t size_bytes = MIN((size_t)(data[3] | data[4] << 8) * 4, SIZE_BYTES - offset), work_bytes;
    buffer bytes = {0};
    error error;
    bool done = read_range_in_slices(&pool, entry, offset, size_bytes,
                                     data[5] % 2 ? CHECK_FIRST : CHECK_BY_END,
                                     4096 + data[5] * 1024U, &bytes, &work_bytes, &error);
    REQUIRE(done ? bytes.size_bytes == size_bytes : changed);
    REQUIRE(changed || size_bytes == 0 || memcmp(bytes.data, original + offset, size_bytes) == 0);
    buffer_free(&bytes);
    range_pool_clear(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < RANGE_BYTES)
        return 0;
    if (!sound.data)
        prepare();
    uint8_t *packed = memcpy(malloc(sound.size_bytes), sound.data, sound.size_bytes);
    for (size_t at = RANGE_BYTES; at + 1 < size; at += 2)
        packed[sound.size_bytes - 1 - data[at] % sound.size_bytes] = data[at + 1];
    zip_write_one(path,
                  (zip_item){"a", .bytes = original, .size_bytes = SIZE_BYTES, .method = AS_ZSTD,
                             .packed = packed, .packed_bytes = sound.size_bytes});
    catalog *catalog = catalog_create(&(catalog_options){0});
    lookup lookup = {.catalog = catalog};
    entry entry;
    error error;
    REQUIRE(catalog_mount(catalog, path, NULL, NULL, &error) &&
            catalog_find(&lookup, "a", &entry, &error));
    check_range(&entry, data, memcmp(packed, sound.data, sound.size_bytes) != 0);
    catalog_destroy(catalog);
    free(packed);
    return 0;
}
