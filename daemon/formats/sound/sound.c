/* Converts a decoder's samples to a recipe's channels and rate. */
#include "formats/sound/sound.h"

#include "base/array.h"
#include "formats/sound/codec.h"

#include <soxr.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SAMPLES = 4096,
    MOST_SOURCE_RATE_HZ = 768000,
    FILTER_FRAMES = 512 /* at the lower rate: more than the resampler's filter reaches */
};

struct sound {
    sound_decoder decoder;
    uint32_t channels, rate_hz;
    uint32_t mixed_channels; /* mono becomes stereo only after it is resampled */
    soxr_t resampler;
    sound_block unmixed;
    bool is_draining;
    float mixed[BLOCK_SAMPLES], resampled[BLOCK_SAMPLES];
    int16_t samples[2 * BLOCK_SAMPLES];
};

/* A frame of the file, at the recipe's rate. It rounds as the resampler rounds a sound's length. */
static uint64_t scale(const sound *sound, uint64_t frame) {
    uint32_t from_hz = sound->decoder.file.rate_hz;
    return frame / from_hz * sound->rate_hz +
           (frame % from_hz * sound->rate_hz + from_hz / 2) / from_hz;
}

static asset_shape shape_of(const sound *sound) {
    const sound_file *file = &sound->decoder.file;
    uint64_t last = file->loop_frames ? file->loop_start + file->loop_frames : file->loop_end;
    uint64_t start = scale(sound, file->loop_start), end = scale(sound, last);
    if (MAX(start, end) > UINT32_MAX || (last > 0 && end <= start))
        start = end = 0;
    return (asset_shape){
        .sound = {sound->channels, sound->rate_hz, (uint32_t)start, (uint32_t)end}};
}

static bool take_recipe(sound *sound, recipe recipe, error *error) {
    const sound_file *file = &sound->decoder.file;
    sound->channels = recipe.channels ? recipe.channels : file->channels;
    sound->mixed_channels = MIN(sound->channels, file->channels);
    sound->rate_hz = recipe.rate_hz ? recipe.rate_hz : file->rate_hz;
    return sound->rate_hz == file->rate_hz ||
           (file->rate_hz >= LEAST_RATE_HZ && file->rate_hz <= MOST_SOURCE_RATE_HZ) ||
           FAIL(error, ASSETD_LIMIT, "has a rate of %u Hz, and only %d to %d Hz can be converted",
                file->rate_hz, LEAST_RATE_HZ, MOST_SOURCE_RATE_HZ);
}

sound *sound_open(media_input *input, recipe recipe, asset_shape *shape, error *error) {
    sound *sound = malloc(sizeof *sound);
    if (!sound) {
        fail_no_memory(error);
        return NULL;
    }
    memset(sound, 0, offsetof(struct sound, mixed)); /* most sounds never touch the buffers */
    if (!sound_decoder_open(&sound->decoder, input, error) || !take_recipe(sound, recipe, error)) {
        sound_close(sound);
        return NULL;
    }
    *shape = shape_of(sound);
    return sound;
}

void sound_close(sound *sound) {
    sound_decoder_close(&sound->decoder);
    soxr_delete(sound->resampler);
    free(sound);
}

bool sound_measure(media_input *input, recipe recipe, asset_shape *shape, uint64_t *frames,
                   error *error) {
    sound *sound = sound_open(input, recipe, shape, error);
    if (!sound)
        return false;
    bool measured = sound_decoder_estimate(&sound->decoder, frames, error);
    *frames = scale(sound, *frames);
    sound_close(sound);
    return measured;
}

/* How much of a channel goes to one side. As in ITU-R BS.775, the centre and the surrounds are
 * 3 dB down, and the subwoofer is left out. Channels with no known layout take turns. */
static float gain_of(size_t channel, size_t channels, size_t side) {
    static const char *const layouts[] = {"LRc", "LRlr", "LRclr", "LRc-lr", "LRc-clr", "LRc-lrlr"};
    if (channels - 3 >= COUNT_OF(layouts))
        return channel % 2 == side ? 1 : 0;
    char place = layouts[channels - 3][channel];
    return place == "LR"[side] ? 1 : place == "lr"[side] || place == 'c' ? 0.70710678f : 0;
}

/* The gains of each output add up to 1, so a mix never clips. */
static void mix_down(sound *sound, size_t frames) {
    size_t from = sound->decoder.file.channels, to = sound->mixed_channels;
    for (size_t side = 0; side < to; side++) {
        float gains[MOST_CHANNELS], total = 0;
        for (size_t channel = 0; channel < from; channel++) {
            gains[channel] =
                gain_of(channel, from, side) + (to == 1 ? gain_of(channel, from, 1) : 0);
            total += gains[channel];
        }
        for (size_t i = 0; i < frames; i++) {
            float sum = 0;
            for (size_t channel = 0; channel < from; channel++)
                sum += gains[channel] * (float)sound->unmixed.samples[i * from + channel];
            sound->mixed[i * to + side] = sum / (total * 32768);
        }
    }
}

