#include "soak/media.h"

#include "base/array.h"
#include "support/files.h"
#include "support/images.h"
#include "support/mips.h"
#include "support/sounds.h"
#include "support/test.h"

#include <stdio.h>

enum { PALETTE = 3, RGBA = 6, RATE_HZ = 48000, TURNS = 2 };
enum { WIDTH = 300, SMALL_SIDE = 80, SMALL_MIP = 2 };

typedef struct made_image {
    buffer file;
    picture picture;
} made_image;

static const char *const sound_paths[SOUNDS] = {"a.ogg", "b.opus", "c.flac", "d.mp3", "e.wav"};
static made_image images[MODS][IMAGES][TURNS];
static reference_sound sounds[SOUNDS];

static buffer make_file(uint32_t image, uint64_t seed, uint32_t width) {
    if (image == 0)
        return make_png((png_plan){seed, width, 128, .colour = RGBA});
    if (image == 1)
        return make_png((png_plan){seed, width, 32, .colour = PALETTE, .transparency = true});
    if (image == 2)
        return make_png((png_plan){seed, width, 48, .colour = RGBA, .interlaced = true});
    return make_jpeg((jpeg_plan){seed, width, 64, .channels = 3, .progressive = image == 4});
}

void media_make_images(mod mod) {
    for (uint32_t image = 0; image < IMAGES; image++) {
        made_image *turns = images[mod][image];
        size_t most_bytes = 0;
        for (uint32_t turn = 0; turn < TURNS; turn++) {
            buffer file = make_file(image, mod * TURNS + turn, WIDTH + mod);
            turns[turn] = (made_image){file, reference_picture(file.data, file.size_bytes)};
            REQUIRE(turns[turn].picture.pixels);
            most_bytes = MAX(most_bytes, file.size_bytes);
        }
        for (uint32_t turn = 0; turn < TURNS; turn++)
            while (turns[turn].file.size_bytes < most_bytes + sizeof(uint32_t))
                REQUIRE(buffer_add(&turns[turn].file, "", 1));
    }
}

static made_image *image_of(uint32_t source, uint32_t version) {
    uint32_t image = source % SOURCES_PER_MOD - FIRST_IMAGE;
    return &images[source / SOURCES_PER_MOD][image][version % TURNS];
}

void media_write_image(const char *folder, uint32_t source, uint32_t version) {
    buffer *file = &image_of(source, version)->file;
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, content_path(source).text);
    memcpy(file->data + file->size_bytes - sizeof version, &version, sizeof version);
    write_file(version == 1 ? path : "next", file->data, file->size_bytes);
    REQUIRE(version == 1 || rename("next", path) == 0);
}

uint32_t media_image_version(uint32_t source, const void *bytes, size_t size_bytes) {
    uint32_t version;
    if (size_bytes != image_of(source, 0)->file.size_bytes)
        return 0;
    size_t rest_bytes = size_bytes - sizeof version;
    memcpy(&version, (const char *)bytes + rest_bytes, sizeof version);
    return memcmp(bytes, image_of(source, version)->file.data, rest_bytes) == 0 ? version : 0;
}

bool media_is_image(uint32_t source, uint32_t version, assetd_image decoded) {
    picture right = image_of(source, version)->picture;
    return decoded.width == right.width && decoded.height == right.height &&
           memcmp(decoded.pixels, right.pixels, picture_bytes(right)) == 0;
}

/* No JPEG is asked for small, since the daemon may scale that while it decodes. */
assetd_texture_options media_texture_options(uint32_t source) {
    uint32_t image = source % SOURCES_PER_MOD - FIRST_IMAGE;
    return (assetd_texture_options){.max_side = image % 2 == 0 && image < 3 ? SMALL_SIDE : 0,
                                    .linear = image == 2 || image == 3};
}

bool media_is_texture(uint32_t source, uint32_t version, const assetd_texture *texture) {
    assetd_texture_options options = media_texture_options(source);
    size_t size_bytes = 0;
    for (uint32_t mip = 0; mip < texture->mip_count; mip++)
        size_bytes += texture->mips[mip].size_bytes;
    return distance_from_mips(image_of(source, version)->picture, options.linear,
                              options.max_side ? SMALL_MIP : 0, texture->mips[0].data,
                              size_bytes) <= MIP_TOLERANCE;
}

void media_write_sounds(const char *folder) {
    static const int formats[SOUNDS] = {AS_VORBIS, AS_OPUS, AS_FLAC, AS_MP3, AS_WAV};
    for (int i = 0; i < SOUNDS; i++) {
        const char *path = format("%s/%s", folder, sound_paths[i]);
        write_sound(path, formats[i], 2 - i % 2, RATE_HZ, RATE_HZ / 2 + i);
        sounds[i] = read_reference_sound(path);
    }
}

const char *media_sound_path(uint32_t sound) {
    return sound_paths[sound];
}

bool media_is_sound(uint32_t sound, assetd_sound decoded) {
    const reference_sound *right = &sounds[sound];
    size_t size_bytes = right->samples.size_bytes;
    return decoded.channels == right->channels && decoded.rate_hz == right->rate_hz &&
           decoded.frames * decoded.channels * sizeof(int16_t) == size_bytes &&
           sample_distance(decoded.samples, right->samples.data, size_bytes) <= 1;
}
