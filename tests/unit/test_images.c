/* The image decoders, against their reference libraries and against files written out by hand. */
#include "base/array.h"
#include "formats/image/pixels.h"
#include "formats/image/unfilter.h"
#include "formats/media.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/images.h"
#include "support/test.h"

#include <endian.h>
#include <stdlib.h>

/* An input whose windows have seeded sizes, and do not last from one step to the next. */
typedef struct fickle_input {
    media_input input;
    buffer file;
    uint64_t seed;
} fickle_input;

static void drop_window(media_input *input) {
    free((void *)input->window);
    input->window = NULL;
    input->window_bytes = 0;
}

static bool move_window(media_input *input) {
    fickle_input *fickle = (fickle_input *)input;
    drop_window(input);
    size_t size_bytes = 1 + random_next(&fickle->seed) % (2 << random_next(&fickle->seed) % 17);
    input->window_offset = input->position;
    input->window_bytes = MIN(size_bytes, input->size_bytes - input->position);
    void *window = malloc(input->window_bytes);
    REQUIRE(window);
    input->window = memcpy(window, fickle->file.data + input->position, input->window_bytes);
    return true;
}

static bool run_steps(media_task *task, uint64_t seed, error *error) {
    task->input->position = 0;
    void *decoder = task->info.format->open(task, error);
    media_result result = decoder ? MEDIA_MORE : MEDIA_FAILED;
    while (result == MEDIA_MORE) {
        uint64_t before_bytes = task->done_bytes;
        drop_window(task->input);
        task->step_bytes = random_next(&seed) % 300000;
        result = task->info.format->step(decoder, error);
        REQUIRE(task->done_bytes >= before_bytes && task->done_bytes <= task->size_bytes);
    }
    if (decoder)
        task->info.format->close(decoder);
    return result == MEDIA_DONE;
}

static picture decode(buffer file, uint64_t seed, error *error) {
    fickle_input fickle = {{.size_bytes = file.size_bytes, .move_window = move_window}, file, seed};
    media_task task = {.input = &fickle.input};
    if (media_probe(MEDIA_IMAGE, task.input, &task.info, error)) {
        task.size_bytes = task.info.size_bytes;
        REQUIRE((task.out = malloc(task.size_bytes)));
        memset(task.out, 0x5a, task.size_bytes);
        if (!run_steps(&task, seed, error)) {
            free(task.out);
            task.out = NULL;
        }
    }
    drop_window(task.input);
    return (picture){task.out, task.info.width, task.info.height};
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
    {BMP("46", "28") BMP_INFO(UP, "08", "01", "04") PALETTE "0103 0001",
     "ff0000ff ff0000ff ffffffff ff0000ff"},
};

TEST_CASES(tga_and_bmp_of_every_kind_decode, COUNT_OF(by_hand)) {
    require_picture(from_hex(by_hand[_i].file),
                    (picture){(uint8_t *)from_hex(by_hand[_i].pixels).data, 2, 2}, 1);
}

enum { SAMPLES = 8 };

static buffer sample(int which) {
    if (which < 2)
        return make_png((png_plan){.width = 9, .height = 9, .colour = 2, .interlaced = which});
    if (which < 4)
        return make_jpeg((jpeg_plan){.width = 24, .height = 17, .progressive = which == 3});
    return from_hex(by_hand[(int[]){0, 10, 15, 25}[which - 4]].file);
}

TEST_CASES(a_file_that_is_cut_anywhere_fails, SAMPLES) {
    buffer file = sample(_i);
    while (file.size_bytes-- > 0) {
        error error = {0};
        REQUIRE(!decode(file, file.size_bytes, &error).pixels);
        if (file.size_bytes >= 18)
            REQUIRE_TEXT(error.text, "short");
    }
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

static void require_refused_probe(buffer file, assetd_status status, const char *part) {
    media_input input = media_input_of_memory(file.data, file.size_bytes);
    media_info info;
    error error;
    REQUIRE(!media_probe(MEDIA_IMAGE, &input, &info, &error));
    require_refusal(file, status, part);
}

static buffer resized_jpeg(jpeg_plan plan, uint16_t side) {
    buffer file = make_jpeg(plan);
    char *frame = memmem(file.data, file.size_bytes, "\x00\x11\x08\x00\x08\x00\x08", 7);
    memcpy(frame + 3, (uint16_t[]){htobe16(side), htobe16(side)}, 4);
    return file;
}

TEST(a_size_that_the_file_cannot_hold_is_refused_by_the_probe) {
    const char *short_of = "too short for the 60000 by 60000 pixels";
    require_refused_probe(forge_png(60000, 60000, "0806000000", "78"), ASSETD_DAMAGED, short_of);
    require_refused_probe(resized_jpeg((jpeg_plan){.width = 8, .height = 8}, 60000), ASSETD_DAMAGED,
                          short_of);
    require_refused_probe(from_hex("00000a 0000000000 00000000 60ea 60ea 2000 ff00000000"),
                          ASSETD_DAMAGED, short_of);
    require_refused_probe(from_hex(BMP("1a", "0c") "60ea 60ea 0100 1800 0000"), ASSETD_DAMAGED,
                          short_of);
    require_refused_probe(forge_png(1u << 31, 1, "0806000000", "78"), ASSETD_LIMIT, "is 65535");
    require_refused_probe(forge_png(5, 0, "0806000000", "78"), ASSETD_DAMAGED, "no pixels");
    jpeg_plan heavy = {.width = 8, .height = 8, .progressive = true, .arithmetic = true};
    require_refused_probe(resized_jpeg(heavy, 60000), ASSETD_LIMIT, "working memory");
}

TEST(other_files_are_refused_with_a_cause) {
    require_refusal(from_hex("52494646 00000000 57454250"), ASSETD_UNSUPPORTED, "is not a PNG");
    require_refusal(from_hex("89504e470a1a0a 0000000d"), ASSETD_DAMAGED, "copied as text");
    require_refusal(from_hex(BMP("36", "28") BMP_INFO(UP, "00", "05", "00")), ASSETD_UNSUPPORTED,
                    "compression 5");
    buffer holed = make_jpeg((jpeg_plan){.width = 64, .height = 64});
    memcpy(holed.data + holed.size_bytes - 100, "\xff\xd9", 2);
    require_refusal(holed, ASSETD_DAMAGED, "premature end");
}

TEST_CASES(any_allocation_may_fail, SAMPLES) {
    buffer file = sample(_i);
    bool failed = true;
    for (uint64_t nth = 1; failed; nth++) {
        media_input input = media_input_of_memory(file.data, file.size_bytes);
        _Alignas(16) uint8_t out[24 * 17 * 4];
        media_task task = {.input = &input, .out = out};
        error error = {0};
        faults_arm(FAULT_ALLOCATION, nth);
        bool done = media_probe(MEDIA_IMAGE, &input, &task.info, &error);
        task.size_bytes = task.info.size_bytes;
        done = done && media_decode(&task, &error);
        failed = faults_disarm(FAULT_ALLOCATION);
        REQUIRE(done ? nth > 1 : failed && error.status == ASSETD_NO_MEMORY);
    }
    buffer_free(&file);
}
