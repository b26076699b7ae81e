#include "base/array.h"
#include "formats/sound/sound.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/sounds.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

enum { LONG_FRAMES = 90000, SHORT_FRAMES = 20000, WINDOW_BYTES = 1000 };

typedef struct sample_file {
    uint8_t *bytes;
    size_t size_bytes;
} sample_file;

static reference_sound expected;
static error failure;
static media_input input;
static recipe wanted;
/* Of the last decode. */
static asset_shape shape;
static uint64_t estimate, frames;
static buffer decoded;
static const char *warning;

static sample_file load(const char *path) {
    sample_file file;
    file.bytes = (uint8_t *)read_file(path, &file.size_bytes);
    return file;
}

static sample_file load_seed(const char *name) {
    return load(in_source(format("tests/fuzz/seeds/sound/%s", name)));
}

static void expect_library(sample_file file) {
    REQUIRE(decode_reference_sound(file.bytes, file.size_bytes, &expected));
}

/* Also sets `expected`. */
static sample_file make(int format, int channels, int rate_hz, int length) {
    static bool entered;
    if (!entered)
        enter_scratch();
    entered = true;
    write_sound("sound", format, channels, rate_hz, length);
    sample_file file = load("sound");
    expect_library(file);
    return file;
}

static sample_file join(sample_file first, sample_file second) {
    static buffer kept[32];
    static size_t count;
    REQUIRE(count < COUNT_OF(kept));
    buffer *both = &kept[count++];
    buffer_add(both, first.bytes, first.size_bytes);
    buffer_add(both, second.bytes, second.size_bytes);
    return (sample_file){(uint8_t *)both->data, both->size_bytes};
}

static sample_file part(sample_file file, size_t start, size_t end) {
    return (sample_file){file.bytes + start, end - start};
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

/* Lends small windows, and counts what a compressed entry would find costly. Zeros follow the file.
 */
static sample_file windowed;
static uint64_t zero_bytes, bytes_read, passes, failing_offset = UINT64_MAX;

static bool move_window(media_input *moved) {
    static const uint8_t zeros[1 << 16];
    uint64_t offset = moved->position;
    bool is_file = offset < windowed.size_bytes;
    offset -= is_file ? offset % WINDOW_BYTES : 0;
    /* Going back within the head of the file is cheap. */
    passes += offset < moved->window_offset && moved->window_offset > 16 << 10;
    moved->window = is_file ? windowed.bytes + offset : zeros;
    moved->window_offset = offset;
    moved->window_bytes = is_file ? MIN(WINDOW_BYTES, windowed.size_bytes - offset)
                                  : MIN(sizeof zeros, moved->size_bytes - offset);
    bytes_read += moved->window_bytes;
    return offset < failing_offset;
}

static media_input *input_of(sample_file file) {
    windowed = file;
    input = (media_input){.size_bytes = file.size_bytes + zero_bytes, .move_window = move_window};
    bytes_read = 0;
    passes = 1;
    return &input;
}

static bool measure(sample_file file) {
    return sound_measure(input_of(file), wanted, &shape, &estimate, &failure);
}

static bool decode(sample_file file) {
    sound *sound = sound_open(input_of(file), wanted, &shape, &failure);
    if (!sound)
        return false;
    buffer_clear(&decoded);
    const int16_t *samples;
    size_t count;
    bool read;
    for (frames = 0; (read = sound_read(sound, &samples, &count, &failure)) && count;
         frames += count)
        REQUIRE(buffer_add(&decoded, samples, count * sound_frame_bytes(shape)));
    warning = sound_warning(sound);
    sound_close(sound);
    return read;
}

static void require_decoded(sample_file file) {
    ck_assert_msg(measure(file), "%s", failure.text);
    asset_shape measured = shape;
    ck_assert_msg(decode(file), "%s", failure.text);
    ck_assert_mem_eq(&measured, &shape, sizeof shape);
}

static void require_start_of_expected(void) {
    REQUIRE(shape.sound.channels == expected.channels && shape.sound.rate_hz == expected.rate_hz);
    REQUIRE(decoded.size_bytes <= expected.samples.size_bytes);
    REQUIRE(sample_distance(decoded.data, expected.samples.data, decoded.size_bytes) == 0);
}

static void require_expected(sample_file file) {
    require_decoded(file);
    ck_assert_uint_eq(decoded.size_bytes, expected.samples.size_bytes);
    require_start_of_expected();
    ck_assert_pstr_eq(warning, NULL);
}

static void require_refused(sample_file file, assetd_status status, const char *cause) {
    ck_assert(!decode(file));
    REQUIRE_TEXT(failure.text, cause);
    ck_assert_int_eq(failure.status, status);
}

/* Against the last decode: forwards, backwards, at the end and past it. */
static void require_seeks(sample_file file, int slack) {
    sound *sound = sound_open(input_of(file), wanted, &shape, &failure);
    uint64_t seed = frames, frame_bytes = sound_frame_bytes(shape);
    uint64_t targets[] = {frames * 7 / 8,
                          random_next(&seed) % (frames + 1),
                          frames * 9,
                          frames / 3,
                          0,
                          frames - MIN(frames, 1),
                          frames};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        uint64_t frame = targets[i];
        ck_assert_msg(sound_seek(sound, &frame, &failure), "%s", failure.text);
        ck_assert_uint_eq(frame, MIN(targets[i], frames));
        for (size_t count = 1; count > 0 && frame < targets[i] + 3000; frame += count) {
            const int16_t *samples;
            REQUIRE(sound_read(sound, &samples, &count, &failure));
            REQUIRE(count > 0 ? frame + count <= frames : frame == frames);
            int distance =
                sample_distance(samples, decoded.data + frame * frame_bytes, count * frame_bytes);
            if (distance > slack)
                ck_abort_msg("off by %d at frame %d", distance, (int)frame);
        }
    }
    sound_close(sound);
}

