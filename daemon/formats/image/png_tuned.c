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
    BATCH_BYTES = 256 << 10,
    ZLIB_HEADER_BYTES = 2
};

typedef struct rows {
    png_chunks *chunks;
    pixel_layout layout;
    size_t row_bytes;         /* with the filter's byte */
    uint8_t *raw;             /* a batch of inflated rows */
    uint8_t *above, *current; /* unfiltered rows. For colour, `above` is in the output */
    struct inflate_state inflater;
    uint8_t data[DATA_BYTES];
} rows;

static bool fail_data(const rows *rows, const char *cause) {
    return FAIL(rows->chunks->task->error, ASSETD_DAMAGED, "is damaged: its image data %s", cause);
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

/* Keeps the buffer at least half full. */
static bool gather(rows *rows) {
    struct inflate_state *inflater = &rows->inflater;
    size_t held_bytes = inflater->avail_in, got_bytes;
    if (rows->chunks->data_ended || held_bytes >= DATA_BYTES / 2)
        return true;
    inflater->next_in = memmove(rows->data, inflater->next_in, held_bytes);
    if (!png_chunks_read_data(rows->chunks, rows->data + held_bytes, DATA_BYTES - held_bytes,
                              &got_bytes))
        return false;
    inflater->avail_in += (uint32_t)got_bytes;
    return true;
}

static bool skip_zlib_header(rows *rows) {
    struct inflate_state *inflater = &rows->inflater;
    const uint8_t *header = inflater->next_in;
    if (inflater->avail_in < ZLIB_HEADER_BYTES)
        return fail_data(rows, "is cut short");
    if ((header[0] & 0x8f) != 8 || header[1] & 0x20 || (header[0] << 8 | header[1]) % 31 != 0)
        return fail_data(rows, "has no zlib header");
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

static bool inflate_rows(rows *rows, size_t count) {
    struct inflate_state *inflater = &rows->inflater;
    const png_chunks *chunks = rows->chunks;
    inflater->next_out = rows->raw;
    inflater->avail_out = (uint32_t)(count * rows->row_bytes);
    if (chunks->data_ended && count == chunks->height && inflate_at_once(inflater))
        return true;
    while (inflater->avail_out > 0) {
        uint32_t wanted_bytes = inflater->avail_out;
        if (!gather(rows))
            return false;
        if (isal_inflate(inflater) != ISAL_DECOMP_OK)
            return fail_data(rows, "is not valid");
        if (inflater->avail_out == wanted_bytes &&
            (chunks->data_ended || inflater->block_state == ISAL_BLOCK_FINISH))
            return fail_data(rows, "is cut short");
    }
    return true;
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
    uint8_t *out = media_reserve(chunks->task->output, image_row_bytes(chunks->task));
    if (chunks->channels >= 3) {
        unfilter_row(filter, chunks->channels, raw, rows->above, out, chunks->width);
        rows->above = out;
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

static bool read_rows(rows *rows, size_t batch_count) {
    const image_task *task = rows->chunks->task;
    size_t height = rows->chunks->height;
    for (size_t y = 0; y < height; y++) {
        size_t in_batch = y % batch_count;
        if (task->input->failed)
            return fail_cut_short(task->error);
        if (in_batch == 0 && !inflate_rows(rows, MIN(batch_count, height - y)))
            return false;
        const uint8_t *raw = rows->raw + in_batch * rows->row_bytes;
        if (raw[0] >= FILTER_COUNT)
            return FAIL(task->error, ASSETD_DAMAGED, "is damaged: row %zu has an unknown filter",
                        y + 1);
        finish_row(rows, raw[0], raw + 1);
    }
    return true;
}

bool png_decode_tuned(png_chunks *chunks) {
    size_t row_bytes = png_row_bytes(chunks) + 1, out_bytes = image_row_bytes(chunks->task);
    size_t batch_count = MIN(howmany(BATCH_BYTES, row_bytes), chunks->height);
    rows *rows =
        malloc(sizeof *rows + 2 * out_bytes + batch_count * row_bytes + UNFILTER_SLACK_BYTES);
    if (!rows)
        return fail_no_memory(chunks->task->error);
    rows->chunks = chunks;
    rows->row_bytes = row_bytes;
    rows->above = memset(rows + 1, 0, out_bytes);
    rows->current = rows->above + out_bytes;
    rows->raw = rows->current + out_bytes;
    if (chunks->channels == 1)
        set_palette(&rows->layout, chunks);
    isal_inflate_init(&rows->inflater);
    rows->inflater.next_in = rows->data;
    bool done = gather(rows) && skip_zlib_header(rows) && read_rows(rows, batch_count) &&
                png_chunks_finish(chunks);
    free(rows);
    return done;
}
