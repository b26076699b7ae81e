/* JPEG, through libjpeg-turbo with its default settings. */
#include "base/array.h"
#include "formats/image/formats.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

enum { MOST_SCANS = 500 }; /* each is a pass over the image, and can be a few bytes long */

typedef struct jpeg {
    struct jpeg_decompress_struct state;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    const image_task *task;
    jmp_buf jump;
    bool lacks_end;
} jpeg;

static _Noreturn void on_error(j_common_ptr state) {
    jpeg *jpeg = state->client_data;
    char text[JMSG_LENGTH_MAX];
    state->err->format_message(state, text);
    int code = state->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        fail_no_memory(jpeg->task->error);
    else if (code == JERR_INPUT_EOF || jpeg->lacks_end)
        fail_cut_short(jpeg->task->error);
    else if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED ||
             code == JERR_CONVERSION_NOTIMPL || code == JERR_FRACT_SAMPLE_NOTIMPL)
        error_set(jpeg->task->error, ASSETD_UNSUPPORTED,
                  "is a kind of JPEG that is not supported: %s", text);
    else
        error_set(jpeg->task->error, ASSETD_DAMAGED, "is damaged: %s", text);
    longjmp(jpeg->jump, 1);
}

/* After most warnings the library makes pixels up. These few are about harmless oddities. */
static void on_message(j_common_ptr state, int level) {
    int code = state->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(state);
}

static void on_progress(j_common_ptr state) {
    jpeg *jpeg = state->client_data;
    if (jpeg->task->input->failed)
        ERREXIT(state, JERR_INPUT_EOF);
    if (jpeg->state.input_scan_number > MOST_SCANS) {
        error_set(jpeg->task->error, ASSETD_LIMIT, "has more than the limit of %d scans",
                  MOST_SCANS);
        longjmp(jpeg->jump, 1);
    }
}

/* A file that lacks its end marker is given one, and the library warns if a scan needed more. With
 * arithmetic coding it cannot tell. */
static boolean on_fill(j_decompress_ptr state) {
    static const uint8_t end[] = {0xff, JPEG_EOI};
    jpeg *jpeg = state->client_data;
    struct jpeg_source_mgr *source = state->src;
    source->bytes_in_buffer = media_borrow(jpeg->task->input, SIZE_MAX, &source->next_input_byte);
    if (source->bytes_in_buffer > 0)
        return TRUE;
    if (jpeg->lacks_end || state->arith_code || state->input_scan_number == 0)
        ERREXIT(state, JERR_INPUT_EOF);
    jpeg->lacks_end = true;
    source->next_input_byte = end;
    source->bytes_in_buffer = sizeof end;
    return TRUE;
}

static void on_skip(j_decompress_ptr state, long size_bytes) {
    jpeg *jpeg = state->client_data;
    size_t held_bytes = MIN((size_t)MAX(size_bytes, 0), state->src->bytes_in_buffer);
    state->src->next_input_byte += held_bytes;
    state->src->bytes_in_buffer -= held_bytes;
    jpeg->task->input->position += (size_t)MAX(size_bytes, 0) - held_bytes;
}

static void on_start_or_end(j_decompress_ptr state) {
    (void)state;
}

/* Whether the scans so far gave every bit of every component. */
static bool has_all_scans(const struct jpeg_decompress_struct *state) {
    for (int i = 0; i < state->num_components; i++) {
        if (!state->comp_info[i].quant_table)
            return false;
        for (size_t k = 0; state->progressive_mode && k < DCTSIZE2; k++)
            if (state->coef_bits[i][k] != 0)
                return false;
    }
    return true;
}

/* CMYK is stored inverted, as Photoshop writes it and djpeg reads it. */
static void convert_cmyk(uint8_t *pixel, size_t count) {
    for (; count > 0; count--, pixel += PIXEL_BYTES) {
        for (size_t i = 0; i < 3; i++)
            pixel[i] = (uint8_t)((pixel[i] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX);
        pixel[3] = UINT8_MAX;
    }
}

static bool read_rows(jpeg *jpeg) {
    struct jpeg_decompress_struct *state = &jpeg->state;
    if (state->out_color_space != JCS_CMYK)
        state->out_color_space = JCS_EXT_RGBA;
    state->scale_num = 1;
    state->scale_denom = 1u << jpeg->task->halvings;
    jpeg_start_decompress(state);
    if (jpeg->lacks_end && !has_all_scans(state))
        return fail_cut_short(jpeg->task->error);
    while (state->output_scanline < state->output_height) {
        uint8_t *row = media_reserve(jpeg->task->output, image_row_bytes(jpeg->task));
        jpeg_read_scanlines(state, &row, 1);
        if (state->out_color_space == JCS_CMYK)
            convert_cmyk(row, state->output_width);
    }
    return true;
}

static bool run(jpeg *jpeg) {
    struct jpeg_decompress_struct *state = &jpeg->state;
    const image_task *task = jpeg->task;
    if (setjmp(jpeg->jump))
        return false;
    jpeg_create_decompress(state);
    state->src = &jpeg->source;
    state->progress = &jpeg->progress;
    jpeg_read_header(state, TRUE);
    /* Huffman coding takes at least a bit for each block. */
    uint64_t most_pixels = state->arith_code ? UINT64_MAX : task->input->size_bytes * 8 * DCTSIZE2;
    return image_set_size(task, state->image_width, state->image_height, most_pixels) &&
           (!task->output || read_rows(jpeg));
}

static bool decode(const image_task *task) {
    jpeg jpeg = {.source = {.init_source = on_start_or_end,
                            .fill_input_buffer = on_fill,
                            .skip_input_data = on_skip,
                            .resync_to_restart = jpeg_resync_to_restart,
                            .term_source = on_start_or_end},
                 .progress = {.progress_monitor = on_progress},
                 .task = task};
    jpeg.state.client_data = &jpeg;
    jpeg.state.err = jpeg_std_error(&jpeg.errors);
    jpeg.errors.error_exit = on_error;
    jpeg.errors.emit_message = on_message;
    bool done = run(&jpeg);
    jpeg_destroy_decompress(&jpeg.state);
    return done;
}

static bool matches(const uint8_t *head) {
    return head[0] == 0xff && head[1] == 0xd8 && head[2] == 0xff;
}

const image_format jpeg_format = {.matches = matches, .decode = decode, .most_halvings = 3};
