#include "base/array.h"
#include "formats/media.h"
#include "formats/sound/sound.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/sounds.h"
#include "support/test.h"

#include <math.h>
#include <ogg/ogg.h>
#include <stdlib.h>

enum { LONG_FRAMES = 90000, SHORT_FRAMES = 20000 };

typedef struct sample_file {
    uint8_t *bytes;
    size_t size_bytes;
} sample_file;

static reference_sound expected;
static error failure;
static media_input input;
static media_task task;

/* Also sets `expected`. */
static sample_file make(int format, int channels, int rate_hz, int frames) {
    static bool entered;
    if (!entered)
        enter_scratch();
    entered = true;
    write_sound("sound", format, channels, rate_hz, frames);
    expected = read_reference_sound("sound");
    sample_file file;
    file.bytes = (uint8_t *)read_file("sound", &file.size_bytes);
    return file;
}

static sample_file join(sample_file first, sample_file second) {
    write_pattern("joined", 0, first.size_bytes + second.size_bytes);
    sample_file file;
    file.bytes = (uint8_t *)read_file("joined", &file.size_bytes);
    memcpy(file.bytes, first.bytes, first.size_bytes);
    memcpy(file.bytes + first.size_bytes, second.bytes, second.size_bytes);
    return file;
}

static uint8_t *find(sample_file file, const char *mark) {
    uint8_t *found = memmem(file.bytes, file.size_bytes, mark, strlen(mark));
    REQUIRE(found);
    return found;
}

static void put_32(uint8_t *at, uint32_t value) {
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

/* Lends small windows, and counts what a compressed entry would find costly. */
static const uint8_t *windowed_bytes;
static uint64_t windows_read, jumps;

static bool move_window(media_input *moved) {
    uint64_t offset = moved->position / 1000 * 1000;
    jumps += offset > moved->window_offset + 1000 || (offset < moved->window_offset && offset > 0);
    windows_read++;
    moved->window = windowed_bytes + offset;
    moved->window_offset = offset;
    moved->window_bytes = MIN(1000, moved->size_bytes - offset);
    return true;
}

static bool probe(sample_file file) {
    windowed_bytes = file.bytes;
    input = (media_input){.size_bytes = file.size_bytes, .move_window = move_window};
    free(task.out);
    task = (media_task){.input = &input};
    return media_probe(MEDIA_SOUND, &input, &task.info, &failure);
}

static void *open_decoder(void) {
    input.position = input.window_offset = input.window_bytes = jumps = 0;
    task.out = aligned_alloc(16, task.info.size_bytes / 16 * 16 + 16);
    if (!task.out)
        fail_no_memory(&failure);
    return task.out ? task.info.format->open(&task, &failure) : NULL;
}

static bool decode_range(void *decoder, uint64_t offset_bytes, uint64_t size_bytes) {
    task.offset_bytes = offset_bytes;
    task.size_bytes = size_bytes;
    task.done_bytes = 0;
    media_result result = MEDIA_MORE;
    while (result == MEDIA_MORE) {
        uint64_t before_bytes = task.done_bytes;
        result = task.info.format->step(decoder, &failure);
        REQUIRE(task.done_bytes - before_bytes <= MEDIA_STEP_BYTES);
    }
    return result == MEDIA_DONE;
}

static bool decode(sample_file file) {
    void *decoder = probe(file) ? open_decoder() : NULL;
    if (!decoder)
        return false;
    bool decoded = decode_range(decoder, 0, task.info.size_bytes);
    task.info.format->close(decoder);
    return decoded;
}

static void require_expected(sample_file file) {
    ck_assert_msg(decode(file), "%s", failure.text);
    ck_assert_uint_eq(task.info.channels, expected.channels);
    ck_assert_uint_eq(task.info.rate_hz, expected.rate_hz);
    ck_assert_uint_eq(task.info.size_bytes, expected.samples.size_bytes);
    ck_assert_int_eq(sample_distance(task.out, expected.samples.data, task.size_bytes), 0);
}

static void require_refused(sample_file file, assetd_status status, const char *cause) {
    ck_assert(!decode(file));
    REQUIRE_TEXT(failure.text, cause);
    ck_assert_int_eq(failure.status, status);
}

/* `slack` is how far a sample may be off after a seek. Opus adds noise from a running generator
 * when it rounds, and MP3's filters round by their phase. */
static const struct kind {
    const char *name;
    int format, channels, rate_hz, slack;
} kinds[] = {
    {"Vorbis", AS_VORBIS, 2, 44100, 0},
    {"Opus", AS_OPUS, 2, 48000, 32},
    {"FLAC", AS_FLAC, 2, 44100, 0},
    {"MP3", AS_MP3, 2, 44100, 1},
    {"WAV", AS_WAV, 2, 44100, 0},
    {"Vorbis", AS_VORBIS, 3, 8000, 0},
    {"Opus", AS_OPUS, 1, 48000, 32},
    {"FLAC", SF_FORMAT_FLAC | SF_FORMAT_PCM_24, 3, 96000, 0},
    {"FLAC", SF_FORMAT_FLAC | SF_FORMAT_PCM_S8, 1, 8000, 0},
    {"MP3", AS_MP3, 1, 8000, 1},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 1, 11025, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_PCM_24, 2, 48000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_PCM_32, 1, 48000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_FLOAT, 2, 48000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_DOUBLE, 1, 48000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_ULAW, 1, 8000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_ALAW, 1, 8000, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM, 2, 22050, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM, 2, 22050, 0},
    {"WAV", SF_FORMAT_WAV | SF_FORMAT_GSM610, 1, 8000, 0},
    {"WAV", SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 6, 48000, 0},
    {"WAV", SF_FORMAT_WAVEX | SF_FORMAT_FLOAT, 1, 48000, 0},
    {"WAV", SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1, 48000, 0},
    {"WAV", AS_WAV | SF_ENDIAN_BIG, 1, 48000, 0},
};
enum { MAIN_KINDS = 5 };

