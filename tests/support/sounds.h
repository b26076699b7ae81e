/* Sound files for tests, and what each format's own library makes of them. A program that uses
 * this is listed in tests/sounds.mk. */
#ifndef SUPPORT_SOUNDS_H
#define SUPPORT_SOUNDS_H

#include "base/buffer.h"

#include <sndfile.h>
#include <stdint.h>

enum {
    AS_VORBIS = SF_FORMAT_OGG | SF_FORMAT_VORBIS,
    AS_OPUS = SF_FORMAT_OGG | SF_FORMAT_OPUS,
    AS_FLAC = SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
    AS_MP3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
    AS_WAV = SF_FORMAT_WAV | SF_FORMAT_PCM_16
};

/* Tones and noise that never repeat, so a sample in the wrong place shows. `format` is
 * libsndfile's. */
void write_sound(const char *path, int format, int channels, int rate_hz, int frames);

typedef struct reference_sound {
    buffer samples;
    uint32_t channels, rate_hz;
} reference_sound;

/* Decodes a file in memory, as a game would, with the channels in WAV's order. Returns false if the
 * library refuses the file. */
bool decode_reference_sound(const void *bytes, size_t size_bytes, reference_sound *sound);

/* The samples last until the process ends. */
reference_sound read_reference_sound(const char *path);

/* After an edit of an Ogg file. It stops at what is not a whole page. */
void set_ogg_checksums(uint8_t *bytes, size_t size_bytes);

/* The largest difference between two runs of samples. */
int sample_distance(const void *one, const void *other, size_t size_bytes);

#endif
