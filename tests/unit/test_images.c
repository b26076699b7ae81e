/* The image decoders, against their reference libraries and against files written out by hand. */
#include "base/array.h"
#include "formats/image/formats.h"
#include "formats/image/unfilter.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/images.h"
#include "support/media.h"
#include "support/test.h"

#include <endian.h>
#include <stdlib.h>

/* An input whose windows have seeded sizes, and an output that is gathered. */
typedef struct fickle_input {
    media_input input;
    buffer file;
    uint64_t seed;
} fickle_input;

typedef struct gathered {
    media_output output;
    buffer pixels;
} gathered;

static uint8_t room[MEDIA_OUTPUT_BYTES];

static void gather(media_output *output) {
    REQUIRE(buffer_add(&((gathered *)output)->pixels, output->room, output->used_bytes));
}

static bool move_window(media_input *input) {
    fickle_input *fickle = (fickle_input *)input;
    free((void *)input->window);
    size_t size_bytes = 1 + random_next(&fickle->seed) % (2 << random_next(&fickle->seed) % 17);
    input->window_offset = input->position;
    input->window_bytes = MIN(size_bytes, input->size_bytes - input->position);
    void *window = malloc(input->window_bytes);
    REQUIRE(window);
    input->window = memcpy(window, fickle->file.data + input->position, input->window_bytes);
    return true;
}

static picture decode(buffer file, uint64_t seed, error *error) {
    fickle_input fickle = {{.size_bytes = file.size_bytes, .move_window = move_window}, file, seed};
    gathered out = {.output = {.room = room, .flush = gather}};
    asset_shape measured = {0}, shape = {0};
    if (image_measure(&fickle.input, &measured, error) &&
        image_decode(&fickle.input, &shape, &out.output, error)) {
        gather(&out.output);
        REQUIRE(memcmp(&shape, &measured, sizeof shape) == 0);
        REQUIRE(out.pixels.size_bytes == image_size_bytes(shape));
    } else {
        buffer_free(&out.pixels);
    }
    free((void *)fickle.input.window);
    return (picture){(uint8_t *)out.pixels.data, shape.image.width, shape.image.height};
}

/* Frees the file and the picture. */
static void require_picture(buffer file, picture expected, uint64_t seed) {
    error error = {0};
    picture got = decode(file, seed, &error);
    REQUIRE(expected.pixels);
    if (!got.pixels || got.width != expected.width || got.height != expected.height ||
        memcmp(got.pixels, expected.pixels, picture_bytes(got)) != 0)
        test_fail(__FILE__, __LINE__, "seed %llu: %s", (unsigned long long)seed,
                  got.pixels ? "wrong pixels" : error.text);
    free(got.pixels);
    free(expected.pixels);
    buffer_free(&file);
}

static void require_reference(buffer file, uint64_t seed) {
    require_picture(file, reference_picture(file.data, file.size_bytes), seed);
}

static void require_refusal(buffer file, assetd_status status, const char *part) {
    error error = {0};
    REQUIRE(!decode(file, 1, &error).pixels);
    REQUIRE_TEXT(error.text, part);
    ck_assert_int_eq(error.status, status);
    buffer_free(&file);
}

static const struct {
    unsigned colour, depth;
} png_kinds[] = {{6, 8}, {2, 8}, {0, 8}, {3, 8},  {4, 8},  {0, 1},  {0, 2}, {0, 4},
                 {3, 1}, {3, 2}, {3, 4}, {0, 16}, {2, 16}, {4, 16}, {6, 16}};

TEST_CASES(pngs_of_every_kind_equal_libpng, COUNT_OF(png_kinds)) {
    static const size_t chunks_bytes[] = {1, 7, 500, 8192, 1 << 20};
    for (uint64_t seed = 1; seed <= (_i < 2 ? 120 : 30); seed++) {
        uint64_t state = seed * 100 + (uint64_t)_i;
        bool large = seed % 30 == 0;
        png_plan plan = {.seed = state,
                         .width = (large ? 250 : 1) + random_next(&state) % 70,
                         .height = (large ? 300 : 1) + random_next(&state) % 40,
                         .colour = png_kinds[_i].colour,
                         .depth = png_kinds[_i].depth,
                         .interlaced = seed % 4 == 1,
                         .transparency = seed % 3 == 0,
                         .level = (int)(random_next(&state) % 5) - 1,
                         .chunk_bytes = chunks_bytes[large + random_next(&state) % (5 - large)]};
        require_reference(make_png(plan), seed);
    }
}

