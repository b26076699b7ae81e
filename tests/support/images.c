#include "support/images.h"

#include "support/files.h"
#include "support/test.h"

#include <endian.h>
#include <math.h>
#include <png.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>
#include <zlib.h>

#include <jpeglib.h>

typedef struct source {
    const uint8_t *at;
    size_t left_bytes;
} source;

static void on_png_read(png_structp png, png_bytep out, size_t size_bytes) {
    source *source = png_get_io_ptr(png);
    if (size_bytes > source->left_bytes)
        png_longjmp(png, 1);
    memcpy(out, source->at, size_bytes);
    source->at += size_bytes;
    source->left_bytes -= size_bytes;
}

static void on_png_error(png_structp png, const char *text) {
    (void)text;
    png_longjmp(png, 1);
}

static void on_png_warning(png_structp png, const char *text) {
    (void)png;
    (void)text;
}

static void allocate(picture *picture, uint32_t width, uint32_t height) {
    picture->width = width;
    picture->height = height;
    REQUIRE((picture->pixels = malloc(picture_bytes(*picture))));
}

static bool read_png(png_structp png, png_infop info, picture *picture) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    allocate(picture, png_get_image_width(png, info), png_get_image_height(png, info));
    for (size_t i = 0; i < (size_t)passes * picture->height; i++)
        png_read_row(png, picture->pixels + i % picture->height * picture->width * 4, NULL);
    png_read_end(png, NULL);
    return true;
}

static bool by_libpng(source source, picture *picture) {
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_png_error, on_png_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &source, on_png_read);
    bool read = read_png(png, info, picture);
    png_destroy_read_struct(&png, &info, NULL);
    return read;
}

/* The library ends the program if the file is not sound. */
static void by_libjpeg(source source, picture *picture) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct state = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, source.at, source.left_bytes);
    jpeg_read_header(&state, TRUE);
    bool cmyk = state.out_color_space == JCS_CMYK;
    state.out_color_space = cmyk ? JCS_CMYK : JCS_EXT_RGBA;
    jpeg_start_decompress(&state);
    allocate(picture, state.output_width, state.output_height);
    while (state.output_scanline < state.output_height)
        jpeg_read_scanlines(
            &state,
            &(JSAMPROW){picture->pixels + (size_t)state.output_scanline * picture->width * 4}, 1);
    jpeg_finish_decompress(&state);
    jpeg_destroy_decompress(&state);
    for (size_t i = 0; cmyk && i < picture_bytes(*picture); i++)
        picture->pixels[i] =
            i % 4 == 3 ? 255 : (uint8_t)lround(picture->pixels[i] * picture->pixels[i | 3] / 255.0);
}

static picture first_frame(WebPData file) {
    picture picture = {0};
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&file, NULL);
    WebPAnimInfo info;
    uint8_t *canvas;
    if (WebPAnimDecoderGetInfo(decoder, &info) &&
        WebPAnimDecoderGetNext(decoder, &canvas, &(int){0})) {
        allocate(&picture, info.canvas_width, info.canvas_height);
        memcpy(picture.pixels, canvas, picture_bytes(picture));
    }
    WebPAnimDecoderDelete(decoder);
    return picture;
}

static picture by_libwebp(WebPData file) {
    int width = 0, height = 0;
    uint8_t *pixels = WebPDecodeRGBA(file.bytes, file.size, &width, &height);
    return pixels ? (picture){pixels, (uint32_t)width, (uint32_t)height} : first_frame(file);
}

picture reference_picture(const void *file, size_t size_bytes) {
    source source = {file, size_bytes};
    picture picture = {0};
    if (size_bytes > 0 && source.at[0] == 0x89) {
        if (by_libpng(source, &picture))
            return picture;
        free(picture.pixels);
        return (struct picture){0};
    }
    if (size_bytes > 1 && source.at[0] == 0xff && source.at[1] == 0xd8) {
        by_libjpeg(source, &picture);
        return picture;
    }
    if (size_bytes > 4 && memcmp(file, "RIFF", 4) == 0)
        return by_libwebp((WebPData){file, size_bytes});
    int width = 0, height = 0;
    picture.pixels = stbi_load_from_memory(file, (int)size_bytes, &width, &height, NULL, 4);
    return (struct picture){picture.pixels, (uint32_t)width, (uint32_t)height};
}

