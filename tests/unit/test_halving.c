/* The tuned halving and the portable one, against the reference in doubles. */
#include "base/array.h"
#include "formats/image/halving.h"
#include "support/files.h"
#include "support/mips.h"
#include "support/test.h"

#include <stdlib.h>

typedef struct chain {
    uint8_t *bytes, *next_rows[MOST_MADE_MIPS];
    size_t size_bytes, row_bytes[MOST_MADE_MIPS];
} chain;

static uint8_t *place(void *user, uint32_t mip) {
    chain *chain = user;
    chain->next_rows[mip] += chain->row_bytes[mip];
    return chain->next_rows[mip] - chain->row_bytes[mip];
}

/* From the second mip on. */
static chain halve(picture picture, bool linear, bool portably) {
    chain made = {.bytes = calloc(1, picture_bytes(picture))};
    for (size_t mip = 1; (picture.width | picture.height) >> mip; mip++) {
        made.next_rows[mip] = made.bytes + made.size_bytes;
        made.row_bytes[mip] = MAX(picture.width >> mip, 1) * 4;
        made.size_bytes += made.row_bytes[mip] * MAX(picture.height >> mip, 1);
    }
    halving *halving = halving_create(
        (halving_plan){picture.width, picture.height, linear, portably, place, &made});
    REQUIRE(made.bytes && halving);
    for (size_t y = 0; y < picture.height; y++)
        halving_add_row(halving, picture.pixels + y * picture.width * 4);
    free(halving);
    return made;
}

enum { OPAQUE, ANY_ALPHA, CUT_OUT, FAINT_SPECKS, CLEAR, DARK, FEW_HOLES, KINDS };

static picture random_picture(uint64_t *state, uint32_t width, uint32_t height, int kind) {
    picture made = {malloc((size_t)width * height * 4), width, height};
    for (size_t i = 0; i < picture_bytes(made); i++) {
        uint8_t value = random_next(state) >> 24;
        const uint8_t alphas[KINDS] = {
            255, value, value % 2 * 255, value < 8, 0, 255, value < 3 ? 254 * value % 255 : 255};
        made.pixels[i] = i % 4 == 3 ? alphas[kind] : kind == DARK ? value % 24 : value;
    }
    return made;
}

static void require_both_right(picture picture, bool linear) {
    chain tuned = halve(picture, linear, false), portable = halve(picture, linear, true);
    double distance = distance_from_mips(picture, linear, 1, tuned.bytes, tuned.size_bytes);
    if (distance > MIP_TOLERANCE)
        test_fail(__FILE__, __LINE__, "%u by %u is %g off", picture.width, picture.height,
                  distance);
    REQUIRE(memcmp(tuned.bytes, portable.bytes, tuned.size_bytes) == 0);
    free(tuned.bytes);
    free(portable.bytes);
    free(picture.pixels);
}

TEST_CASES(both_paths_follow_the_reference_at_any_size_and_alpha, 2) {
    uint64_t state = 1 + _i;
    for (uint32_t width = 1; width <= 70; width++)
        for (int kind = 0; kind < KINDS; kind++)
            require_both_right(random_picture(&state, width, 1 + random_next(&state) % 40, kind),
                               _i);
}

TEST_CASES(the_longest_sides_are_halved, 2) {
    uint64_t state = 3;
    require_both_right(random_picture(&state, _i ? 65535 : 1, _i ? 1 : 65535, ANY_ALPHA), false);
}

TEST_CASES(a_flat_colour_stays_as_it_is_at_any_alpha, 2) {
    uint8_t pixels[7 * 5][4];
    for (int i = 0; i < 256 * 3; i++) {
        uint8_t colour[4] = {i, 255 - i, i * 7, i < 256 ? 255 : i < 512 ? 0 : i * 3};
        for (size_t at = 0; at < COUNT_OF(pixels); at++)
            memcpy(pixels[at], colour, sizeof colour);
        chain made = halve((picture){*pixels, 7 - _i, 5 - _i}, false, false);
        REQUIRE(memcmp(made.bytes, pixels, made.size_bytes) == 0);
        free(made.bytes);
    }
}

TEST_CASES(known_pixels_give_known_averages, 4) {
    static struct {
        uint32_t width;
        bool linear;
        uint8_t pixels[12], right[4];
    } cases[] = {{2, false, {0, 0, 0, 255, 255, 255, 255, 255}, {188, 188, 188, 255}},
                 {2, false, {255, 0, 0, 200, 0, 255, 0, 0}, {255, 0, 0, 100}},
                 {2, true, {200, 0, 0, 200, 0, 100, 0, 0}, {100, 50, 0, 100}},
                 {3, true, {90, 0, 0, 0, 0, 90, 0, 0, 0, 0, 90, 0}, {30, 30, 30, 0}}};
    chain made = halve((picture){cases[_i].pixels, cases[_i].width, 1}, cases[_i].linear, false);
    ck_assert_mem_eq(made.bytes, cases[_i].right, 4);
    free(made.bytes);
}