TEST(the_longest_rows_and_columns_decode) {
    require_reference(make_png((png_plan){.width = IMAGE_MOST_SIDE, .height = 3, .colour = 6}), 1);
    require_reference(make_png((png_plan){.width = 1, .height = IMAGE_MOST_SIDE, .depth = 1}), 2);
}

TEST(portable_unfiltering_equals_the_vector_kind) {
    enum { COUNT = 67, BYTES = COUNT * 4 + UNFILTER_SLACK_BYTES };
    uint64_t seed = 1;
    for (size_t round = 0; round < 400; round++) {
        uint8_t raw[BYTES], above[BYTES], out[2][BYTES] = {0};
        for (size_t i = 0; i < BYTES; i++) {
            raw[i] = (uint8_t)random_next(&seed);
            above[i] = (uint8_t)(random_next(&seed) >> 8 & (0xff >> round % 9));
        }
        png_filter filter = round % FILTER_COUNT;
        unfilter_row(filter, 3 + round % 2, raw, above, out[0], COUNT);
        unfilter_portably(filter, 3 + round % 2, raw, above, out[1], 0, COUNT);
        REQUIRE(memcmp(out[0], out[1], BYTES) == 0);
    }
}

TEST(jpegs_of_every_kind_equal_libjpeg) {
    for (uint64_t seed = 0; seed < 72; seed++) {
        uint64_t state = seed + 1;
        require_reference(make_jpeg((jpeg_plan){.seed = state,
                                                .width = 1 + random_next(&state) % 200,
                                                .height = 1 + random_next(&state) % 120,
                                                .channels = (int[]){1, 3, 4}[seed % 3],
                                                .progressive = seed & 1,
                                                .full_chroma = seed & 2,
                                                .arithmetic = seed % 8 >= 5,
                                                .restart_rows = seed % 5 == 0}),
                          seed);
    }
}

TEST(webps_of_every_kind_equal_libwebp) {
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t state = seed + 1;
        require_reference(make_webp((webp_plan){.seed = state,
                                                .width = 1 + random_next(&state) % 70,
                                                .height = 1 + random_next(&state) % 40,
                                                .lossless = seed & 1,
                                                .alpha = seed & 2,
                                                .margin = seed & 4}),
                          seed);
    }
}

/* Files by hand: hexadecimal bytes, with spaces anywhere between them. */
static buffer from_hex(const char *text) {
    buffer bytes = {0};
    for (; *text; text += *text == ' ' ? 1 : 2)
        if (*text != ' ')
            buffer_add(&bytes, &(uint8_t){strtoul((char[]){text[0], text[1], 0}, NULL, 16)}, 1);
    return bytes;
}

#define TGA(type, bits, flags) "0000" type "0000000000 00000000 0200 0200" bits flags
#define BMP(offset, size) "424d 00000000 00000000" offset "000000" size "000000"
#define BMP_INFO(height, bits, method, colours)                                                    \
    "02000000" height "0100" bits "00" method "000000 00000000 00000000 00000000" colours          \
    "000000 00000000"
#define UP "02000000"
#define DOWN "feffffff"
#define PALETTE "0000ff00 00ff0000 ff000000 ffffff00"
#define COLOURS "ff0000ff 00ff00ff 0000ffff ffffffff" /* red, green; blue, white */
#define CLEAR_COLOURS "ff000001 00ff0002 0000ff00 ffffff04"

