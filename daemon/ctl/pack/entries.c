/* The pool compresses small files into memory, ahead of the caller, who writes them out. The caller
 * streams a large file straight to the output, and shares its pieces out to the pool. */
#include "ctl/pack/entries.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/table.h"
#include "ctl/pack/compress.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL_BYTES = 8 << 20,
    AHEAD_BYTES = 96 << 20, /* of small files, begun and not yet written */
    AHEAD_FILES = 1024
};

/* The work for one entry. */
typedef struct slot {
    pool_job job;
    struct packer *packer;
    size_t index;
    buffer bytes;
    packed_file extra; /* the image's pixels, if it has a path */
    buffer extra_bytes;
    bool failed;
    error error;
} slot;

typedef struct packer {
    const pack_task *task;
    output *output;
    packed_file *files; /* one for each entry, and then those for pixels */
    size_t file_count, begun, written;
    uint64_t ahead_bytes, done_bytes, data_position;
    table extra_paths; /* equal images share their pixels */
    thread_pool pool;
    compressor *streamer, *compressors[POOL_MOST_THREADS];
    slot slots[AHEAD_FILES];
} packer;

static bool is_small(const entry *entry) {
    return entry->size_bytes <= SMALL_BYTES;
}

/* Compressed pixels take up to about twice the room of their PNG. */
static uint64_t bytes_held_for(const pack_task *task, const entry *entry) {
    return (is_small(entry) ? entry->size_bytes : 0) + (task->decode ? 2 * entry->size_bytes : 0);
}

static bool write_to_memory(void *memory, uint64_t offset, const void *bytes, size_t size_bytes,
                            uint64_t read_bytes, error *error) {
    (void)read_bytes;
    ((buffer *)memory)->size_bytes = (size_t)offset;
    return buffer_add(memory, bytes, size_bytes) || fail_no_memory(error);
}

static bool compress_pixels(compressor *compressor, const entry *image, slot *slot, error *error) {
    entry pixels = {0};
    if (!pixels_of_file(image, &pixels, slot->packer->task->warn, error))
        return false;
    if (!pixels.origin)
        return true;
    slot->extra = (packed_file){.path = strdup(pixels.path), .size_bytes = pixels.size_bytes};
    compressor_favour_speed(compressor, true);
    bool done = slot->extra.path ? compress(compressor, &pixels, write_to_memory,
                                            &slot->extra_bytes, &slot->extra, error)
                                 : fail_no_memory(error);
    compressor_favour_speed(compressor, false);
    origin_release(pixels.origin);
    return done;
}

static void compress_ahead(pool_job *job, size_t thread) {
    slot *slot = CONTAINER_OF(job, struct slot, job);
    const packer *packer = slot->packer;
    const entry *entry = &packer->task->entries[slot->index];
    packed_file *file = &packer->files[slot->index];
    compressor *compressor = packer->compressors[thread];
    slot->failed =
        !file->is_folder &&
        ((is_small(entry) &&
          !compress(compressor, entry, write_to_memory, &slot->bytes, file, &slot->error)) ||
         (packer->task->decode && !compress_pixels(compressor, entry, slot, &slot->error)));
}

static void begin_more(packer *packer) {
    const pack_task *task = packer->task;
    while (packer->begun < MIN(task->count, packer->written + AHEAD_FILES) &&
           packer->ahead_bytes < AHEAD_BYTES) {
        slot *slot = &packer->slots[packer->begun % AHEAD_FILES];
        slot->packer = packer;
        slot->index = packer->begun++;
        const entry *entry = &task->entries[slot->index];
        packer->files[slot->index] = (packed_file){
            .path = entry->path, .size_bytes = entry->size_bytes, .is_folder = !entry->origin};
        packer->ahead_bytes += bytes_held_for(task, entry);
        thread_pool_add(&packer->pool, &slot->job, compress_ahead);
    }
}

static void empty_slot(slot *slot) {
    buffer_free(&slot->bytes);
    buffer_free(&slot->extra_bytes);
    free((char *)slot->extra.path);
    slot->extra.path = NULL;
}