void png_add_chunk(buffer *file, const char *type, const void *bytes, size_t size_bytes) {
    uint32_t size = htobe32((uint32_t)size_bytes);
    buffer_add(file, &size, 4);
    size_t start = file->size_bytes;
    buffer_add(file, type, 4);
    REQUIRE(buffer_add(file, bytes, size_bytes));
    uint32_t crc = htobe32((uint32_t)crc32_z(0, (uint8_t *)file->data + start, size_bytes + 4));
    REQUIRE(buffer_add(file, &crc, 4));
}

/* Any bytes are valid filtered pixels. These have stretches of zeros, of small steps and of noise.
 */
static void add_rows(buffer *raw, uint64_t *seed, size_t row_bytes, size_t count) {
    static const uint8_t masks[] = {0, 0, 1, 3, 7, 0xff};
    uint8_t *row = malloc(row_bytes + 1);
    REQUIRE(row);
    for (size_t y = 0; row_bytes > 0 && y < count; y++) {
        row[0] = (uint8_t)(random_next(seed) % 5);
        for (size_t x = 1; x <= row_bytes;) {
            uint8_t mask = masks[random_next(seed) % sizeof masks];
            size_t end = x + random_next(seed) % 200;
            for (; x <= MIN(end, row_bytes); x++)
                row[x] = mask ? (uint8_t)random_next(seed) & mask : 0;
        }
        REQUIRE(buffer_add(raw, row, row_bytes + 1));
    }
    free(row);
}

static void add_data(buffer *file, png_plan plan) {
    size_t bits = plan.depth * (size_t[]){1, 0, 3, 1, 2, 0, 4}[plan.colour];
    buffer raw = {0};
    for (int pass = 0; pass < (plan.interlaced ? 7 : 1); pass++)
        add_rows(&raw, &plan.seed,
                 ((plan.interlaced ? PNG_PASS_COLS(plan.width, pass) : plan.width) * bits + 7) / 8,
                 plan.interlaced ? PNG_PASS_ROWS(plan.height, pass) : plan.height);
    uLongf size_bytes = compressBound(raw.size_bytes);
    uint8_t *data = malloc(size_bytes);
    REQUIRE(data && compress2(data, &size_bytes, (uint8_t *)raw.data, raw.size_bytes,
                              plan.level + 1) == Z_OK);
    size_t chunk_bytes = plan.chunk_bytes ? plan.chunk_bytes : 8192;
    for (size_t at = 0; at < size_bytes; at += chunk_bytes)
        png_add_chunk(file, "IDAT", data + at, MIN(chunk_bytes, size_bytes - at));
    free(data);
    buffer_free(&raw);
}

buffer make_png(png_plan plan) {
    plan.depth = plan.depth ? plan.depth : 8;
    buffer file = {0};
    buffer_add(&file, "\x89PNG\r\n\x1a\n", 8);
    uint8_t header[13] = {[8] = (uint8_t)plan.depth, (uint8_t)plan.colour, [12] = plan.interlaced};
    memcpy(header, (uint32_t[]){htobe32(plan.width), htobe32(plan.height)}, 8);
    png_add_chunk(&file, "IHDR", header, sizeof header);
    png_add_chunk(&file, "gAMA", "\0\0\x40\0", 4);
    uint8_t noise[768];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_next(&plan.seed);
    size_t colours = 1 + random_next(&plan.seed) % 256;
    if (plan.colour == PNG_COLOR_TYPE_PALETTE)
        png_add_chunk(&file, "PLTE", noise, 3 * colours);
    if (plan.transparency && plan.colour == PNG_COLOR_TYPE_PALETTE)
        png_add_chunk(&file, "tRNS", noise + 1, 1 + random_next(&plan.seed) % colours);
    else if (plan.transparency)
        png_add_chunk(&file, "tRNS", (uint8_t[6]){0, noise[0] % 2}, plan.colour ? 6 : 2);
    add_data(&file, plan);
    png_add_chunk(&file, "tEXt", "Title\0test", 10);
    png_add_chunk(&file, "IEND", "", 0);
    return file;
}

