#include "formats/sound/codec.h"

#include "base/array.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t sound_file_read(sound_file *file, void *out, size_t size_bytes) {
    uint64_t left_bytes = file->end - MIN(file->input->position, file->end);
    size_t got_bytes = media_read(file->input, out, (size_t)MIN(size_bytes, left_bytes));
    errno = 0;
    return got_bytes;
}

size_t sound_file_read_at(sound_file *file, uint64_t offset, void *out, size_t size_bytes) {
    file->input->position = file->start + offset;
    return sound_file_read(file, out, size_bytes);
}

int64_t sound_file_seek(sound_file *file, int64_t offset, int whence) {
    uint64_t base = whence == SEEK_SET   ? 0
                    : whence == SEEK_CUR ? sound_file_tell(file)
                                         : sound_file_size_bytes(file);
    int64_t target;
    if (__builtin_add_overflow(base, offset, &target) || target < 0)
        return -1;
    file->input->position = file->start + (uint64_t)target;
    return target;
}

bool sound_file_fail(const sound_file *file, const char *cause, error *error) {
    return FAIL(error, ASSETD_DAMAGED, "is damaged before byte %" PRIu64 ": %s",
                MIN(file->input->position, file->end), cause);
}

bool sound_file_set_format(sound_file *file, uint32_t channels, uint32_t rate_hz, error *error) {
    if (channels == 0 || rate_hz == 0)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: it declares %u channels at %u Hz", channels,
                    rate_hz);
    if (channels > MOST_CHANNELS)
        return FAIL(error, ASSETD_LIMIT, "has %u channels, and the limit is %d", channels,
                    MOST_CHANNELS);
    if (file->channels && (channels != file->channels || rate_hz != file->rate_hz))
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "changes its rate or its channels part of the way through; split it, or "
                    "convert it to one rate");
    file->channels = channels;
    file->rate_hz = rate_hz;
    return true;
}

/* A number of frames, or a time such as 1:02.5. Anything else is 0. */
static uint64_t parse_frames(const char *text, uint32_t rate_hz) {
    char *end;
    double value = strtod(text, &end);
    while (*end == ':')
        value = value * 60 + strtod(end + 1, &end);
    value *= strpbrk(text, ":.") ? rate_hz : 1;
    return end[strspn(end, " \r\n")] == '\0' && value > 0 ? (uint64_t)round(MIN(value, 0x1p40)) : 0;
}

void sound_file_take_tag(sound_file *file, const char *tag) {
    if (!tag || strncasecmp(tag, "LOOP", 4) != 0)
        return;
    tag += tag[4] == '_' || tag[4] == '-' ? 5 : 4;
    uint64_t *point = strncasecmp(tag, "START=", 6) == 0    ? &file->loop_start
                      : strncasecmp(tag, "END=", 4) == 0    ? &file->loop_end
                      : strncasecmp(tag, "LENGTH=", 7) == 0 ? &file->loop_frames
                                                            : NULL;
    if (point)
        *point = parse_frames(strchr(tag, '=') + 1, file->rate_hz);
}
