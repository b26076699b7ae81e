/* The peers that decode our pack inside the game: a pool of threads, and the limit. Both map the
 * pack and decode each file in one call. They borrow the daemon's index of a zip. */
#include "base/array.h"
#include "bench/probe.h"
#include "bench/race.h"
#include "files/zip_format.h"
#include "mounts/catalog.h"
#include "support/test.h"

#include <isa-l/crc.h>
#include <pthread.h>
#include <stdlib.h>
#include <zstd.h>

/* Where a zip's local header gives the lengths of its name and its extra field. */
enum { LOCAL_NAME_AT = 26, LOCAL_EXTRA_AT = 28 };

static const uint8_t *pack;
static entry *entries; /* one for each of the corpus's files */

static void open_pack(const course *course) {
    const char *path = course->corpus->mounts[FORM_PACK][0];
    size_t pack_bytes;
    uint32_t id;
    error error;
    pack = map_file(path, &pack_bytes);
    entries = calloc(course->corpus->count, sizeof *entries);
    catalog *catalog = catalog_create(&(catalog_options){0});
    REQUIRE(entries && catalog && catalog_mount(catalog, path, NULL, &id, &error));
    for (size_t i = 0; i < course->corpus->count; i++)
        REQUIRE(catalog_find(&(lookup){.catalog = catalog}, course->corpus->files[i].path,
                             &entries[i], &error));
}

static void decode(ZSTD_DCtx *context, const entry *entry, void *out) {
    const uint8_t *header = pack + entry->offset;
    const uint8_t *stored =
        header + ZIP_LOCAL_BYTES + zip_16(header + LOCAL_NAME_AT) + zip_16(header + LOCAL_EXTRA_AT);
    if (entry->codec == CODEC_STORED)
        memcpy(out, stored, entry->size_bytes);
    else
        REQUIRE(ZSTD_decompressDCtx(context, out, entry->size_bytes, stored, entry->stored_bytes) ==
                entry->size_bytes);
}

static ZSTD_DCtx *limit_context;
static void *limit_buffer;

static void limit_prepare(const course *course) {
    REQUIRE(course->cap_bytes > 0);
    open_pack(course);
    size_t largest_bytes = 1;
    for (size_t i = 0; i < course->corpus->count; i++)
        largest_bytes = MAX(largest_bytes, entries[i].size_bytes);
    REQUIRE((limit_context = ZSTD_createDCtx()) && (limit_buffer = malloc(largest_bytes)));
    memset(limit_buffer, 1, largest_bytes);
}

static const void *limit_take(const course *course, size_t index) {
    (void)course;
    decode(limit_context, &entries[index], limit_buffer);
    return limit_buffer;
}

const contestant the_limit = {.name = "the limit", .prepare = limit_prepare, .take = limit_take};

/* Waking a thread costs as much as a small file, so the game is woken for a batch. */
#define BATCH_BYTES MIB

static struct {
    pthread_mutex_t lock;
    pthread_cond_t room, news;
    pthread_t threads[2];
    void **decoded;
    size_t begun, finished, held_bytes, untold_bytes;
    size_t stalled; /* threads that wait for room */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .room = PTHREAD_COND_INITIALIZER,
          .news = PTHREAD_COND_INITIALIZER};

/* This and the next run under the lock. */
static bool begin_next(const course *course, size_t *index) {
    while (pool.begun < course->corpus->count && pool.held_bytes > 0 &&
           pool.held_bytes + entries[pool.begun].size_bytes > course_window_bytes(course)) {
        pthread_cond_signal(&pool.news);
        pool.stalled++;
        pthread_cond_wait(&pool.room, &pool.lock);
        pool.stalled--;
    }
    if (pool.begun == course->corpus->count)
        return false;
    *index = pool.begun++;
    pool.held_bytes += entries[*index].size_bytes;
    return true;
}

static void hand_over(const course *course, size_t index, void *bytes) {
    pool.decoded[index] = bytes;
    pool.untold_bytes += entries[index].size_bytes;
    if (++pool.finished == course->corpus->count || pool.untold_bytes >= BATCH_BYTES) {
        pool.untold_bytes = 0;
        pthread_cond_signal(&pool.news);
    }
}

static void *run_thread(void *course) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    REQUIRE(context);
    pthread_mutex_lock(&pool.lock);
    for (size_t index; begin_next(course, &index);) {
        pthread_mutex_unlock(&pool.lock);
        const entry *entry = &entries[index];
        void *bytes = malloc(entry->size_bytes + 1);
        REQUIRE(bytes);
        decode(context, entry, bytes);
        REQUIRE(crc32_gzip_refl(0, bytes, entry->size_bytes) == entry->crc);
        pthread_mutex_lock(&pool.lock);
        hand_over(course, index, bytes);
    }
    pthread_mutex_unlock(&pool.lock);
    ZSTD_freeDCtx(context);
    return NULL;
}

static void pool_start(const course *course) {
    if (!pack)
        open_pack(course);
    for (size_t i = 0; pool.decoded && i < course->threads; i++)
        pthread_join(pool.threads[i], NULL);
    pool.begun = pool.finished = 0;
    REQUIRE(course->threads <= COUNT_OF(pool.threads));
    REQUIRE((pool.decoded = calloc(course->corpus->count, sizeof *pool.decoded)));
    for (size_t i = 0; i < course->threads; i++) {
        REQUIRE(pthread_create(&pool.threads[i], NULL, run_thread, (void *)course) == 0);
        pin_to_core(pool.threads[i], i + 1);
    }
}

static const void *pool_take(const course *course, size_t index) {
    (void)course;
    pthread_mutex_lock(&pool.lock);
    while (!pool.decoded[index])
        pthread_cond_wait(&pool.news, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    return pool.decoded[index];
}

static void pool_drop(const course *course, size_t index, const void *bytes) {
    (void)course;
    free((void *)bytes);
    pthread_mutex_lock(&pool.lock);
    pool.held_bytes -= entries[index].size_bytes;
    if (pool.stalled > 0)
        pthread_cond_broadcast(&pool.room);
    pthread_mutex_unlock(&pool.lock);
}

const contestant with_pool = {
    .name = "the pool", .start = pool_start, .take = pool_take, .drop = pool_drop};
