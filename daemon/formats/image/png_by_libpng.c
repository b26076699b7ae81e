/* Interlaced and 16-bit PNGs, through libpng's classic API. It reads the file from its start. */
#include "formats/image/png_chunks.h"

#include <png.h>
#include <stdlib.h>

typedef struct rows {
    const image_task *task;
    png_structp png;
    png_infop info;
    uint8_t *whole; /* an interlaced image has no finished row until its last pass */
    jmp_buf jump;
    bool out_of_memory;
} rows;

static _Noreturn void on_error(png_structp png, const char *text) {
    rows *rows = png_get_error_ptr(png);
    if (rows->out_of_memory)
        fail_no_memory(rows->task->error);
    else
        error_set(rows->task->error, ASSETD_DAMAGED, "is damaged: %s", text);
    longjmp(rows->jump, 1);
}

static void on_warning(png_structp png, const char *text) {
    (void)png;
    (void)text;
}

static void *on_malloc(png_structp png, png_alloc_size_t size_bytes) {
    rows *rows = png_get_error_ptr(png);
    void *bytes = malloc(size_bytes);
    rows->out_of_memory |= !bytes;
    return bytes;
}

static void on_free(png_structp png, void *bytes) {
    (void)png;
    free(bytes);
}

static void on_read(png_structp png, png_bytep out, size_t size_bytes) {
    rows *rows = png_get_error_ptr(png);
    if (!media_read_all(rows->task->input, out, size_bytes, rows->task->error))
        longjmp(rows->jump, 1);
}

/* Returns the number of passes. */
static int start(png_structp png, png_infop info) {
    png_set_read_fn(png, NULL, on_read);
    /* Text and profiles are skipped, whatever their size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_chunk_malloc_max(png, PNG_UINT_31_MAX);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    return passes;
}

static bool read_rows(rows *rows, int passes) {
    const image_task *task = rows->task;
    size_t height = task->shape->image.height, row_bytes = image_row_bytes(task);
    /* The header has been read twice, and the file may have changed in between. */
    if (png_get_rowbytes(rows->png, rows->info) != row_bytes ||
        png_get_image_height(rows->png, rows->info) != height)
        return FAIL(task->error, ASSETD_IO, "changed while it was being loaded; ask for it again");
    if (passes > 1 && !(rows->whole = calloc(height, row_bytes)))
        return fail_no_memory(task->error);
    for (size_t i = 0; i < (size_t)passes * height; i++)
        png_read_row(rows->png,
                     rows->whole ? rows->whole + i % height * row_bytes
                                 : media_reserve(task->output, row_bytes),
                     NULL);
    if (rows->whole)
        image_write_rows(task, rows->whole);
    return true;
}

static bool run(rows *rows) {
    if (setjmp(rows->jump))
        return false;
    rows->png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, rows, on_error, on_warning, NULL,
                                         on_malloc, on_free);
    rows->info = png_create_info_struct(rows->png);
    if (!rows->info)
        return fail_no_memory(rows->task->error);
    return read_rows(rows, start(rows->png, rows->info));
}

bool png_decode_by_libpng(const image_task *task) {
    rows rows = {.task = task};
    task->input->position = 0;
    bool done = run(&rows);
    png_destroy_read_struct(&rows.png, &rows.info, NULL);
    free(rows.whole);
    return done;
}
