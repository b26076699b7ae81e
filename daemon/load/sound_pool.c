#include "load/sound_pool.h"

#include "base/stopwatch.h"
#include "formats/sound/sound.h"

#include <string.h>

#define MOST_HEAP_BYTES                                                                            \
    ((uint64_t)1 << 30) /* at each file's worst; usual files take 2 MiB each                       \
                         */

/* The path counts, because it goes into errors and opens a loose file. */
static bool reads(const decoding *decoding, const entry *entry) {
    const struct entry *own = &decoding->input->entry;
    return own->origin == entry->origin && own->offset == entry->offset &&
           own->file_version == entry->file_version && own->version == entry->version &&
           strcmp(own->path, entry->path) == 0;
}

static decoding *take_at(sound_pool *pool, size_t index) {
    decoding *taken = pool->kept[index].decoding;
    pool->heap_bytes -= taken->task.info.heap_bytes;
    memmove(&pool->kept[index], &pool->kept[index + 1],
            (--pool->count - index) * sizeof *pool->kept);
    return taken;
}

/* Lets go of the lock meanwhile. */
static void destroy_oldest(sound_pool *pool) {
    decoding *oldest = take_at(pool, 0);
    pthread_mutex_unlock(&pool->lock);
    decoding_destroy(oldest);
    pthread_mutex_lock(&pool->lock);
}

void sound_pool_keep(sound_pool *pool, decoding *kept) {
    uint64_t heap_bytes = kept->task.info.heap_bytes;
    pthread_mutex_lock(&pool->lock);
    while (pool->count == SOUND_POOL_DECODERS || pool->heap_bytes + heap_bytes > MOST_HEAP_BYTES)
        destroy_oldest(pool);
    pool->kept[pool->count++] = (struct kept_sound){kept, stopwatch_now_ns()};
    pool->heap_bytes += heap_bytes;
    pthread_mutex_unlock(&pool->lock);
}

uint64_t sound_pool_oldest_ns(sound_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    uint64_t oldest_ns = pool->count > 0 ? pool->kept[0].used_ns : NEVER_NS;
    pthread_mutex_unlock(&pool->lock);
    return oldest_ns;
}

void sound_pool_expire(sound_pool *pool, uint64_t before_ns) {
    pthread_mutex_lock(&pool->lock);
    while (pool->count > 0 && pool->kept[0].used_ns <= before_ns)
        destroy_oldest(pool);
    pthread_mutex_unlock(&pool->lock);
}

/* 0 is a decoder in the middle of the sound, which another stream is likely to come back for. */
static int fitness(const decoding *decoding, uint64_t offset_bytes) {
    const media_task *task = &decoding->task;
    uint64_t position = task->offset_bytes + task->size_bytes;
    if (position == offset_bytes)
        return 3;
    if (decoding->decoder && sound_distance_to(decoding->decoder, offset_bytes) == SOUND_NEAR)
        return 2;
    return position == task->info.size_bytes;
}

decoding *sound_pool_take(sound_pool *pool, const entry *entry, const media_info *info,
                          uint64_t offset_bytes, uint64_t size_bytes, void *out) {
    int best_fitness = 0;
    size_t best = 0;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->count; i++) {
        const decoding *each = pool->kept[i].decoding;
        int each_fitness = reads(each, entry) ? fitness(each, offset_bytes) : 0;
        if (each_fitness > best_fitness) {
            best_fitness = each_fitness;
            best = i;
        }
    }
    decoding *taken = best_fitness > 0 ? take_at(pool, best) : NULL;
    pthread_mutex_unlock(&pool->lock);
    if (taken || (taken = decoding_create(entry, info, out)))
        decoding_set_range(taken, offset_bytes, size_bytes, out);
    return taken;
}
