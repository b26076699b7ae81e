/* Makes a texture from a DDS or a KTX2, or learns its size. It reads the header, and then only the
 * wanted mips. A slice either fills a window on the file, or hands out what the window holds.
 *
 * A texture has its runs in another order than the file, and in a pack each range costs a frame or
 * more. So one range, the span, covers as many of the next runs as lie near each other. */
#include "base/array.h"
#include "base/list.h"
#include "files/decompressor.h"
#include "files/origin.h"
#include "files/seek_table.h"
#include "formats/texture/container.h"
#include "recipes/maker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 256 << 10,
    NEAR_BYTES = 64 << 10, /* reading through such a gap costs no more than a new range */
    MOST_SPAN_RUNS = 4096,
    TURN_COST_BYTES = 256 /* so that tiny runs and empty frames are not free */
};

typedef struct container_maker {
    maker maker;
    const blob_source *source;
    blob_source *measured; /* gets the size, if that is the goal */

    container file;
    uint32_t run, end_run; /* counted through all mips; both 0 until the header is read */
    uint64_t taken_bytes, made_bytes; /* of that run */
    decompressor zstd;

    range_reader *reader; /* of the span, until its end has been checked */
    uint64_t span_end, window_at;
    size_t window_bytes, filled_bytes, capacity_bytes;
    uint8_t *window;
    bool is_filling;
} container_maker;

static container_mip run_at(const container *file, uint32_t run) {
    container_mip found = file->mips[run / file->run_count];
    found.offset += run % file->run_count * file->stride_bytes;
    return found;
}

static reader_result fail_in_place(const container_maker *self, error *error) {
    entry_place_error(&self->source->entry, error);
    return READER_FAILED;
}

/* Reading */

static void aim_window(container_maker *self, uint64_t at) {
    self->window_at = at;
    self->window_bytes = (size_t)MIN(self->span_end - at, WINDOW_BYTES);
    self->filled_bytes = 0;
    self->is_filling = true;
}

/* A span's runs either follow each other in the file, or all lie in its first window. */
static void aim_span(container_maker *self) {
    container_mip run = run_at(&self->file, self->run);
    uint64_t from = run.offset + self->taken_bytes, to = run.offset + run.stored_bytes;
    uint32_t end = MIN(self->end_run, self->run + MOST_SPAN_RUNS);
    for (uint32_t next = self->run + 1; next < end; next++) {
        run = run_at(&self->file, next);
        uint64_t new_from = MIN(from, run.offset), new_to = MAX(to, run.offset + run.stored_bytes);
        if (run.offset >= to ? run.offset - to > NEAR_BYTES : new_to - new_from > WINDOW_BYTES)
            break;
        from = new_from;
        to = new_to;
    }
    self->span_end = to;
    aim_window(self, from);
}

/* Returns READER_DONE once the window is full. */
static reader_result fill(container_maker *self, portion *portion, error *error) {
    if (!self->reader)
        self->reader = range_take(&self->source->entry, self->window_at,
                                  self->span_end - self->window_at, CHECK_ONCE);
    self->maker.has_begun = true;
    if (!self->reader ||
        !array_reserve(&self->window, &self->capacity_bytes, self->window_bytes, 1)) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    size_t made_bytes;
    reader_result result =
        range_reader_slice(self->reader, self->window + self->filled_bytes,
                           MIN(self->window_bytes - self->filled_bytes, portion->room_bytes),
                           portion->may_block, &made_bytes, &portion->work_bytes, error);
    self->filled_bytes += made_bytes;
    if (result == READER_DONE) {
        range_reader_close(self->reader);
        self->reader = NULL;
    }
    bool goes_on = result == READER_MORE && self->window_at + self->window_bytes < self->span_end;
    self->is_filling = result != READER_DONE && !(goes_on && self->filled_bytes == WINDOW_BYTES);
    return self->is_filling ? result : READER_DONE;
}

static reader_result take_header(container_maker *self, error *error) {
    const blob_source *source = self->source;
    container *file = &self->file;
    if (!container_parse(self->window, source->entry.size_bytes, source->recipe.linear, file,
                         error))
        return fail_in_place(self, error);
    uint32_t first_mip = texture_first_mip(file->shape, source->recipe.max_side);
    asset_shape shape = texture_from_mip(file->shape, first_mip);
    if (self->measured) {
        source_learn(self->measured, shape, texture_size_bytes(shape), true);
        return READER_DONE;
    }
    if (memcmp(&shape, &source->info.shape, sizeof shape) != 0) {
        error_set(error, ASSETD_IO, "changed while it was being loaded; ask for it again");
        return fail_in_place(self, error);
    }
    self->end_run = file->shape.texture.mip_count * file->run_count;
    self->run = first_mip * file->run_count;
    decompressor_start(&self->zstd, CODEC_ZSTD, false);
    return READER_MORE;
}

/* Handing out */

