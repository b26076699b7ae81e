/* A real game's content, in each of its forms, with the bytes that every contestant must give. */
#ifndef BENCH_CORPUS_H
#define BENCH_CORPUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)

typedef enum form { FORM_ARCHIVES, FORM_TREE, FORM_PACK, FORM_COUNT } form;

typedef struct corpus_file {
    const char *path;
    const uint8_t *bytes; /* as bsdtar extracts them from the original archives */
    size_t size_bytes;
    uint64_t touched; /* what touch_pages gives for them */
} corpus_file;

typedef struct corpus {
    const char *const *mounts[FORM_COUNT]; /* each ends with NULL, and later ones override */
    corpus_file *files;                    /* sorted by path */
    size_t count, size_bytes;
} corpus;

/* Fetches "openarena" or "warzone" if need be, and pins its tree in memory. A corpus lasts until
 * the process ends. */
corpus *corpus_open(const char *game);

/* Keeps the original archives and the pack in the page cache too. */
void corpus_pin(const corpus *corpus);

/* Every `stride`th file. */
corpus *corpus_sample(const corpus *whole, size_t stride);

/* Ends the run unless these are the file's bytes. */
void corpus_check(const corpus_file *file, const void *bytes, size_t size_bytes);

/* Maps a whole file, with its pages present. An empty one gives NULL. */
const uint8_t *map_file(const char *path, size_t *size_bytes);

/* Reads a byte of every page, and gives their sum. */
uint64_t touch_pages(const void *bytes, size_t size_bytes);

#endif
