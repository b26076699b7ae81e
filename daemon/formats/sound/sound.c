/* Tells a sound's codec, and fills a task's room from the blocks that the codec decodes. Positions
 * are in bytes of decoded samples, so a range may begin and end inside a frame. */
#include "formats/sound/sound.h"

#include "base/array.h"
#include "base/list.h"
#include "formats/sound/codec.h"
#include "formats/sound/ogg.h"
#include "formats/sound/riff.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ID3_HEADER_BYTES = 10,
    ID3_HAS_FOOTER = 0x10,
    MOST_TAGS = 8,
    MOST_CHANNELS = 32,
    MOST_FRAMES_PER_BYTE = 8192, /* silence in FLAC's longest blocks comes near it */
    NEAR_FRAMES = 32768,         /* decoding this far costs no more than a seek */
    CODEC_HEAP_BYTES = 2 << 20
};

typedef struct sound_decoder {
    media_task *task;
    const sound_codec *codec;
    sound_file file;
    void *state; /* the codec's, once it is open */
    const uint8_t *block;
    size_t block_bytes, pending_bytes; /* the block's last `pending_bytes` are not yet used */
    uint64_t position;                 /* of those in the sound */
    uint64_t jump_target; /* a jump may land far before it, and steps then do the rest */
} sound_decoder;

static bool is_mpeg_frame(const uint8_t *head) {
    return head[0] == 0xff && (head[1] & 0xe0) == 0xe0 && (head[1] & 0x06) != 0;
}

static bool is_id3_tag(const uint8_t *head) {
    return memcmp(head, "ID3", 3) == 0;
}

static bool matches(const uint8_t *head) {
    return memcmp(head, "OggS", 4) == 0 || memcmp(head, "fLaC", 4) == 0 || riff_is_wav(head) ||
           is_id3_tag(head) || is_mpeg_frame(head);
}

/* Taggers put ID3 tags before files of every format. Leaves the first bytes after them in `head`.
 */
static bool skip_tags(sound_file *file, uint8_t *head, error *error) {
    for (int tags = 0;; tags++) {
        memset(head, 0, MEDIA_HEAD_BYTES);
        sound_file_read_at(file, 0, head, MEDIA_HEAD_BYTES);
        if (!is_id3_tag(head) || tags == MOST_TAGS)
            return true;
        uint64_t tag_bytes = 0;
        for (int i = 6; i < ID3_HEADER_BYTES; i++)
            tag_bytes = tag_bytes << 7 | (head[i] & 0x7f);
        file->start += tag_bytes + ID3_HEADER_BYTES * (head[5] & ID3_HAS_FOOTER ? 2u : 1u);
        if (file->start >= file->end)
            return fail_cut_short(error);
    }
}

/* Narrows the file to its sound. An Ogg file's codec is left NULL, for ogg_check to find. */
static bool find_sound(sound_file *file, const sound_codec **codec, error *error) {
    uint8_t head[MEDIA_HEAD_BYTES];
    if (!skip_tags(file, head, error))
        return false;
    *codec = memcmp(head, "OggS", 4) == 0   ? NULL
             : memcmp(head, "fLaC", 4) == 0 ? &flac_codec
             : riff_is_wav(head)            ? &wav_codec
                                            : &mp3_codec;
    if (*codec != &wav_codec)
        return true;
    riff_layout layout;
    if (!riff_read(file, &layout, error))
        return false;
    if (layout.encoding == RIFF_MP3) {
        file->start += layout.data_offset;
        file->end = file->start + layout.data_bytes;
        *codec = &mp3_codec;
    }
    return true;
}

static void close_codec(sound_decoder *decoder) {
    if (decoder->state)
        decoder->codec->close(decoder->state);
    free(decoder->state);
    decoder->state = NULL;
    decoder->position = decoder->pending_bytes = 0;
}

static bool open_codec(sound_decoder *decoder, bool may_seek, media_info *info, error *error) {
    close_codec(decoder);
    decoder->state = calloc(1, decoder->codec->state_bytes);
    if (!decoder->state)
        return fail_no_memory(error);
    decoder->file.may_seek = may_seek;
    decoder->file.input->position = decoder->file.start;
    if (decoder->codec->open(decoder->state, &decoder->file, info, error))
        return true;
    close_codec(decoder);
    return false;
}

static bool check_shape(const media_info *info, uint64_t file_bytes, error *error) {
    if (info->channels == 0 || info->rate_hz == 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it declares %u channels at %u Hz",
                    info->channels, info->rate_hz);
    if (info->channels > MOST_CHANNELS)
        return FAIL(error, ASSETD_LIMIT, "has %u channels, and the limit is %d", info->channels,
                    MOST_CHANNELS);
    if (info->frames / MOST_FRAMES_PER_BYTE > file_bytes)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it declares %" PRIu64 " frames, which %" PRIu64
                    " bytes cannot hold",
                    info->frames, file_bytes);
    return true;
}

