/* Mounts any bytes as a zip, and reads all that it lists. Mutation alone seldom makes a whole zip,
 * so each input is also wrapped in one, as the name and the compressed data of an entry. */
#include "base/array.h"
#include "files/entry.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"
#include "support/zips.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_READ_BYTES = 1 << 20, SEEDS = 6 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const unsigned methods[] = {AS_STORED, AS_DEFLATE, AS_ZSTD};
static reader *the_reader;
static int file;
static char path[32];

static void prepare(void) {
    if (the_reader)
        return;
    the_reader = reader_create();
    file = memfd_create("zip", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
}

/* Whole or in slices, an entry gives the same bytes. */
static bool check_entry(void *catalog, const entry *listed, error *error) {
    asset_path clean;
    entry found;
    REQUIRE(asset_path_clean(clean, listed->path, error) && strcmp(clean, listed->path) == 0);
    REQUIRE(strncmp(clean, "in/", 3) == 0 && catalog_find(LOOKUP(catalog), clean, &found, error));
    if (listed->size_bytes > MOST_READ_BYTES)
        return true;
    buffer whole = {0}, sliced = {0};
    bool both = read_in_slices(the_reader, listed, MOST_READ_BYTES, &whole, error);
    both &= read_in_slices(the_reader, listed, listed->size_bytes / 3 + 1, &sliced, error);
    REQUIRE(!both || memcmp(whole.data, sliced.data, whole.size_bytes) == 0);
    buffer_free(&whole);
    buffer_free(&sliced);
    return true;
}

static void check_zip(bool ignore_case) {
    char spec[64];
    snprintf(spec, sizeof spec, "%s::in", path);
    catalog *catalog = catalog_create(&(catalog_options){.ignore_case = ignore_case});
    error error;
    entry entry;
    if (catalog_mount(catalog, spec, NULL, NULL, &error)) {
        REQUIRE(catalog_match(LOOKUP(catalog), "**", false, check_entry, catalog, &error));
        catalog_stat(LOOKUP(catalog), "in/Folder/fil.txt", &entry, &error);
    }
    catalog_destroy(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    prepare();
    REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    check_zip(size % 2);
    if (size < 4)
        return 0;
    zip_builder zip = {0};
    zip_add(&zip, (zip_item){.name = (const char *)data, .name_bytes = MIN(size, 5000)});
    zip_add(&zip, (zip_item){"a", .size_bytes = data[1] | data[2] << 8, .packed = data + 3,
                             .packed_bytes = size - 3, .method = methods[1 + data[0] % 2]});
    zip_write(&zip, path);
    check_zip(false);
    return 0;
}

/* Now and then it starts again from a sound zip. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (seed % 256 >= SEEDS)
        return LLVMFuzzerMutate(data, size, most);
    prepare();
    zip_builder zip = {.zip64 = seed % 2, .before = seed & 256 ? "stub" : NULL};
    zip_add(&zip,
            (zip_item){"folder/file.txt", .size_bytes = 300, .method = methods[seed % 256 / 2]});
    zip_add(&zip, (zip_item){"Folder\\\x82", .unicode_name = "Folder/é", .descriptor = true});
    zip_write(&zip, path);
    return (size_t)pread(file, data, most, 0);
}