static sample_file make_kind(int index, int frames) {
    return make(kinds[index].format, kinds[index].channels, kinds[index].rate_hz, frames);
}

static void require_ranges(sample_file file, int slack, uint64_t seed) {
    REQUIRE(probe(file));
    void *decoder = open_decoder();
    uint64_t whole_bytes = task.info.size_bytes;
    for (int i = 0; i < 12; i++) {
        uint64_t offset = i % 3 == 1 ? task.offset_bytes + task.size_bytes
                          : i == 9   ? whole_bytes - 2
                                     : random_next(&seed) % whole_bytes / 2 * 2;
        uint64_t size_bytes = random_next(&seed) % 4000 * 2;
        size_bytes = MIN(size_bytes, whole_bytes - offset);
        ck_assert_msg(decode_range(decoder, offset, size_bytes), "%s", failure.text);
        ck_assert_int_le(sample_distance(task.out, expected.samples.data + offset, size_bytes),
                         slack);
    }
    task.info.format->close(decoder);
}

TEST_CASES(each_kind_equals_its_library_whole_and_in_ranges, COUNT_OF(kinds)) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    require_expected(file);
    ck_assert_str_eq(task.info.format->name, kinds[_i].name);
    ck_assert_uint_ge(task.info.frames, LONG_FRAMES);
    ck_assert_uint_eq(jumps, 0);
    require_ranges(file, kinds[_i].slack, (uint64_t)_i);
}

TEST_CASES(a_sound_of_one_frame_decodes, MAIN_KINDS) {
    require_expected(make_kind(_i, 1));
    ck_assert_uint_eq(task.info.frames, 1);
}

TEST_CASES(tags_before_and_behind_change_nothing, MAIN_KINDS) {
    uint8_t before[10 + 300] = {'I', 'D', '3', 3, 0, 0, 0, 0, 2, 44}, behind[128] = "TAGtitle";
    sample_file file = join((sample_file){before, sizeof before}, make_kind(_i, SHORT_FRAMES));
    require_expected(join(file, (sample_file){behind, sizeof behind}));
}

