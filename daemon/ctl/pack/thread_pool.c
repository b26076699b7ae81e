/* Threads compress small files into memory, ahead of the caller, who writes them out. The caller
 * streams a large file straight to the output, with threads of its own. */
#include "ctl/pack/thread_pool.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/table.h"
#include "ctl/pack/compress.h"
#include "ctl/pack/pixels.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_BYTES = 8 << 20,
    AHEAD_BYTES = 96 << 20, /* of small files, taken and not yet written */
    AHEAD_FILES = 1024,
    MOST_THREADS = 64
};

typedef struct slot {
    buffer bytes;
    packed_file extra; /* the image's pixels, if it has a path */
    buffer extra_bytes;
    bool ready;
} slot;

typedef struct thread_pool {
    thread_pool_task *task;
    pthread_mutex_t lock;
    pthread_cond_t became_ready, made_room;
    size_t taken, written;
    uint64_t ahead_bytes;
    bool failed;
    error error;
    slot slots[AHEAD_FILES];

    /* The caller's own. */
    compressor *streamer;
    uint64_t done_bytes, data_position;
    table extra_paths; /* equal images share their pixels */
} thread_pool;

static bool is_small(const entry *entry) {
    return entry->size_bytes <= SMALL_BYTES;
}

/* Compressed pixels take up to about twice the room of their PNG. */
static uint64_t bytes_held_for(const thread_pool_task *task, const entry *entry) {
    return (is_small(entry) ? entry->size_bytes : 0) + (task->decode ? 2 * entry->size_bytes : 0);
}

static void give_up(thread_pool *thread_pool, const error *error) {
    pthread_mutex_lock(&thread_pool->lock);
    if (!thread_pool->failed)
        thread_pool->error = *error;
    thread_pool->failed = true;
    pthread_cond_broadcast(&thread_pool->became_ready);
    pthread_cond_broadcast(&thread_pool->made_room);
    pthread_mutex_unlock(&thread_pool->lock);
}

static bool take(thread_pool *thread_pool, size_t *index) {
    const thread_pool_task *task = thread_pool->task;
    pthread_mutex_lock(&thread_pool->lock);
    while (!thread_pool->failed && thread_pool->taken < task->count &&
           (thread_pool->taken - thread_pool->written >= AHEAD_FILES ||
            thread_pool->ahead_bytes >= AHEAD_BYTES))
        pthread_cond_wait(&thread_pool->made_room, &thread_pool->lock);
    bool found = !thread_pool->failed && thread_pool->taken < task->count;
    if (found) {
        *index = thread_pool->taken++;
        thread_pool->ahead_bytes += bytes_held_for(task, &task->entries[*index]);
    }
    pthread_mutex_unlock(&thread_pool->lock);
    return found;
}

static void hand_over(thread_pool *thread_pool, size_t index) {
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->slots[index % AHEAD_FILES].ready = true;
    if (index == thread_pool->written)
        pthread_cond_signal(&thread_pool->became_ready);
    pthread_mutex_unlock(&thread_pool->lock);
}

static bool write_to_memory(void *user, const void *bytes, size_t size_bytes, uint64_t read_bytes,
                            error *error) {
    (void)read_bytes;
    return buffer_add(user, bytes, size_bytes) || fail_no_memory(error);
}

static bool rewind_memory(void *user, error *error) {
    (void)error;
    buffer_clear(user);
    return true;
}

static bool compress_pixels(compressor *compressor, const entry *image, slot *slot, error *error) {
    entry pixels = {0};
    if (!pixels_of_file(image, &pixels, error))
        return false;
    if (!pixels.origin)
        return true;
    slot->extra = (packed_file){.path = strdup(pixels.path), .size_bytes = pixels.size_bytes};
    compress_sink sink = {write_to_memory, rewind_memory, &slot->extra_bytes};
    compressor_favour_speed(compressor, true);
    bool done = slot->extra.path ? compress(compressor, &pixels, &sink, &slot->extra, error)
                                 : fail_no_memory(error);
    compressor_favour_speed(compressor, false);
    origin_release(pixels.origin);
    return done;
}

static bool compress_ahead(const thread_pool_task *task, size_t index, compressor *compressor,
                           slot *slot, error *error) {
    const entry *entry = &task->entries[index];
    compress_sink sink = {write_to_memory, rewind_memory, &slot->bytes};
    if (task->files[index].is_folder)
        return true;
    return (!is_small(entry) || compress(compressor, entry, &sink, &task->files[index], error)) &&
           (!task->decode || compress_pixels(compressor, entry, slot, error));
}

static void empty_slot(slot *slot) {
    buffer_free(&slot->bytes);
    buffer_free(&slot->extra_bytes);
    free((char *)slot->extra.path);
    slot->extra.path = NULL;
}

static void *work(void *user) {
    thread_pool *thread_pool = user;
    const thread_pool_task *task = thread_pool->task;
    error error;
    compressor *compressor = compressor_create(task->level, 1);
    bool sound = compressor || fail_no_memory(&error);
    for (size_t i; sound && take(thread_pool, &i);) {
        sound = compress_ahead(task, i, compressor, &thread_pool->slots[i % AHEAD_FILES], &error);
        if (sound)
            hand_over(thread_pool, i);
    }
    if (!sound)
        give_up(thread_pool, &error);
    compressor_destroy(compressor);
    return NULL;
}

