/* Decodes any bytes as a sound, from the start and then from the middle. */
#include "base/array.h"
#include "formats/sound/sound.h"
#include "support/files.h"
#include "support/media.h"
#include "support/sounds.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_FRAMES = 50000 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the frames that it read, or -1. */
static int64_t read_some(sound *sound, asset_shape shape) {
    error error = {0};
    int64_t total = 0;
    for (size_t frames = 1; frames > 0 && total < MOST_FRAMES; total += (int64_t)frames) {
        const int16_t *samples;
        if (!sound_read(sound, &samples, &frames, &error)) {
            REQUIRE(error.text[0] != 0);
            return -1;
        }
        buffer copy = {0}; /* for the sanitizer */
        buffer_add(&copy, samples, frames * sound_frame_bytes(shape));
        buffer_free(&copy);
    }
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    media_input input = media_input_of_memory(data, size);
    recipe recipe = {.channels = (uint8_t)(size % 3), .rate_hz = size % 8 ? 0 : 22050};
    asset_shape measured, shape;
    uint64_t estimate;
    error error;
    if (!sound_measure(&input, recipe, &measured, &estimate, &error))
        return 0;
    sound *sound = sound_open(&input, recipe, &shape, &error);
    REQUIRE(sound && memcmp(&measured, &shape, sizeof shape) == 0);
    int64_t total = read_some(sound, shape);
    uint64_t target = (uint64_t)total / 8 * 7, frame = target;
    if (total >= 0 && sound_seek(sound, &frame, &error)) {
        int64_t rest = read_some(sound, shape);
        REQUIRE(frame <= target);
        REQUIRE(rest < 0 || total >= MOST_FRAMES || (int64_t)frame + rest == total);
    }
    sound_close(sound);
    return 0;
}

/* Now and then it starts again from a whole file. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const int formats[] = {AS_VORBIS,
                                  AS_OPUS,
                                  AS_FLAC,
                                  AS_MP3,
                                  AS_WAV,
                                  SF_FORMAT_RF64 | SF_FORMAT_FLOAT,
                                  SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM,
                                  SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM};
    if (seed % 1024 >= COUNT_OF(formats)) {
        size = LLVMFuzzerMutate(data, size, most);
        set_ogg_checksums(data, size); /* or no change would get past them */
        return size;
    }
    int file = memfd_create("sound", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    write_sound(path, formats[seed % 1024], 1, 48000, seed & 1024 ? 100 : 40000);
    size = (size_t)pread(file, data, most, 0);
    close(file);
    return size;
}
