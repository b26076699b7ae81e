#include "src/stream/ring.h"

#include "base/array.h"

#include <string.h>

#define READING (UINT64_C(1) << 63)

uint64_t ring_next_read(const ring *ring) {
    uint64_t read_bytes = ring->read_bytes & ~READING, dropped_bytes = ring->dropped_bytes;
    return MAX(read_bytes, dropped_bytes);
}

size_t ring_buffered_bytes(const ring *ring) {
    return (size_t)(ring->written_bytes - ring_next_read(ring));
}

/* A reader that is paused would never skip the dropped bytes, so the writer does that for it. */
size_t ring_room_bytes(ring *ring) {
    uint64_t read_bytes = ring->read_bytes, dropped_bytes = ring->dropped_bytes;
    if (read_bytes < dropped_bytes)
        atomic_compare_exchange_strong(&ring->read_bytes, &read_bytes, dropped_bytes);
    return ring->capacity_bytes - (size_t)(ring->written_bytes - (ring->read_bytes & ~READING));
}

void ring_write(ring *ring, const char *bytes, size_t size_bytes) {
    size_t at = (size_t)(ring->written_bytes % ring->capacity_bytes);
    size_t first_bytes = MIN(size_bytes, ring->capacity_bytes - at);
    memcpy(ring->bytes + at, bytes, first_bytes);
    memcpy(ring->bytes, bytes + first_bytes, size_bytes - first_bytes);
    ring->written_bytes += size_bytes;
}

void ring_drop(ring *ring) {
    ring->dropped_bytes = ring->written_bytes;
}

size_t ring_read(ring *ring, char *out, size_t count, size_t unit_bytes) {
    uint64_t next = atomic_fetch_add(&ring->read_bytes, READING);
    /* In this order, so that one read never joins bytes from before and after a drop. */
    uint64_t written_bytes = ring->written_bytes;
    uint64_t dropped_bytes = ring->dropped_bytes;
    next = MAX(next, dropped_bytes);
    size_t ready = written_bytes > next ? (size_t)(written_bytes - next) / unit_bytes : 0;
    count = MIN(count, ready);
    size_t at = (size_t)(next % ring->capacity_bytes), size_bytes = count * unit_bytes;
    size_t first_bytes = MIN(size_bytes, ring->capacity_bytes - at);
    if (count > 0) {
        memcpy(out, ring->bytes + at, first_bytes);
        memcpy(out + first_bytes, ring->bytes, size_bytes - first_bytes);
    }
    ring->read_bytes = next + size_bytes;
    return count;
}
