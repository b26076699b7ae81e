/* The peers that load on the game's own thread: PhysicsFS, and mmap of loose files. */
#include "bench/race.h"
#include "support/test.h"

#include <limits.h>
#include <physfs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void physfs_start(const course *course) {
    REQUIRE(PHYSFS_init(NULL));
    /* Otherwise it looks for a link in every folder of every path that it opens. */
    PHYSFS_permitSymbolicLinks(1);
    for (const char *const *mount = course->corpus->mounts[course->form]; *mount; mount++)
        REQUIRE(PHYSFS_mount(*mount, NULL, 0));
}

static const void *physfs_take(const course *course, size_t index) {
    PHYSFS_File *file = PHYSFS_openRead(course->corpus->files[index].path);
    REQUIRE(file);
    size_t size_bytes = (size_t)PHYSFS_fileLength(file);
    void *bytes = malloc(size_bytes + 1);
    REQUIRE(bytes && size_bytes == course->corpus->files[index].size_bytes);
    REQUIRE((size_t)PHYSFS_readBytes(file, bytes, size_bytes) == size_bytes && PHYSFS_close(file));
    return bytes;
}

static void physfs_drop(const course *course, size_t index, const void *bytes) {
    (void)course, (void)index;
    free((void *)bytes);
}

static void physfs_finish(const course *course, lap *lap) {
    (void)course, (void)lap;
    REQUIRE(PHYSFS_deinit());
}

const contestant with_physfs = {.name = "PhysicsFS",
                                .start = physfs_start,
                                .take = physfs_take,
                                .drop = physfs_drop,
                                .finish = physfs_finish};

static const void *mmap_take(const course *course, size_t index) {
    char path[PATH_MAX];
    size_t size_bytes;
    snprintf(path, sizeof path, "%s/%s", course->corpus->mounts[FORM_TREE][0],
             course->corpus->files[index].path);
    return map_file(path, &size_bytes);
}

static void mmap_drop(const course *course, size_t index, const void *bytes) {
    if (bytes)
        munmap((void *)bytes, course->corpus->files[index].size_bytes);
}

const contestant with_mmap = {.name = "mmap", .take = mmap_take, .drop = mmap_drop};