static const struct {
    const char *file, *pixels;
} by_hand[] = {
    {TGA("02", "18", "00") "ff0000 ffffff 0000ff 00ff00", COLOURS},
    {TGA("02", "18", "20") "0000ff 00ff00 ff0000 ffffff 0123456789", COLOURS},
    {TGA("02", "18", "30") "00ff00 0000ff ffffff ff0000", COLOURS},
    {TGA("02", "20", "28") "0000ff01 00ff0002 ff000000 ffffff04", CLEAR_COLOURS},
    {TGA("02", "10", "20") "007c e003 1f00 ffff", COLOURS},
    {TGA("02", "0f", "20") "007c e003 1f00 ff7f", COLOURS},
    {TGA("03", "08", "20") "00 40 80 ff", "000000ff 404040ff 808080ff ffffffff"},
    {TGA("03", "10", "20") "0001 4002 8003 ff04", "00000001 40404002 80808003 ffffff04"},
    {TGA("0a", "18", "20") "82 0000ff 00 ffffff", "ff0000ff ff0000ff ff0000ff ffffffff"},
    {TGA("0a", "18", "20") "02 0000ff 00ff00 ff0000 ff ffffff", COLOURS},
    {"0201 01 0500 0400 18 00000000 0200 0200 08 20 6964 0000ff 00ff00 ff0000 ffffff 05060708",
     COLOURS},
    {"0001 09 0000 0200 20 00000000 0200 0200 08 00 0000ff01 00ff0002 8100 8101",
     "00ff0002 00ff0002 ff000001 ff000001"},
    {"0001 02 0000 0100 18 00000000 0200 0200 10 20 123456 007c e003 1f00 ffff", COLOURS},

    {BMP("36", "28") BMP_INFO(UP, "18", "00", "00") "ff0000 ffffff 0000 0000ff 00ff00 0000",
     COLOURS},
    {BMP("00", "28") BMP_INFO(DOWN, "18", "00", "00") "0000ff 00ff00 0000 ff0000 ffffff", COLOURS},
    {BMP("36", "28") BMP_INFO(DOWN, "20", "00", "00") PALETTE, COLOURS},
    {BMP("36", "28") BMP_INFO(DOWN, "20", "00", "00") "0000ff01 00ff0002 ff000000 ffffff04",
     CLEAR_COLOURS},
    {BMP("36", "28") BMP_INFO(DOWN, "10", "00", "00") "007c e003 1f00 ff7f", COLOURS},
    {BMP("42", "28") BMP_INFO(DOWN, "10", "03", "00") "00f80000 e0070000 1f000000"
                                                      "00f8 e007 1f00 ffff",
     COLOURS},
    {BMP("42", "28") BMP_INFO(DOWN, "18", "03", "00") "ff000000 00ff0000 0000ff00"
                                                      "ff0000 00ff00 0000 0000ff ffffff 0000",
     COLOURS},
    {BMP("46", "38") BMP_INFO(DOWN, "18", "03", "00") "0000ff00 00ff0000 ff000000 000000ff"
                                                      "0000ff 00ff00 0000 ff0000 ffffff 0000",
     COLOURS},
    {BMP("46", "38") BMP_INFO(DOWN, "20", "03", "00") "000000ff 0000ff00 00ff0000 ff000000"
                                                      "010000ff 0200ff00 00ff0000 04ffffff",
     CLEAR_COLOURS},
    {BMP("46", "28") BMP_INFO(DOWN, "08", "00", "04") PALETTE "00010000 02030000", COLOURS},
    {BMP("46", "28") BMP_INFO(DOWN, "04", "00", "00") PALETTE "01000000 23000000", COLOURS},
    {BMP("3e", "28") BMP_INFO(DOWN, "01", "00", "00") "0000ff00 ffffff00 40000000 80000000",
     "ff0000ff ffffffff ffffffff ff0000ff"},
    {BMP("26", "0c") "0200 0200 0100 0400 0000ff 00ff00 ff0000 ffffff 23000000 01000000", COLOURS},
    {BMP("46", "28") BMP_INFO(UP, "08", "01", "04") PALETTE "0003 02030100 0000 00020100 0101 0001",
     COLOURS},
    {BMP("46", "28") BMP_INFO(UP, "04", "02", "04") PALETTE "0223 0000 0003 0120 0001", COLOURS},
    {BMP("46", "28") BMP_INFO(UP, "04", "02", "04") PALETTE "0223 0000 0201", COLOURS},
    {BMP("46", "28") BMP_INFO(UP, "08", "01", "04") PALETTE "0103 0001",
     "ff0000ff ff0000ff ffffffff ff0000ff"},
};

TEST_CASES(tga_and_bmp_of_every_kind_decode, COUNT_OF(by_hand)) {
    require_picture(from_hex(by_hand[_i].file),
                    (picture){(uint8_t *)from_hex(by_hand[_i].pixels).data, 2, 2}, 1);
}

