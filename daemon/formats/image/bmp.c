/* BMP: 1 to 32 bits, with a palette or masks, plain or run-length encoded, with any of the Windows
 * and OS/2 headers. */
#include "base/array.h"
#include "formats/image/formats.h"

#include <stdlib.h>
#include <string.h>

enum {
    FILE_HEADER_BYTES = 14,
    CORE_HEADER_BYTES = 12,
    INFO_HEADER_BYTES = 40,
    ALPHA_HEADER_BYTES = 56, /* the shortest with a mask for alpha */
    LONGEST_HEADER_BYTES = 124,
    LONGEST_RUN = 255,
    /* Runs may leave pixels out, so a short file may be an image of up to this size. */
    SPARSE_PIXELS = 4096 * 4096
};
enum { PLAIN, RUNS_8, RUNS_4, MASKS, ALPHA_MASKS = 6 };
enum { END_OF_ROW, END_OF_IMAGE, JUMP };

typedef struct header {
    uint32_t header_bytes, pixels_offset, width, height, bits, method, colours;
    bool top_first;
} header;

typedef struct bmp {
    raster raster;
    header header;
    size_t rows_done;
    size_t run_column, run_row; /* where the next run starts */
} bmp;

static bool matches(const uint8_t *head) {
    uint32_t header_bytes = little_endian(head + FILE_HEADER_BYTES, 4);
    return head[0] == 'B' && head[1] == 'M' && header_bytes >= CORE_HEADER_BYTES &&
           header_bytes <= LONGEST_HEADER_BYTES;
}

static bool has_runs(const header *header) {
    return header->method == RUNS_8 || header->method == RUNS_4;
}

/* Runs are unpacked to a byte for each pixel. */
static size_t stored_row_bytes(const header *header) {
    return has_runs(header) ? header->width : ((size_t)header->width * header->bits + 31) / 32 * 4;
}

static bool is_supported(const header *header) {
    uint32_t bits = header->bits;
    if (has_runs(header))
        return bits == (header->method == RUNS_8 ? 8 : 4);
    if (header->method == MASKS || header->method == ALPHA_MASKS)
        return (bits == 16 || bits == 24 || bits == 32) &&
               header->header_bytes >= INFO_HEADER_BYTES;
    return header->method == PLAIN && (bits == 24 || (bits <= 32 && __builtin_popcount(bits) == 1));
}

/* Stops before the masks. */
static bool read_header(const image_task *task, header *header) {
    uint8_t bytes[FILE_HEADER_BYTES + INFO_HEADER_BYTES] = {0};
    uint8_t *info = bytes + FILE_HEADER_BYTES;
    uint32_t header_bytes = little_endian(task->head + FILE_HEADER_BYTES, 4);
    if (!media_read_all(task->input, bytes,
                        FILE_HEADER_BYTES + MIN(header_bytes, INFO_HEADER_BYTES), task->error))
        return false;
    size_t side_bytes = header_bytes == CORE_HEADER_BYTES ? 2 : 4;
    int64_t height = (int32_t)little_endian(info + 4 + side_bytes, side_bytes);
    *header = (struct header){.header_bytes = header_bytes,
                              .pixels_offset = little_endian(bytes + 10, 4),
                              .width = little_endian(info + 4, side_bytes),
                              .height = (uint32_t)llabs(height),
                              .top_first = height < 0,
                              .bits = little_endian(info + 6 + 2 * side_bytes, 2),
                              .method = little_endian(info + 16, 4),
                              .colours = little_endian(info + 32, 4)};
    return is_supported(header) ||
           FAIL(task->error, ASSETD_UNSUPPORTED,
                "is a BMP of %u bits with compression %u, which is not supported; save it as a PNG",
                header->bits, header->method);
}

