#include "load/load.h"

#include "base/array.h"
#include "files/seek_table.h"
#include "files/stored_pixels.h"
#include "load/decoded_load.h"

#include <stdlib.h>
#include <string.h>

static range_pool idle_range_readers = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns NULL if there are none, or no memory. */
static entry *find_stored_pixels(const blob_source *source) {
    pixels_key key = {source->info.file_crc64, source->entry.crc};
    entry found;
    if (source->form != FORM_IMAGE || !stored_pixels_find(&source->entry, key, &found) ||
        found.size_bytes != source->info.size_bytes)
        return NULL;
    entry *kept = malloc(sizeof found);
    if (kept)
        *kept = found;
    return kept;
}

static const entry *entry_to_read(const load *load) {
    return load->stored_pixels ? load->stored_pixels : &load->source.entry;
}

static bool decodes(const load *load) {
    return load->source.form != FORM_BYTES && !load->stored_pixels;
}

static work_kind kind_of(const load *load) {
    static const work_kind kinds[CODEC_COUNT] = {
        [CODEC_STORED] = WORK_COPY, [CODEC_DEFLATE] = WORK_INFLATE, [CODEC_ZSTD] = WORK_ZSTD};
    if (decodes(load))
        return load->source.form == FORM_IMAGE ? WORK_IMAGE : WORK_SOUND;
    codec codec = entry_to_read(load)->codec;
    return codec < CODEC_COUNT ? kinds[codec] : WORK_COPY;
}

load *load_create(const blob_source *source, background *background) {
    size_t path_bytes = strlen(source->entry.path) + 1;
    load *made = malloc(sizeof *made + path_bytes);
    if (!made)
        return NULL;
    *made = (load){.source = *source, .background = background};
    if (source->range.is_set && source->form == FORM_BYTES && source->entry.codec != CODEC_STORED)
        made->job.least_slice_bytes = SEEK_FRAME_BYTES;
    made->source.entry.path = memcpy(made->path, source->entry.path, path_bytes);
    made->stored_pixels = find_stored_pixels(&made->source);
    made->job.kind = kind_of(made);
    origin_retain(source->entry.origin);
    return made;
}

void load_destroy(load *load) {
    reader_destroy(load->reader);
    range_reader_close(load->range_reader);
    decoded_load_end(load);
    origin_release(load->source.entry.origin);
    free(load->stored_pixels);
    free(load->failure);
    free(load);
}

const error *load_failure(const load *load) {
    static const error no_memory = {ASSETD_NO_MEMORY, "the daemon is out of memory"};
    return !load->failed ? NULL : load->failure ? load->failure : &no_memory;
}

static bool take_reader(load *load, reader **spare, error *error) {
    if (load->reader)
        return true;
    load->reader = *spare ? *spare : reader_create();
    *spare = NULL;
    if (!load->reader)
        return fail_no_memory(error);
    reader_start(load->reader, entry_to_read(load));
    return true;
}

static void return_reader(load *load, reader **spare) {
    if (!load->reader)
        return;
    reader_stop(load->reader);
    reader_destroy(*spare);
    *spare = load->reader;
    load->reader = NULL;
}

void workbench_clear(workbench *bench) {
    range_pool_trim(&idle_range_readers);
    reader_destroy(bench->spare);
    free(bench->staging);
    *bench = (workbench){0};
}

static reader_result read_slice(load *load, char *out, size_t room_bytes, size_t *made_bytes,
                                error *error) {
    if (load->reader)
        return reader_slice(load->reader, out, room_bytes, load_may_block(load), made_bytes, error);
    size_t work_bytes;
    reader_result result = range_reader_slice(load->range_reader, out, room_bytes,
                                              load_may_block(load), made_bytes, &work_bytes, error);
    load->job.unmade_bytes = work_bytes - MIN(work_bytes, *made_bytes);
    return result;
}

static size_t room_in(const slice *slice) {
    return (size_t)MIN(slice->size_bytes, slice->job->target.size_bytes - slice->job->done_bytes);
}

/* Pages that were used before take the bytes directly. Fresh ones are cheaper to fill by a copy. */
static reader_result read_into_arena(const slice *slice, arena *arena, workbench *bench,
                                     size_t *made_bytes, error *error) {
    load *load = load_of(slice->job);
    uint64_t offset = load->job.target.offset + load->job.done_bytes;
    size_t room_bytes = room_in(slice);
    bool staged = slice->work.fresh &&
                  array_reserve(&bench->staging, &bench->staging_bytes, room_bytes + 1, 1);
    char *out = staged ? bench->staging : arena_reach(arena, offset, room_bytes);
    reader_result result = read_slice(load, out, room_bytes, made_bytes, error);
    size_t size_bytes = *made_bytes;
    if (result == READER_DONE)
        out[size_bytes++] = '\0';
    if (staged && result != READER_FAILED && !arena_fill(arena, offset, out, size_bytes, error))
        return READER_FAILED;
    return result;
}

