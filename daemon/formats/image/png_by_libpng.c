/* The rows of interlaced and 16-bit PNGs, through libpng's classic API.
 *
 * libpng would read any amount of text and profiles in one call. So it is shown a file with only
 * the chunks that matter, made as it reads. Their CRCs were checked before, and are left blank. */
#include "base/array.h"
#include "formats/image/png_chunks.h"
#include "system/library.h"

#include <endian.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(png_create_read_struct_2) F(png_create_info_struct) F(png_destroy_read_struct)               \
    F(png_get_error_ptr) F(png_set_read_fn) F(png_set_crc_action) F(png_read_info)                 \
    F(png_set_expand) F(png_set_strip_16) F(png_set_gray_to_rgb) F(png_set_add_alpha)              \
    F(png_set_interlace_handling) F(png_read_update_info) F(png_read_row)
/* clang-format on */
LIBRARY(libpng, "libpng16.so.16", FUNCTIONS);

enum {
    DATA_BYTES = 8192,
    CHUNK_HEAD_BYTES = 8,
    CRC_BYTES = 4,
    FIXED_HEAP_BYTES = 96 << 10,
    HEAP_BYTES_PER_COLUMN = 24,
    SPARE_INPUT_BYTES = 64 << 10, /* what a row may take beyond twice its size */
    IDLE_ROW_COST_BYTES = 64,     /* a row that is not in this pass */
    INTERLACED_EIGHTHS = 15       /* the passes' rows together, in eighths of the height */
};

typedef struct rows {
    png_chunks *chunks;
    media_task *task;
    png_structp png;
    png_infop info;
    error *error;
    jmp_buf jump;
    bool out_of_memory;
    size_t passes, pass, row;
    uint64_t rows_read, row_start;
    size_t shown_bytes, made_bytes;
    uint8_t made[CHUNK_HEAD_BYTES + DATA_BYTES + CRC_BYTES];
} rows;

static _Noreturn void on_error(png_structp png, const char *text) {
    rows *rows = libpng.png_get_error_ptr(png);
    if (rows->out_of_memory)
        fail_no_memory(rows->error);
    else
        error_set(rows->error, ASSETD_DAMAGED, "is damaged: %s", text);
    longjmp(rows->jump, 1);
}

static void on_warning(png_structp png, const char *text) {
    (void)png;
    (void)text;
}

static void *on_malloc(png_structp png, png_alloc_size_t size_bytes) {
    rows *rows = libpng.png_get_error_ptr(png);
    void *bytes = malloc(size_bytes);
    rows->out_of_memory |= !bytes;
    return bytes;
}

static void on_free(png_structp png, void *bytes) {
    (void)png;
    free(bytes);
}

static void add_chunk(rows *rows, const char *type, const uint8_t *bytes, size_t size_bytes) {
    if (size_bytes == 0)
        return;
    uint8_t *at = rows->made + rows->made_bytes;
    uint32_t size = htobe32((uint32_t)size_bytes);
    memmove(at + CHUNK_HEAD_BYTES, bytes, size_bytes);
    mempcpy(mempcpy(at, &size, sizeof size), type, 4);
    rows->made_bytes += CHUNK_HEAD_BYTES + size_bytes + CRC_BYTES;
}

static bool make_data_chunk(rows *rows) {
    png_chunks *chunks = rows->chunks;
    uint8_t *data = rows->made + CHUNK_HEAD_BYTES;
    size_t got_bytes;
    if (chunks->ended)
        return fail_png_data_short(rows->error);
    if (chunks->input->position - rows->row_start > 2 * png_row_bytes(chunks) + SPARE_INPUT_BYTES)
        return FAIL(rows->error, ASSETD_DAMAGED, "is damaged: a row's data is far too long");
    if (!png_chunks_read(chunks, data, DATA_BYTES, &got_bytes, rows->error))
        return false;
    rows->shown_bytes = rows->made_bytes = 0;
    add_chunk(rows, "IDAT", data, got_bytes);
    return true;
}

