/* JPEG, through libjpeg-turbo with its default settings.
 *
 * A file of several scans, such as a progressive one, has no finished row until its last scan. In
 * buffered-image mode those scans are read a row of blocks at a time, and the rows follow. */
#include "base/array.h"
#include "formats/image/pixels.h"
#include "system/library.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include <jerror.h>

#if JPEG_LIB_VERSION >= 80
#define JPEG_FILE "libjpeg.so.8"
#else
#define JPEG_FILE "libjpeg.so.62"
#endif

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(jpeg_std_error) F(jpeg_CreateDecompress) F(jpeg_destroy_decompress) F(jpeg_read_header)      \
    F(jpeg_resync_to_restart) F(jpeg_has_multiple_scans) F(jpeg_start_decompress)                  \
    F(jpeg_consume_input) F(jpeg_input_complete) F(jpeg_start_output) F(jpeg_read_scanlines)       \
    F(jpeg_finish_decompress)
/* clang-format on */
LIBRARY(turbo, JPEG_FILE, FUNCTIONS);

enum {
    MOST_SCANS = 500, /* each is a pass over the image, and can be a few bytes long */
    MOST_ROWS_AT_ONCE = 16,
    FIXED_HEAP_BYTES = 128 << 10,
    HEAP_BYTES_PER_COLUMN = 256, /* rows of blocks, with their neighbours for upsampling */
    SCANS_PERCENT = 70           /* of the time that a file of several scans takes */
};

typedef struct jpeg {
    struct jpeg_decompress_struct state;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    media_input *input;
    media_task *task;
    error *error;
    jmp_buf jump;
    bool started;
} jpeg;

static _Noreturn void on_error(j_common_ptr state) {
    jpeg *jpeg = state->client_data;
    char text[JMSG_LENGTH_MAX];
    state->err->format_message(state, text);
    int code = state->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        fail_no_memory(jpeg->error);
    else if (code == JERR_INPUT_EOF)
        fail_cut_short(jpeg->error);
    else if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED ||
             code == JERR_CONVERSION_NOTIMPL || code == JERR_FRACT_SAMPLE_NOTIMPL)
        error_set(jpeg->error, ASSETD_UNSUPPORTED, "is a kind of JPEG that is not supported: %s",
                  text);
    else
        error_set(jpeg->error, ASSETD_DAMAGED, "is damaged: %s", text);
    longjmp(jpeg->jump, 1);
}

/* After most warnings the library makes pixels up. These few are about harmless oddities. */
static void on_message(j_common_ptr state, int level) {
    int code = state->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(state);
}

static boolean on_fill(j_decompress_ptr state) {
    jpeg *jpeg = state->client_data;
    jpeg->source.bytes_in_buffer =
        media_borrow(jpeg->input, SIZE_MAX, &jpeg->source.next_input_byte);
    if (jpeg->source.bytes_in_buffer == 0)
        ERREXIT(state, JERR_INPUT_EOF);
    return TRUE;
}

/* What is borrowed does not last from one step to the next. */
static void return_input(jpeg *jpeg) {
    jpeg->input->position -= jpeg->source.bytes_in_buffer;
    jpeg->source.bytes_in_buffer = 0;
}

static void on_skip(j_decompress_ptr state, long size_bytes) {
    jpeg *jpeg = state->client_data;
    return_input(jpeg);
    jpeg->input->position += (uint64_t)MAX(size_bytes, 0);
}

static void on_start_or_end(j_decompress_ptr state) {
    (void)state;
}

static bool read_header(jpeg *jpeg, error *error) {
    jpeg->error = error;
    jpeg->state.client_data = jpeg;
    jpeg->state.err = turbo.jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    jpeg->source = (struct jpeg_source_mgr){.init_source = on_start_or_end,
                                            .fill_input_buffer = on_fill,
                                            .skip_input_data = on_skip,
                                            .resync_to_restart = turbo.jpeg_resync_to_restart,
                                            .term_source = on_start_or_end};
    if (setjmp(jpeg->jump))
        return false;
    turbo.jpeg_CreateDecompress(&jpeg->state, JPEG_LIB_VERSION, sizeof jpeg->state);
    jpeg->state.src = &jpeg->source;
    turbo.jpeg_read_header(&jpeg->state, TRUE);
    jpeg->state.buffered_image = turbo.jpeg_has_multiple_scans(&jpeg->state);
    if (jpeg->state.out_color_space != JCS_CMYK)
        jpeg->state.out_color_space = JCS_EXT_RGBA;
    return_input(jpeg);
    return true;
}

static void close_jpeg(void *decoder) {
    jpeg *jpeg = decoder;
    turbo.jpeg_destroy_decompress(&jpeg->state);
    free(jpeg);
}