/* It goes on to the end after a difference, since that may be damage, which the CRC then shows. */
static reader_result compare_with_arena(const slice *slice, const arena *arena, workbench *bench,
                                        size_t *made_bytes, error *error) {
    load *load = load_of(slice->job);
    size_t room_bytes = room_in(slice);
    if (!array_reserve(&bench->staging, &bench->staging_bytes, room_bytes + 1, 1)) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    reader_result result = read_slice(load, bench->staging, room_bytes, made_bytes, error);
    load->differs =
        load->differs || !arena_has(arena, load->job.target.offset + load->job.done_bytes,
                                    bench->staging, *made_bytes);
    return result;
}

static reader_result read_or_compare(const slice *slice, arena *arena, workbench *bench,
                                     size_t *made_bytes, error *error) {
    return slice->job->compares ? compare_with_arena(slice, arena, bench, made_bytes, error)
                                : read_into_arena(slice, arena, bench, made_bytes, error);
}

static reader_result read_range(const slice *slice, arena *arena, workbench *bench,
                                size_t *made_bytes, error *error) {
    load *load = load_of(slice->job);
    const blob_source *source = &load->source;
    if (!load->range_reader)
        load->range_reader =
            range_reader_open(&idle_range_readers, &source->entry, source_offset_bytes(source),
                              source_size_bytes(source), CHECK_BY_END);
    if (!load->range_reader) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    reader_result result = read_or_compare(slice, arena, bench, made_bytes, error);
    if (result == READER_DONE || result == READER_FAILED) {
        range_reader_close(load->range_reader);
        load->range_reader = NULL;
    }
    return result;
}

static reader_result make_bytes(const slice *slice, arena *arena, workbench *bench,
                                size_t *made_bytes, error *error) {
    load *load = load_of(slice->job);
    if (decodes(load))
        return decoded_load_slice(slice, arena, made_bytes, error);
    if (load->source.range.is_set)
        return read_range(slice, arena, bench, made_bytes, error);
    if (!take_reader(load, &bench->spare, error))
        return READER_FAILED;
    return read_or_compare(slice, arena, bench, made_bytes, error);
}

/* Stored pixels that cannot be read are no loss: the image is decoded after all. */
static reader_result give_up_stored_pixels(load *load, workbench *bench, size_t *made_bytes) {
    return_reader(load, &bench->spare);
    free(load->stored_pixels);
    load->stored_pixels = NULL;
    load->differs = false;
    *made_bytes = 0;
    return READER_MORE;
}

bool load_prepare(slice *slice, const arena *arena) {
    const job *job = slice->job;
    if (job->compares)
        return true;
    uint64_t size_bytes = MIN(slice->size_bytes, job->target.size_bytes - job->done_bytes) + 1;
    page_kind pages = huge_pages_prepare(arena->huge, job->target.offset + job->done_bytes,
                                         size_bytes, slice->left_ns != NEVER_NS);
    slice->work.fresh &= pages != PAGES_HUGE;
    return pages != PAGES_WAITED;
}

reader_result load_slice(const slice *slice, arena *arena, workbench *bench, size_t *made_bytes) {
    load *load = load_of(slice->job);
    error error;
    *made_bytes = 0;
    reader_result result = make_bytes(slice, arena, bench, made_bytes, &error);
    if (result == READER_FAILED && load->stored_pixels)
        result = give_up_stored_pixels(load, bench, made_bytes);
    if (*made_bytes > 0 || load->job.unmade_bytes > 0)
        load->fruitless_fetches = 0;
    if (result == READER_FAILED) {
        load->failed = true;
        if ((load->failure = malloc(sizeof error)))
            *load->failure = error;
    }
    /* A whole backlog can be waiting for the disk, so one that has not begun holds nothing. */
    bool begun = load->job.done_bytes + *made_bytes > 0;
    if (result != READER_MORE && !(result == READER_BLOCKED && begun))
        return_reader(load, &bench->spare);
    if (result == READER_DONE || result == READER_FAILED)
        decoded_load_end(load);
    load->job.holds_decoder = load->range_reader || load->decoded;
    return result;
}

void load_fetch(load *load) {
    load->fruitless_fetches++;
    if (load->decoded)
        decoded_load_fetch(load);
    else if (load->range_reader)
        range_reader_fetch(load->range_reader);
    else if (load->reader)
        reader_fetch(load->reader);
    else
        entry_fetch(entry_to_read(load));
}
