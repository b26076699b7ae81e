#include "formats/image/formats.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

static void mirror(uint8_t *row, size_t width) {
    for (uint8_t *last = row + (width - 1) * PIXEL_BYTES; row < last;
         row += PIXEL_BYTES, last -= PIXEL_BYTES) {
        uint8_t pixel[PIXEL_BYTES];
        memcpy(pixel, row, PIXEL_BYTES);
        memcpy(row, last, PIXEL_BYTES);
        memcpy(last, pixel, PIXEL_BYTES);
    }
}

static void make_straight(uint8_t *pixel) {
    for (size_t i = 0; pixel[3] > 0 && i < 3; i++)
        pixel[i] = (uint8_t)MIN((pixel[i] * UINT8_MAX + pixel[3] / 2) / pixel[3], UINT8_MAX);
}

static void write_row(const raster *raster, const uint8_t *stored, alpha_kind alpha) {
    size_t width = raster->task->shape->image.width;
    uint8_t *out = media_reserve(raster->task->output, width * PIXEL_BYTES);
    pixels_expand(&raster->layout, stored, out, width);
    for (size_t i = 0; alpha == ALPHA_IGNORED && i < width; i++)
        out[i * PIXEL_BYTES + 3] = UINT8_MAX;
    for (size_t i = 0; alpha == ALPHA_PREMULTIPLIED && i < width; i++)
        make_straight(out + i * PIXEL_BYTES);
    if (raster->right_first)
        mirror(out, width);
}

static bool decode_rows(raster *raster, uint8_t *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!raster->read_row(raster, rows + i * raster->row_bytes))
            return false;
    alpha_kind alpha = raster->find_alpha ? raster->find_alpha(raster, rows) : ALPHA_STRAIGHT;
    const media_input *input = raster->task->input;
    for (size_t i = 0; i < count && !input->failed; i++)
        write_row(raster, rows + (raster->top_first ? i : count - 1 - i) * raster->row_bytes,
                  alpha);
    return !input->failed || fail_cut_short(raster->task->error);
}

bool raster_decode(raster *raster) {
    size_t height = raster->task->shape->image.height;
    size_t held_count = raster->top_first && !raster->find_alpha ? 1 : height;
    uint8_t *rows = calloc(held_count, raster->row_bytes);
    bool sound = rows || fail_no_memory(raster->task->error);
    for (size_t done = 0; sound && done < height; done += held_count)
        sound = decode_rows(raster, rows, held_count);
    free(rows);
    return sound;
}
