/* The loops work on eight pixels at a time, and are compiled twice: for any processor, and for
 * AVX2. Both do the same operations in the same order, and so give the same bytes. */
#include "formats/image/halving.h"

#include "base/array.h"
#include "protocol/texture.h"

#include <endian.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Inlined, so that each instruction set gets its own copy, and no vector is passed in a call. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { LANES = 8, CHANNELS = 4, ALPHA = 3, LIGHT_STEPS = 32768 };

/* The weight of a transparent pixel. It counts for nothing beside any other, and where there is no
 * other it keeps the colour. */
#define LEAST_WEIGHT 0x1p-64f

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(LANES * sizeof(int32_t))));

/* Alpha is from 0 to 255. So is a linear colour, and any other is light times alpha. */
typedef union block {
    floats channels[CHANNELS];
    uint64_t sums[LANES]; /* for halve_opaque */
} block;

typedef struct level {
    uint32_t width, height, rows_done;
    block *row; /* the latest. The first level reads its pixels instead */
    block *sum; /* of the rows that the next level's row covers, so far */
} level;

struct halving {
    halving_plan plan;
    level levels[MOST_MADE_MIPS];
    uint8_t *upper; /* a row that waits for the next, if rows are taken in pairs */
    bool has_upper;
    block blocks[];
};

/* Rounding may pass full light, and the lanes past a row's end may have any value. */
static uint8_t srgb_of_light[2 * LIGHT_STEPS];

/* Each colour has its own field of a word, with room for the sum of four pixels. */
enum { FIELD_BITS = 21, FIELD_MASK = (1 << FIELD_BITS) - 1, FULL_FIELD = FIELD_MASK / 4 };
static uint64_t light_fields[ALPHA][UINT8_MAX + 1];

static double exact_light(double value) {
    double x = value / UINT8_MAX;
    return x <= 0.04045 ? x / 12.92 : pow((x + 0.055) / 1.055, 2.4);
}

static void fill_tables(void) {
    for (int value = 0, from = 0; value <= UINT8_MAX; value++) {
        int to = (int)lround(exact_light(value + 0.5) * LIGHT_STEPS);
        memset(srgb_of_light + from, value, (size_t)(to - from));
        from = to;
        for (int c = 0; c < ALPHA; c++)
            light_fields[c][value] = (uint64_t)lround(exact_light(value) * FULL_FIELD)
                                     << c * FIELD_BITS;
    }
}

/* Unlike a table, a polynomial works on vectors. It is within 0.06 of a step of sRGB's curve, and
 * exact at white. */
SPECIALISED void turn_to_light(floats *value) {
    floats x = *value, toe = x * (1 / (UINT8_MAX * 12.92f));
    floats curve =
        (((-2.5988607e-11f * x + 3.1107828e-8f) * x + 8.6946276e-6f) * x + 1.0834781e-4f) * x +
        1.0789305e-3f;
    ints is_toe = (ints)(x - 10.5f) >> 31;
    *value = (floats)(((ints)toe & is_toe) | ((ints)curve & ~is_toe));
}

/* Of a channel in a pixel that is read as one word. */
SPECIALISED int shift_of(int channel) {
    return 8 * (BYTE_ORDER == LITTLE_ENDIAN ? channel : ALPHA - channel);
}

SPECIALISED void read_block(block *out, const uint8_t *pixels, bool linear) {
    ints words;
    memcpy(&words, pixels, sizeof words);
#pragma GCC unroll 4
    for (int c = 0; c < CHANNELS; c++) {
        out->channels[c] = __builtin_convertvector(words >> shift_of(c) & UINT8_MAX, floats);
    }
    if (linear)
        return;
    out->channels[ALPHA] += LEAST_WEIGHT;
#pragma GCC unroll 3
    for (int c = 0; c < ALPHA; c++) {
        turn_to_light(&out->channels[c]);
        out->channels[c] *= out->channels[ALPHA];
    }
}

/* Adds a share of the level's row to the sum, or begins the sum with it. */
SPECIALISED void add_share(const level *level, const uint8_t *pixels, bool linear, float share,
                           bool begins) {
    uint8_t last[sizeof(ints)] = {0};
    size_t width = level->width, whole_count = width / LANES;
    block *sum = level->sum;
    if (pixels)
        memcpy(last, pixels + whole_count * sizeof last, width % LANES * CHANNELS);
    for (size_t i = 0; i < howmany(width, LANES); i++) {
        block own;
        if (pixels)
            read_block(&own, i < whole_count ? pixels + i * sizeof last : last, linear);
#pragma GCC unroll 4
        for (int c = 0; c < CHANNELS; c++) {
            floats part = (pixels ? own.channels[c] : level->row[i].channels[c]) * share;
            sum[i].channels[c] = begins ? part : sum[i].channels[c] + part;
        }
    }
}

