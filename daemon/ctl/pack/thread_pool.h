/* Compresses entries on every core, and writes them in their order. Memory has a bound, whatever
 * their sizes. */
#ifndef PACK_THREAD_POOL_H
#define PACK_THREAD_POOL_H

#include "ctl/pack/writer.h"
#include "files/entry.h"

typedef struct thread_pool_task {
    const entry *entries;
    packed_file *files; /* one for each entry, to be filled in */
    size_t count;
    int level;
    /* Also write images' pixels. Their files follow the first `count`, so there must be room for as
     * many again. The caller frees their paths, after a failure too. */
    bool decode;
    size_t extra_count;
    output *output;
    /* On the caller's thread. */
    void (*progress)(void *user, size_t done_files, uint64_t done_bytes);
    void *user;
} thread_pool_task;

bool thread_pool_pack(thread_pool_task *task, error *error);

#endif