TEST_CASES(a_file_that_is_cut_anywhere_is_refused, MAIN_KINDS) {
    sample_file file = make_kind(_i, SHORT_FRAMES);
    for (size_t kept = 13; kept < file.size_bytes - 100; kept += 1 + kept / 4) {
        ck_assert_msg(!decode((sample_file){file.bytes, kept}), "%zu bytes decoded", kept);
        ck_assert_int_eq(failure.status, ASSETD_DAMAGED);
    }
}

TEST_CASES(a_changed_byte_is_noticed_where_there_are_checksums, 3) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    for (size_t at = 200; at < file.size_bytes; at += file.size_bytes / 7) {
        file.bytes[at] ^= 0x10;
        require_refused(file, ASSETD_DAMAGED, "is damaged");
        file.bytes[at] ^= 0x10;
    }
}

TEST_CASES(any_allocation_may_fail, MAIN_KINDS) {
    sample_file file = make_kind(_i, 1000);
    for (uint64_t nth = 1;; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        bool decoded = decode(file);
        if (!faults_disarm(FAULT_ALLOCATION))
            break;
        ck_assert(!decoded && failure.status == ASSETD_NO_MEMORY);
    }
    require_expected(file);
}

TEST_CASES(a_chain_is_one_sound, 2) {
    sample_file file = join(make_kind(_i, SHORT_FRAMES), make_kind(_i, 50000));
    write_file("chain", file.bytes, file.size_bytes);
    expected = read_reference_sound("chain");
    require_expected(file);
    ck_assert_uint_eq(task.info.frames, SHORT_FRAMES + 50000);
    require_ranges(file, kinds[_i].slack, 1);
}

TEST(a_chain_that_changes_its_format_is_refused) {
    sample_file vorbis = make(AS_VORBIS, 1, 48000, 5000), opus = make(AS_OPUS, 1, 48000, 5000);
    require_refused(join(vorbis, make(AS_VORBIS, 1, 22050, 5000)), ASSETD_UNSUPPORTED, "its rate");
    require_refused(join(opus, make(AS_OPUS, 2, 48000, 5000)), ASSETD_UNSUPPORTED, "its channels");
    require_refused(join(vorbis, opus), ASSETD_UNSUPPORTED, "chains Vorbis with Opus");
    require_refused(join(vorbis, vorbis), ASSETD_DAMAGED, "the same serial number");
    require_refused(join(make(AS_MP3, 1, 48000, 5000), make(AS_MP3, 1, 32000, 5000)),
                    ASSETD_UNSUPPORTED, "its rate");
}

static void set_checksums(sample_file file) {
    for (uint8_t *at = file.bytes; at < file.bytes + file.size_bytes;) {
        ogg_page page = {at, 27 + at[26], at + 27 + at[26], 0};
        for (int i = 0; i < at[26]; i++)
            page.body_len += at[27 + i];
        ogg_page_checksum_set(&page);
        at = page.body + page.body_len;
    }
}

static uint8_t *last_page(sample_file file) {
    uint8_t *at = file.bytes + file.size_bytes - 4;
    while (memcmp(at, "OggS", 4) != 0)
        at--;
    return at;
}

TEST(an_ogg_file_need_not_mark_its_last_page) {
    sample_file file = make_kind(0, SHORT_FRAMES);
    last_page(file)[5] &= ~4;
    set_checksums(file);
    require_expected(file);
}

TEST(sizes_that_a_file_cannot_hold_are_refused_by_the_probe) {
    sample_file file = make_kind(0, LONG_FRAMES);
    last_page(file)[6 + 5] = 1;
    set_checksums(file);
    ck_assert(!probe(file));
    REQUIRE_TEXT(failure.text, "bytes cannot hold");

    find(file, "\005vorbis")[15] = 0x7f; /* the entries of the first codebook */
    set_checksums(file);
    require_refused(file, ASSETD_LIMIT, "codebooks of more than");

    file = make_kind(2, 1000);
    file.bytes[21] |= 0x0f;
    ck_assert(!probe(file));
    REQUIRE_TEXT(failure.text, "bytes cannot hold");
    require_refused(make(AS_WAV, 33, 8000, 10), ASSETD_LIMIT, "has 33 channels");
}