/* `slack` is how far a sample may be off after a seek. Opus adds noise from a running generator
 * when it rounds, and MP3's filters round by their phase. */
static const struct kind {
    int format, channels, rate_hz, slack;
} kinds[] = {
    {AS_VORBIS, 2, 44100, 0},
    {AS_OPUS, 2, 48000, 32},
    {AS_FLAC, 2, 44100, 0},
    {AS_MP3, 2, 44100, 1},
    {AS_WAV, 2, 44100, 0},
    {AS_VORBIS, 3, 8000, 0},
    {AS_OPUS, 1, 48000, 32},
    {SF_FORMAT_FLAC | SF_FORMAT_PCM_24, 3, 96000, 0},
    {SF_FORMAT_FLAC | SF_FORMAT_PCM_S8, 1, 8000, 0},
    {AS_MP3, 1, 8000, 1},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 1, 11025, 0},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_24, 2, 48000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_32, 1, 48000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_FLOAT, 2, 48000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_DOUBLE, 1, 48000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_ULAW, 1, 8000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_ALAW, 1, 8000, 0},
    {SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM, 2, 22050, 0},
    {SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM, 2, 22050, 0},
    {SF_FORMAT_WAV | SF_FORMAT_GSM610, 1, 8000, 0},
    {SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 6, 48000, 0},
    {SF_FORMAT_WAVEX | SF_FORMAT_FLOAT, 1, 48000, 0},
    {SF_FORMAT_RF64 | SF_FORMAT_PCM_16, 1, 48000, 0},
    {AS_WAV | SF_ENDIAN_BIG, 1, 48000, 0},
};
enum { VORBIS, OPUS, FLAC, MP3, WAV, MAIN_KINDS };

static sample_file make_kind(int index, int length) {
    return make(kinds[index].format, kinds[index].channels, kinds[index].rate_hz, length);
}

TEST_CASES(each_kind_equals_its_library_whole_and_after_seeks, COUNT_OF(kinds)) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    int encoding = kinds[_i].format & SF_FORMAT_SUBMASK;
    /* The library leaves padding in, and writes a true count for these. */
    if (encoding == SF_FORMAT_MS_ADPCM || encoding == SF_FORMAT_GSM610)
        expected.samples.size_bytes = (size_t)kinds[_i].channels * 2 * LONG_FRAMES;
    require_expected(file);
    ck_assert_uint_ge(frames, LONG_FRAMES);
    ck_assert_uint_eq(estimate, frames);
    ck_assert_uint_eq(passes, 1);
    require_seeks(file, kinds[_i].slack);
}

