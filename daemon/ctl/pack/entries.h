/* Compresses entries on every core, and writes them as a zip, in their order. Memory has a bound,
 * whatever their sizes. */
#ifndef PACK_ENTRIES_H
#define PACK_ENTRIES_H

#include "ctl/pack/output.h"
#include "files/stored_pixels.h"

/* pixels.c: makes the extra entry that `pack --decode` writes after an image. Only a PNG gets one:
 * the other formats decode about as fast as their pixels would, from far fewer bytes. */

/* Is called on the thread that decodes. */
typedef void pixels_warner(const char *path, const char *cause);

/* Leaves `pixels` as it is if the file gets no extra entry, and calls `warn` if that is because
 * the image cannot be decoded. Otherwise the caller releases its origin. Its path is the name for
 * the extra entry. Fails only if the file cannot be read, or memory runs out. */
bool pixels_of_file(const entry *file, entry *pixels, pixels_warner *warn, error *error);

typedef struct pack_task {
    const entry *entries;
    size_t count;
    int level;
    bool decode; /* also write images' pixels */
    pixels_warner *warn;
    /* On the caller's thread. */
    void (*progress)(void *user, size_t done_files, uint64_t done_bytes);
    void *user;
} pack_task;

bool entries_write(const pack_task *task, output *output, error *error);

#endif
