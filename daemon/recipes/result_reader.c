/* Makes a blob from its result in the disk cache. Whatever is wrong there is only a miss. */
#include "base/array.h"
#include "base/list.h"
#include "files/disk.h"
#include "recipes/helper_process.h"
#include "recipes/results.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum result_stage { OPENING, PROVING, READING } result_stage;

typedef struct result_reader {
    maker maker;
    const blob_source *source;
    blob_source *measured; /* gets the size, if that is the goal */
    result_stage stage;
    digest name;
    int file;
    uint64_t position, left_bytes; /* in the file, and of the blob */
    struct {
        result_header header;
        block_head next;
    } read;
    uint32_t crc;
    hasher *hasher;
} result_reader;

static _Atomic uint64_t read_count;

/* Stands for the cache's file system, of which disk_read learns. */
static origin disk;

uint64_t results_read_count(void) {
    return read_count;
}

static reader_result miss(error *error) {
    error_set(error, ASSETD_NOT_FOUND, "its result is not in the disk cache");
    return READER_FAILED;
}

static reader_result drop_damaged(const result_reader *self, error *error) {
    disk_cache_remove(self->name);
    return miss(error);
}

static reader_result read_next(result_reader *self, void *out, size_t size_bytes,
                               const portion *portion, error *error) {
    ssize_t got = disk_read(&disk, self->file, out, size_bytes, self->position, portion->may_block);
    if (got == 0 || (got != (ssize_t)size_bytes && portion->may_block))
        return drop_damaged(self, error);
    self->position += got == (ssize_t)size_bytes ? size_bytes : 0;
    return got == (ssize_t)size_bytes ? READER_MORE : READER_BLOCKED;
}

static bool fits_source(const result_reader *self) {
    const result_header *header = &self->read.header;
    const blob_source *source = self->source;
    if (source->recipe.form != FORM_DERIVED && header->decoder != helper_program_version())
        return false;
    return self->measured ? shape_is_possible(source->recipe, header->shape, header->size_bytes)
                          : header->size_bytes == source->info.size_bytes &&
                                !memcmp(&header->shape, &source->info.shape, sizeof header->shape);
}

static reader_result accept_result(result_reader *self) {
    const result_header *header = &self->read.header;
    if (self->measured) {
        source_learn(self->measured, header->shape, header->size_bytes, true);
        return READER_DONE;
    }
    disk_cache_note_use(self->file);
    self->stage = READING;
    self->left_bytes = header->size_bytes;
    self->crc = header->crc;
    return READER_MORE;
}

static bool lacks_version(const result_reader *self) {
    return self->source->recipe.form != FORM_DERIVED && !helper_program_version();
}

static reader_result open_result(result_reader *self, const portion *portion, error *error) {
    if (self->file < 0 && (self->file = disk_cache_find(self->name)) < 0)
        return miss(error);
    if (lacks_version(self))
        return portion->may_block ? miss(error) : READER_BLOCKED;
    reader_result result = read_next(self, &self->read, sizeof self->read, portion, error);
    if (result != READER_MORE)
        return result;
    if (!result_header_is_sound(&self->read.header, self->name))
        return drop_damaged(self, error);
    if (!fits_source(self))
        return miss(error);
    blob_key key = source_key(&(blob_source){.entry = self->source->entry});
    if (self->source->recipe.form == FORM_DERIVED ||
        starts_with_blob_key(&self->read.header.seen, &key))
        return accept_result(self);
    self->stage = PROVING;
    return READER_MORE;
}

static reader_result prove_result(result_reader *self, portion *portion, error *error) {
    const entry *entry = &self->source->entry;
    digest content;
    reader_result result = hasher_slice(&self->hasher, entry, portion, &content, error);
    if (result != READER_DONE)
        return result;
    if (!digests_are_equal(content, self->read.header.content))
        return miss(error);
    blob_key seen = result_seen_key(entry);
    if (pwrite(self->file, &seen, sizeof seen, offsetof(result_header, seen)) != sizeof seen)
        return miss(error);
    return accept_result(self);
}

