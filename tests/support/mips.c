#include "support/mips.h"

#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The colour, the colour times alpha, and alpha. */
enum { WEIGHTED = 3, ALPHA = 6, VALUES };

typedef struct exact_mip {
    double (*pixels)[VALUES];
    size_t width, height;
} exact_mip;

static exact_mip blank(size_t width, size_t height) {
    exact_mip made = {calloc(width * height, sizeof *made.pixels), width, height};
    REQUIRE(made.pixels);
    return made;
}

static exact_mip exact_of(picture picture, bool linear) {
    exact_mip made = blank(picture.width, picture.height);
    double light[256];
    for (int i = 0; i < 256; i++)
        light[i] = i / 255.0 <= 0.04045 ? i / 255.0 / 12.92 : pow((i / 255.0 + 0.055) / 1.055, 2.4);
    for (size_t i = 0; i < made.width * made.height; i++) {
        const uint8_t *in = picture.pixels + 4 * i;
        made.pixels[i][ALPHA] = in[3];
        for (size_t c = 0; c < 3; c++) {
            made.pixels[i][c] = linear ? in[c] : light[in[c]];
            made.pixels[i][WEIGHTED + c] = made.pixels[i][c] * in[3];
        }
    }
    return made;
}

/* The share that pixel `from` of a side has in pixel `to` of the halved side. */
static double share(size_t from, size_t side, size_t to, size_t halved) {
    size_t start = MAX(from * halved, to * side), end = MIN((from + 1) * halved, (to + 1) * side);
    return end > start ? (double)(end - start) / (double)side : 0;
}

static exact_mip halve(exact_mip from) {
    exact_mip to = blank(MAX(from.width / 2, 1), MAX(from.height / 2, 1));
    for (size_t i = 0; i < to.width * to.height; i++) {
        size_t column = i % to.width, row = i / to.width;
        for (size_t y = 2 * row; y < MIN(2 * row + 3, from.height); y++) {
            for (size_t x = 2 * column; x < MIN(2 * column + 3, from.width); x++) {
                double area =
                    share(x, from.width, column, to.width) * share(y, from.height, row, to.height);
                for (size_t v = 0; v < VALUES; v++)
                    to.pixels[i][v] += area * from.pixels[y * from.width + x][v];
            }
        }
    }
    free(from.pixels);
    return to;
}

static double exact_byte(const double *pixel, size_t c, bool linear) {
    if (c == 3 || linear)
        return pixel[c == 3 ? ALPHA : c];
    double light = pixel[ALPHA] > 0 ? pixel[WEIGHTED + c] / pixel[ALPHA] : pixel[c];
    return 255 * (light <= 0.0031308 ? light * 12.92 : 1.055 * pow(light, 1 / 2.4) - 0.055);
}

double distance_from_mips(picture picture, bool linear, uint32_t first_mip, const uint8_t *chain,
                          size_t size_bytes) {
    double distance = 0;
    const uint8_t *end = chain + size_bytes;
    exact_mip exact = exact_of(picture, linear);
    for (uint32_t mip = 0;; mip++, exact = halve(exact)) {
        size_t mip_bytes = mip < first_mip ? 0 : exact.width * exact.height * 4;
        REQUIRE(mip_bytes <= (size_t)(end - chain));
        for (size_t i = 0; i < mip_bytes; i++)
            distance =
                fmax(distance, fabs(*chain++ - exact_byte(exact.pixels[i / 4], i % 4, linear)));
        if (exact.width == 1 && exact.height == 1)
            break;
    }
    REQUIRE(chain == end);
    free(exact.pixels);
    return distance;
}