static jpeg *create(media_input *input, error *error) {
    if (!library_load(&turbo_library, error))
        return NULL;
    jpeg *made = calloc(1, sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    made->input = input;
    if (read_header(made, error))
        return made;
    close_jpeg(made);
    return NULL;
}

static bool matches(const uint8_t *head) {
    return head[0] == 0xff && head[1] == 0xd8 && head[2] == 0xff;
}

static bool probe(media_input *input, media_info *info, error *error) {
    jpeg *jpeg = create(input, error);
    if (!jpeg)
        return false;
    const struct jpeg_decompress_struct *state = &jpeg->state;
    info->heap_bytes = FIXED_HEAP_BYTES + (uint64_t)state->image_width * HEAP_BYTES_PER_COLUMN;
    for (int i = 0; state->buffered_image && i < state->num_components; i++)
        info->heap_bytes += (uint64_t)(state->comp_info[i].width_in_blocks + MAX_SAMP_FACTOR) *
                            (state->comp_info[i].height_in_blocks + MAX_SAMP_FACTOR) *
                            sizeof(JBLOCK);
    /* Huffman coding takes at least a bit for each block. */
    uint64_t most_pixels = state->arith_code ? UINT64_MAX : input->size_bytes * 8 * DCTSIZE2;
    bool sound = image_set_size(info, state->image_width, state->image_height, most_pixels, error);
    close_jpeg(jpeg);
    return sound;
}

static void *open_jpeg(media_task *task, error *error) {
    jpeg *made = create(task->input, error);
    if (!made)
        return NULL;
    made->task = task;
    if (image_check_size(task, made->state.image_width, made->state.image_height, error))
        return made;
    close_jpeg(made);
    return NULL;
}

static uint64_t scans_share_bytes(const jpeg *jpeg) {
    return jpeg->state.buffered_image ? jpeg->task->size_bytes * SCANS_PERCENT / 100 : 0;
}

static media_result read_scans(jpeg *jpeg) {
    struct jpeg_decompress_struct *state = &jpeg->state;
    size_t calls = image_step_rows(jpeg->task) / DCTSIZE + 1;
    while (calls-- > 0 && turbo.jpeg_consume_input(state) != JPEG_REACHED_EOI)
        continue;
    if (state->input_scan_number > MOST_SCANS) {
        error_set(jpeg->error, ASSETD_LIMIT, "has more than the limit of %d scans", MOST_SCANS);
        return MEDIA_FAILED;
    }
    if (turbo.jpeg_input_complete(state))
        turbo.jpeg_start_output(state, state->input_scan_number);
    return_input(jpeg);
    double share = (double)jpeg->input->position / (double)jpeg->input->size_bytes;
    jpeg->task->done_bytes = (uint64_t)(MIN(share, 1) * (double)scans_share_bytes(jpeg));
    return MEDIA_MORE;
}

/* CMYK is stored inverted, as Photoshop writes it and djpeg reads it. */
static void convert_cmyk(uint8_t *pixel, size_t count) {
    for (; count > 0; count--, pixel += PIXEL_BYTES) {
        for (size_t i = 0; i < 3; i++)
            pixel[i] = (uint8_t)((pixel[i] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX);
        pixel[3] = UINT8_MAX;
    }
}

static media_result read_rows(jpeg *jpeg) {
    struct jpeg_decompress_struct *state = &jpeg->state;
    media_task *task = jpeg->task;
    size_t height = state->output_height;
    size_t end = MIN(state->output_scanline + image_step_rows(task), height);
    while (state->output_scanline < end) {
        JSAMPROW rows[MOST_ROWS_AT_ONCE] = {0};
        size_t count = MIN(COUNT_OF(rows), height - state->output_scanline);
        for (size_t i = 0; i < count; i++)
            rows[i] = image_row(task, state->output_scanline + i);
        count = turbo.jpeg_read_scanlines(state, rows, (JDIMENSION)count);
        for (size_t i = 0; state->out_color_space == JCS_CMYK && i < count; i++)
            convert_cmyk(rows[i], state->output_width);
    }
    uint64_t scans_bytes = scans_share_bytes(jpeg);
    task->done_bytes =
        scans_bytes + (task->size_bytes - scans_bytes) * state->output_scanline / height;
    bool done = state->output_scanline == height;
    if (done && !state->buffered_image)
        turbo.jpeg_finish_decompress(state);
    return_input(jpeg);
    return done ? MEDIA_DONE : MEDIA_MORE;
}

static media_result step(void *decoder, error *error) {
    jpeg *jpeg = decoder;
    jpeg->error = error;
    if (setjmp(jpeg->jump))
        return MEDIA_FAILED;
    if (!jpeg->started)
        turbo.jpeg_start_decompress(&jpeg->state);
    jpeg->started = true;
    return jpeg->state.buffered_image && !turbo.jpeg_input_complete(&jpeg->state) ? read_scans(jpeg)
                                                                                  : read_rows(jpeg);
}

const media_format jpeg_format = {"JPEG", MEDIA_IMAGE, matches, probe, open_jpeg, step, close_jpeg};
