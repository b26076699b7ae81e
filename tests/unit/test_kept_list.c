/* A client hands a list of kept files to the daemon, which must not trust it. */
#include "files/origin.h"
#include "mounts/kept_list.h"
#include "support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The files lie 100 folders deep, and the list names no folder. */
static origin *take_list(size_t file_count, off_t hole_bytes) {
    int file = memfd_create("list", MFD_ALLOW_SEALING);
    REQUIRE(write(file, "keptlist\1\0\0\0\0\0\0", 16) == 16);
    for (size_t i = 0; i < file_count; i++) {
        char record[512] = {0}, *end = record + 16;
        end += sprintf(end, "%zu", i);
        for (int depth = 0; depth < 100; depth++)
            end = stpcpy(end, "/a");
        REQUIRE(write(file, record, (size_t)(end + 1 - record)) > 0);
    }
    REQUIRE(ftruncate(file, lseek(file, 0, SEEK_END) + hole_bytes) == 0);
    REQUIRE(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0);
    origin *list = kept_list_take(file);
    close(file);
    return list;
}

TEST(a_list_with_holes_is_no_list) {
    REQUIRE(!take_list(1, 512 << 20));
}

TEST_CASES(a_small_list_cannot_make_a_large_tree, 2) {
    origin *list = take_list(_i ? 500 : 1, 0);
    catalog *catalog = catalog_create(&(catalog_options){0});
    error error;
    REQUIRE(list && kept_list_settle(catalog, &list, &(uint64_t){0}, &error) == !_i);
    if (_i)
        REQUIRE_TEXT(error.text, "leaves out their folders");
    catalog_destroy(catalog);
    origin_release(list);
}
