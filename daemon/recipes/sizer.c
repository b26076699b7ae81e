/* Learns the sizes of decoded forms. A PNG's size lies at a fixed place, so it needs no helper. */
#include "base/array.h"
#include "base/list.h"
#include "files/stored_pixels.h"
#include "formats/texture/container.h"
#include "protocol/texture.h"
#include "recipes/results.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>

#define PNG_START "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
enum { PNG_HEAD_BYTES = 33, PNG_CHUNK_AT = 12, PNG_SIDES_AT = 16, PNG_CRC_AT = 29 };
enum { DEFLATE_MOST_RATIO = 1032, HEAD_WORK_BYTES = 8192 };

typedef struct sizer {
    maker maker;
    blob_source *source, *end;
    const blob_source *_Atomic *current;
    reader *reader;
    uint8_t head[PNG_HEAD_BYTES];
    size_t head_bytes;
    uint64_t file_crc64;
    maker *measurer;
} sizer;

static uint32_t big_endian(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

static bool is_png(const sizer *self) {
    return self->source->recipe.form != FORM_SOUND && self->head_bytes == PNG_HEAD_BYTES &&
           memcmp(self->head, PNG_START, sizeof PNG_START - 1) == 0;
}

/* Whatever is odd is left to the helper, which has the words for it. */
static bool take_png_size(const sizer *self) {
    blob_source *source = self->source;
    asset_shape shape = {.image = {.width = big_endian(self->head + PNG_SIDES_AT),
                                   .height = big_endian(self->head + PNG_SIDES_AT + 4)}};
    if (!is_png(self) ||
        !shape_is_possible((recipe){.form = FORM_IMAGE}, shape, image_size_bytes(shape)) ||
        image_size_bytes(shape) / DEFLATE_MOST_RATIO > source->entry.size_bytes ||
        crc32_gzip_refl(0, self->head + PNG_CHUNK_AT, PNG_CRC_AT - PNG_CHUNK_AT) !=
            big_endian(self->head + PNG_CRC_AT))
        return false;
    bool is_image = source->recipe.form == FORM_IMAGE;
    shape = is_image ? shape : texture_of_image(shape, source->recipe);
    source_learn(source, shape, is_image ? image_size_bytes(shape) : texture_size_bytes(shape),
                 true);
    return true;
}

/* Stored pixels are found by the checksums of the whole file. */
static bool reads_on(const sizer *self) {
    return self->head_bytes < PNG_HEAD_BYTES ||
           (is_png(self) && self->source->recipe.form == FORM_IMAGE &&
            stored_pixels_count(self->source->entry.origin) > 0);
}

static reader_result read_file(sizer *self, portion *portion, error *error) {
    if (!self->reader && !(self->reader = reader_take(portion->spare, &self->source->entry, error)))
        return READER_FAILED;
    size_t lacking_bytes = PNG_HEAD_BYTES - self->head_bytes, made_bytes;
    void *out = lacking_bytes ? self->head + self->head_bytes : (void *)portion->room;
    reader_result result =
        reader_slice(self->reader, out, lacking_bytes ? lacking_bytes : portion->room_bytes,
                     portion->may_block, &made_bytes, error);
    self->file_crc64 = pixels_crc64(self->file_crc64, out, made_bytes);
    self->head_bytes += lacking_bytes ? made_bytes : 0;
    portion->work_bytes = made_bytes;
    if (result == READER_DONE)
        self->source->info.file_crc64 = self->file_crc64;
    result = result == READER_MORE && !reads_on(self) ? READER_DONE : result;
    if (result != READER_MORE && !(result == READER_BLOCKED && self->head_bytes > 0))
        reader_leave(&self->reader, portion->spare);
    return result;
}

static bool start_measurer(sizer *self, error *error) {
    blob_source *source = self->source;
    const char *container = container_name(self->head, self->head_bytes);
    if (container && source->recipe.form == FORM_IMAGE) {
        error_set(error, ASSETD_UNSUPPORTED,
                  "is a %s texture, which is not decoded to pixels; load it with "
                  "assetd_acquire_texture",
                  container);
        entry_place_error(&source->entry, error);
        return false;
    }
    source->info.is_container = container && source->recipe.form == FORM_TEXTURE;
    self->measurer = source->info.is_container         ? container_maker_create(source, source)
                     : result_is_worth_keeping(source) ? result_reader_create(source, source)
                                                       : measurer_create(source);
    return self->measurer || fail_no_memory(error);
}

/* Another job may have learnt the size meanwhile. Returns whether any source still lacks one. */
static bool skip_known(sizer *self) {
    if (self->reader || self->measurer)
        return true;
    while (self->source < self->end && source_recall(self->source))
        self->source++;
    self->head_bytes = self->file_crc64 = 0;
    if (self->source < self->end)
        *self->current = self->source;
    return self->source < self->end;
}

static void plan(sizer *self) {
    const entry *entry = &self->source->entry;
    const maker_kind *kind = self->maker.kind;
    self->maker = self->measurer
                      ? *self->measurer
                      : (maker){.next_work = work_of_reading(entry),
                                .next_bytes = self->reader ? MIN(entry->size_bytes, SLICE_BYTES)
                                                           : HEAD_WORK_BYTES};
    self->maker.kind = kind;
    self->maker.next_makes_nothing = true;
    self->maker.has_begun |= self->reader != NULL;
}

static reader_result do_slice(maker *maker, portion *portion, error *error) {
    sizer *self = CONTAINER_OF(maker, sizer, maker);
    if (!skip_known(self))
        return READER_DONE;
    reader_result result = self->measurer ? maker_slice(&self->measurer, portion, error)
                                          : read_file(self, portion, error);
    if (result == READER_FAILED)
        return result;
    if (result == READER_DONE && self->measurer) {
        maker_end(self->measurer);
        self->measurer = NULL;
    } else if (result == READER_DONE && !take_png_size(self) && !start_measurer(self, error)) {
        return READER_FAILED;
    }
    if (!skip_known(self))
        return READER_DONE;
    plan(self);
    return result == READER_DONE ? READER_MORE : result;
}

static void fetch(maker *maker) {
    sizer *self = CONTAINER_OF(maker, sizer, maker);
    if (self->measurer)
        self->measurer->kind->fetch(self->measurer);
    else if (self->reader)
        reader_fetch(self->reader);
    else
        entry_fetch(&self->source->entry);
}

static void end(maker *maker) {
    sizer *self = CONTAINER_OF(maker, sizer, maker);
    maker_end(self->measurer);
    reader_destroy(self->reader);
    free(self);
}

maker *sizer_create(blob_source *sources, size_t count, const blob_source *_Atomic *current) {
    static const maker_kind kind = {do_slice, fetch, end, NULL};
    sizer *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made =
        (sizer){.maker.kind = &kind, .source = sources, .end = sources + count, .current = current};
    *current = sources;
    plan(made);
    return &made->maker;
}
