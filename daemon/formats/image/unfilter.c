#include "formats/image/unfilter.h"

#include "base/array.h"

/* Inlined, so that each filter and count of channels gets a loop of its own. */
#define SPECIALISED static inline __attribute__((always_inline))

/* The same choice as the standard's three distances, in fewer steps that depend on `left`. */
SPECIALISED int paeth(int left, int above, int corner) {
    int threshold = 3 * corner - above - left;
    int low = MIN(left, above), high = MAX(left, above);
    int inner = high <= threshold ? low : corner;
    return threshold <= low ? high : inner;
}

SPECIALISED int predict(png_filter filter, int left, int above, int corner) {
    return filter == FILTER_SUB       ? left
           : filter == FILTER_UP      ? above
           : filter == FILTER_AVERAGE ? (left + above) / 2
           : filter == FILTER_PAETH   ? paeth(left, above, corner)
                                      : 0;
}

typedef struct row {
    const uint8_t *raw, *above;
    uint8_t *out;
    size_t first, count;
} row;

SPECIALISED void run_plain(png_filter filter, size_t channels, row row) {
    size_t stride = channels == 3 ? 4 : channels;
    uint8_t left[4] = {0}, corner[4] = {0};
    for (size_t i = 0; row.first > 0 && i < channels; i++) {
        left[i] = row.out[(row.first - 1) * stride + i];
        corner[i] = row.above[(row.first - 1) * stride + i];
    }
    for (size_t x = row.first; x < row.count; x++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < channels; i++) {
            uint8_t above = row.above[x * stride + i];
            left[i] =
                (uint8_t)(row.raw[x * channels + i] + predict(filter, left[i], above, corner[i]));
            row.out[x * stride + i] = left[i];
            corner[i] = above;
        }
        if (channels == 3)
            row.out[x * stride + 3] = UINT8_MAX;
    }
}

#define FOR_FILTER(filter, run, ...)                                                               \
    ((filter) == FILTER_NONE      ? run(FILTER_NONE, __VA_ARGS__)                                  \
     : (filter) == FILTER_SUB     ? run(FILTER_SUB, __VA_ARGS__)                                   \
     : (filter) == FILTER_UP      ? run(FILTER_UP, __VA_ARGS__)                                    \
     : (filter) == FILTER_AVERAGE ? run(FILTER_AVERAGE, __VA_ARGS__)                               \
                                  : run(FILTER_PAETH, __VA_ARGS__))

void unfilter_portably(png_filter filter, size_t channels, const uint8_t *raw, const uint8_t *above,
                       uint8_t *out, size_t first, size_t count) {
    row row = {raw, above, out, first, count};
    if (channels == 1)
        FOR_FILTER(filter, run_plain, 1, row);
    else if (channels == 2)
        FOR_FILTER(filter, run_plain, 2, row);
    else if (channels == 3)
        FOR_FILTER(filter, run_plain, 3, row);
    else
        FOR_FILTER(filter, run_plain, 4, row);
}

#ifdef __x86_64__
#include <immintrin.h>

/* A vector is four RGBA pixels. RGB is spread out to match, and its fourth lane is ignored. */
#define VECTOR __attribute__((target("sse4.1")))

VECTOR SPECIALISED __m128i last_pixel(__m128i pixels) {
    return _mm_shuffle_epi32(pixels, 0xff);
}

VECTOR SPECIALISED __m128i undo_sub(__m128i raw, __m128i before) {
    raw = _mm_add_epi8(raw, _mm_slli_si128(raw, 4));
    raw = _mm_add_epi8(raw, _mm_slli_si128(raw, 8));
    return _mm_add_epi8(raw, last_pixel(before));
}

/* Each round makes one more pixel right. The instruction rounds up and PNG rounds down, so it works
 * on inverted bytes. */
VECTOR SPECIALISED __m128i undo_average(__m128i raw, __m128i above, __m128i before) {
    __m128i ones = _mm_set1_epi8(-1), inverted = ones;
    above = _mm_xor_si128(above, ones);
    before = _mm_xor_si128(before, ones);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        inverted = _mm_sub_epi8(_mm_avg_epu8(_mm_alignr_epi8(inverted, before, 12), above), raw);
    return _mm_xor_si128(inverted, ones);
}

