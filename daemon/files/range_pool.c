/* Opens and closes range readers, and keeps them where they stopped. */
#include "base/stopwatch.h"
#include "files/range_state.h"

#include <stdlib.h>

enum { UNPARKED_READERS = 32 };

static void destroy(range_reader *reader) {
    reader_destroy(reader->reader);
    free(reader->window);
    free(reader);
}

static void destroy_all(list *readers) {
    for (list *link; (link = list_take(readers));)
        destroy(CONTAINER_OF(link, range_reader, in_pool));
}

static size_t heap_bytes_of(const range_reader *reader) {
    return sizeof *reader + (reader->window ? SCRATCH_BYTES : 0) +
           reader_heap_bytes(reader->reader);
}

static void park(range_pool *pool, range_reader *reader) {
    pool->heap_bytes -= heap_bytes_of(reader);
    free(reader->window);
    reader->window = NULL;
    reader->window_bytes = 0;
    reader->parked_ns = stopwatch_now_ns();
    reader_park(reader->reader);
    pool->heap_bytes += heap_bytes_of(reader);
}

/* Returns its readers. */
static list *lock(range_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    if (pool->count == 0)
        list_init(&pool->readers);
    return &pool->readers;
}

static list *take_out(range_pool *pool, list *link) {
    pool->heap_bytes -= heap_bytes_of(CONTAINER_OF(link, range_reader, in_pool));
    pool->count--;
    list_remove(link);
    return link;
}

void range_pool_clear(range_pool *pool) {
    if (pool->count > 0)
        destroy_all(&pool->readers);
    pool->count = pool->heap_bytes = 0;
}

void range_pool_trim(range_pool *pool, uint64_t before_ns) {
    list unwanted, *readers = lock(pool);
    list_init(&unwanted);
    LIST_EACH (link, readers) {
        const range_reader *each = CONTAINER_OF(link, range_reader, in_pool);
        if (each->stage == STOPPED || (!each->window && each->parked_ns < before_ns))
            list_append(&unwanted, take_out(pool, link));
    }
    pthread_mutex_unlock(&pool->lock);
    destroy_all(&unwanted);
}

/* A reader in the pool holds no count of its origin, so only the numbers of its part are valid. */
static bool can_go_on(const range_reader *reader, const entry *entry, uint64_t offset_bytes) {
    const struct entry *part = &reader->part;
    return reader->stage == AT_BODY && part->device == entry->device &&
           part->inode == entry->inode && part->file_version == entry->file_version &&
           part->offset == entry->offset && part->version == entry->version &&
           reader->window_end_bytes - reader->window_bytes <= offset_bytes;
}

/* Takes the reader that is nearest before the range, or else the last that has stopped. Streams
 * take turns, so a stream's own reader is among the oldest. */
static range_reader *take_best(range_pool *pool, const entry *entry, uint64_t offset_bytes) {
    range_reader *best = NULL;
    list *readers = lock(pool);
    LIST_EACH (link, readers) {
        range_reader *each = CONTAINER_OF(link, range_reader, in_pool);
        bool has_no_place = !best || best->stage == STOPPED;
        if (can_go_on(each, entry, offset_bytes)
                ? has_no_place || each->window_end_bytes > best->window_end_bytes
                : has_no_place && each->stage == STOPPED)
            best = each;
        if (best && best->stage != STOPPED && best->window_end_bytes == offset_bytes)
            break;
    }
    if (best)
        take_out(pool, &best->in_pool);
    pthread_mutex_unlock(&pool->lock);
    return best;
}

static range_reader *create(range_pool *pool) {
    range_reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->reader = reader_create())) {
        free(reader);
        return NULL;
    }
    reader->pool = pool;
    reader->stage = STOPPED;
    return reader;
}

range_reader *range_reader_open(range_pool *pool, const entry *entry, uint64_t offset_bytes,
                                uint64_t size_bytes, range_check when) {
    range_reader *reader = take_best(pool, entry, offset_bytes);
    if (!reader && !(reader = create(pool)))
        return NULL;
    if (!reader->window &&
        !(reader_unpark(reader->reader) && (reader->window = malloc(SCRATCH_BYTES)))) {
        destroy(reader);
        return NULL;
    }
    reader->entry = entry;
    reader->when = when;
    reader->next_bytes = offset_bytes;
    reader->end_bytes = offset_bytes + size_bytes;
    if (reader->stage == STOPPED) {
        range_start(reader);
    } else {
        reader->part = *entry;
        reader->checks = size_bytes > 0 && reader->end_bytes == entry->size_bytes;
    }
    return reader;
}

static void put_back(range_pool *pool, range_reader *reader) {
    list evicted, *readers = lock(pool), *older = &reader->in_pool;
    list_init(&evicted);
    list_append(readers, &reader->in_pool);
    pool->heap_bytes += heap_bytes_of(reader);
    if (++pool->count > UNPARKED_READERS) {
        for (size_t i = 0; i < UNPARKED_READERS; i++)
            older = older->prev;
        park(pool, CONTAINER_OF(older, range_reader, in_pool));
    }
    LIST_EACH (link, readers) {
        if (pool->heap_bytes <= RANGE_POOL_BYTES)
            break;
        list_append(&evicted, take_out(pool, link));
    }
    pthread_mutex_unlock(&pool->lock);
    destroy_all(&evicted);
}

void range_reader_close(range_reader *reader) {
    if (!reader)
        return;
    entry_check_leave(reader->pass);
    reader->pass = NULL;
    if (reader->stage != AT_BODY || !reader->goes_forward ||
        reader->next_bytes == reader->entry->size_bytes ||
        heap_bytes_of(reader) > RANGE_POOL_BYTES) {
        reader->stage = STOPPED;
        reader_stop(reader->reader);
    }
    put_back(reader->pool, reader);
}