/* Files as common tools write them. */
static const struct field_file {
    const char *name;
    uint64_t frames;
    bool has_reference, is_cut;
    int slack;
} field_files[] = {
    {"mp3-3s-48k.mp3", 144000, true, false, 1},
    {"mp3-3s-48k-ffmpeg.mp3", 144000, true, false, 1},
    {"mp3-leading-zeros.mp3", 46080, false, false, 1},
    {"mp3-starts-mid-frame.mp3", 44928, false, false, 1},
    {"mp3-short-last-frame.mp3", 44928, true, true, 1},
    {"mp3-free-format.mp3", 44100, true, false, 1},
    {"mp3-joined.mp3", 77508, true, false, 1},
    {"ogg-converted-from-webm.ogg", 100912, true, false, 0},
    {"opus-converted-from-webm.opus", 109847, true, false, 32},
    {"ogg-repeated-copy.ogg", 133445, true, false, 0},
    {"ogg-cut-copy-input.ogg", 225280, true, false, 0},
    {"ogg-skeleton.ogg", 44100, false, false, 0},
    {"ogg-5.1.ogg", 4410, true, false, 0},
    {"flac-in-ogg.oga", 4410, false, false, 0},
    {"flac-cut-copy.flac", 27716, true, false, 0},
    {"wav-ms-adpcm.wav", 4410, true, false, 0},
    {"wav-empty-then-id3.wav", 0, true, false, 0},
};

TEST_CASES(files_from_common_tools_decode_whole_and_after_seeks, COUNT_OF(field_files)) {
    const struct field_file *field = &field_files[_i];
    sample_file file = load_seed(field->name);
    require_decoded(file);
    ck_assert_uint_eq(frames, field->frames);
    ck_assert_int_eq(warning != NULL, field->is_cut);
    ck_assert_uint_le(estimate, 2 * frames);
    if (field->has_reference) {
        expect_library(file);
        require_start_of_expected();
    }
    require_seeks(file, field->slack);
}

TEST_CASES(surround_has_the_order_of_wav, 7) {
    require_expected(_i < 6 ? make(AS_VORBIS, 3 + _i, 8000, 500) : make(AS_OPUS, 6, 48000, 500));
}

TEST_CASES(a_sound_of_one_frame_decodes, MAIN_KINDS) {
    require_expected(make_kind(_i, 1));
    ck_assert(frames == 1 && estimate == 1);
}

TEST_CASES(tags_before_and_behind_change_nothing, MAIN_KINDS) {
    uint8_t before[10 + 300] = {'I', 'D', '3', 3, 0, 0, 0, 0, 2, 44}, behind[128] = "TAGtitle";
    sample_file file = join((sample_file){before, sizeof before}, make_kind(_i, SHORT_FRAMES));
    require_expected(join(file, (sample_file){behind, sizeof behind}));
    ck_assert_uint_eq(estimate, frames);
}

TEST_CASES(a_cut_file_loads_that_far_with_a_warning, MAIN_KINDS) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    uint64_t most_frames = 0;
    for (size_t kept = 13; kept < file.size_bytes; kept += 1 + MIN(kept, file.size_bytes / 8)) {
        if (!decode(part(file, 0, kept))) {
            ck_assert_msg(most_frames == 0 && failure.status == ASSETD_DAMAGED, "%s", failure.text);
            continue;
        }
        REQUIRE(warning && frames >= MAX(most_frames, 1));
        require_start_of_expected();
        most_frames = frames;
    }
    ck_assert_uint_gt(most_frames, LONG_FRAMES / 3);
    require_decoded(part(file, 0, file.size_bytes * 7 / 8));
    require_seeks(part(file, 0, file.size_bytes * 7 / 8), kinds[_i].slack);
}

