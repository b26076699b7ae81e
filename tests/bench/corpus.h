/* A real game's content, in each of its forms, with the bytes that every contestant must give. */
#ifndef BENCH_CORPUS_H
#define BENCH_CORPUS_H

#include "assetd.h"

#define MIB ((size_t)1 << 20)

typedef enum form { FORM_ARCHIVES, FORM_TREE, FORM_PACK, FORM_COUNT } form;

typedef struct corpus_file {
    const char *path;
    const uint8_t *bytes; /* as bsdtar extracts them from the original archives */
    size_t size_bytes;
    uint64_t touched;                 /* what touch_pages gives for them */
    const struct corpus_file *source; /* in a decoded corpus, the file that the bytes come from */
} corpus_file;

/* How a game gets a file decoded: from assetd, or from its own library, in memory to free. */
typedef struct corpus_decoder {
    assetd_asset (*acquire)(assetd_client *client, const char *path, const assetd_request *request);
    void *(*decode)(const corpus_file *source, size_t *size_bytes);
} corpus_decoder;

typedef struct corpus {
    const char *const *mounts[FORM_COUNT]; /* each ends with NULL, and later ones override */
    corpus_file *files;                    /* sorted by path */
    size_t count, size_bytes;
    const corpus_decoder *decoder; /* or NULL */
} corpus;

/* Fetches "openarena", "supertux" or "warzone" if need be, and pins its tree in memory. A corpus
 * lasts until the process ends. */
corpus *corpus_open(const char *game);

/* The files of a folder, which is its only form. */
corpus *corpus_of_tree(const char *tree);

/* Keeps the original archives and the pack in the page cache too. */
void corpus_pin(const corpus *corpus);

/* Every `stride`th file. */
corpus *corpus_sample(const corpus *whole, size_t stride);

/* The files whose paths match a pattern of fnmatch's extended kind, as the decoder's library gives
 * them. */
corpus *corpus_decode(const corpus *whole, const char *pattern, const corpus_decoder *decoder);

/* Ends the run unless these are the file's bytes. */
void corpus_check(const corpus_file *file, const void *bytes, size_t size_bytes);

/* Maps a whole file, with its pages present. An empty one gives NULL. */
const uint8_t *map_file(const char *path, size_t *size_bytes);

/* Reads a byte of every page, and gives their sum. */
uint64_t touch_pages(const void *bytes, size_t size_bytes);

#endif
