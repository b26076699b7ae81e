#include "load/entry_input.h"

#include "base/array.h"
#include "base/list.h"
#include "load/quarantine.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_PULL_BYTES = 2048, LOW_BYTES = 160 << 10 };

static uint64_t window_end(const media_input *input) {
    return input->window_offset + input->window_bytes;
}

static void drop_used(entry_input *self) {
    media_input *input = &self->input;
    size_t used_bytes = (size_t)(MIN(input->position, window_end(input)) - input->window_offset);
    input->window_offset += used_bytes;
    input->window_bytes -= used_bytes;
    memmove(self->window, self->window + used_bytes, input->window_bytes);
}

static void restart(entry_input *self) {
    range_reader_close(self->jumped);
    self->jumped = NULL;
    if (self->entry.codec == CODEC_DEFLATE)
        range_pool_clear(&self->pool);
    reader_start(self->reader, &self->entry);
    self->input.window_offset = self->input.window_bytes = 0;
    self->read_to_end = false;
    self->pull_bytes = FIRST_PULL_BYTES;
}

/* Deflate only goes forward, and a small file is as quickly read from its start. */
static bool should_jump(const entry_input *self) {
    const media_input *input = &self->input;
    return self->may_jump && self->entry.codec != CODEC_DEFLATE && input->position > LOW_BYTES &&
           (input->position < input->window_offset ||
            input->position > window_end(input) + LOW_BYTES);
}

/* Makes the next read come nearer to the position, if the decoder has moved that. */
static bool follow_position(entry_input *self) {
    media_input *input = &self->input;
    bool jumps = should_jump(self) ||
                 (self->checks_first && (!self->jumped || input->position < input->window_offset));
    if (jumps || input->position < input->window_offset)
        restart(self);
    if (!jumps)
        return true;
    input->window_offset = MIN(input->position, input->size_bytes);
    self->jumped = range_reader_open(&self->pool, &self->entry, input->window_offset,
                                     input->size_bytes - input->window_offset,
                                     self->checks_first ? CHECK_FIRST : CHECK_IF_FREE);
    input->failed = !self->jumped;
    return self->jumped || fail_no_memory(&self->error);
}

reader_result entry_input_read_ahead(entry_input *self, size_t size_bytes, bool may_block) {
    media_input *input = &self->input;
    if (!follow_position(self))
        return READER_FAILED;
    if (input->window_bytes + size_bytes > sizeof self->window)
        drop_used(self);
    uint8_t *out = self->window + input->window_bytes;
    size_t room_bytes = MIN(size_bytes, sizeof self->window - input->window_bytes);
    size_t made_bytes, work_bytes;
    quarantine_set_reading(true);
    reader_result result =
        self->jumped
            ? range_reader_slice(self->jumped, out, room_bytes, may_block, &made_bytes, &work_bytes,
                                 &self->error)
            : reader_slice(self->reader, out, room_bytes, may_block, &made_bytes, &self->error);
    quarantine_set_reading(false);
    input->window_bytes += made_bytes;
    if (window_end(input) > self->farthest_bytes) {
        self->farthest_bytes = window_end(input);
        quarantine_note_progress();
    }
    input->failed = result == READER_FAILED;
    self->read_to_end = result == READER_DONE;
    return result;
}

reader_result entry_input_drain(entry_input *self, size_t size_bytes, bool may_block) {
    self->input.position = window_end(&self->input);
    return self->read_to_end ? READER_DONE : entry_input_read_ahead(self, size_bytes, may_block);
}

bool entry_input_is_low(const entry_input *self) {
    const media_input *input = &self->input;
    return !input->failed &&
           (input->position < input->window_offset ||
            (!self->read_to_end && input->position + LOW_BYTES > window_end(input)));
}

void entry_input_fetch(entry_input *self) {
    if (self->jumped)
        range_reader_fetch(self->jumped);
    else
        reader_fetch(self->reader);
}

static bool move_window(media_input *input) {
    entry_input *self = CONTAINER_OF(input, entry_input, input);
    if (!follow_position(self))
        return false;
    while (input->position >= window_end(input)) {
        if (self->allowed_bytes < self->pull_bytes) {
            error_set(&self->error, ASSETD_DAMAGED, "is damaged: it goes on and on with no pixels");
            entry_place_error(&self->entry, &self->error);
            return false;
        }
        self->allowed_bytes -= self->pull_bytes;
        if (entry_input_read_ahead(self, self->pull_bytes, true) == READER_FAILED)
            return false;
        self->pull_bytes = MIN(4 * self->pull_bytes, LOW_BYTES);
    }
    return true;
}

entry_input *entry_input_create(const entry *entry) {
    size_t path_bytes = strlen(entry->path) + 1;
    entry_input *made = malloc(sizeof *made + path_bytes);
    if (!made || !(made->reader = reader_create())) {
        free(made);
        return NULL;
    }
    made->input = (media_input){.size_bytes = entry->size_bytes,
                                .slow_to_seek = entry->codec != CODEC_STORED,
                                .window = made->window,
                                .move_window = move_window};
    made->entry = *entry;
    made->entry.path = memcpy(made->path, entry->path, path_bytes);
    made->allowed_bytes = UINT64_MAX;
    origin_retain(entry->origin);
    made->farthest_bytes = 0;
    made->may_jump = made->checks_first = false;
    made->jumped = NULL;
    made->pool = (range_pool){0};
    restart(made);
    return made;
}

void entry_input_destroy(entry_input *input) {
    if (!input)
        return;
    range_reader_close(input->jumped);
    range_pool_clear(&input->pool);
    reader_destroy(input->reader);
    origin_release(input->entry.origin);
    free(input);
}