static bool write_to_output(void *user, const void *bytes, size_t size_bytes, uint64_t read_bytes,
                            error *error) {
    const thread_pool *thread_pool = user;
    thread_pool->task->progress(thread_pool->task->user, thread_pool->written,
                                thread_pool->done_bytes + read_bytes);
    return output_write(thread_pool->task->output, bytes, size_bytes, error);
}

static bool rewind_output(void *user, error *error) {
    const thread_pool *thread_pool = user;
    return output_seek(thread_pool->task->output, thread_pool->data_position, error);
}

/* The header comes first, and is mended once the data is known. */
static bool stream(thread_pool *thread_pool, const entry *entry, packed_file *file, error *error) {
    output *output = thread_pool->task->output;
    file->offset = output->position;
    if (!writer_local_header(output, file, error))
        return false;
    thread_pool->data_position = output->position;
    compress_sink sink = {write_to_output, rewind_output, thread_pool};
    return compress(thread_pool->streamer, entry, &sink, file, error) &&
           output_seek(output, file->offset, error) && writer_local_header(output, file, error) &&
           output_seek(output, thread_pool->data_position + file->checks_bytes + file->stored_bytes,
                       error);
}

static bool wait_for_next(thread_pool *thread_pool) {
    pthread_mutex_lock(&thread_pool->lock);
    while (!thread_pool->failed && !thread_pool->slots[thread_pool->written % AHEAD_FILES].ready)
        pthread_cond_wait(&thread_pool->became_ready, &thread_pool->lock);
    bool sound = !thread_pool->failed;
    pthread_mutex_unlock(&thread_pool->lock);
    return sound;
}

static bool write_whole(output *output, packed_file *file, const buffer *bytes, error *error) {
    file->offset = output->position;
    return writer_local_header(output, file, error) &&
           output_write(output, bytes->data, bytes->size_bytes, error);
}

static bool is_same_text(const void *item, const void *key) {
    return strcmp(item, key) == 0;
}

static bool write_extra(thread_pool *thread_pool, slot *slot, error *error) {
    thread_pool_task *task = thread_pool->task;
    const char *path = slot->extra.path;
    if (!path || table_find(&thread_pool->extra_paths, hash_text(path), is_same_text, path))
        return true;
    if (!table_add(&thread_pool->extra_paths, hash_text(path), (char *)path))
        return fail_no_memory(error);
    packed_file *file = &task->files[task->count + task->extra_count++];
    *file = slot->extra;
    slot->extra.path = NULL;
    return write_whole(task->output, file, &slot->extra_bytes, error);
}

static bool write_next(thread_pool *thread_pool, error *error) {
    const thread_pool_task *task = thread_pool->task;
    const entry *entry = &task->entries[thread_pool->written];
    packed_file *file = &task->files[thread_pool->written];
    slot *slot = &thread_pool->slots[thread_pool->written % AHEAD_FILES];
    bool done = (is_small(entry) ? write_whole(task->output, file, &slot->bytes, error)
                                 : stream(thread_pool, entry, file, error)) &&
                write_extra(thread_pool, slot, error);
    empty_slot(slot);
    pthread_mutex_lock(&thread_pool->lock);
    slot->ready = false;
    thread_pool->written++;
    thread_pool->ahead_bytes -= bytes_held_for(task, entry);
    pthread_cond_broadcast(&thread_pool->made_room);
    pthread_mutex_unlock(&thread_pool->lock);
    thread_pool->done_bytes += entry->size_bytes;
    task->progress(task->user, thread_pool->written, thread_pool->done_bytes);
    return done;
}

static int count_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MOST_THREADS;
}

bool thread_pool_pack(thread_pool_task *task, error *error) {
    int cores = count_cores();
    thread_pool thread_pool = {.task = task,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .became_ready = PTHREAD_COND_INITIALIZER,
                               .made_room = PTHREAD_COND_INITIALIZER,
                               .streamer = compressor_create(task->level, cores)};
    if (!thread_pool.streamer)
        return fail_no_memory(error);
    pthread_t threads[MOST_THREADS];
    int started = 0;
    while (started < MIN(cores, MOST_THREADS) &&
           pthread_create(&threads[started], NULL, work, &thread_pool) == 0)
        started++;
    bool sound = started > 0 || FAIL(error, ASSETD_NO_MEMORY, "cannot start a thread");
    while (sound && thread_pool.written < task->count && wait_for_next(&thread_pool))
        sound = write_next(&thread_pool, error);
    if (!sound)
        give_up(&thread_pool, error);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < AHEAD_FILES; i++)
        empty_slot(&thread_pool.slots[i]);
    table_free(&thread_pool.extra_paths);
    compressor_destroy(thread_pool.streamer);
    if (thread_pool.failed)
        *error = thread_pool.error;
    return !thread_pool.failed;
}
