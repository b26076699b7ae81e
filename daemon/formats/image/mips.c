/* An image as a texture. It stands between a decoder and the output, and halves each piece of rows
 * while that is still in the processor's cache. The first mip goes out as it is made. Only the
 * others are held, since they follow it. */
#include "base/array.h"
#include "base/list.h"
#include "formats/image/formats.h"
#include "formats/image/halving.h"
#include "protocol/texture.h"

#include <stdlib.h>

typedef struct mips {
    image_task task;
    media_output rows; /* the decoder's. If they are the first mip, it has the output's room */
    media_output *output;
    asset_shape full, decoded;
    uint32_t first_mip, rows_done;
    bool linear;
    halving *halving;
    uint8_t *held, *next_rows[MOST_MADE_MIPS];
    size_t held_bytes;
} mips;

static uint8_t *place_row(void *user, uint32_t decoded_mip) {
    mips *self = user;
    uint32_t mip = decoded_mip + self->task.halvings;
    size_t row_bytes = (size_t)mip_side(self->full.image.width, mip) * PIXEL_BYTES;
    if (mip <= self->first_mip)
        return mip == self->first_mip ? media_reserve(self->output, row_bytes) : NULL;
    self->next_rows[mip] += row_bytes;
    return self->next_rows[mip] - row_bytes;
}

/* The header is read twice, and the file may have changed in between. */
static bool is_as_measured(const mips *self) {
    return self->decoded.image.width == self->full.image.width >> self->task.halvings &&
           self->decoded.image.height == self->full.image.height >> self->task.halvings;
}

/* Only now is it known how far the decoder has scaled. */
static bool has_halving(mips *self) {
    if (!self->halving && self->rows_done == 0)
        self->halving = halving_create((halving_plan){.width = self->decoded.image.width,
                                                      .height = self->decoded.image.height,
                                                      .linear = self->linear,
                                                      .place = place_row,
                                                      .user = self});
    return self->halving != NULL;
}

static void take_rows(mips *self) {
    size_t row_bytes = image_row_bytes(&self->task);
    for (size_t at = 0; at < self->rows.used_bytes; at += row_bytes, self->rows_done++) {
        if (!is_as_measured(self) || !has_halving(self))
            continue;
        halving_add_row(self->halving, self->rows.room + at);
        if (self->first_mip > 0 && self->first_mip == self->task.halvings)
            media_write(self->output, self->rows.room + at, row_bytes);
    }
    if (self->first_mip == 0)
        self->output->used_bytes += self->rows.used_bytes;
}

static void flush_rows(media_output *rows) {
    mips *self = CONTAINER_OF(rows, mips, rows);
    take_rows(self);
    if (self->first_mip > 0)
        return;
    /* The output takes as many pieces as fit, since each flush is a turn of the daemon. No piece
     * is larger than the first. */
    media_output *output = self->output;
    if (output->used_bytes + rows->used_bytes > MEDIA_OUTPUT_BYTES) {
        output->flush(output);
        output->used_bytes = 0;
    }
    rows->room = output->room + output->used_bytes;
}

static bool make_room(mips *self, asset_shape shape) {
    self->held_bytes = (size_t)(texture_size_bytes(shape) - texture_mip_bytes(shape, 0));
    uint8_t *next = self->held = malloc(self->held_bytes + MEDIA_OUTPUT_BYTES);
    if (!next)
        return fail_no_memory(self->task.error);
    for (uint32_t mip = 1; mip < shape.texture.mip_count; mip++) {
        self->next_rows[self->first_mip + mip] = next;
        next += texture_mip_bytes(shape, mip);
    }
    self->rows =
        (media_output){.room = self->first_mip ? next : self->output->room, .flush = flush_rows};
    return true;
}

static bool finish(mips *self) {
    if (!is_as_measured(self))
        return FAIL(self->task.error, ASSETD_IO,
                    "changed while it was being loaded; ask for it again");
    take_rows(self);
    if (!self->halving)
        return fail_no_memory(self->task.error);
    media_write(self->output, self->held, self->held_bytes);
    return true;
}

bool image_decode_texture(media_input *input, recipe recipe, asset_shape *shape,
                          media_output *output, error *error) {
    mips self = {.output = output, .linear = recipe.linear};
    if (!image_measure(input, &self.full, error))
        return false;
    uint32_t width = self.full.image.width, height = self.full.image.height;
    *shape = texture_of_image(self.full, recipe);
    if (!output)
        return true;
    self.first_mip = texture_full_mip_count(width, height) - shape->texture.mip_count;
    /* A decoder that scales rounds an odd side up, so it does only the even halvings. */
    uint32_t even_halvings = (uint32_t)__builtin_ctz(width | height);
    self.task = (image_task){.input = input,
                             .shape = &self.decoded,
                             .output = &self.rows,
                             .halvings = MIN(self.first_mip, even_halvings),
                             .error = error};
    bool done = make_room(&self, *shape) && image_run(&self.task) && finish(&self);
    free(self.halving);
    free(self.held);
    return done;
}