static void on_read(png_structp png, png_bytep out, size_t size_bytes) {
    rows *rows = libpng.png_get_error_ptr(png);
    while (size_bytes > 0) {
        if (rows->shown_bytes == rows->made_bytes && !make_data_chunk(rows))
            longjmp(rows->jump, 1);
        size_t part_bytes = MIN(size_bytes, rows->made_bytes - rows->shown_bytes);
        out = mempcpy(out, rows->made + rows->shown_bytes, part_bytes);
        rows->shown_bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

static bool start(rows *rows) {
    if (setjmp(rows->jump))
        return false;
    rows->png = libpng.png_create_read_struct_2(PNG_LIBPNG_VER_STRING, rows, on_error, on_warning,
                                                NULL, on_malloc, on_free);
    rows->info = libpng.png_create_info_struct(rows->png);
    if (!rows->info)
        return fail_no_memory(rows->error);
    libpng.png_set_read_fn(rows->png, NULL, on_read);
    libpng.png_set_crc_action(rows->png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    libpng.png_read_info(rows->png, rows->info);
    libpng.png_set_expand(rows->png);
    libpng.png_set_strip_16(rows->png);
    libpng.png_set_gray_to_rgb(rows->png);
    libpng.png_set_add_alpha(rows->png, UINT8_MAX, PNG_FILLER_AFTER);
    rows->passes = (size_t)libpng.png_set_interlace_handling(rows->png);
    libpng.png_read_update_info(rows->png, rows->info);
    return true;
}

static bool probe(const png_chunks *chunks, media_info *info, error *error) {
    info->heap_bytes += FIXED_HEAP_BYTES + (uint64_t)chunks->width * HEAP_BYTES_PER_COLUMN;
    return library_load(&libpng_library, error);
}

static void close_rows(void *state) {
    rows *rows = state;
    libpng.png_destroy_read_struct(&rows->png, &rows->info, NULL);
    free(rows);
}

static void *open_rows(png_chunks *chunks, media_task *task, error *error) {
    if (!library_load(&libpng_library, error))
        return NULL;
    rows *made = malloc(sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (rows){.chunks = chunks,
                   .task = task,
                   .error = error,
                   .row_start = chunks->input->position,
                   .made = PNG_SIGNATURE,
                   .made_bytes = PNG_SIGNATURE_BYTES};
    add_chunk(made, "IHDR", chunks->header, sizeof chunks->header);
    add_chunk(made, "PLTE", chunks->palette, chunks->palette_bytes);
    add_chunk(made, "tRNS", chunks->transparency, chunks->transparency_bytes);
    if (start(made))
        return made;
    close_rows(made);
    return NULL;
}

/* Returns what the row counts for in a step. */
static size_t read_row(rows *rows) {
    bool in_pass = rows->passes == 1 || PNG_ROW_IN_INTERLACE_PASS(rows->row, rows->pass);
    rows->row_start = rows->chunks->input->position;
    libpng.png_read_row(rows->png, image_row(rows->task, rows->row), NULL);
    rows->rows_read += in_pass;
    if (++rows->row == rows->chunks->height) {
        rows->row = 0;
        rows->pass++;
    }
    return IDLE_ROW_COST_BYTES + (in_pass ? 2 * image_row_bytes(rows->task) : 0);
}

static media_result read_rows(rows *rows) {
    media_task *task = rows->task;
    for (size_t spent_bytes = 0; rows->pass < rows->passes && spent_bytes < MEDIA_STEP_BYTES;)
        spent_bytes += read_row(rows);
    bool done = rows->pass == rows->passes;
    uint64_t read_bytes = rows->rows_read * image_row_bytes(task);
    if (rows->passes > 1)
        read_bytes = read_bytes * 8 / INTERLACED_EIGHTHS;
    task->done_bytes = done ? task->size_bytes : MIN(read_bytes, task->size_bytes);
    return done ? MEDIA_DONE : MEDIA_MORE;
}

static media_result step(void *state, error *error) {
    rows *rows = state;
    rows->error = error;
    if (setjmp(rows->jump))
        return MEDIA_FAILED;
    return read_rows(rows);
}

const png_method png_by_libpng = {probe, open_rows, step, close_rows};
