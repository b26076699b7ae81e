/* The rows of common PNGs: up to 8 bits, and not interlaced.
 *
 * ISA-L inflates into a buffer that stays in the processor's cache. Colour rows are unfiltered from
 * there straight to their place, against the finished row above. The chunks' CRCs cover the data,
 * so zlib's own checksum is not worked out. */
#include "base/array.h"
#include "formats/image/png_chunks.h"
#include "formats/image/unfilter.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* ISA-L copies its window in and out at each call, so calls should be few and long. */
    DATA_BYTES = 128 << 10,
    LONGEST_STEP_BYTES = 256 << 10,
    ZLIB_HEADER_BYTES = 2
};

typedef struct rows {
    png_chunks *chunks;
    media_task *task;
    pixel_layout layout;
    size_t row_bytes; /* with the filter's byte */
    size_t rows_done;
    bool begun;
    size_t raw_bytes; /* inflated, and less than a row between steps */
    uint8_t *raw;
    uint8_t *above, *current; /* unfiltered rows; colour uses only `above`, as zeros */
    struct inflate_state inflater;
    uint8_t data[DATA_BYTES];
} rows;

static size_t raw_capacity_bytes(const png_chunks *chunks) {
    return LONGEST_STEP_BYTES + png_row_bytes(chunks) + 1 + UNFILTER_SLACK_BYTES;
}

static size_t state_bytes(const png_chunks *chunks) {
    return sizeof(rows) + raw_capacity_bytes(chunks) + 2 * (size_t)chunks->width * PIXEL_BYTES;
}

static bool probe(const png_chunks *chunks, media_info *info, error *error) {
    (void)error;
    info->heap_bytes += state_bytes(chunks);
    return true;
}

static void set_palette(pixel_layout *layout, const png_chunks *chunks) {
    pixel_layout_init(layout, chunks->depth);
    if (chunks->colour == PNG_GREY) {
        pixel_layout_make_grey(layout);
        if (chunks->transparency_bytes > 0)
            layout->palette[chunks->transparency[1] % (1u << chunks->depth)][3] = 0;
        return;
    }
    for (size_t i = 0; i < chunks->palette_bytes / 3; i++)
        memcpy(layout->palette[i], chunks->palette + 3 * i, 3);
    for (size_t i = 0; i < chunks->transparency_bytes; i++)
        layout->palette[i][3] = chunks->transparency[i];
}

static void *open_rows(png_chunks *chunks, media_task *task, error *error) {
    rows *made = malloc(state_bytes(chunks));
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    memset(made, 0, offsetof(rows, inflater));
    made->chunks = chunks;
    made->task = task;
    made->row_bytes = png_row_bytes(chunks) + 1;
    made->above = memset(made + 1, 0, image_row_bytes(task));
    made->current = made->above + image_row_bytes(task);
    made->raw = made->current + image_row_bytes(task);
    if (chunks->channels == 1)
        set_palette(&made->layout, chunks);
    isal_inflate_init(&made->inflater);
    made->inflater.next_in = made->data;
    return made;
}

/* Has about as much data ready as `wanted_bytes` of rows could take. */
static bool gather(rows *rows, size_t wanted_bytes, error *error) {
    struct inflate_state *inflater = &rows->inflater;
    size_t held_bytes = inflater->avail_in, got_bytes;
    size_t full_bytes = MIN(wanted_bytes + MEDIA_STEP_BYTES, DATA_BYTES);
    if (rows->chunks->ended || held_bytes >= full_bytes / 2)
        return true;
    inflater->next_in = memmove(rows->data, inflater->next_in, held_bytes);
    if (!png_chunks_read(rows->chunks, rows->data + held_bytes, full_bytes - held_bytes, &got_bytes,
                         error))
        return false;
    inflater->avail_in += (uint32_t)got_bytes;
    return true;
}