static reader_result read_block(result_reader *self, portion *portion, error *error) {
    char stored[MOST_STORED_BLOCK_BYTES + sizeof(block_head)];
    block_head head = self->read.next;
    if (head.stored_bytes > MOST_STORED_BLOCK_BYTES)
        return drop_damaged(self, error);
    reader_result result = read_next(self, stored, head.stored_bytes + sizeof head, portion, error);
    if (result != READER_MORE)
        return result;
    int size_bytes = (int)MIN(self->left_bytes, LZ4_BLOCK_BYTES);
    self->crc = crc32_gzip_refl(self->crc, (const uint8_t *)stored, head.stored_bytes);
    if (self->crc != head.crc ||
        LZ4_decompress_safe(stored, portion->room + portion->made_bytes, (int)head.stored_bytes,
                            size_bytes) != size_bytes)
        return drop_damaged(self, error);
    memcpy(&self->read.next, stored + head.stored_bytes, sizeof head);
    self->left_bytes -= (size_t)size_bytes;
    portion->work_bytes = portion->made_bytes += (size_t)size_bytes;
    return READER_MORE;
}

/* The budget cuts a slice of this work only between blocks. */
static reader_result read_blocks(result_reader *self, portion *portion, error *error) {
    reader_result result = READER_MORE;
    portion->bytes = portion->room;
    while (result == READER_MORE && self->left_bytes > 0 &&
           MIN(self->left_bytes, LZ4_BLOCK_BYTES) <= portion->room_bytes - portion->made_bytes)
        result = read_block(self, portion, error);
    if (result != READER_MORE || self->left_bytes > 0)
        return result;
    read_count++;
    return READER_DONE;
}

static void plan(result_reader *self) {
    maker *maker = &self->maker;
    maker->has_begun = self->file >= 0;
    maker->next_work = self->stage == READING ? WORK_LZ4 : WORK_COPY;
    maker->next_bytes = self->stage == READING ? 0 : sizeof self->read;
    maker->next_makes_nothing = self->stage != READING;
    if (self->stage == PROVING)
        hasher_plan(&self->source->entry, maker);
}

static reader_result do_slice(maker *maker, portion *portion, error *error) {
    result_reader *self = CONTAINER_OF(maker, result_reader, maker);
    reader_result result = self->stage == OPENING   ? open_result(self, portion, error)
                           : self->stage == PROVING ? prove_result(self, portion, error)
                                                    : read_blocks(self, portion, error);
    plan(self);
    return result;
}

static void fetch(maker *maker) {
    result_reader *self = CONTAINER_OF(maker, result_reader, maker);
    if (self->hasher)
        hasher_fetch(self->hasher);
    else if (lacks_version(self))
        helper_program_learn_version();
    else
        disk_fetch_file(self->file, self->position,
                        self->measured
                            ? sizeof self->read
                            : sizeof self->read + self->source->info.size_bytes + SLICE_BYTES);
}

static void end(maker *maker) {
    result_reader *self = CONTAINER_OF(maker, result_reader, maker);
    if (self->file >= 0)
        close(self->file);
    hasher_leave(&self->hasher);
    free(self);
}

static maker *decode_instead(const maker *maker) {
    const result_reader *self = CONTAINER_OF(maker, result_reader, maker);
    return self->measured ? measurer_create(self->measured) : decoder_create(self->source);
}

maker *result_reader_create(const blob_source *source, blob_source *measured) {
    static const maker_kind decoded = {do_slice, fetch, end, decode_instead},
                            derived = {do_slice, fetch, end, NULL};
    result_reader *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (result_reader){.maker.kind = source->recipe.form == FORM_DERIVED ? &derived : &decoded,
                            .source = source,
                            .measured = measured,
                            .name = result_name(source),
                            .file = -1};
    plan(made);
    return &made->maker;
}