#define TGA_32(flags) TGA("02", "20", flags) "0000ff01 00ff0002 ff000000 ffffff04"
#define TGA_16 TGA("02", "10", "21") "00fc e003 1f80 ff7f"
#define HALF_CLEAR_COLOURS "ff0000ff 00ff0000 0000ffff ffffff00"

static const struct {
    const char *file;
    uint8_t attributes;
    const char *pixels;
    char software[41];
} extended[] = {
    {TGA_32("20"), 0, COLOURS, ""},
    {TGA_32("20"), 0, CLEAR_COLOURS, "Paint Shop Pro          "},
    {TGA_32("28"), 0, CLEAR_COLOURS, ""},
    {TGA_32("28"), 1, COLOURS, ""},
    {TGA_32("28"), 2, COLOURS, ""},
    {TGA_32("20"), 3, CLEAR_COLOURS, ""},
    {TGA("0a", "20", "28") "82 00408080 00 00000000", 4, "ff800080 ff800080 ff800080 00000000", ""},
    {TGA_16, 0, COLOURS, ""},
    {TGA_16, 3, HALF_CLEAR_COLOURS, ""},
    {TGA_16, 200, COLOURS, ""},
    {TGA("03", "10", "20") "0001 4002 8003 ff04", 0, "000000ff 404040ff 808080ff ffffffff", ""},
    {"0001 01 0000 0400 10 00000000 0200 0200 08 00 00fc e003 1f80 ff7f 02030001", 3,
     HALF_CLEAR_COLOURS, ""},
};

TEST_CASES(a_tgas_extension_area_says_what_its_alpha_is, COUNT_OF(extended)) {
    buffer file = from_hex(extended[_i].file);
    uint8_t extension[495] = {495 % 256, 495 / 256, [494] = extended[_i].attributes};
    memcpy(extension + 426, extended[_i].software, sizeof extended[_i].software);
    uint32_t offsets[2] = {htole32((uint32_t)file.size_bytes)};
    buffer_add(&file, extension, sizeof extension);
    buffer_add(&file, offsets, sizeof offsets);
    buffer_add(&file, "TRUEVISION-XFILE.", 18);
    require_picture(file, (picture){(uint8_t *)from_hex(extended[_i].pixels).data, 2, 2}, 1);
}

/* A file, and how many of its last bytes follow its pixels. */
typedef struct sample {
    buffer file;
    size_t end_bytes;
} sample;

enum { SAMPLES = 12, JPEG_SAMPLES = 4, PNG_END_BYTES = 34 };

static sample make_sample(int which) {
    bool odd = which % 2;
    if (which < JPEG_SAMPLES)
        return (sample){
            make_jpeg((jpeg_plan){
                .width = 24, .height = 17, .progressive = odd, .restart_rows = which > 1}),
            2};
    if (which < 6)
        return (sample){
            make_png((png_plan){.width = 9, .height = 9, .colour = 2, .interlaced = odd}),
            PNG_END_BYTES};
    if (which < 8)
        return (sample){
            make_webp((webp_plan){.width = 9, .height = 9, .lossless = odd, .alpha = true}), 0};
    return (sample){from_hex(by_hand[(int[]){0, 10, 15, 28}[which - 8]].file), 0};
}

TEST_CASES(a_cut_file_gives_all_its_pixels_or_fails, SAMPLES) {
    sample sample = make_sample(_i);
    error error = {0};
    picture whole = decode(sample.file, 1, &error);
    REQUIRE(whole.pixels);
    for (buffer cut = sample.file; cut.size_bytes-- > 0;) {
        picture got = decode(cut, cut.size_bytes, &error);
        if (got.pixels) {
            REQUIRE(memcmp(got.pixels, whole.pixels, picture_bytes(whole)) == 0);
        } else {
            REQUIRE(cut.size_bytes < sample.file.size_bytes - sample.end_bytes);
            if (cut.size_bytes >= 18)
                REQUIRE_TEXT(error.text, "short");
        }
        free(got.pixels);
    }
    free(whole.pixels);
    buffer_free(&sample.file);
}

TEST(a_cut_arithmetic_jpeg_fails) {
    buffer file = make_jpeg((jpeg_plan){.width = 24, .height = 17, .arithmetic = true});
    file.size_bytes -= 10;
    require_refusal(file, ASSETD_DAMAGED, "cut short");
}

