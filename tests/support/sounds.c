#include "support/sounds.h"

#include "base/array.h"
#include "support/files.h"
#include "support/test.h"

#include <math.h>
#include <mpg123.h>
#include <opusfile.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>

enum { BLOCK_SAMPLES = 5760 * 8 };

void write_sound(const char *path, int format, int channels, int rate_hz, int frames) {
    write_text(path, "");
    SF_INFO info = {.format = format, .channels = channels, .samplerate = rate_hz};
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    REQUIRE(file);
    uint64_t seed = (uint64_t)frames;
    float block[1024 * channels];
    for (int done = 0; done < frames;) {
        int count = MIN(1024, frames - done);
        for (int i = 0; i < count; i++, done++)
            for (int channel = 0; channel < channels; channel++)
                block[i * channels + channel] =
                    (float)(0.5 * sin(done * (0.03 + 0.02 * channel + 2e-8 * done)) +
                            (double)(random_next(&seed) % 1000) / 1e4);
        REQUIRE(sf_writef_float(file, block, count) == count);
    }
    REQUIRE(sf_close(file) == 0);
}

static size_t read_stream(void *out, size_t item_bytes, size_t count, void *stream) {
    return fread(out, item_bytes, count, stream);
}

static int seek_stream(void *stream, ogg_int64_t offset, int whence) {
    return fseek(stream, offset, whence);
}

static long tell_stream(void *stream) {
    return ftell(stream);
}

static bool with_vorbisfile(const void *bytes, size_t size_bytes, reference_sound *sound) {
    FILE *stream = fmemopen((void *)bytes, size_bytes, "r");
    OggVorbis_File file;
    long got = ov_open_callbacks(stream, &file, NULL, 0,
                                 (ov_callbacks){read_stream, seek_stream, NULL, tell_stream});
    if (got == 0) {
        sound->channels = (uint32_t)ov_info(&file, 0)->channels;
        sound->rate_hz = (uint32_t)ov_info(&file, 0)->rate;
        char block[16384];
        while ((got = ov_read(&file, block, sizeof block, BYTE_ORDER == BIG_ENDIAN, 2, 1, NULL)) >
               0)
            buffer_add(&sound->samples, block, (size_t)got);
        ov_clear(&file);
    }
    fclose(stream);
    return got == 0;
}

static bool with_opusfile(const void *bytes, size_t size_bytes, reference_sound *sound) {
    OggOpusFile *file = op_open_memory(bytes, size_bytes, NULL);
    if (!file)
        return false;
    sound->channels = (uint32_t)op_channel_count(file, 0);
    sound->rate_hz = 48000;
    int16_t block[BLOCK_SAMPLES];
    int got;
    while ((got = op_read(file, block, BLOCK_SAMPLES, NULL)) > 0)
        buffer_add(&sound->samples, block, (size_t)got * sound->channels * 2);
    op_free(file);
    return got == 0;
}

static bool with_mpg123(int descriptor, reference_sound *sound) {
    mpg123_handle *file = mpg123_new(NULL, NULL);
    mpg123_param2(file, MPG123_ADD_FLAGS, MPG123_QUIET, 0);
    long rate_hz = 0;
    int channels = 0, result = mpg123_open_fd(file, descriptor);
    if (result == MPG123_OK)
        result = mpg123_getformat(file, &rate_hz, &channels, NULL);
    while (result == MPG123_OK) {
        int16_t block[BLOCK_SAMPLES];
        size_t got_bytes = 0;
        result = mpg123_read(file, block, sizeof block, &got_bytes);
        buffer_add(&sound->samples, block, got_bytes);
    }
    sound->channels = (uint32_t)channels;
    sound->rate_hz = (uint32_t)rate_hz;
    mpg123_delete(file);
    return result == MPG123_DONE;
}