/* A pixel covers two of an even width, and parts of three of an odd one. */
SPECIALISED void narrow(const level *from, const level *to) {
    uint32_t width = from->width, half = width / 2;
    floats column = {0, 1, 2, 3, 4, 5, 6, 7};
    float each = 1 / (float)width;
    const block *in = from->sum;
    for (block *out = to->row, *end = out + howmany(to->width, LANES); out < end; out++, in += 2) {
#pragma GCC unroll 4
        for (int c = 0; c < CHANNELS; c++) {
            floats left = in[0].channels[c], right = in[1].channels[c];
            floats first = __builtin_shufflevector(left, right, 0, 2, 4, 6, 8, 10, 12, 14);
            floats second = __builtin_shufflevector(left, right, 1, 3, 5, 7, 9, 11, 13, 15);
            if (width == 1 || width % 2 == 0) {
                out->channels[c] = width == 1 ? first : (first + second) * 0.5f;
                continue;
            }
            floats third =
                __builtin_shufflevector(first, in[2].channels[c], 1, 2, 3, 4, 5, 6, 7, 8);
            out->channels[c] =
                (first * ((float)half - column) + second * (float)half + third * (column + 1)) *
                each;
        }
        column += LANES;
    }
}

SPECIALISED void write_block(const block *in, uint8_t *out, bool linear) {
    ints words = {0};
#pragma GCC unroll 4
    for (int c = linear ? 0 : ALPHA; c < CHANNELS; c++)
        words |= __builtin_convertvector(in->channels[c] + 0.5f, ints) << shift_of(c);
    memcpy(out, &words, sizeof words);
    if (linear)
        return;
    floats scale = (float)LIGHT_STEPS / in->channels[ALPHA];
    /* Lanes are cheaper to load from memory than to take out of a register. */
    volatile union {
        ints all;
        uint32_t each[LANES];
    } steps[ALPHA];
#pragma GCC unroll 3
    for (int c = 0; c < ALPHA; c++)
        steps[c].all = __builtin_convertvector(in->channels[c] * scale, ints) &
                       (int)(sizeof srgb_of_light - 1);
#pragma GCC unroll 24
    for (int i = 0; i < LANES * ALPHA; i++)
        out[i / ALPHA * CHANNELS + i % ALPHA] = srgb_of_light[steps[i % ALPHA].each[i / ALPHA]];
}

SPECIALISED void write_row(const level *level, uint8_t *out, bool linear) {
    uint8_t last[sizeof(ints)];
    size_t width = level->width, whole_count = width / LANES;
    const block *row = level->row;
    for (size_t i = 0; i < howmany(width, LANES); i++)
        write_block(&row[i], i < whole_count ? out + i * sizeof last : last, linear);
    memcpy(out + whole_count * sizeof last, last, width % LANES * CHANNELS);
}

/* Measured in parts, a row is as high as the next level has rows, and a row of that level is as
 * high as this one has. Returns whether the next level has a new row. */
SPECIALISED bool pass_row_on(level *from, const uint8_t *pixels, bool linear) {
    const level *to = from + 1;
    uint32_t filled = from->rows_done++ * to->height % from->height;
    uint32_t inside = MIN(to->height, from->height - filled);
    add_share(from, pixels, linear, (float)inside / (float)from->height, filled == 0);
    if (filled + inside < from->height)
        return false;
    narrow(from, to);
    if (inside < to->height)
        add_share(from, pixels, linear, (float)(to->height - inside) / (float)from->height, true);
    return true;
}

SPECIALISED bool is_opaque(const uint8_t *pixels, size_t width) {
    ints all = ~(ints){0}, words;
    size_t x = 0;
    for (; x + LANES <= width; x += LANES) {
        memcpy(&words, pixels + x * CHANNELS, sizeof words);
        all &= words;
    }
    int alpha = UINT8_MAX;
    for (int i = 0; i < LANES; i++)
        alpha &= all[i] >> shift_of(ALPHA);
    for (; x < width; x++)
        alpha &= pixels[x * CHANNELS + ALPHA];
    return alpha == UINT8_MAX;
}

/* Loads set the pace, so the pixel is read as one word. */
SPECIALISED uint64_t fields_of(const uint8_t *pixel) {
    uint32_t word;
    memcpy(&word, pixel, sizeof word);
    return light_fields[0][word >> shift_of(0) & UINT8_MAX] +
           light_fields[1][word >> shift_of(1) & UINT8_MAX] +
           light_fields[2][word >> shift_of(2) & UINT8_MAX];
}

