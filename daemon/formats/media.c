#include "formats/media.h"

#include "formats/sound/sound.h"

#include "formats/image/formats.h"

#include <inttypes.h>

/* A format with a weak signature comes after those with a strong one. */
static const media_format *const formats[] = {
    &sound_format, &png_format, &jpeg_format, &bmp_format, &tga_format, NULL,
};

static const media_format *format_of(media_kind kind, const uint8_t *head) {
    for (const media_format *const *format = formats; *format; format++)
        if ((*format)->kind == kind && (*format)->matches(head))
            return *format;
    return NULL;
}

static bool work_out_size(media_info *info, error *error) {
    bool image = info->format->kind == MEDIA_IMAGE;
    uint64_t count = image ? (uint64_t)info->width * info->height : info->frames;
    uint64_t each_bytes = image ? 4 : info->channels * sizeof(int16_t);
    if (__builtin_mul_overflow(count, each_bytes, &info->size_bytes))
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it declares an impossible size");
    if (info->heap_bytes > MEDIA_MOST_HEAP_BYTES)
        return FAIL(error, ASSETD_LIMIT,
                    "needs %" PRIu64 " MiB of working memory to decode, and the limit is %d MiB",
                    info->heap_bytes >> 20, MEDIA_MOST_HEAP_BYTES >> 20);
    return true;
}

bool media_probe(media_kind kind, media_input *input, media_info *info, error *error) {
    uint8_t head[MEDIA_HEAD_BYTES] = {0};
    input->position = 0;
    media_read(input, head, sizeof head);
    input->position = 0;
    *info = (media_info){.format = format_of(kind, head)};
    if (!info->format)
        return FAIL(error, ASSETD_UNSUPPORTED, "is not %s",
                    kind == MEDIA_IMAGE ? "a PNG, JPEG, TGA or BMP image"
                                        : "an Ogg Vorbis, Opus, FLAC, MP3 or WAV sound");
    return info->format->probe(input, info, error) && work_out_size(info, error);
}

bool media_decode(media_task *task, error *error) {
    const media_format *format = task->info.format;
    task->input->position = 0;
    void *decoder = format->open(task, error);
    if (!decoder)
        return false;
    media_result result = MEDIA_MORE;
    while (result == MEDIA_MORE)
        result = format->step(decoder, error);
    format->close(decoder);
    return result == MEDIA_DONE;
}
