/* Compresses entries on every core, and writes them in their order. Memory has a bound, whatever
 * their sizes. */
#ifndef PACK_CREW_H
#define PACK_CREW_H

#include "content/entry.h"
#include "ctl/pack/writer.h"

typedef struct crew_task {
    const entry *entries;
    packed_file *files; /* one for each entry, to be filled in */
    size_t count;
    int level;
    output *output;
    /* On the caller's thread. */
    void (*progress)(void *user, size_t done_files, uint64_t done_bytes);
    void *user;
} crew_task;

bool crew_pack(const crew_task *task, error *error);

#endif