static size_t page_before(sample_file file, size_t offset) {
    while (memcmp(file.bytes + --offset, "OggS", 4) != 0)
        continue;
    return offset;
}

TEST_CASES(an_ogg_file_may_lack_its_first_or_last_pages_but_no_others, 2) {
    sample_file file = make_kind(_i, 2 * LONG_FRAMES);
    size_t pages[64], count = 0, end = file.size_bytes;
    for (size_t at = end - 4; at > 0 && count < COUNT_OF(pages);)
        at = pages[count++] = page_before(file, at);
    require_decoded(part(file, 0, pages[0]));
    require_start_of_expected();
    REQUIRE_TEXT(warning, "is cut short");

    sample_file broadcast =
        join(part(file, 0, pages[count - 3]), part(file, pages[count - 4], end));
    expect_library(broadcast);
    require_expected(broadcast);
    ck_assert_uint_eq(estimate, frames);
    require_seeks(broadcast, kinds[_i].slack);

    require_refused(join(part(file, 0, pages[1]), part(file, pages[0], end)), ASSETD_DAMAGED,
                    "a page is missing");
    file.bytes[pages[1] + 26] = 255; /* so it seems to reach past the end */
    require_refused(file, ASSETD_DAMAGED, "a page is missing");
}

TEST_CASES(a_changed_byte_is_noticed_where_there_are_checksums, 3) {
    sample_file file = make_kind(_i, 2 * LONG_FRAMES);
    for (size_t at = 200; at < file.size_bytes * 2 / 3; at += file.size_bytes / 7) {
        file.bytes[at] ^= 0x10;
        require_refused(file, ASSETD_DAMAGED, "is damaged");
        file.bytes[at] ^= 0x10;
    }
}

TEST(a_missing_flac_block_is_noticed) {
    size_t one = make_kind(FLAC, 4096).size_bytes;
    sample_file file = make_kind(FLAC, SHORT_FRAMES);
    const uint8_t *first = find(file, "\xff\xf8");
    size_t blocks[2];
    for (size_t i = 0, at = one / 2; i < 2; blocks[i++] = at)
        while (memcmp(file.bytes + at, first, 3) != 0 || file.bytes[at + 4] != i + 1)
            REQUIRE(++at < file.size_bytes - 4);
    require_refused(join(part(file, 0, blocks[0]), part(file, blocks[1], file.size_bytes)),
                    ASSETD_DAMAGED, "is damaged");
    require_decoded(join(file, file));
    ck_assert(frames == SHORT_FRAMES && warning);
}

TEST(other_bytes_may_follow_mp3_blocks_but_not_part_them) {
    static uint8_t picture[100000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof picture; i++)
        picture[i] = (uint8_t)random_next(&seed);
    sample_file file = make_kind(MP3, 50000), other = {picture, sizeof picture};
    for (size_t start = 0; start < 20000; start += 1000)
        require_expected(join(file, part(other, start, start + 20000)));
    require_refused(join(join(file, other), file), ASSETD_DAMAGED, "MP3 data is not valid");
    require_refused(other, ASSETD_UNSUPPORTED, "is not an Ogg");
}

TEST_CASES(zeros_behind_a_file_cost_few_passes, 8) {
    int kind = _i / 2;
    sample_file file = make_kind(kind, LONG_FRAMES);
    file.size_bytes -= _i % 2 ? 100 : 0;
    zero_bytes = kind == FLAC && _i % 2 == 0 ? 1 << 20 : 4 << 20;
    uint64_t size_bytes = file.size_bytes + zero_bytes;
    ck_assert_msg(measure(file), "%s", failure.text);
    ck_assert(passes <= 2 && bytes_read <= size_bytes + (256 << 10));
    ck_assert_msg(decode(file), "%s", failure.text);
    ck_assert(passes <= (kind == FLAC ? 2 : 1) && bytes_read <= size_bytes + (256 << 10));
    ck_assert_uint_gt(frames, LONG_FRAMES / 3);
    ck_assert(kind == MP3 || (warning != NULL) == _i % 2);
    sound *sound = sound_open(input_of(file), wanted, &shape, &failure);
    uint64_t frame = LONG_FRAMES - 1;
    ck_assert(sound_seek(sound, &frame, &failure));
    ck_assert(passes <= 34 && bytes_read <= 2 * size_bytes + (32 << 20));
    sound_close(sound);
}