static bool probe(media_input *input, media_info *info, error *error) {
    sound_decoder decoder = {.file = {.input = input, .end = input->size_bytes}};
    info->heap_bytes = CODEC_HEAP_BYTES;
    if (!find_sound(&decoder.file, &decoder.codec, error) ||
        (!decoder.codec && !ogg_check(&decoder.file, &decoder.codec, &info->heap_bytes, error)) ||
        !open_codec(&decoder, true, info, error))
        return false;
    close_codec(&decoder);
    info->format = &decoder.codec->format;
    return check_shape(info, input->size_bytes, error);
}

const media_format sound_format = {
    .name = "sound", .kind = MEDIA_SOUND, .matches = matches, .probe = probe};

void *sound_open(media_task *task, error *error) {
    sound_file file = {.input = task->input, .end = task->input->size_bytes};
    const sound_codec *found;
    if (!find_sound(&file, &found, error))
        return NULL;
    sound_decoder *decoder = malloc(sizeof *decoder);
    if (decoder)
        *decoder = (sound_decoder){.task = task,
                                   .codec = CONTAINER_OF(task->info.format, sound_codec, format),
                                   .file = file};
    else
        fail_no_memory(error);
    return decoder;
}

void sound_close(void *decoder) {
    close_codec(decoder);
    free(decoder);
}

static uint64_t frame_bytes(const sound_decoder *decoder) {
    return decoder->task->info.channels * sizeof(int16_t);
}

static bool reopen_codec(sound_decoder *decoder, bool may_seek, error *error) {
    const media_info *probed = &decoder->task->info;
    media_info found = *probed;
    if (!open_codec(decoder, may_seek, &found, error))
        return false;
    if (found.channels == probed->channels && found.rate_hz == probed->rate_hz)
        return true;
    close_codec(decoder);
    return FAIL(error, ASSETD_IO, "changed while it was being loaded; ask for it again");
}

static bool decode_block(sound_decoder *decoder, error *error) {
    sound_block block = {0};
    if (!decoder->codec->read(decoder->state, &block, error))
        return false;
    if (block.at_end)
        return FAIL(error, ASSETD_DAMAGED,
                    "is damaged: it ends after %" PRIu64 " of its %" PRIu64 " frames",
                    decoder->position / frame_bytes(decoder), decoder->task->info.frames);
    decoder->block = (const uint8_t *)block.samples;
    decoder->block_bytes = decoder->pending_bytes = (size_t)(block.frames * frame_bytes(decoder));
    return true;
}

static void use_pending(sound_decoder *decoder, uint64_t size_bytes) {
    decoder->pending_bytes -= (size_t)size_bytes;
    decoder->position += size_bytes;
}

sound_distance sound_distance_to(const void *opened, uint64_t offset_bytes) {
    const sound_decoder *decoder = opened;
    uint64_t near_bytes = NEAR_FRAMES * frame_bytes(decoder);
    if (decoder->state && offset_bytes >= decoder->position &&
        offset_bytes <= MAX(decoder->position + near_bytes, decoder->jump_target))
        return SOUND_NEAR;
    return offset_bytes <= near_bytes ? SOUND_NEAR_START : SOUND_FAR;
}

bool sound_jump(void *opened, error *error) {
    sound_decoder *decoder = opened;
    uint64_t frame = decoder->task->offset_bytes / frame_bytes(decoder);
    bool far = sound_distance_to(decoder, decoder->task->offset_bytes) == SOUND_FAR;
    if (!(far && decoder->state && decoder->file.may_seek) && !reopen_codec(decoder, far, error))
        return false;
    decoder->jump_target = decoder->task->offset_bytes;
    if (!far)
        return true;
    frame -= MIN(frame, decoder->codec->preroll_frames);
    if (!decoder->codec->seek(decoder->state, &frame, error))
        return false;
    decoder->position = frame * frame_bytes(decoder);
    decoder->pending_bytes = 0;
    return true;
}

media_result sound_step(void *opened, error *error) {
    sound_decoder *decoder = opened;
    media_task *task = decoder->task;
    uint64_t next_bytes = task->offset_bytes + task->done_bytes;
    if (task->done_bytes == task->size_bytes)
        return MEDIA_DONE;
    if (sound_distance_to(decoder, next_bytes) != SOUND_NEAR)
        return sound_jump(decoder, error) ? MEDIA_MORE : MEDIA_FAILED;
    if (decoder->pending_bytes == 0 && !decode_block(decoder, error))
        return MEDIA_FAILED;
    use_pending(decoder, MIN(decoder->pending_bytes, next_bytes - decoder->position));
    size_t size_bytes = (size_t)MIN(MIN(decoder->pending_bytes, MEDIA_STEP_BYTES),
                                    task->size_bytes - task->done_bytes);
    if (size_bytes > 0)
        memcpy(task->out + task->done_bytes,
               decoder->block + decoder->block_bytes - decoder->pending_bytes, size_bytes);
    use_pending(decoder, size_bytes);
    task->done_bytes += size_bytes;
    return task->done_bytes == task->size_bytes ? MEDIA_DONE : MEDIA_MORE;
}
