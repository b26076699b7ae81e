/* Reads a range of an entry's bytes, a slice at a time, and as little else as its storage allows.
 *
 *     a loose file, or a large stored entry   only the range; nothing can be checked
 *     a zip's entry of up to 1 MiB            all of it, checked by its CRC
 *     zstd frames with a seek table           the frames around the range, checked by their own
 * sums any other compressed entry              from its start; checked if the range reaches its end
 *
 * In the last case a stream would read the entry again for each range. So the pool keeps such
 * readers where they stopped, and the next range goes on from there. */
#ifndef FILES_RANGE_READER_H
#define FILES_RANGE_READER_H

#include "files/reader.h"

#include <pthread.h>

enum { RANGE_POOL_READERS = 32 };

typedef struct range_reader range_reader;

/* Readers that are not in use, oldest first. Threads may share a pool. Zeroed, it is empty. */
typedef struct range_pool {
    pthread_mutex_t lock;
    range_reader *readers[RANGE_POOL_READERS];
    size_t count, heap_bytes;
} range_pool;

void range_pool_clear(range_pool *pool);

/* Frees the readers that remember no position. */
void range_pool_trim(range_pool *pool);

/* The range must lie within the entry, which must last until the reader closes. This does no I/O.
 * Returns NULL when out of memory. */
range_reader *range_reader_open(range_pool *pool, const entry *entry, uint64_t offset_bytes,
                                uint64_t size_bytes);

/* Accepts NULL, and a reader that has not finished. */
void range_reader_close(range_reader *reader);

/* As reader_slice, but a call may decode one frame more than `room_bytes`. `work_bytes` is how much
 * it read or decoded, which counts what lies outside the range too. */
reader_result range_reader_slice(range_reader *reader, void *out, size_t room_bytes, bool may_block,
                                 size_t *made_bytes, size_t *work_bytes, error *error);
void range_reader_fetch(range_reader *reader);

#endif
