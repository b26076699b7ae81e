#include "load/decoding.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "files/stored_pixels.h"
#include "formats/image/formats.h"
#include "formats/media.h"
#include "formats/sound/sound.h"
#include "load/quarantine.h"

#include <stdlib.h>

enum {
    HEAVY_HEAP_BYTES = 4 << 20,
    LEAST_READ_BYTES = 32 << 10,
    MOST_READ_BYTES = 128 << 10,
    /* An image's library may search its input for a marker in one call. A sound may seek. */
    IMAGE_PULL_BYTES = 32 << 20
};

static void enter(entry_input *input, media_kind kind) {
    input->allowed_bytes = kind == MEDIA_IMAGE ? IMAGE_PULL_BYTES : UINT64_MAX;
    quarantine_enter(&input->entry);
}

/* A decoder takes a read that failed for the file's end, so the input's error comes first. */
static bool leave(const entry_input *input, bool succeeded, error *error) {
    quarantine_leave();
    if (input->input.failed)
        *error = input->error;
    else if (!succeeded)
        entry_place_error(&input->entry, error);
    return succeeded && !input->input.failed;
}

/* The reader has checked the CRC-32 by the end, so that half of the key is the entry's own. */
static void find_file_crc64(entry_input *input, media_info *info) {
    input->input.position = 0;
    input->allowed_bytes = UINT64_MAX;
    const uint8_t *bytes;
    for (size_t size_bytes; (size_bytes = media_borrow(&input->input, SIZE_MAX, &bytes));)
        info->file_crc64 = pixels_crc64(info->file_crc64, bytes, size_bytes);
    while (!input->input.failed && entry_input_drain(input, MOST_READ_BYTES, true) == READER_MORE)
        continue;
}

bool decoding_probe(const entry *entry, media_kind kind, media_info *info, error *error) {
    if (!quarantine_check(entry, error)) {
        entry_place_error(entry, error);
        return false;
    }
    entry_input *input = entry_input_create(entry);
    if (!input)
        return fail_no_memory(error);
    input->may_jump = kind == MEDIA_SOUND;
    enter(input, kind);
    bool probed = media_probe(kind, &input->input, info, error);
    if (probed && info->format == &png_format && stored_pixels_count(entry->origin) > 0)
        find_file_crc64(input, info);
    probed = leave(input, probed, error);
    entry_input_destroy(input);
    return probed;
}

decoding *decoding_create(const entry *entry, const media_info *info, void *out) {
    decoding *made = malloc(sizeof *made);
    entry_input *input = made ? entry_input_create(entry) : NULL;
    if (!input) {
        free(made);
        return NULL;
    }
    *made = (decoding){
        .input = input,
        .task = {
            .input = &input->input, .info = *info, .out = out, .size_bytes = info->size_bytes}};
    return made;
}

void decoding_set_range(decoding *decoding, uint64_t offset_bytes, uint64_t size_bytes, void *out) {
    media_task *task = &decoding->task;
    task->offset_bytes = offset_bytes;
    task->size_bytes = size_bytes;
    task->done_bytes = 0;
    task->out = out;
    decoding->decoded = false;
    decoding->is_range = decoding->input->may_jump = decoding->input->checks_first = true;
}

bool decoding_is_heavy(const decoding *decoding) {
    return decoding && decoding->task.info.heap_bytes > HEAVY_HEAP_BYTES;
}

void decoding_destroy(decoding *decoding) {
    if (!decoding)
        return;
    if (decoding->decoder) {
        quarantine_enter(&decoding->input->entry);
        decoding->task.info.format->close(decoding->decoder);
        quarantine_leave();
    }
    entry_input_destroy(decoding->input);
    free(decoding);
}

static reader_result step_decoder(decoding *decoding, error *error) {
    const media_format *format = decoding->task.info.format;
    if (!decoding->decoder) {
        decoding->decoder = format->open(&decoding->task, error);
        return decoding->decoder ? READER_MORE : READER_FAILED;
    }
    media_result result = format->step(decoding->decoder, error);
    decoding->decoded = result == MEDIA_DONE;
    return result == MEDIA_FAILED ? READER_FAILED : READER_MORE;
}

/* A seek searches the file, so it is left to decoding_fetch. */
static bool is_far(const decoding *decoding) {
    const media_task *task = &decoding->task;
    return decoding->is_range && decoding->decoder && task->done_bytes == 0 &&
           task->size_bytes > 0 &&
           sound_distance_to(decoding->decoder, task->offset_bytes) == SOUND_FAR;
}

void decoding_fetch(decoding *decoding) {
    entry_input *input = decoding->input;
    if (!is_far(decoding)) {
        entry_input_fetch(input);
        return;
    }
    error error;
    enter(input, MEDIA_SOUND);
    if (!leave(input, sound_jump(decoding->decoder, &error), &error)) {
        input->input.failed = true;
        input->error = error;
    }
}

/* Reading ahead is a step of its own, since it may have to inflate. */
static reader_result step(decoding *decoding, bool may_block, error *error) {
    entry_input *input = decoding->input;
    size_t read_bytes = MIN(MAX(decoding->task.step_bytes, LEAST_READ_BYTES), MOST_READ_BYTES);
    if (input->input.failed)
        return READER_FAILED;
    if (decoding->decoded)
        return decoding->is_range ? READER_DONE : entry_input_drain(input, read_bytes, may_block);
    if (is_far(decoding) && !may_block)
        return READER_BLOCKED;
    if (!entry_input_is_low(input))
        return step_decoder(decoding, error);
    reader_result result = entry_input_read_ahead(input, read_bytes, may_block);
    return result == READER_DONE ? READER_MORE : result;
}

reader_result decoding_slice(decoding *decoding, uint64_t size_bytes, uint64_t most_ns,
                             bool may_block, error *error) {
    media_task *task = &decoding->task;
    /* The last slice goes on to the end of the file. */
    uint64_t goal_bytes = task->done_bytes + size_bytes;
    bool last = goal_bytes >= task->size_bytes;
    uint64_t start_ns = stopwatch_now_ns(), now_ns = start_ns, longest_ns = 0;
    reader_result result;
    enter(decoding->input, task->info.format->kind);
    do {
        task->step_bytes = (size_t)(goal_bytes - MIN(task->done_bytes, goal_bytes));
        result = step(decoding, may_block, error);
        uint64_t before_ns = now_ns;
        now_ns = stopwatch_now_ns();
        longest_ns = MAX(longest_ns, now_ns - before_ns);
    } while (result == READER_MORE && !decoding->input->input.failed &&
             (last || task->done_bytes < goal_bytes) && now_ns - start_ns + longest_ns < most_ns);
    return leave(decoding->input, result != READER_FAILED, error) ? result : READER_FAILED;
}
