#include "bench/corpus.h"

#include "base/array.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_PAGE_BYTES = 4096 };

const uint8_t *map_file(const char *path, size_t *size_bytes) {
    struct stat info;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && fstat(file, &info) == 0);
    *size_bytes = (size_t)info.st_size;
    void *bytes =
        *size_bytes ? mmap(NULL, *size_bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0) : NULL;
    REQUIRE(bytes != MAP_FAILED);
    close(file);
    return bytes;
}

uint64_t touch_pages(const void *bytes, size_t size_bytes) {
    const volatile uint8_t *each = bytes;
    uint64_t sum = size_bytes ? each[size_bytes - 1] : 0;
    for (size_t at = 0; at < size_bytes; at += SMALLEST_PAGE_BYTES)
        sum += each[at];
    return sum;
}

static const uint8_t *pin_file(const char *path, size_t *size_bytes) {
    static bool warned;
    const uint8_t *bytes = map_file(path, size_bytes);
    if (bytes && mlock(bytes, *size_bytes) != 0 && !warned) {
        fputs("The inputs are mapped but not locked in memory: raise ulimit -l\n", stderr);
        warned = true;
    }
    return bytes;
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const corpus_file *)a)->path, ((const corpus_file *)b)->path);
}

static void read_tree(corpus *corpus, const char *tree) {
    size_t capacity = 0;
    FTS *walk = fts_open((char *[]){(char *)tree, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    REQUIRE(walk);
    for (FTSENT *found; (found = fts_read(walk));) {
        if (found->fts_info == FTS_D || found->fts_info == FTS_DP)
            continue;
        REQUIRE(found->fts_info == FTS_F);
        corpus_file file = {.path = format("%s", found->fts_path + strlen(tree) + 1)};
        file.bytes = pin_file(found->fts_path, &file.size_bytes);
        file.touched = touch_pages(file.bytes, file.size_bytes);
        REQUIRE(array_reserve(&corpus->files, &capacity, corpus->count + 1, sizeof file));
        corpus->files[corpus->count++] = file;
        corpus->size_bytes += file.size_bytes;
    }
    fts_close(walk);
    REQUIRE(corpus->count > 0);
    qsort(corpus->files, corpus->count, sizeof *corpus->files, compare_files);
}

corpus *corpus_open(const char *game) {
    static const char *const names[] = {
        [FORM_ARCHIVES] = "archives/*", [FORM_TREE] = "tree", [FORM_PACK] = "pack.zip"};
    const char *folder = in_source("build/content");
    REQUIRE(system(format("'%s' '%s' '%s' %s", in_source("tests/bench/fetch-content"),
                          built("assetctl"), folder, game)) == 0);
    corpus *made = calloc(1, sizeof *made);
    REQUIRE(made);
    for (size_t i = 0; i < FORM_COUNT; i++) {
        glob_t found;
        REQUIRE(glob(format("%s/%s/%s", folder, game, names[i]), 0, NULL, &found) == 0);
        made->mounts[i] = (const char *const *)found.gl_pathv;
    }
    read_tree(made, made->mounts[FORM_TREE][0]);
    return made;
}

corpus *corpus_of_tree(const char *tree) {
    corpus *made = calloc(1, sizeof *made);
    const char **mounts = calloc(2, sizeof *mounts);
    REQUIRE(made && mounts);
    mounts[0] = tree;
    made->mounts[FORM_TREE] = mounts;
    read_tree(made, tree);
    return made;
}

void corpus_pin(const corpus *corpus) {
    size_t size_bytes;
    for (const char *const *archive = corpus->mounts[FORM_ARCHIVES]; *archive; archive++)
        pin_file(*archive, &size_bytes);
    pin_file(corpus->mounts[FORM_PACK][0], &size_bytes);
}

static corpus *empty_like(const corpus *whole) {
    corpus *made = calloc(1, sizeof *made);
    REQUIRE(made && (made->files = calloc(whole->count, sizeof *made->files)));
    memcpy(made->mounts, whole->mounts, sizeof made->mounts);
    made->decoder = whole->decoder;
    return made;
}

corpus *corpus_sample(const corpus *whole, size_t stride) {
    corpus *made = empty_like(whole);
    for (size_t i = 0; i < whole->count; i += stride) {
        made->files[made->count++] = whole->files[i];
        made->size_bytes += whole->files[i].size_bytes;
    }
    return made;
}

/* The bytes are in shared memory, so that a forked lap neither copies nor counts them. */
corpus *corpus_decode(const corpus *whole, const char *pattern, const corpus_decoder *decoder) {
    corpus *made = empty_like(whole);
    made->decoder = decoder;
    for (const corpus_file *source = whole->files; source < whole->files + whole->count; source++) {
        if (fnmatch(pattern, source->path, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
            continue;
        corpus_file file = {.path = source->path, .source = source};
        void *bytes = decoder->decode(source, &file.size_bytes);
        if (!bytes)
            test_fail(__FILE__, __LINE__, "the reference library refuses %s", source->path);
        file.bytes = memcpy(shared_memory(file.size_bytes + 1), bytes, file.size_bytes);
        file.touched = touch_pages(bytes, file.size_bytes);
        free(bytes);
        made->files[made->count++] = file;
        made->size_bytes += file.size_bytes;
    }
    malloc_trim(0); /* nor the library's freed buffers */
    return made;
}

void corpus_check(const corpus_file *file, const void *bytes, size_t size_bytes) {
    if (size_bytes != file->size_bytes ||
        (size_bytes && memcmp(bytes, file->bytes, size_bytes) != 0))
        test_fail(__FILE__, __LINE__, "%s came with the wrong bytes", file->path);
}
