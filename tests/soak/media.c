#include "soak/media.h"

#include "support/files.h"
#include "support/images.h"
#include "support/sounds.h"
#include "support/test.h"

enum { PALETTE = 3, RGBA = 6, RATE_HZ = 48000 };

static const char *const image_paths[IMAGES] = {"plain.png", "palette.png", "interlaced.png",
                                                "plain.jpg", "progressive.jpg"};
static const char *const sound_paths[SOUNDS] = {"a.ogg", "b.opus", "c.flac", "d.mp3", "e.wav"};
static picture pictures[MODS][IMAGES];
static reference_sound sounds[SOUNDS];

void media_write_images(const char *folder, mod mod) {
    uint32_t width = 300 + mod;
    buffer files[IMAGES] = {
        make_png((png_plan){mod, width, 256, .colour = RGBA}),
        make_png((png_plan){mod, width, 64, .colour = PALETTE, .transparency = true}),
        make_png((png_plan){mod, width, 96, .colour = RGBA, .interlaced = true}),
        make_jpeg((jpeg_plan){mod, width, 128, .channels = 3}),
        make_jpeg((jpeg_plan){mod, width, 128, .channels = 3, .progressive = true})};
    for (uint32_t i = 0; i < IMAGES; i++)
        pictures[mod][i] = save_image(format("%s/%s", folder, image_paths[i]), files[i]);
}

void media_write_sounds(const char *folder) {
    static const int formats[SOUNDS] = {AS_VORBIS, AS_OPUS, AS_FLAC, AS_MP3, AS_WAV};
    for (int i = 0; i < SOUNDS; i++) {
        const char *path = format("%s/%s", folder, sound_paths[i]);
        write_sound(path, formats[i], 2 - i % 2, RATE_HZ, RATE_HZ / 2 + i);
        sounds[i] = read_reference_sound(path);
    }
}

const char *media_image_path(uint32_t image) {
    return image_paths[image];
}

const char *media_sound_path(uint32_t sound) {
    return sound_paths[sound];
}

bool media_is_image(uint32_t image, mod mod, assetd_image decoded) {
    picture right = pictures[mod == FOLDER_MOD ? mod : NO_MOD][image];
    return decoded.width == right.width && decoded.height == right.height &&
           memcmp(decoded.pixels, right.pixels, picture_bytes(right)) == 0;
}

bool media_is_sound(uint32_t sound, assetd_sound decoded) {
    const reference_sound *right = &sounds[sound];
    size_t size_bytes = right->samples.size_bytes;
    return decoded.channels == right->channels && decoded.rate_hz == right->rate_hz &&
           decoded.frames * decoded.channels * sizeof(int16_t) == size_bytes &&
           sample_distance(decoded.samples, right->samples.data, size_bytes) <= 1;
}