TEST_CASES(damage_after_a_pngs_pixels_is_ignored, 2) {
    buffer file = make_sample(JPEG_SAMPLES + _i).file;
    for (size_t at = file.size_bytes - PNG_END_BYTES; at < file.size_bytes; at++) {
        buffer changed = {0};
        REQUIRE(buffer_add(&changed, file.data, file.size_bytes));
        changed.data[at] = (char)~changed.data[at];
        require_picture(changed, reference_picture(file.data, file.size_bytes), at);
    }
    buffer_free(&file);
}

typedef struct cancelling {
    media_output output;
    media_input input;
    size_t flushes;
} cancelling;

static void cancel(media_output *output) {
    cancelling *task = (cancelling *)output;
    task->input.failed = true;
    task->flushes++;
}

/* Each is so short that it has all been read by the first flush. */
TEST_CASES(a_cancelled_decoder_stops_at_once, 3) {
    buffer file =
        _i == 0   ? make_png((png_plan){.width = 1000, .height = 300, .depth = 1})
        : _i == 1 ? make_jpeg((jpeg_plan){.width = 1000, .height = 300, .channels = 1})
                  : from_hex(BMP("46", "28") "e8030000 2c010000 0100 0800 01000000 00000000 "
                                             "00000000 00000000 04000000 00000000" PALETTE "0001");
    cancelling task = {.output = {.room = room, .flush = cancel},
                       .input = media_input_of_memory(file.data, file.size_bytes)};
    REQUIRE(!image_decode(&task.input, &(asset_shape){0}, &task.output, &(error){0}));
    ck_assert_uint_eq(task.flushes, 1);
    buffer_free(&file);
}

TEST_CASES(a_changed_byte_never_changes_a_pngs_pixels, 2) {
    buffer file = make_png(
        (png_plan){.width = 9, .height = 9, .colour = 3, .transparency = true, .interlaced = _i});
    picture right = reference_picture(file.data, file.size_bytes);
    size_t name = (size_t)((char *)memmem(file.data, file.size_bytes, "tRNS", 4) - file.data);
    for (size_t at = 0; at < file.size_bytes; at++) {
        /* With another name it is an unknown chunk, which may be skipped. */
        if (at - name < 4)
            continue;
        file.data[at] ^= 4;
        error error;
        picture got = decode(file, at, &error);
        REQUIRE(!got.pixels || memcmp(got.pixels, right.pixels, picture_bytes(right)) == 0);
        free(got.pixels);
        file.data[at] ^= 4;
    }
    require_picture(file, right, 1);
}

/* A PNG with sound CRCs around any header and data. */
static buffer forge_png(uint32_t width, uint32_t height, const char *kind, const char *data) {
    buffer file = from_hex("89504e470d0a1a0a");
    buffer header = from_hex(format("%08x %08x %s", width, height, kind)), bytes = from_hex(data);
    png_add_chunk(&file, "IHDR", header.data, header.size_bytes);
    png_add_chunk(&file, "IDAT", bytes.data, bytes.size_bytes);
    png_add_chunk(&file, "IEND", "", 0);
    buffer_free(&header);
    buffer_free(&bytes);
    return file;
}

TEST(a_text_between_the_chunks_of_a_pngs_data_is_skipped) {
    buffer whole = forge_png(1, 1, "0800000000", "7801 01 0200 fdff 0007 00090008");
    buffer parted = from_hex("89504e470d0a1a0a");
    png_add_chunk(&parted, "IHDR", whole.data + 16, 13);
    png_add_chunk(&parted, "IDAT", whole.data + 41, 6);
    png_add_chunk(&parted, "tEXt", "a\0b", 3);
    png_add_chunk(&parted, "IDAT", whole.data + 47, 7);
    require_picture(parted, reference_picture(whole.data, whole.size_bytes), 1);
    buffer_free(&whole);
}