/* Most textures are opaque and have even sides, and three quarters of the work is in the first
 * halving. With no weights, that takes only sums. */
SPECIALISED void halve_opaque(const level *to, const uint8_t *upper, const uint8_t *lower) {
    block *row = to->row;
    size_t width = to->width;
    for (size_t x = 0; x < width; x += LANES) {
        uint64_t *sums = row[x / LANES].sums;
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++, upper += 2 * CHANNELS, lower += 2 * CHANNELS)
            if (x + i < width)
                sums[i] = fields_of(upper) + fields_of(upper + CHANNELS) + fields_of(lower) +
                          fields_of(lower + CHANNELS);
    }
    for (size_t i = 0; i < howmany(width, LANES); i++) {
        ints left = (ints)row[i].channels[0], right = (ints)row[i].channels[1];
        ints even = __builtin_shufflevector(left, right, 0, 2, 4, 6, 8, 10, 12, 14);
        ints odd = __builtin_shufflevector(left, right, 1, 3, 5, 7, 9, 11, 13, 15);
        ints low = BYTE_ORDER == LITTLE_ENDIAN ? even : odd, high = low ^ even ^ odd;
        ints fields[] = {low, (low >> FIELD_BITS & 0x7ff) | (high & 0x3ff) << 11, high >> 10};
#pragma GCC unroll 3
        for (int c = 0; c < ALPHA; c++)
            row[i].channels[c] = __builtin_convertvector(fields[c] & FIELD_MASK, floats) *
                                 (UINT8_MAX / (4.0f * FULL_FIELD));
        row[i].channels[ALPHA] = (floats){0} + UINT8_MAX;
    }
}

/* As pass_row_on, for the first level. */
SPECIALISED bool pass_pixels_on(halving *self, const uint8_t *pixels, bool linear) {
    level *first = self->levels;
    if (linear || (first->width | first->height) % 2)
        return pass_row_on(first, pixels, linear);
    self->has_upper = !self->has_upper;
    if (self->has_upper) {
        memcpy(self->upper, pixels, (size_t)first->width * CHANNELS);
        return false;
    }
    if (is_opaque(self->upper, first->width) && is_opaque(pixels, first->width)) {
        halve_opaque(first + 1, self->upper, pixels);
        return true;
    }
    pass_row_on(first, self->upper, false);
    return pass_row_on(first, pixels, false);
}

SPECIALISED void add_row(halving *self, const uint8_t *pixels, bool linear) {
    level *levels = self->levels;
    for (uint32_t mip = 1; mip < MOST_MADE_MIPS && levels[mip].width > 0; mip++) {
        if (mip == 1 ? !pass_pixels_on(self, pixels, linear)
                     : !pass_row_on(&levels[mip - 1], NULL, linear))
            return;
        uint8_t *out = self->plan.place(self->plan.user, mip);
        if (out)
            write_row(&levels[mip], out, linear);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"), nonnull)) static void add_row_by_avx2(halving *self,
                                                                     const uint8_t *pixels) {
    if (self->plan.linear)
        add_row(self, pixels, true);
    else
        add_row(self, pixels, false);
}
#endif

void halving_add_row(halving *self, const uint8_t *row) {
#ifdef __x86_64__
    if (!self->plan.portably && __builtin_cpu_supports("avx2")) {
        add_row_by_avx2(self, row);
        return;
    }
#endif
    add_row(self, row, self->plan.linear);
}

/* Narrowing reads up to two blocks past a row's last. */
static size_t row_blocks(uint32_t width) {
    return howmany(width, LANES) + 2;
}

halving *halving_create(halving_plan plan) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    uint32_t mip_count = texture_full_mip_count(plan.width, plan.height);
    size_t size_bytes = sizeof(halving) + (size_t)plan.width * CHANNELS;
    for (uint32_t mip = 0; mip < mip_count; mip++)
        size_bytes += (mip ? 2 : 1) * row_blocks(mip_side(plan.width, mip)) * sizeof(block);
    halving *made = aligned_alloc(sizeof(floats), roundup(size_bytes, sizeof(floats)));
    if (!made)
        return NULL;
    memset(made, 0, size_bytes);
    made->plan = plan;
    block *next = made->blocks;
    for (uint32_t mip = 0; mip < mip_count; mip++) {
        level *level = &made->levels[mip];
        level->width = mip_side(plan.width, mip);
        level->height = mip_side(plan.height, mip);
        level->row = next;
        level->sum = next + (mip ? row_blocks(level->width) : 0);
        next = level->sum + row_blocks(level->width);
    }
    made->upper = (uint8_t *)next;
    return made;
}