static bool skip_zlib_header(struct inflate_state *inflater, error *error) {
    const uint8_t *header = inflater->next_in;
    if ((header[0] & 0x8f) != 8 || header[1] & 0x20 || (header[0] << 8 | header[1]) % 31 != 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its image data has no zlib header");
    inflater->next_in += ZLIB_HEADER_BYTES;
    inflater->avail_in -= ZLIB_HEADER_BYTES;
    return true;
}

/* With all of the data and room for all of the rows, ISA-L needs no window. If anything is odd, the
 * usual way starts again and deals with it. */
static bool inflate_at_once(struct inflate_state *inflater) {
    uint8_t *next_in = inflater->next_in, *next_out = inflater->next_out;
    uint32_t avail_in = inflater->avail_in, avail_out = inflater->avail_out;
    if (isal_inflate_stateless(inflater) == ISAL_DECOMP_OK && inflater->avail_out == 0)
        return true;
    isal_inflate_init(inflater);
    inflater->next_in = next_in;
    inflater->avail_in = avail_in;
    inflater->next_out = next_out;
    inflater->avail_out = avail_out;
    return false;
}

static bool inflate_rows(rows *rows, error *error) {
    struct inflate_state *inflater = &rows->inflater;
    const png_chunks *chunks = rows->chunks;
    size_t step_bytes = MIN(MAX(rows->task->step_bytes, MEDIA_STEP_BYTES), LONGEST_STEP_BYTES);
    size_t row_count = howmany(step_bytes, MAX(image_row_bytes(rows->task), rows->row_bytes));
    size_t left_count = chunks->height - rows->rows_done;
    size_t wanted_bytes = MIN(row_count, left_count) * rows->row_bytes - rows->raw_bytes;
    if (!gather(rows, wanted_bytes, error))
        return false;
    bool first = !rows->begun;
    if (first && inflater->avail_in < ZLIB_HEADER_BYTES)
        return !chunks->ended || fail_png_data_short(error);
    if (first && !skip_zlib_header(inflater, error))
        return false;
    rows->begun = true;
    inflater->next_out = rows->raw + rows->raw_bytes;
    inflater->avail_out = (uint32_t)wanted_bytes;
    if (!(first && chunks->ended && row_count >= left_count && inflate_at_once(inflater)) &&
        isal_inflate(inflater) != ISAL_DECOMP_OK)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its image data is not valid");
    size_t made_bytes = wanted_bytes - inflater->avail_out;
    rows->raw_bytes += made_bytes;
    return made_bytes > 0 || (!chunks->ended && inflater->block_state != ISAL_BLOCK_FINISH) ||
           fail_png_data_short(error);
}

static void clear_colour(const uint8_t *key, uint8_t *pixel, size_t count) {
    for (; count > 0; count--, pixel += PIXEL_BYTES)
        if (pixel[0] == key[1] && pixel[1] == key[3] && pixel[2] == key[5])
            pixel[3] = 0;
}

static void expand_grey_alpha(const uint8_t *in, uint8_t *out, size_t count) {
    for (; count > 0; count--, in += 2, out += PIXEL_BYTES)
        memcpy(out, (uint8_t[]){in[0], in[0], in[0], in[1]}, PIXEL_BYTES);
}

static void finish_row(rows *rows, png_filter filter, const uint8_t *raw) {
    const png_chunks *chunks = rows->chunks;
    uint8_t *out = image_row(rows->task, rows->rows_done);
    if (chunks->channels >= 3) {
        const uint8_t *above = rows->rows_done ? out - image_row_bytes(rows->task) : rows->above;
        unfilter_row(filter, chunks->channels, raw, above, out, chunks->width);
        if (chunks->transparency_bytes > 0)
            clear_colour(chunks->transparency, out, chunks->width);
        return;
    }
    uint8_t *stored = rows->current;
    unfilter_row(filter, chunks->channels, raw, rows->above, stored,
                 (rows->row_bytes - 1) / chunks->channels);
    if (chunks->channels == 2)
        expand_grey_alpha(stored, out, chunks->width);
    else
        pixels_expand(&rows->layout, stored, out, chunks->width);
    rows->current = rows->above;
    rows->above = stored;
}

static media_result step(void *state, error *error) {
    rows *rows = state;
    if (!inflate_rows(rows, error))
        return MEDIA_FAILED;
    const uint8_t *raw = rows->raw;
    for (; rows->raw_bytes >= rows->row_bytes; raw += rows->row_bytes) {
        if (raw[0] >= FILTER_COUNT) {
            error_set(error, ASSETD_DAMAGED, "is damaged: row %zu has an unknown filter",
                      rows->rows_done + 1);
            return MEDIA_FAILED;
        }
        finish_row(rows, raw[0], raw + 1);
        rows->rows_done++;
        rows->raw_bytes -= rows->row_bytes;
    }
    memmove(rows->raw, raw, rows->raw_bytes);
    rows->task->done_bytes = rows->rows_done * image_row_bytes(rows->task);
    return rows->rows_done == rows->chunks->height ? MEDIA_DONE : MEDIA_MORE;
}

const png_method png_tuned = {probe, open_rows, step, free};