TEST_CASES(damage_behind_sound_crcs_is_named, 2) {
    const char *grey = _i ? "0800000001" : "0800000000";
    require_reference(forge_png(1, 1, grey, "7801 01 0200 fdff 0007 00090008"), 1);
    require_reference(forge_png(1, 1, grey, "7801 01 0300 fcff 000700 00110008"), 1);
    require_refusal(forge_png(1, 2, grey, "7801 01 0200 fdff 0007 00090008"), ASSETD_DAMAGED,
                    "image data");
    require_refusal(forge_png(1, 1, grey, "7801 01 0200 fdff 0507 0013000d"), ASSETD_DAMAGED,
                    "filter");
    require_refusal(forge_png(1, 1, grey, "7801 07 0000 0000 0000"), ASSETD_DAMAGED, "valid");
    require_refusal(forge_png(1, 1, grey, "0000 01 0200 fdff 0007"), ASSETD_DAMAGED, "is damaged");
    require_refusal(forge_png(1, 1, "0803000000", "7801"), ASSETD_DAMAGED, "palette is missing");
    require_refusal(forge_png(1, 1, "0402000000", "7801"), ASSETD_DAMAGED, "IHDR chunk is not");
}

static void require_refused_header(buffer file, assetd_status status, const char *part) {
    media_input input = media_input_of_memory(file.data, file.size_bytes);
    REQUIRE(!image_measure(&input, &(asset_shape){0}, &(error){0}));
    require_refusal(file, status, part);
}

static buffer resized_jpeg(jpeg_plan plan, uint16_t side) {
    buffer file = make_jpeg(plan);
    char *frame = memmem(file.data, file.size_bytes, "\x00\x11\x08\x00\x08\x00\x08", 7);
    memcpy(frame + 3, (uint16_t[]){htobe16(side), htobe16(side)}, 4);
    return file;
}

TEST(a_size_that_the_file_cannot_hold_is_refused_from_the_header) {
    const char *short_of = "too short for the 60000 by 60000 pixels";
    require_refused_header(forge_png(60000, 60000, "0806000000", "78"), ASSETD_DAMAGED, short_of);
    require_refused_header(resized_jpeg((jpeg_plan){.width = 8, .height = 8}, 60000),
                           ASSETD_DAMAGED, short_of);
    require_refused_header(from_hex("00000a 0000000000 00000000 60ea 60ea 2000 ff00000000"),
                           ASSETD_DAMAGED, short_of);
    require_refused_header(from_hex(BMP("1a", "0c") "60ea 60ea 0100 1800 0000"), ASSETD_DAMAGED,
                           short_of);
    require_refused_header(forge_png(1u << 31, 1, "0806000000", "78"), ASSETD_LIMIT, "is 65535");
    require_refused_header(forge_png(5, 0, "0806000000", "78"), ASSETD_DAMAGED, "no pixels");
}

TEST(other_files_are_refused_with_a_cause) {
    require_refusal(from_hex("52494646 00000000 57415645"), ASSETD_UNSUPPORTED, "is not a PNG");
    buffer outside = make_webp((webp_plan){.width = 4, .height = 4, .margin = 2});
    ((char *)memmem(outside.data, outside.size_bytes, "ANMF", 4))[8] = 3;
    require_refusal(outside, ASSETD_DAMAGED, "first frame");
    require_refusal(from_hex("89504e470a1a0a 0000000d"), ASSETD_DAMAGED, "copied as text");
    require_refusal(from_hex(BMP("36", "28") BMP_INFO(UP, "00", "05", "00")), ASSETD_UNSUPPORTED,
                    "compression 5");
    buffer holed = make_jpeg((jpeg_plan){.width = 64, .height = 64});
    memcpy(holed.data + holed.size_bytes - 100, "\xff\xd9", 2);
    require_refusal(holed, ASSETD_DAMAGED, "premature end");
}

/* For a JPEG only the library allocates, which the faults do not reach. */
TEST_CASES(any_allocation_may_fail, SAMPLES - JPEG_SAMPLES) {
    buffer file = make_sample(JPEG_SAMPLES + _i).file;
    bool failed = true;
    for (uint64_t nth = 1; failed; nth++) {
        media_input input = media_input_of_memory(file.data, file.size_bytes);
        error error = {0};
        faults_arm(FAULT_ALLOCATION, nth);
        bool done = image_decode(&input, &(asset_shape){0}, &(media_output){.room = room}, &error);
        failed = faults_disarm(FAULT_ALLOCATION);
        REQUIRE(done ? nth > 1 : failed && error.status == ASSETD_NO_MEMORY);
    }
    buffer_free(&file);
}
