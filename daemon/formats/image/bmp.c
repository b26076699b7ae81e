/* BMP: 1 to 32 bits, with a palette or masks, plain or run-length encoded, with any of the Windows
 * and OS/2 headers. */
#include "base/array.h"
#include "formats/image/pixels.h"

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
    media_task *task;
    header header;
    pixel_layout layout;
    size_t rows_done;
    /* Plain 32 bits have alpha, unless all of it is zero. A second pass then makes them opaque. */
    bool may_lack_alpha;
    size_t run_column, run_row; /* where the next run starts */
    uint8_t stored[];           /* one row; of runs, a byte for each pixel */
} bmp;

static bool matches(const uint8_t *head) {
    uint32_t header_bytes = little_endian(head + FILE_HEADER_BYTES, 4);
    return head[0] == 'B' && head[1] == 'M' && header_bytes >= CORE_HEADER_BYTES &&
           header_bytes <= LONGEST_HEADER_BYTES;
}

static bool has_runs(const header *header) {
    return header->method == RUNS_8 || header->method == RUNS_4;
}

static size_t stored_row_bytes(const header *header) {
    return has_runs(header) ? header->width : ((size_t)header->width * header->bits + 31) / 32 * 4;
}

static bool is_supported(const header *header) {
    uint32_t bits = header->bits;
    if (has_runs(header))
        return bits == (header->method == RUNS_8 ? 8 : 4);
    if (header->method == MASKS || header->method == ALPHA_MASKS)
        return (bits == 16 || bits == 32) && header->header_bytes >= INFO_HEADER_BYTES;
    return header->method == PLAIN && (bits == 24 || (bits <= 32 && __builtin_popcount(bits) == 1));
}

/* Stops before the masks. */
static bool read_header(media_input *input, header *header, error *error) {
    uint8_t bytes[FILE_HEADER_BYTES + INFO_HEADER_BYTES] = {0};
    uint8_t *info = bytes + FILE_HEADER_BYTES;
    if (!media_read_all(input, bytes, FILE_HEADER_BYTES + 4, error))
        return false;
    if (!matches(bytes))
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its header is not valid");
    uint32_t header_bytes = little_endian(info, 4);
    if (!media_read_all(input, info + 4, MIN(header_bytes, INFO_HEADER_BYTES) - 4, error))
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
           FAIL(error, ASSETD_UNSUPPORTED,
                "is a BMP of %u bits with compression %u, which is not supported; save it as a PNG",
                header->bits, header->method);
}

static bool probe(media_input *input, media_info *info, error *error) {
    header header;
    if (!read_header(input, &header, error))
        return false;
    uint64_t left_bytes = input->size_bytes - MIN(header.pixels_offset, input->size_bytes);
    info->heap_bytes = sizeof(bmp) + stored_row_bytes(&header);
    return image_set_size(info, header.width, header.height,
                          has_runs(&header) ? MAX(left_bytes / 2 * LONGEST_RUN, SPARSE_PIXELS)
                                            : left_bytes * 8 / header.bits,
                          error);
}