/* One pixel in each half, at 16 bits for a channel. `base` is 3 * corner - above. */
VECTOR SPECIALISED __m128i paeth_pair(__m128i raw, __m128i left, __m128i above, __m128i corner,
                                      __m128i base) {
    __m128i threshold = _mm_sub_epi16(base, left);
    __m128i low = _mm_min_epi16(left, above), high = _mm_max_epi16(left, above);
    __m128i inner = _mm_blendv_epi8(low, corner, _mm_cmpgt_epi16(high, threshold));
    return _mm_add_epi8(raw, _mm_blendv_epi8(high, inner, _mm_cmpgt_epi16(threshold, low)));
}

/* Two pixels, from the pixel in the high half of `before`. */
VECTOR SPECIALISED __m128i paeth_two(__m128i raw, __m128i above, __m128i corner, __m128i before) {
    __m128i base = _mm_sub_epi16(_mm_add_epi16(corner, _mm_add_epi16(corner, corner)), above);
    __m128i first = paeth_pair(raw, _mm_unpackhi_epi64(before, before), above, corner, base);
    __m128i second = paeth_pair(raw, _mm_unpacklo_epi64(first, first), above, corner, base);
    return _mm_blend_epi16(first, second, 0xf0);
}

VECTOR SPECIALISED __m128i undo_paeth(__m128i raw, __m128i above, __m128i corner, __m128i before) {
    /* Under a flat row, as in a sprite's empty parts, the filter always picks the left pixel. */
    if (_mm_movemask_epi8(_mm_cmpeq_epi8(above, corner)) == 0xffff)
        return undo_sub(raw, before);
    __m128i zero = _mm_setzero_si128();
    __m128i low = paeth_two(_mm_unpacklo_epi8(raw, zero), _mm_unpacklo_epi8(above, zero),
                            _mm_unpacklo_epi8(corner, zero), _mm_unpackhi_epi8(before, zero));
    __m128i high = paeth_two(_mm_unpackhi_epi8(raw, zero), _mm_unpackhi_epi8(above, zero),
                             _mm_unpackhi_epi8(corner, zero), low);
    return _mm_packus_epi16(low, high);
}

VECTOR SPECIALISED void run_vector(png_filter filter, size_t channels, row row) {
    __m128i spread = _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1);
    __m128i opaque = _mm_slli_epi32(_mm_set1_epi32(channels == 3 ? UINT8_MAX : 0), 24);
    __m128i pixels = _mm_setzero_si128(), above = pixels;
    for (size_t x = 0; x < row.count; x += 4) {
        __m128i raw = _mm_loadu_si128((const void *)(row.raw + x * channels));
        if (channels == 3)
            raw = _mm_shuffle_epi8(raw, spread);
        __m128i above_before = above;
        above = _mm_loadu_si128((const void *)(row.above + x * 4));
        pixels = filter == FILTER_SUB       ? undo_sub(raw, pixels)
                 : filter == FILTER_UP      ? _mm_add_epi8(raw, above)
                 : filter == FILTER_AVERAGE ? undo_average(raw, above, pixels)
                 : filter == FILTER_PAETH
                     ? undo_paeth(raw, above, _mm_alignr_epi8(above, above_before, 12), pixels)
                     : raw;
        _mm_storeu_si128((void *)(row.out + x * 4), _mm_or_si128(pixels, opaque));
    }
}

VECTOR static void run_vectors(png_filter filter, size_t channels, row row) {
    if (channels == 3)
        FOR_FILTER(filter, run_vector, 3, row);
    else
        FOR_FILTER(filter, run_vector, 4, row);
}
#endif

void unfilter_row(png_filter filter, size_t channels, const uint8_t *raw, const uint8_t *above,
                  uint8_t *out, size_t count) {
    size_t done = 0;
#ifdef __x86_64__
    if (channels >= 3 && __builtin_cpu_supports("sse4.1")) {
        done = count / 4 * 4;
        run_vectors(filter, channels, (row){raw, above, out, 0, done});
    }
#endif
    if (done < count)
        unfilter_portably(filter, channels, raw, above, out, done, count);
}