TEST_CASES(measuring_leaves_the_middle_of_a_file_unread, 4) {
    sample_file file = _i ? make_kind(OPUS + _i, 150000) : make(AS_VORBIS, 8, 48000, 150000);
    ck_assert(measure(file));
    ck_assert_uint_eq(estimate, 150000);
    ck_assert_uint_lt(bytes_read, file.size_bytes * 7 / 8);
}

TEST_CASES(a_read_that_fails_is_no_end, MAIN_KINDS) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    for (failing_offset = 0; failing_offset < file.size_bytes * 7 / 8;
         failing_offset += file.size_bytes / 4)
        ck_assert(!decode(file));
}

TEST_CASES(any_allocation_may_fail, MAIN_KINDS) {
    sample_file file = make_kind(_i, 1000);
    require_expected(file);
    for (uint64_t nth = 1;; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        bool done = decode(file);
        if (!faults_disarm(FAULT_ALLOCATION))
            break;
        ck_assert(!done && failure.status == ASSETD_NO_MEMORY);
    }
}

TEST_CASES(a_chain_is_one_sound, 2) {
    sample_file first = make_kind(_i, SHORT_FRAMES), file = join(first, make_kind(_i, 50000));
    expect_library(file);
    require_expected(file);
    ck_assert(frames == SHORT_FRAMES + 50000 && estimate == frames);
    require_seeks(file, kinds[_i].slack);
    require_decoded(join(first, first));
    ck_assert_uint_eq(frames, SHORT_FRAMES + SHORT_FRAMES);
    require_decoded(part(file, 0, first.size_bytes + 100));
    ck_assert(frames == SHORT_FRAMES && warning);
    file.bytes[first.size_bytes - 1] ^= 1;
    require_refused(file, ASSETD_DAMAGED, "checksum is wrong");
}

TEST(a_chain_may_change_its_codec_but_not_its_format) {
    sample_file vorbis = make(AS_VORBIS, 1, 48000, 5000), opus = make(AS_OPUS, 1, 48000, 5000);
    require_decoded(join(vorbis, opus));
    ck_assert_uint_eq(frames, 10000);
    require_refused(join(vorbis, make(AS_VORBIS, 1, 22050, 5000)), ASSETD_UNSUPPORTED, "its rate");
    require_refused(join(opus, make(AS_OPUS, 2, 48000, 5000)), ASSETD_UNSUPPORTED, "its channels");
    require_refused(join(make(AS_MP3, 1, 48000, 5000), make(AS_MP3, 1, 32000, 5000)),
                    ASSETD_UNSUPPORTED, "its rate");
}

TEST(a_length_that_a_file_cannot_hold_is_counted) {
    sample_file file = make_kind(FLAC, LONG_FRAMES);
    file.bytes[21] |= 0x0f;
    ck_assert(measure(file) && estimate == LONG_FRAMES);
    file.bytes[21] &= 0xf0;
    memset(file.bytes + 22, 0, 4);
    require_expected(file);
    ck_assert_uint_eq(estimate, LONG_FRAMES);
    require_seeks(file, 0);
}

TEST(files_past_the_limits_are_refused) {
    sample_file file = make_kind(VORBIS, 1000);
    find(file, "\005vorbis")[15] = 0x7f; /* the entries of the first codebook */
    set_ogg_checksums(file.bytes, file.size_bytes);
    require_refused(file, ASSETD_LIMIT, "codebooks of more than");
    memcpy(find(file, "\005vorbis") + 11, (uint8_t[]){1, 0, 0, 0, 1, 1}, 6); /* 65,536, in order */
    set_ogg_checksums(file.bytes, file.size_bytes);
    require_refused(file, ASSETD_LIMIT, "20000 codewords");
    require_refused(make(AS_WAV, 33, 8000, 10), ASSETD_LIMIT, "has 33 channels");
    wanted.rate_hz = 48000;
    require_refused(make(AS_WAV, 1, 999, 10), ASSETD_LIMIT, "has a rate of 999 Hz");
}