TEST(a_probe_leaves_the_middle_of_a_long_file_unread) {
    sample_file file = make(AS_VORBIS, 8, 48000, 400000);
    ck_assert(probe(file));
    ck_assert_uint_eq(task.info.frames, 400000);
    ck_assert_uint_lt(windows_read * 1000, file.size_bytes * 3 / 4);
    file.size_bytes -= 10;
    ck_assert(!probe(file));
}

TEST(a_flac_file_need_not_declare_its_length) {
    sample_file file = make_kind(2, LONG_FRAMES);
    memset(file.bytes + 22, 0, 4);
    require_expected(file);
    require_ranges(file, 0, 1);
    file.size_bytes -= 10;
    ck_assert(!probe(file));
    REQUIRE_TEXT(failure.text, "is damaged");
}

TEST(an_mp3_file_need_not_declare_its_length_or_be_right_about_it) {
    sample_file file = make_kind(3, LONG_FRAMES);
    uint8_t *header = find(file, "Xing");
    header[11]++;
    ck_assert_msg(decode(file), "%s", failure.text);
    ck_assert_uint_ge(task.info.frames, LONG_FRAMES);
    header[11]--;

    sample_file twice = join(file, file);
    write_file("twice", twice.bytes, twice.size_bytes);
    expected = read_reference_sound("twice");
    require_expected(twice);
    ck_assert_uint_ge(task.info.frames, 2 * LONG_FRAMES);

    memset(header, 0, 4);
    write_file("bare", file.bytes, file.size_bytes);
    expected = read_reference_sound("bare");
    require_expected(file);
    require_ranges(file, 1, 1);
    file.size_bytes -= 10;
    require_refused(file, ASSETD_DAMAGED, "cut short");
}

TEST(a_wav_file_with_wrong_sizes_decodes) {
    sample_file file = make(AS_WAV, 2, 8000, 1000);
    uint32_t whole = (uint32_t)file.size_bytes, data = 4000;
    const uint32_t sizes[][2] = {{0, 0},
                                 {36, 0},
                                 {~0u, ~0u},
                                 {0, data},
                                 {data, data},
                                 {whole, whole},
                                 {whole - 8, 0},
                                 {99999, data},
                                 {0x7ffff024, 0x7ffff000},
                                 {whole - 8, 99999}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put_32(file.bytes + 4, sizes[i][0]);
        put_32(find(file, "data") + 4, sizes[i][1]);
        require_expected(file);
    }
    file = make(SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 2, 8000, 1000);
    memset(find(file, "ds64") + 8, 0, 24);
    require_expected(file);
}

TEST(a_wav_file_may_be_empty_or_hold_mp3) {
    sample_file header = make(AS_WAV, 2, 44100, 0);
    require_expected(header);
    require_expected(join(header, (sample_file){(uint8_t *)"LIST\4\0\0\0INFO", 12}));
    header.bytes[20] = 0x55;
    require_expected(join(header, make_kind(3, SHORT_FRAMES)));
    header.bytes[20] = 0x61;
    header.bytes[21] = 0x01;
    require_refused(header, ASSETD_UNSUPPORTED, "encoding, 0x0161, cannot be read");
}

TEST(floats_past_full_scale_are_clipped) {
    sample_file file = make(SF_FORMAT_WAV | SF_FORMAT_FLOAT, 1, 8000, 10);
    memcpy(find(file, "data") + 8, (float[]){2, -1e30f, NAN, 0.5f, 1e30f, -2, 1, -1, 1e30f, NAN},
           40);
    ck_assert(decode(file));
    ck_assert_mem_eq(task.out,
                     ((int16_t[]){32767, -32768, 0, 16384, 32767, -32768, 32767, -32768, 32767, 0}),
                     20);
}

TEST(other_files_are_named_as_such) {
    sample_file file = make_kind(0, 1000);
    require_refused((sample_file){(uint8_t *)"hello", 5}, ASSETD_UNSUPPORTED, "is not an Ogg");
    memcpy(find(file, "\001vorbis"), "\200theora", 7);
    set_checksums(file);
    require_refused(file, ASSETD_UNSUPPORTED, "no Vorbis or Opus stream");
}
