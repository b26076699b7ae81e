/* Sound decoders, kept between ranges. A stream asks for one range after another, and each goes on
 * where the last one ended, with no seek. Threads may share a pool. */
#ifndef LOAD_SOUND_POOL_H
#define LOAD_SOUND_POOL_H

#include "load/decoding.h"

#include <pthread.h>

enum { SOUND_POOL_DECODERS = 64 };

/* Zeroed, it is empty. */
typedef struct sound_pool {
    pthread_mutex_t lock;
    struct kept_sound {
        decoding *decoding;
        uint64_t used_ns;
    } kept[SOUND_POOL_DECODERS]; /* oldest first */
    size_t count;
    uint64_t heap_bytes;
} sound_pool;

/* As decoding_create, for a range within the samples. */
decoding *sound_pool_take(sound_pool *pool, const entry *entry, const media_info *info,
                          uint64_t offset_bytes, uint64_t size_bytes, void *out);

/* Takes a decoding that has finished its range, and may destroy older ones. */
void sound_pool_keep(sound_pool *pool, decoding *decoding);

/* When the oldest decoder was last used, or NEVER_NS. */
uint64_t sound_pool_oldest_ns(sound_pool *pool);

/* Destroys the decoders that were last used by that time, which lets go of their zips. */
void sound_pool_expire(sound_pool *pool, uint64_t before_ns);

#endif