static bool with_sndfile(int descriptor, reference_sound *sound) {
    SF_INFO info = {0};
    SNDFILE *file = sf_open_fd(descriptor, SFM_READ, &info, false);
    if (!file)
        return false;
    sound->channels = (uint32_t)info.channels;
    sound->rate_hz = (uint32_t)info.samplerate;
    int encoding = info.format & SF_FORMAT_SUBMASK;
    bool floats = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
    int16_t block[BLOCK_SAMPLES];
    double exact[BLOCK_SAMPLES];
    sf_count_t most = BLOCK_SAMPLES / info.channels * info.channels, got;
    while ((got = floats ? sf_read_double(file, exact, most) : sf_read_short(file, block, most))) {
        for (sf_count_t i = 0; floats && i < got; i++)
            block[i] = (int16_t)fmax(fmin(rint(exact[i] * 32768), INT16_MAX), INT16_MIN);
        buffer_add(&sound->samples, block, (size_t)got * 2);
    }
    sf_close(file);
    return true;
}

/* Vorbis and Opus have the centre second and the subwoofer last. */
static void put_in_wav_order(reference_sound *sound) {
    static const char *const vorbis[] = {"LCR", "LRlr", "LCRlr", "LCRlrS", "LCR<>cS", "LCR<>lrS"};
    static const char wav[] = "LRCSlrc<>";
    int16_t *samples = (int16_t *)sound->samples.data;
    size_t channels = sound->channels, count = sound->samples.size_bytes / 2;
    for (size_t at = 0; channels >= 3 && channels <= 8 && at < count;) {
        int16_t frame[8];
        memcpy(frame, samples + at, channels * 2);
        for (const char *speaker = wav, *found; *speaker; speaker++)
            if ((found = strchr(vorbis[channels - 3], *speaker)))
                samples[at++] = frame[found - vorbis[channels - 3]];
    }
}

bool decode_reference_sound(const void *bytes, size_t size_bytes, reference_sound *sound) {
    buffer_clear(&sound->samples);
    if (size_bytes > 40 && memcmp(bytes, "OggS", 4) == 0) {
        bool is_opus = memmem(bytes, 40, "OpusHead", 8);
        bool decoded = (is_opus ? with_opusfile : with_vorbisfile)(bytes, size_bytes, sound);
        put_in_wav_order(sound);
        return decoded;
    }
    int descriptor = memfd_create("sound", MFD_CLOEXEC);
    REQUIRE(pwrite(descriptor, bytes, size_bytes, 0) == (ssize_t)size_bytes);
    bool is_mp3 = size_bytes > 3 && (*(const uint8_t *)bytes == 0xff || !memcmp(bytes, "ID3", 3));
    bool decoded = is_mp3 ? with_mpg123(descriptor, sound) : with_sndfile(descriptor, sound);
    close(descriptor);
    return decoded;
}

reference_sound read_reference_sound(const char *path) {
    static reference_sound kept[64];
    static size_t count;
    size_t size_bytes;
    const char *bytes = read_file(path, &size_bytes);
    REQUIRE(count < COUNT_OF(kept) && decode_reference_sound(bytes, size_bytes, &kept[count]));
    return kept[count++];
}

void set_ogg_checksums(uint8_t *bytes, size_t size_bytes) {
    while (size_bytes > 27 && memcmp(bytes, "OggS", 4) == 0 && size_bytes >= 27u + bytes[26]) {
        ogg_page page = {bytes, 27 + bytes[26], bytes + 27 + bytes[26], 0};
        for (int i = 0; i < bytes[26]; i++)
            page.body_len += bytes[27 + i];
        size_t page_bytes = (size_t)(page.header_len + page.body_len);
        if (page_bytes > size_bytes)
            return;
        ogg_page_checksum_set(&page);
        bytes += page_bytes;
        size_bytes -= page_bytes;
    }
}

int sample_distance(const void *one, const void *other, size_t size_bytes) {
    int most = 0;
    for (size_t i = 0; i < size_bytes / 2; i++)
        most = MAX(most, abs(((const int16_t *)one)[i] - ((const int16_t *)other)[i]));
    return most;
}
