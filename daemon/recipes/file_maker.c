/* Makes a file's own bytes, a range of them, the pixels that a pack has stored for it, or what a
 * game has published. */
#include "base/array.h"
#include "base/list.h"
#include "base/stopwatch.h"
#include "files/seek_table.h"
#include "recipes/maker.h"

#include <stdlib.h>

#define KEEP_PARKED_NS (60 * NS_PER_S)

static range_pool idle_range_readers = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct file_maker {
    maker maker;
    const blob_source *source;
    entry entry; /* that it reads */
    uint64_t left_bytes;
    reader *reader;
    range_reader *range_reader;
} file_maker;

void file_makers_trim(void) {
    uint64_t now_ns = stopwatch_now_ns();
    range_pool_trim(&idle_range_readers, now_ns - MIN(now_ns, KEEP_PARKED_NS));
}

range_reader *range_take(const entry *entry, uint64_t offset_bytes, uint64_t size_bytes,
                         range_check when) {
    return range_reader_open(&idle_range_readers, entry, offset_bytes, size_bytes, when);
}

static reader_result slice_whole(maker *maker, portion *portion, error *error) {
    file_maker *self = CONTAINER_OF(maker, file_maker, maker);
    if (!self->reader && !(self->reader = reader_take(portion->spare, &self->entry, error)))
        return READER_FAILED;
    reader_result result = reader_slice(self->reader, portion->room, portion->room_bytes,
                                        portion->may_block, &portion->made_bytes, error);
    portion->bytes = portion->room;
    portion->work_bytes = portion->made_bytes;
    portion->is_fresh = source_is_published(self->source);
    maker->has_begun |= portion->made_bytes > 0 || result == READER_MORE;
    if (result != READER_MORE && !(result == READER_BLOCKED && maker->has_begun))
        reader_leave(&self->reader, portion->spare);
    return result;
}

/* A slice of a compressed range may have to decode a whole frame. */
static void plan_range(file_maker *self) {
    bool is_short = self->entry.codec != CODEC_STORED && self->left_bytes < SEEK_FRAME_BYTES;
    self->maker.next_bytes = is_short ? SEEK_FRAME_BYTES : 0;
}

static reader_result slice_range(maker *maker, portion *portion, error *error) {
    file_maker *self = CONTAINER_OF(maker, file_maker, maker);
    if (!self->range_reader)
        self->range_reader = range_take(&self->entry, source_offset_bytes(self->source),
                                        self->left_bytes, CHECK_BY_END);
    if (!(maker->has_begun = self->range_reader || fail_no_memory(error)))
        return READER_FAILED;
    reader_result result =
        range_reader_slice(self->range_reader, portion->room, portion->room_bytes,
                           portion->may_block, &portion->made_bytes, &portion->work_bytes, error);
    portion->bytes = portion->room;
    self->left_bytes -= portion->made_bytes;
    plan_range(self);
    return result;
}

static void fetch(maker *maker) {
    file_maker *self = CONTAINER_OF(maker, file_maker, maker);
    if (self->range_reader)
        range_reader_fetch(self->range_reader);
    else if (self->reader)
        reader_fetch(self->reader);
    else
        entry_fetch(&self->entry);
}

static void end(maker *maker) {
    file_maker *self = CONTAINER_OF(maker, file_maker, maker);
    reader_destroy(self->reader);
    range_reader_close(self->range_reader);
    free(self);
}

static maker *decode_instead(const maker *maker) {
    return decoder_create(CONTAINER_OF(maker, file_maker, maker)->source);
}

maker *file_maker_create(const blob_source *source, const entry *entry) {
    static const maker_kind whole = {slice_whole, fetch, end, NULL},
                            range = {slice_range, fetch, end, NULL},
                            pixels = {slice_whole, fetch, end, decode_instead};
    file_maker *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (file_maker){.maker = {.kind = source->range.is_set                ? &range
                                           : source->recipe.form == FORM_IMAGE ? &pixels
                                                                               : &whole,
                                   .next_work = work_of_reading(entry)},
                         .source = source,
                         .entry = *entry,
                         .left_bytes = source_size_bytes(source)};
    if (source->range.is_set)
        plan_range(made);
    return &made->maker;
}
