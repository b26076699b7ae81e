#include "ctl/export.h"

#include "base/array.h"
#include "system/library.h"

#include <png.h>

#define FUNCTIONS(F) F(png_image_write_to_stdio)
LIBRARY(png, "libpng16.so.16", FUNCTIONS);

bool export_png(FILE *to, const assetd_image *image, error *error) {
    png_image file = {.version = PNG_IMAGE_VERSION,
                      .width = image->width,
                      .height = image->height,
                      .format = PNG_FORMAT_RGBA};
    return library_load(&png_library, error) &&
           (png.png_image_write_to_stdio(&file, to, false, image->pixels, 0, NULL) || ferror(to) ||
            FAIL(error, ASSETD_LIMIT, "cannot write a PNG: %s", file.message));
}

/* A size that does not fit becomes the largest, which readers take for "up to the file's end". */
static void put(FILE *to, uint64_t number, int size_bytes) {
    for (int i = 0; i < size_bytes; i++)
        putc_unlocked((uint8_t)(MIN(number, UINT32_MAX) >> 8 * i), to);
}

void export_wav(FILE *to, const assetd_sound *sound) {
    enum { PCM = 1, FORMAT_BYTES = 16, HEADER_REST_BYTES = 36 };
    uint64_t frame_bytes = sound->channels * sizeof(int16_t);
    fputs("RIFF", to);
    put(to, HEADER_REST_BYTES + sound->frames * frame_bytes, 4);
    fputs("WAVEfmt ", to);
    put(to, FORMAT_BYTES, 4);
    put(to, PCM, 2);
    put(to, sound->channels, 2);
    put(to, sound->rate_hz, 4);
    put(to, sound->rate_hz * frame_bytes, 4);
    put(to, frame_bytes, 2);
    put(to, 16, 2);
    fputs("data", to);
    put(to, sound->frames * frame_bytes, 4);
    for (uint64_t i = 0; i < sound->frames * sound->channels; i++)
        put(to, (uint16_t)sound->samples[i], 2);
}