static bool read_masks(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    bool alpha = header->method == ALPHA_MASKS || header->header_bytes >= ALPHA_HEADER_BYTES;
    uint8_t masks[4][4] = {0};
    if (!media_read_all(bmp->task->input, masks, (alpha ? 4 : 3) * sizeof *masks, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(masks); i++)
        bmp->layout.masks[i] = little_endian(masks[i], 4);
    return true;
}

static bool read_palette(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    media_input *input = bmp->task->input;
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
    pixels_expand(&layout, stored, (uint8_t *)bmp->layout.palette, count);
    return true;
}

static bool read_layout(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    pixel_layout_init(&bmp->layout, has_runs(header) ? 8 : header->bits);
    if (header->bits <= 8)
        return read_palette(bmp, error);
    if (header->method != PLAIN)
        return read_masks(bmp, error);
    bmp->may_lack_alpha = header->bits == 32;
    if (bmp->may_lack_alpha)
        bmp->layout.masks[3] = 0xff000000;
    return true;
}

static void *open_bmp(media_task *task, error *error) {
    header header;
    if (!read_header(task->input, &header, error) ||
        !image_check_size(task, header.width, header.height, error))
        return NULL;
    bmp *made = calloc(1, sizeof *made + stored_row_bytes(&header));
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    made->task = task;
    made->header = header;
    if (!read_layout(made, error)) {
        free(made);
        return NULL;
    }
    /* Some programs leave the offset at zero. */
    task->input->position = MAX(task->input->position, header.pixels_offset);
    return made;
}

/* `stride` is 0 to repeat one byte. What passes the row's end is dropped, as Windows does. */
static void put_run(bmp *bmp, const uint8_t *bytes, size_t stride, size_t count) {
    for (size_t i = 0; i < count && bmp->run_column + i < bmp->header.width; i++)
        bmp->stored[bmp->run_column + i] =
            (uint8_t)(bmp->header.method == RUNS_8
                          ? bytes[i * stride]
                          : bytes[i / 2 * stride] >> (i % 2 ? 0 : 4) & 0xf);
    bmp->run_column += count;
}

static bool read_run(bmp *bmp, error *error) {
    media_input *input = bmp->task->input;
    uint8_t code[2], bytes[LONGEST_RUN + 1];
    if (!media_read_all(input, code, sizeof code, error))
        return false;
    if (code[0] > 0) {
        put_run(bmp, code + 1, 0, code[0]);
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
        put_run(bmp, bytes, 1, code[1]);
    }
    return true;
}

/* Pixels that the runs leave out get the palette's first colour. */
static bool read_row(bmp *bmp, error *error) {
    if (!has_runs(&bmp->header)) {
        /* Some programs do not pad the last row. */
        size_t used_bytes = ((size_t)bmp->header.width * bmp->header.bits + 7) / 8;
        return media_read(bmp->task->input, bmp->stored, stored_row_bytes(&bmp->header)) >=
                   used_bytes ||
               fail_cut_short(error);
    }
    memset(bmp->stored, 0, bmp->header.width);
    for (size_t runs = 0; bmp->run_row == bmp->rows_done; runs++) {
        if (runs > (size_t)bmp->header.width + LONGEST_RUN)
            return FAIL(error, ASSETD_DAMAGED, "is damaged: a row has more runs than pixels");
        if (!read_run(bmp, error))
            return false;
    }
    return true;
}

static bool decode_row(bmp *bmp, error *error) {
    const header *header = &bmp->header;
    if (!read_row(bmp, error))
        return false;
    uint8_t *out = image_row(bmp->task, header->top_first ? bmp->rows_done
                                                          : header->height - 1 - bmp->rows_done);
    pixels_expand(&bmp->layout, bmp->stored, out, header->width);
    for (size_t i = 0; bmp->may_lack_alpha && i < header->width; i++)
        bmp->may_lack_alpha = out[i * PIXEL_BYTES + 3] == 0;
    return true;
}

static void make_opaque(uint8_t *row, size_t width) {
    for (size_t i = 0; i < width; i++)
        row[i * PIXEL_BYTES + 3] = UINT8_MAX;
}

static media_result step(void *decoder, error *error) {
    bmp *bmp = decoder;
    media_task *task = bmp->task;
    size_t height = bmp->header.height;
    for (size_t left = image_step_rows(task); left > 0; left--) {
        if (bmp->rows_done >= height)
            make_opaque(image_row(task, bmp->rows_done - height), bmp->header.width);
        else if (!decode_row(bmp, error))
            return MEDIA_FAILED;
        task->done_bytes = MIN(bmp->rows_done + 1, height) * image_row_bytes(task);
        if (++bmp->rows_done == (bmp->may_lack_alpha ? 2 * height : height))
            return MEDIA_DONE;
    }
    return MEDIA_MORE;
}

const media_format bmp_format = {"BMP", MEDIA_IMAGE, matches, probe, open_bmp, step, free};