static bool read_masks(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    bool alpha = header->method == ALPHA_MASKS || header->header_bytes >= ALPHA_HEADER_BYTES;
    uint8_t masks[4][4] = {0};
    if (!media_read_all(bmp->raster.task->input, masks, (alpha ? 4 : 3) * sizeof *masks, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(masks); i++)
        bmp->raster.layout.masks[i] = little_endian(masks[i], header->bits / 8);
    return true;
}

static bool read_palette(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    media_input *input = bmp->raster.task->input;
    size_t each_bytes = header->header_bytes == CORE_HEADER_BYTES ? 3 : 4;
    size_t count = header->colours ? MIN(header->colours, PALETTE_COLOURS) : 1u << header->bits;
    input->position = FILE_HEADER_BYTES + header->header_bytes;
    if (header->pixels_offset > input->position)
        count = MIN(count, (size_t)(header->pixels_offset - input->position) / each_bytes);
    uint8_t stored[PALETTE_COLOURS * PIXEL_BYTES];
    if (!media_read_all(input, stored, count * each_bytes, error))
        return false;
    pixel_layout layout;
    pixel_layout_init(&layout, 8 * (unsigned)each_bytes);
    pixels_expand(&layout, stored, (uint8_t *)bmp->raster.layout.palette, count);
    return true;
}

/* Plain 32 bits have alpha, unless all of it is zero. */
static alpha_kind find_alpha(raster *raster, const uint8_t *rows) {
    for (size_t at = 3; at < image_size_bytes(*raster->task->shape); at += PIXEL_BYTES)
        if (rows[at])
            return ALPHA_STRAIGHT;
    return ALPHA_IGNORED;
}

static bool read_layout(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    pixel_layout_init(&bmp->raster.layout, has_runs(header) ? 8 : header->bits);
    if (header->bits <= 8)
        return read_palette(bmp, error);
    if (header->method != PLAIN)
        return read_masks(bmp, error);
    if (header->bits == 32) {
        bmp->raster.layout.masks[3] = 0xff000000;
        bmp->raster.find_alpha = find_alpha;
    }
    return true;
}

/* `stride` is 0 to repeat one byte. What passes the row's end is dropped, as Windows does. */
static void put_run(bmp *bmp, uint8_t *row, const uint8_t *bytes, size_t stride, size_t count) {
    for (size_t i = 0; i < count && bmp->run_column + i < bmp->header.width; i++)
        row[bmp->run_column + i] = (uint8_t)(bmp->header.method == RUNS_8
                                                 ? bytes[i * stride]
                                                 : bytes[i / 2 * stride] >> (i % 2 ? 0 : 4) & 0xf);
    bmp->run_column += count;
}

static bool read_run(bmp *bmp, uint8_t *row, error *error) {
    media_input *input = bmp->raster.task->input;
    uint8_t code[2], bytes[LONGEST_RUN + 1];
    if (!media_read_all(input, code, sizeof code, error))
        return false;
    if (code[0] > 0) {
        put_run(bmp, row, code + 1, 0, code[0]);
    } else if (code[1] == END_OF_ROW) {
        bmp->run_column = 0;
        bmp->run_row++;
    } else if (code[1] == END_OF_IMAGE) {
        bmp->run_row = bmp->header.height;
    } else if (code[1] == JUMP) {
        if (!media_read_all(input, bytes, 2, error))
            return false;
        bmp->run_column += bytes[0];
        bmp->run_row += bytes[1];
    } else {
        if (!media_read_all(input, bytes, (code[1] * bmp->header.bits + 15) / 16 * 2, error))
            return false;
        put_run(bmp, row, bytes, 1, code[1]);
    }
    return true;
}

/* Pixels that the runs leave out get the palette's first colour. */
static bool read_runs(raster *raster, uint8_t *row) {
    bmp *bmp = (struct bmp *)raster;
    memset(row, 0, bmp->header.width);
    bool is_last = ++bmp->rows_done == bmp->header.height;
    /* The mark after the last pixel may be missing. */
    while (bmp->run_row < bmp->rows_done && !(is_last && bmp->run_column >= bmp->header.width))
        if (!read_run(bmp, row, raster->task->error))
            return false;
    return true;
}

/* Some programs do not pad the last row. */
static bool read_plain_row(raster *raster, uint8_t *row) {
    const header *header = &((bmp *)raster)->header;
    size_t used_bytes = ((size_t)header->width * header->bits + 7) / 8;
    return media_read(raster->task->input, row, raster->row_bytes) >= used_bytes ||
           fail_cut_short(raster->task->error);
}

static bool decode(const image_task *task) {
    media_input *input = task->input;
    header header;
    if (!read_header(task, &header))
        return false;
    uint64_t left_bytes = input->size_bytes - MIN(header.pixels_offset, input->size_bytes);
    if (!image_set_size(task, header.width, header.height,
                        has_runs(&header) ? MAX(left_bytes / 2 * LONGEST_RUN, SPARSE_PIXELS)
                                          : left_bytes * 8 / header.bits))
        return false;
    if (!task->output)
        return true;
    bmp bmp = {.raster = {.task = task,
                          .row_bytes = stored_row_bytes(&header),
                          .top_first = header.top_first,
                          .read_row = has_runs(&header) ? read_runs : read_plain_row},
               .header = header};
    if (!read_layout(&bmp, task->error))
        return false;
    /* Some programs leave the offset at zero. */
    input->position = MAX(input->position, header.pixels_offset);
    return raster_decode(&bmp.raster);
}

const image_format bmp_format = {.matches = matches, .decode = decode};
