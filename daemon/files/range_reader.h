/* Reads a range of an entry's bytes, a slice at a time, and as little else as its storage allows.
 *
 *     a loose file                   only the range; nothing can be checked
 *     pieces or frames with checks   those around the range
 *     any other entry up to 1 MiB    all of it, checked by its CRC
 *     any other stored entry         all of it once (entry_check.h), and then only the range
 *     any other compressed entry     all of it once, and then from its start
 *
 * In the last case a stream would read the entry again for each range. So the pool keeps such
 * readers where they stopped, and the next range goes on from there. All but the newest are
 * parked, with only their decompressor: about 90 KiB for deflate. A pool takes at most
 * RANGE_POOL_BYTES, which is more than 800 such places. */
#ifndef FILES_RANGE_READER_H
#define FILES_RANGE_READER_H

#include "base/list.h"
#include "files/reader.h"

#include <pthread.h>

enum { RANGE_POOL_BYTES = 96 << 20 };

typedef struct range_reader range_reader;

/* When the bytes are known to be sound. Only the first two can share a pool. */
typedef enum range_check {
    CHECK_BY_END, /* at READER_DONE */
    CHECK_ONCE,   /* the same, for one of several ranges: a small entry is read as a large one is */
    CHECK_FIRST, /* as each is made, for a caller that uses them at once, as a stream's decoder does
                  */
    CHECK_IF_FREE /* perhaps never: no pass is made. For a look at a file that is checked later */
} range_check;

/* Readers that are not in use, oldest first. Threads may share a pool. Zeroed, it is empty. */
typedef struct range_pool {
    pthread_mutex_t lock;
    list readers; /* once there is one */
    size_t count, heap_bytes;
} range_pool;

void range_pool_clear(range_pool *pool);

/* Frees the readers that remember no position, and those that were parked before that time. */
void range_pool_trim(range_pool *pool, uint64_t before_ns);

/* The range must lie within the entry, which must last until the reader closes. This does no I/O.
 * Returns NULL when out of memory. */
range_reader *range_reader_open(range_pool *pool, const entry *entry, uint64_t offset_bytes,
                                uint64_t size_bytes, range_check when);

/* Accepts NULL, and a reader that has not finished. */
void range_reader_close(range_reader *reader);

/* As reader_slice, but a call may decode one frame more than `room_bytes`. `work_bytes` is how much
 * it read or decoded, which counts what lies outside the range too. */
reader_result range_reader_slice(range_reader *reader, void *out, size_t room_bytes, bool may_block,
                                 size_t *made_bytes, size_t *work_bytes, error *error);
void range_reader_fetch(range_reader *reader);

#endif
