/* Bytes on their way from one writing thread to one reading thread. Neither ever waits.
 *
 * Counts of bytes only grow, and a byte's place is its count modulo the capacity. */
#ifndef STREAM_RING_H
#define STREAM_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ring {
    char *bytes;
    size_t capacity_bytes;
    _Atomic uint64_t written_bytes;
    _Atomic uint64_t dropped_bytes; /* the reader skips all before this count */
    _Atomic uint64_t read_bytes;    /* with a flag while a read is under way */
} ring;

/* For the writer. Room can be short of what is not buffered, while a read of dropped bytes ends. */
size_t ring_room_bytes(ring *ring);
size_t ring_buffered_bytes(const ring *ring);
void ring_write(ring *ring, const char *bytes, size_t size_bytes);
void ring_drop(ring *ring);

/* For the reader. Copies up to `count` whole units, and returns how many. */
size_t ring_read(ring *ring, char *out, size_t count, size_t unit_bytes);

/* The count of the next byte that will be read. */
uint64_t ring_next_read(const ring *ring);

#endif
