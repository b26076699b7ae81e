/* Compresses entries on every core, and writes them as a zip, in their order. Memory has a bound,
 * whatever their sizes. */
#ifndef PACK_ENTRIES_H
#define PACK_ENTRIES_H

#include "ctl/pack/output.h"
#include "ctl/pack/pixels.h"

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
