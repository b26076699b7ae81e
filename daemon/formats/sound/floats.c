#include "formats/sound/codec.h"

#include "base/array.h"

#include <math.h>

#ifdef __SSE2__
#include <emmintrin.h>

static __m128i round_four(const float *in) {
    __m128 values = _mm_mul_ps(_mm_loadu_ps(in), _mm_set1_ps(32768));
    values = _mm_and_ps(values, _mm_cmpord_ps(values, values));
    return _mm_cvtps_epi32(_mm_min_ps(values, _mm_set1_ps(INT16_MAX)));
}

/* Mono and stereo. Returns the frames that it did. */
static size_t interleave_most(int16_t *out, float *const *planes, size_t channels, size_t frames) {
    size_t i = 0;
    for (; channels == 1 && i + 8 <= frames; i += 8)
        _mm_storeu_si128((__m128i *)(out + i),
                         _mm_packs_epi32(round_four(planes[0] + i), round_four(planes[0] + i + 4)));
    for (; channels == 2 && i + 4 <= frames; i += 4) {
        __m128i left = round_four(planes[0] + i), right = round_four(planes[1] + i);
        _mm_storeu_si128(
            (__m128i *)(out + 2 * i),
            _mm_packs_epi32(_mm_unpacklo_epi32(left, right), _mm_unpackhi_epi32(left, right)));
    }
    return i;
}
#else
#define interleave_most(out, planes, channels, frames) 0
#endif

void floats_interleave(int16_t *out, float *const *planes, size_t channels, size_t frames) {
    for (size_t i = interleave_most(out, planes, channels, frames); i < frames; i++) {
        for (size_t channel = 0; channel < channels; channel++) {
            float value = isnan(planes[channel][i]) ? 0 : planes[channel][i] * 32768;
            out[i * channels + channel] = (int16_t)lrintf(MAX(MIN(value, INT16_MAX), INT16_MIN));
        }
    }
}
