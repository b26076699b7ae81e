/* Threads compress small files into memory, ahead of the caller, who writes them out. The caller
 * streams a large file straight to the output, with libzstd's own threads. */
#include "ctl/pack/crew.h"

#include "base/array.h"
#include "base/buffer.h"
#include "ctl/pack/squeeze.h"

#include <pthread.h>
#include <sched.h>

enum {
    SMALL_BYTES = 8 << 20,
    AHEAD_BYTES = 96 << 20, /* of small files, taken and not yet written */
    AHEAD_FILES = 1024,
    MOST_THREADS = 64,
    MOST_STREAM_THREADS = 16
};

typedef struct slot {
    buffer bytes;
    bool ready;
} slot;

typedef struct crew {
    const crew_task *task;
    pthread_mutex_t lock;
    pthread_cond_t became_ready, made_room;
    size_t taken, written;
    uint64_t ahead_bytes;
    bool failed;
    error error;
    slot slots[AHEAD_FILES];

    /* The caller's own. */
    squeezer *streamer;
    uint64_t done_bytes, data_position;
} crew;

static bool is_small(const entry *entry) {
    return entry->size_bytes <= SMALL_BYTES;
}

static uint64_t bytes_held_for(const entry *entry) {
    return is_small(entry) ? entry->size_bytes : 0;
}

static void give_up(crew *crew, const error *error) {
    pthread_mutex_lock(&crew->lock);
    if (!crew->failed)
        crew->error = *error;
    crew->failed = true;
    pthread_cond_broadcast(&crew->became_ready);
    pthread_cond_broadcast(&crew->made_room);
    pthread_mutex_unlock(&crew->lock);
}

static bool take(crew *crew, size_t *index) {
    const crew_task *task = crew->task;
    pthread_mutex_lock(&crew->lock);
    while (!crew->failed && crew->taken < task->count &&
           (crew->taken - crew->written >= AHEAD_FILES || crew->ahead_bytes >= AHEAD_BYTES))
        pthread_cond_wait(&crew->made_room, &crew->lock);
    bool found = !crew->failed && crew->taken < task->count;
    if (found) {
        *index = crew->taken++;
        crew->ahead_bytes += bytes_held_for(&task->entries[*index]);
    }
    pthread_mutex_unlock(&crew->lock);
    return found;
}

static void hand_over(crew *crew, size_t index) {
    pthread_mutex_lock(&crew->lock);
    crew->slots[index % AHEAD_FILES].ready = true;
    if (index == crew->written)
        pthread_cond_signal(&crew->became_ready);
    pthread_mutex_unlock(&crew->lock);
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

static void *work(void *user) {
    crew *crew = user;
    const crew_task *task = crew->task;
    error error;
    squeezer *squeezer = squeezer_create(task->level, 0);
    bool sound = squeezer || fail_no_memory(&error);
    for (size_t i; sound && take(crew, &i);) {
        squeeze_sink sink = {write_to_memory, rewind_memory, &crew->slots[i % AHEAD_FILES].bytes};
        sound = task->files[i].is_folder || !is_small(&task->entries[i]) ||
                squeeze(squeezer, &task->entries[i], &sink, &task->files[i], &error);
        if (sound)
            hand_over(crew, i);
    }
    if (!sound)
        give_up(crew, &error);
    squeezer_destroy(squeezer);
    return NULL;
}

static bool write_to_output(void *user, const void *bytes, size_t size_bytes, uint64_t read_bytes,
                            error *error) {
    const crew *crew = user;
    crew->task->progress(crew->task->user, crew->written, crew->done_bytes + read_bytes);
    return output_write(crew->task->output, bytes, size_bytes, error);
}

static bool rewind_output(void *user, error *error) {
    const crew *crew = user;
    return output_seek(crew->task->output, crew->data_position, error);
}

/* The header comes first, and is mended once the data is known. */
static bool stream(crew *crew, const entry *entry, packed_file *file, error *error) {
    output *output = crew->task->output;
    if (!writer_local_header(output, file, error))
        return false;
    crew->data_position = output->position;
    squeeze_sink sink = {write_to_output, rewind_output, crew};
    return squeeze(crew->streamer, entry, &sink, file, error) &&
           output_seek(output, file->offset, error) && writer_local_header(output, file, error) &&
           output_seek(output, crew->data_position + file->stored_bytes, error);
}

static bool wait_for_next(crew *crew) {
    pthread_mutex_lock(&crew->lock);
    while (!crew->failed && !crew->slots[crew->written % AHEAD_FILES].ready)
        pthread_cond_wait(&crew->became_ready, &crew->lock);
    bool sound = !crew->failed;
    pthread_mutex_unlock(&crew->lock);
    return sound;
}

static bool write_next(crew *crew, error *error) {
    const crew_task *task = crew->task;
    const entry *entry = &task->entries[crew->written];
    packed_file *file = &task->files[crew->written];
    slot *slot = &crew->slots[crew->written % AHEAD_FILES];
    file->offset = task->output->position;
    bool done = is_small(entry) ? writer_local_header(task->output, file, error) &&
                                      output_write(task->output, slot->bytes.data,
                                                   slot->bytes.size_bytes, error)
                                : stream(crew, entry, file, error);
    buffer_free(&slot->bytes);
    pthread_mutex_lock(&crew->lock);
    slot->ready = false;
    crew->written++;
    crew->ahead_bytes -= bytes_held_for(entry);
    pthread_cond_broadcast(&crew->made_room);
    pthread_mutex_unlock(&crew->lock);
    crew->done_bytes += entry->size_bytes;
    task->progress(task->user, crew->written, crew->done_bytes);
    return done;
}

static int count_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MOST_THREADS;
}

bool crew_pack(const crew_task *task, error *error) {
    int cores = count_cores();
    crew crew = {.task = task,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .became_ready = PTHREAD_COND_INITIALIZER,
                 .made_room = PTHREAD_COND_INITIALIZER,
                 .streamer = squeezer_create(task->level, MIN(cores, MOST_STREAM_THREADS))};
    if (!crew.streamer)
        return fail_no_memory(error);
    pthread_t threads[MOST_THREADS];
    int started = 0;
    while (started < MIN(cores, MOST_THREADS) &&
           pthread_create(&threads[started], NULL, work, &crew) == 0)
        started++;
    bool sound = started > 0 || FAIL(error, ASSETD_NO_MEMORY, "cannot start a thread");
    while (sound && crew.written < task->count && wait_for_next(&crew))
        sound = write_next(&crew, error);
    if (!sound)
        give_up(&crew, error);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < AHEAD_FILES; i++)
        buffer_free(&crew.slots[i].bytes);
    squeezer_destroy(crew.streamer);
    if (crew.failed)
        *error = crew.error;
    return !crew.failed;
}