/* What the window has of the rest of the run. */
static byte_run held(const container_maker *self) {
    container_mip run = run_at(&self->file, self->run);
    uint64_t at = MIN(run.offset + self->taken_bytes - self->window_at, self->window_bytes);
    return (byte_run){self->window + at,
                      (size_t)MIN(run.stored_bytes - self->taken_bytes, self->window_bytes - at)};
}

static bool lacks_input(const container_maker *self) {
    return held(self).size_bytes == 0 &&
           self->taken_bytes < run_at(&self->file, self->run).stored_bytes;
}

static void copy(const container_maker *self, byte_run *in, byte_run *out) {
    size_t size_bytes = MIN(in->size_bytes, out->size_bytes);
    memcpy(out->at, in->at, size_bytes);
    for (size_t i = 3 - self->made_bytes % 4; self->file.lacks_alpha && i < size_bytes; i += 4)
        out->at[i] = UINT8_MAX;
    byte_run_skip(in, size_bytes);
    byte_run_skip(out, size_bytes);
}

/* Once the run's size is made, zstd gets one spare byte, which it must leave alone. */
static bool expand(container_maker *self, byte_run *in, byte_run *out, error *error) {
    uint8_t byte;
    byte_run spare = {&byte, 1}, *room = out->size_bytes ? out : &spare;
    size_t before_bytes = in->size_bytes + room->size_bytes;
    if (!decompressor_run(&self->zstd, in, room, false, error))
        return false;
    if (spare.size_bytes == 0 || in->size_bytes + room->size_bytes == before_bytes)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: the zstd data of mip %u does not make its %" PRIu64 " bytes",
                    self->run, self->file.mips[self->run].size_bytes);
    return true;
}

static reader_result hand_out(container_maker *self, portion *portion, error *error) {
    bool is_zstd = self->file.is_zstd;
    portion->bytes = portion->room;
    while (self->run < self->end_run && !lacks_input(self) &&
           portion->work_bytes < MAX(portion->room_bytes, 1)) {
        container_mip run = run_at(&self->file, self->run);
        byte_run in = held(self), out = {(uint8_t *)portion->room + portion->made_bytes,
                                         (size_t)MIN(run.size_bytes - self->made_bytes,
                                                     portion->room_bytes - portion->made_bytes)};
        size_t in_bytes = in.size_bytes, out_bytes = out.size_bytes;
        if (!is_zstd)
            copy(self, &in, &out);
        else if (!expand(self, &in, &out, error))
            return fail_in_place(self, error);
        in_bytes -= in.size_bytes;
        out_bytes -= out.size_bytes;
        self->taken_bytes += in_bytes;
        self->made_bytes += out_bytes;
        portion->made_bytes += out_bytes;
        portion->work_bytes += MAX(MAX(in_bytes, out_bytes), TURN_COST_BYTES);
        if (self->taken_bytes == run.stored_bytes && self->made_bytes == run.size_bytes &&
            (!is_zstd || self->zstd.at_end)) {
            self->run++;
            self->taken_bytes = self->made_bytes = 0;
        }
    }
    return self->run < self->end_run ? READER_MORE : READER_DONE;
}

/* Slices */

static void plan(container_maker *self) {
    maker *maker = &self->maker;
    const entry *entry = &self->source->entry;
    uint64_t lacking_bytes = self->window_bytes - self->filled_bytes;
    maker->next_makes_nothing = self->is_filling;
    maker->next_work = self->is_filling     ? work_of_reading(entry)
                       : self->file.is_zstd ? WORK_ZSTD
                                            : WORK_COPY;
    /* A range of a zip may cost a whole frame, however short it is. */
    uint64_t least_bytes = entry->origin->kind == ORIGIN_ZIP ? SEEK_FRAME_BYTES : 1;
    maker->next_bytes = self->is_filling ? MAX(lacking_bytes, least_bytes) : 0;
}

static reader_result do_slice(maker *maker, portion *portion, error *error) {
    container_maker *self = CONTAINER_OF(maker, container_maker, maker);
    bool fills = self->is_filling;
    reader_result result = (fills ? fill : hand_out)(self, portion, error);
    if (fills && result == READER_DONE)
        result = self->end_run ? READER_MORE : take_header(self, error);
    if (result == READER_MORE && !self->is_filling && lacks_input(self)) {
        if (self->reader)
            aim_window(self, self->window_at + self->window_bytes);
        else
            aim_span(self);
    }
    plan(self);
    return result;
}

static void fetch(maker *maker) {
    range_reader_fetch(CONTAINER_OF(maker, container_maker, maker)->reader);
}

static void end(maker *maker) {
    container_maker *self = CONTAINER_OF(maker, container_maker, maker);
    range_reader_close(self->reader);
    decompressor_free(&self->zstd);
    free(self->window);
    free(self);
}

maker *container_maker_create(const blob_source *source, blob_source *measured) {
    static const maker_kind kind = {do_slice, fetch, end, NULL};
    container_maker *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (container_maker){.maker.kind = &kind,
                              .source = source,
                              .measured = measured,
                              .span_end = MIN(source->entry.size_bytes, CONTAINER_HEAD_BYTES)};
    aim_window(made, 0);
    plan(made);
    return &made->maker;
}