TEST(an_mp3_file_need_not_declare_its_length_or_be_right_about_it) {
    sample_file file = make_kind(MP3, LONG_FRAMES);
    uint8_t *header = find(file, "Xing");
    for (int i = 0; i < 3; i++) {
        header[11] = (uint8_t)(header[11] + (i == 0 ? 1 : -50));
        if (i == 2)
            memset(header, 0, 4);
        expect_library(file);
        require_expected(file);
        require_seeks(file, 1);
    }
    ck_assert_uint_eq(estimate, frames);
}

static void require_loop(sample_file file, uint32_t start, uint32_t end) {
    require_decoded(file);
    ck_assert_uint_eq(shape.sound.loop_start, start);
    ck_assert_uint_eq(shape.sound.loop_end, end);
}

/* Each pair of tags takes the place of a title and an artist of the same lengths. */
TEST_CASES(tags_give_a_loop, 3) {
    static const struct {
        const char *one, *other;
        uint32_t start, end;
    } cases[] = {{"LOOPSTART=100", "LOOPLENGTH=200", 100, 300},
                 {"LoopEnd=300", "loop_start=100", 100, 300},
                 {"LOOP_START=0.5", "LOOP_END=1:01.25", 24000, 2940000},
                 {"LOOPSTART=100", "LOOPLENGTH=soon", 100, 0},
                 {"LOOPSTART=300", "LOOPEND=100", 0, 0},
                 {"LOOPSTART=-100", "LOOPEND=99999999999", 0, 0}};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SF_INFO info = {.format = kinds[_i].format, .channels = 1, .samplerate = 48000};
        SNDFILE *out = sf_open("tagged", SFM_WRITE, &info);
        sf_set_string(out, SF_STR_TITLE, cases[i].one + strlen("title="));
        sf_set_string(out, SF_STR_ARTIST, cases[i].other + strlen("artist="));
        sf_write_short(out, (short[400]){0}, 400);
        sf_close(out);
        sample_file file = load("tagged");
        memcpy(find(file, _i == FLAC ? "title=" : "TITLE="), cases[i].one, strlen("title="));
        memcpy(find(file, _i == FLAC ? "artist=" : "ARTIST="), cases[i].other, strlen("artist="));
        set_ogg_checksums(file.bytes, file.size_bytes);
        require_loop(file, cases[i].start, cases[i].end);
    }
}

TEST(a_loop_is_scaled_with_the_rate) {
    require_loop(load_seed("ogg-loop-tags.ogg"), 11025, 33075);
    wanted.rate_hz = 48000;
    require_loop(load_seed("ogg-loop-tags.ogg"), 12000, 36000);
}

TEST(a_sampler_chunk_gives_a_loop_before_or_behind_the_samples) {
    uint8_t bytes[68] = "smpl\x3c";
    put_32(bytes + 36, 1);
    put_32(bytes + 52, 100);
    put_32(bytes + 56, 299);
    sample_file file = make_kind(WAV, 1000), chunk = {bytes, sizeof bytes};
    size_t data = (size_t)(find(file, "data") - file.bytes);
    require_loop(join(file, chunk), 100, 300);
    ck_assert_uint_eq(frames, 1000);
    require_loop(join(join(part(file, 0, data), chunk), part(file, data, file.size_bytes)), 100,
                 300);
    put_32(bytes + 36, 0);
    require_loop(join(file, chunk), 0, 0);
}

static sample_file make_wav(int channels, int rate_hz, int length, int16_t **samples) {
    sample_file file = make(AS_WAV, channels, rate_hz, length);
    *samples = (int16_t *)(find(file, "data") + 8);
    return file;
}

