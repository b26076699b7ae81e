#include "decode/task.h"

#include "base/array.h"
#include "base/list.h"
#include "formats/image/image.h"
#include "formats/sound/sound.h"
#include "protocol/texture.h"

#include <stdio.h>

enum { NEAR_FRAMES = 32768 }; /* decoding this far costs no more than a seek */

static void take_order(task *task) {
    task->input.window_offset = task->order.input_offset;
    task->input.window_bytes = (size_t)task->order.input_bytes;
    task->input.failed |= task->order.stops;
}

static void tell(task *task, report_kind kind) {
    task->report.kind = kind;
    task->report.output_bytes = task->output.used_bytes;
    task->ask(task);
    take_order(task);
}

static bool move_window(media_input *input) {
    task *own = CONTAINER_OF(input, task, input);
    own->report.input_offset = input->position;
    tell(own, REPORT_HUNGRY);
    return !input->failed;
}

static void flush(media_output *output) {
    task *own = CONTAINER_OF(output, task, output);
    if (!own->order.stops)
        tell(own, REPORT_OUTPUT);
    own->report.output ^= 1;
    output->room = own->memory->outputs[own->report.output];
}

static bool run_image(task *task, error *error) {
    asset_shape *shape = &task->report.shape;
    bool done = task->order.goal == GOAL_SIZE
                    ? image_measure(&task->input, shape, error)
                    : image_decode(&task->input, shape, &task->output, error);
    task->report.whole_bytes = image_size_bytes(*shape);
    return done;
}

static bool run_texture(task *task, error *error) {
    asset_shape *shape = &task->report.shape;
    media_output *output = task->order.goal == GOAL_SIZE ? NULL : &task->output;
    if (!image_decode_texture(&task->input, task->order.recipe, shape, output, error))
        return false;
    task->report.whole_bytes = texture_size_bytes(*shape);
    return true;
}

/* Positions are in bytes of samples, so a range may begin and end inside a frame. */
typedef struct player {
    sound *sound;
    uint64_t frame_bytes, position;
    const uint8_t *pending; /* the decoded bytes at the position */
    size_t pending_bytes;
} player;

static bool go_near(player *player, uint64_t offset_bytes, error *error) {
    if (offset_bytes - player->position <= NEAR_FRAMES * player->frame_bytes)
        return true;
    uint64_t frame = offset_bytes / player->frame_bytes;
    bool done = sound_seek(player->sound, &frame, error);
    player->position = frame * player->frame_bytes;
    player->pending_bytes = 0;
    return done;
}

static bool play_range(task *task, player *player, error *error) {
    uint64_t start = task->order.range_offset, end = start + task->order.range_bytes;
    bool finds_end = task->order.finds_end;
    task->report.whole_bytes = SIZE_UNKNOWN;
    if (!go_near(player, start, error))
        return false;
    while ((player->position < end || finds_end) && !task->order.stops) {
        if (player->pending_bytes == 0) {
            const int16_t *samples = NULL;
            size_t frame_count;
            if (!sound_read(player->sound, &samples, &frame_count, error))
                return false;
            if (frame_count == 0) {
                task->report.whole_bytes = player->position;
                break;
            }
            player->pending = (const uint8_t *)samples;
            player->pending_bytes = frame_count * (size_t)player->frame_bytes;
        }
        uint64_t at = player->position, edge = at < start ? start : at < end ? end : UINT64_MAX;
        size_t size_bytes = (size_t)MIN(player->pending_bytes, edge - at);
        if (at >= start && at < end)
            media_write(&task->output, player->pending, size_bytes);
        player->pending += size_bytes;
        player->pending_bytes -= size_bytes;
        player->position += size_bytes;
    }
    return true;
}

static bool run_sound(task *task, error *error) {
    report *report = &task->report;
    if (task->order.goal == GOAL_SIZE) {
        uint64_t frames = 0;
        bool done = sound_measure(&task->input, task->order.recipe, &report->shape, &frames, error);
        report->whole_bytes = frames * sound_frame_bytes(report->shape);
        return done;
    }
    player player = {.sound = sound_open(&task->input, task->order.recipe, &report->shape, error)};
    if (!player.sound)
        return false;
    player.frame_bytes = sound_frame_bytes(report->shape);
    bool done;
    while ((done = play_range(task, &player, error)) && task->order.goal == GOAL_RANGES &&
           !task->order.stops) {
        tell(task, REPORT_DONE);
        task->output.used_bytes = 0;
        if (task->order.stops)
            break;
    }
    if (done && sound_warning(player.sound))
        snprintf(task->memory->text, SLOT_TEXT_BYTES, "%s", sound_warning(player.sound));
    sound_close(player.sound);
    return done;
}

void task_run(task *task) {
    task->input = (media_input){.size_bytes = task->order.file_bytes,
                                .window = task->memory->input,
                                .move_window = move_window};
    task->output = (media_output){.room = task->memory->outputs[0], .flush = flush};
    task->report = (report){0};
    task->memory->text[0] = '\0';
    take_order(task);
    error error;
    asset_form form = task->order.recipe.form;
    bool done = (form == FORM_SOUND     ? run_sound
                 : form == FORM_TEXTURE ? run_texture
                                        : run_image)(task, &error);
    task->report.kind = done ? REPORT_DONE : REPORT_FAILED;
    task->report.output_bytes = task->output.used_bytes;
    if (!done) {
        task->report.status = (uint16_t)error.status;
        snprintf(task->memory->text, SLOT_TEXT_BYTES, "%s", error.text);
    }
}