buffer make_jpeg(jpeg_plan plan) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct state = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&state);
    unsigned char *bytes = NULL;
    unsigned long size_bytes = 0;
    jpeg_mem_dest(&state, &bytes, &size_bytes);
    state.image_width = plan.width;
    state.image_height = plan.height;
    state.in_color_space = plan.channels == 1   ? JCS_GRAYSCALE
                           : plan.channels == 4 ? JCS_CMYK
                                                : JCS_RGB;
    state.input_components = state.in_color_space == JCS_RGB ? 3 : plan.channels;
    jpeg_set_defaults(&state);
    state.arith_code = plan.arithmetic;
    state.restart_in_rows = (int)plan.restart_rows;
    if (plan.full_chroma)
        state.comp_info[0].h_samp_factor = state.comp_info[0].v_samp_factor = 1;
    if (plan.progressive)
        jpeg_simple_progression(&state);
    jpeg_start_compress(&state, TRUE);
    size_t row_bytes = (size_t)plan.width * (size_t)state.input_components;
    uint8_t *row = malloc(row_bytes);
    REQUIRE(row);
    for (size_t y = 0; y < plan.height; y++) {
        for (size_t x = 0; x < row_bytes; x++)
            row[x] = (uint8_t)(x / 5 + y * (1 + x % 3) + random_next(&plan.seed) % 32);
        jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
    jpeg_destroy_compress(&state);
    buffer file = {0};
    REQUIRE(buffer_add(&file, bytes, size_bytes));
    free(bytes);
    free(row);
    return file;
}

static WebPData encode_webp(webp_plan plan) {
    picture picture;
    allocate(&picture, plan.width, plan.height);
    for (size_t i = 0; i < picture_bytes(picture); i++)
        picture.pixels[i] =
            i % 4 == 3 && !plan.alpha ? 255 : (uint8_t)(i / 7 + random_next(&plan.seed) % 16);
    int width = (int)plan.width, height = (int)plan.height;
    uint8_t *bytes;
    size_t size_bytes =
        plan.lossless ? WebPEncodeLosslessRGBA(picture.pixels, width, height, 4 * width, &bytes)
                      : WebPEncodeRGBA(picture.pixels, width, height, 4 * width, 75, &bytes);
    REQUIRE(size_bytes > 0);
    free(picture.pixels);
    return (WebPData){bytes, size_bytes};
}

static WebPData animate_webp(webp_plan plan) {
    WebPMux *mux = WebPMuxNew();
    int margin = (int)plan.margin;
    for (int i = 0; i < 2; i++, plan.seed++) {
        WebPMuxFrameInfo frame = {encode_webp(plan), margin, margin, .id = WEBP_CHUNK_ANMF};
        REQUIRE(WebPMuxPushFrame(mux, &frame, true) == WEBP_MUX_OK);
        WebPDataClear(&frame.bitstream);
    }
    WebPMuxSetAnimationParams(mux, &(WebPMuxAnimParams){.bgcolor = 0xff123456});
    WebPMuxSetCanvasSize(mux, (int)plan.width + 2 * margin, (int)plan.height + 2 * margin);
    WebPMuxSetChunk(mux, "ICCP", &(WebPData){(const uint8_t *)"odd", 3}, true);
    WebPData data;
    REQUIRE(WebPMuxAssemble(mux, &data) == WEBP_MUX_OK);
    WebPMuxDelete(mux);
    return data;
}

buffer make_webp(webp_plan plan) {
    WebPData data = plan.margin ? animate_webp(plan) : encode_webp(plan);
    buffer file = {0};
    REQUIRE(buffer_add(&file, data.bytes, data.size));
    WebPDataClear(&data);
    return file;
}

picture save_image(const char *path, buffer file) {
    write_file(path, file.data, file.size_bytes);
    picture picture = reference_picture(file.data, file.size_bytes);
    REQUIRE(picture.pixels);
    buffer_free(&file);
    return picture;
}