TEST_CASES(a_tone_keeps_its_pitch_and_its_time_at_another_rate, 7) {
    static const int rates[][2] = {{44100, 48000}, {48000, 44100}, {11025, 48000}, {96000, 8000},
                                   {44101, 48000}, {22050, 44100}, {1000, 384000}};
    int from_hz = rates[_i][0], to_hz = rates[_i][1], length = from_hz * (_i == 6 ? 1 : 3) + 7;
    int16_t *samples;
    sample_file file = make_wav(1, from_hz, length, &samples);
    wanted = (recipe){.rate_hz = (uint32_t)to_hz, .channels = (uint8_t)(1 + _i % 2)};
    require_decoded(file);
    require_seeks(file, 1);
    for (int i = 0; i < length; i++)
        samples[i] = (int16_t)lrint(20000 * sin(1000.0 * i / from_hz));
    require_decoded(file);
    ck_assert(shape.sound.rate_hz == wanted.rate_hz && shape.sound.channels == wanted.channels);
    ck_assert(frames == (uint64_t)lround((double)length * to_hz / from_hz) && estimate == frames);
    const int16_t *got = (const int16_t *)decoded.data;
    for (uint64_t i = frames / 4 * wanted.channels; i < frames / 2 * wanted.channels; i++) {
        uint64_t frame = i / wanted.channels;
        REQUIRE(fabs(got[i] - 20000 * sin(1000.0 * (double)frame / to_hz)) <= 2);
    }
}

TEST_CASES(each_format_seeks_at_another_rate, MAIN_KINDS) {
    sample_file file = make_kind(_i, LONG_FRAMES);
    wanted = (recipe){.rate_hz = expected.rate_hz, .channels = 2};
    require_expected(file);
    wanted.rate_hz = 32000;
    require_decoded(file);
    ck_assert_uint_eq(estimate, frames);
    require_seeks(file, kinds[_i].slack + 1);
}

TEST(channels_are_mixed_without_clipping) {
    int16_t *samples;
    sample_file file = make_wav(6, 8000, 7, &samples);
    for (int i = 0; i < 6 * 7; i++) /* each channel alone, and then all */
        samples[i] = i % 7 == 0 || i >= 36 ? INT16_MAX : 0;
    wanted.channels = 2;
    require_decoded(file);
    int16_t stereo[] = {13573, 0, 0, 13573, 9597, 9597, 0, 0, 9597, 0, 0, 9597, 32767, 32767};
    ck_assert(frames == 7 && sample_distance(decoded.data, stereo, sizeof stereo) == 0);
    file = make_wav(2, 8000, 2, &samples);
    memcpy(samples, (int16_t[]){100, 300, -32768, -32768}, 8);
    wanted.channels = 1;
    require_decoded(file);
    ck_assert_mem_eq(decoded.data, ((int16_t[]){200, -32768}), 4);
    file = make_wav(1, 8000, 2, &samples);
    wanted.channels = 2;
    require_decoded(file);
    ck_assert_mem_eq(decoded.data, ((int16_t[]){samples[0], samples[0], samples[1], samples[1]}),
                     8);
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
    require_expected(join(header, make_kind(MP3, SHORT_FRAMES)));
    header.bytes[20] = 0x61;
    header.bytes[21] = 0x01;
    require_refused(header, ASSETD_UNSUPPORTED, "encoding, 0x0161, cannot be read");
}

TEST(floats_past_full_scale_are_clipped) {
    sample_file file = make(SF_FORMAT_WAV | SF_FORMAT_FLOAT, 1, 8000, 10);
    memcpy(find(file, "data") + 8, (float[]){2, -1e30f, NAN, 0.5f, 1e30f, -2, 1, -1, 1e30f, NAN},
           40);
    ck_assert(decode(file));
    ck_assert_mem_eq(decoded.data,
                     ((int16_t[]){32767, -32768, 0, 16384, 32767, -32768, 32767, -32768, 32767, 0}),
                     20);
}

TEST(other_files_are_named_as_such) {
    sample_file file = make_kind(VORBIS, 1000);
    require_refused((sample_file){(uint8_t *)"hello", 5}, ASSETD_UNSUPPORTED, "is not an Ogg");
    memcpy(find(file, "\001vorbis"), "\200theora", 7);
    set_ogg_checksums(file.bytes, file.size_bytes);
    require_refused(file, ASSETD_UNSUPPORTED, "no Vorbis or Opus stream");
}