static bool write_to_output(void *user, uint64_t offset, const void *bytes, size_t size_bytes,
                            uint64_t read_bytes, error *error) {
    const packer *packer = user;
    packer->task->progress(packer->task->user, packer->written, packer->done_bytes + read_bytes);
    return output_seek(packer->output, packer->data_position + offset, error) &&
           output_write(packer->output, bytes, size_bytes, error);
}

/* The header comes first, and is mended once the data is known. */
static bool stream(packer *packer, const entry *entry, packed_file *file, error *error) {
    output *output = packer->output;
    file->offset = output->position;
    if (!writer_local_header(output, file, error))
        return false;
    packer->data_position = output->position;
    return compress(packer->streamer, entry, write_to_output, packer, file, error) &&
           output_seek(output, file->offset, error) && writer_local_header(output, file, error) &&
           output_seek(output, packer->data_position + file->checks_bytes + file->stored_bytes,
                       error);
}

static bool write_whole(output *output, packed_file *file, const buffer *bytes, error *error) {
    file->offset = output->position;
    return writer_local_header(output, file, error) &&
           output_write(output, bytes->data, bytes->size_bytes, error);
}

static bool write_extra(packer *packer, slot *slot, error *error) {
    const char *path = slot->extra.path;
    if (!path || text_set_find(&packer->extra_paths, path))
        return true;
    if (!(path = text_set_add(&packer->extra_paths, path)))
        return fail_no_memory(error);
    packed_file *file = &packer->files[packer->file_count++];
    *file = slot->extra;
    file->path = path;
    return write_whole(packer->output, file, &slot->extra_bytes, error);
}

static bool write_next(packer *packer, error *error) {
    const pack_task *task = packer->task;
    const entry *entry = &task->entries[packer->written];
    packed_file *file = &packer->files[packer->written];
    slot *slot = &packer->slots[packer->written % AHEAD_FILES];
    thread_pool_wait(&packer->pool, &slot->job);
    if (slot->failed) {
        *error = slot->error;
        return false;
    }
    bool done = (is_small(entry) ? write_whole(packer->output, file, &slot->bytes, error)
                                 : stream(packer, entry, file, error)) &&
                write_extra(packer, slot, error);
    empty_slot(slot);
    packer->ahead_bytes -= bytes_held_for(task, entry);
    packer->done_bytes += entry->size_bytes;
    task->progress(task->user, ++packer->written, packer->done_bytes);
    return done;
}

static bool write_all(packer *packer, error *error) {
    const pack_task *task = packer->task;
    packer->files = calloc(task->count * (task->decode ? 2 : 1) + 1, sizeof *packer->files);
    packer->streamer = compressor_create(task->level, &packer->pool);
    if (!packer->files || !packer->streamer)
        return fail_no_memory(error);
    for (size_t i = 0; i < packer->pool.thread_count; i++)
        if (!(packer->compressors[i] = compressor_create(task->level, NULL)))
            return fail_no_memory(error);
    packer->file_count = task->count;
    while (packer->written < task->count) {
        begin_more(packer);
        if (!write_next(packer, error))
            return false;
    }
    return writer_directory(packer->output, packer->files, packer->file_count, error);
}

bool entries_write(const pack_task *task, output *output, error *error) {
    packer *packer = calloc(1, sizeof *packer);
    if (!packer)
        return fail_no_memory(error);
    packer->task = task;
    packer->output = output;
    bool done = thread_pool_start(&packer->pool, error) && write_all(packer, error);
    thread_pool_stop(&packer->pool);
    for (size_t i = 0; i < AHEAD_FILES; i++)
        empty_slot(&packer->slots[i]);
    for (size_t i = 0; i < POOL_MOST_THREADS; i++)
        compressor_destroy(packer->compressors[i]);
    compressor_destroy(packer->streamer);
    table_free_with(&packer->extra_paths, free);
    free(packer->files);
    free(packer);
    return done;
}
