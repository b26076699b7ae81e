/* The part of an input that a sound library sees as its file: what follows the tags, or what a
 * container holds. */
#ifndef FORMATS_SOUND_FILE_H
#define FORMATS_SOUND_FILE_H

#include "formats/common/input.h"

enum { MOST_CHANNELS = 32 };

typedef struct sound_file {
    media_input *input;
    uint64_t start, end; /* in the input */

    /* What its codec has learned. */
    uint32_t channels, rate_hz;
    uint64_t loop_start, loop_end, loop_frames; /* each is 0 unless the file gives it */
    bool is_cut;                                /* known once all of it is read */
} sound_file;

static inline uint64_t sound_file_size_bytes(const sound_file *file) {
    return file->end - file->start;
}

static inline uint64_t sound_file_tell(const sound_file *file) {
    return file->input->position - file->start;
}

/* Returns less than `size_bytes` only at the end. Clears errno, which other tasks may have set. */
size_t sound_file_read(sound_file *file, void *out, size_t size_bytes);

/* Moves to `offset` first. */
size_t sound_file_read_at(sound_file *file, uint64_t offset, void *out, size_t size_bytes);

/* As lseek. */
int64_t sound_file_seek(sound_file *file, int64_t offset, int whence);

/* Fails if an earlier part of the file had another format. */
bool sound_file_set_format(sound_file *file, uint32_t channels, uint32_t rate_hz, error *error);

/* Takes a loop point from a Vorbis comment, if it has one. The format must be set. */
void sound_file_take_tag(sound_file *file, const char *tag);

/* Reports damage near the place that was read last. Is false. */
bool sound_file_fail(const sound_file *file, const char *cause, error *error);

#endif