/* Fills `mixed` from the decoder, with no frames only at the end. */
static bool mix(sound *sound, size_t *frames, error *error) {
    sound_block *unmixed = &sound->unmixed;
    if (unmixed->frames == 0 && !sound_decoder_read(&sound->decoder, unmixed, error))
        return false;
    size_t channels = sound->decoder.file.channels;
    *frames = MIN(unmixed->frames, BLOCK_SAMPLES / sound->mixed_channels);
    if (*frames == 0)
        return true;
    if (channels > sound->mixed_channels)
        mix_down(sound, *frames);
    else
        for (size_t i = 0; i < *frames * channels; i++)
            sound->mixed[i] = (float)unmixed->samples[i] / 32768;
    unmixed->samples += *frames * channels;
    unmixed->frames -= *frames;
    return true;
}

/* The precise clock keeps an odd ratio from drifting, so that a seek finds the same samples. */
static bool start_resampler(sound *sound, error *error) {
    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, SOXR_HI_PREC_CLOCK);
    soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
    sound->resampler = soxr_create(sound->decoder.file.rate_hz, sound->rate_hz,
                                   sound->mixed_channels, NULL, NULL, &quality, &one_thread);
    return sound->resampler || fail_no_memory(error);
}

/* Fills `resampled`, with no frames only at the end. The resampler keeps all that it is given, so
 * it gets more only when it has nothing left. */
static bool resample(sound *sound, uint64_t most_frames, size_t *frames, error *error) {
    if (!sound->resampler && !start_resampler(sound, error))
        return false;
    size_t room = (size_t)MIN(BLOCK_SAMPLES / sound->mixed_channels, most_frames);
    for (size_t given = 0;;) {
        if (soxr_process(sound->resampler, sound->is_draining ? NULL : sound->mixed, given, NULL,
                         sound->resampled, room, frames))
            return fail_no_memory(error);
        given = 0;
        if (*frames > 0 || sound->is_draining)
            return true;
        if (!mix(sound, &given, error))
            return false;
        sound->is_draining = given == 0;
    }
}

bool sound_read(sound *sound, const int16_t **samples, size_t *frame_count, error *error) {
    bool resamples = sound->rate_hz != sound->decoder.file.rate_hz;
    if (!resamples && sound->channels == sound->decoder.file.channels) {
        sound_block block = {0};
        bool read = sound_decoder_read(&sound->decoder, &block, error);
        *samples = block.samples;
        *frame_count = block.frames;
        return read;
    }
    if (!(resamples ? resample(sound, BLOCK_SAMPLES, frame_count, error)
                    : mix(sound, frame_count, error)))
        return false;
    float *floats = resamples ? sound->resampled : sound->mixed;
    floats_interleave(sound->samples, (float *[]){floats, floats},
                      sound->channels / sound->mixed_channels,
                      *frame_count * sound->mixed_channels);
    *samples = sound->samples;
    return true;
}

static uint32_t common_divisor(uint32_t one, uint32_t other) {
    for (uint32_t rest; (rest = one % other) != 0; other = rest)
        one = other;
    return other;
}

/* A new resampler starts where a frame of each rate falls on the same instant, and early enough
 * for its filter to fill. */
bool sound_seek(sound *sound, uint64_t *frame, error *error) {
    uint32_t from_hz = sound->decoder.file.rate_hz, to_hz = sound->rate_hz;
    uint32_t instants_hz = common_divisor(from_hz, to_hz);
    uint64_t target = MIN(*frame, 1ull << 48);
    uint64_t settling = from_hz == to_hz ? 0 : FILTER_FRAMES * (to_hz / from_hz + 1ull);
    uint64_t instant = (target - MIN(target, settling)) / (to_hz / instants_hz);
    uint64_t start = instant * (from_hz / instants_hz);
    soxr_delete(sound->resampler);
    sound->resampler = NULL;
    sound->unmixed.frames = 0;
    sound->is_draining = false;
    if (!sound_decoder_seek(&sound->decoder, start, error))
        return false;
    *frame = scale(sound, sound->decoder.position);
    for (size_t frames = settling; frames > 0 && *frame < target; *frame += frames)
        if (!resample(sound, target - *frame, &frames, error))
            return false;
    return true;
}

const char *sound_warning(const sound *sound) {
    return sound->decoder.file.is_cut ? "is cut short, or its end is damaged" : NULL;
}
