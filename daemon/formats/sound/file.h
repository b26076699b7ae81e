/* The part of an input that a sound library sees as its file: what follows the tags, or what a
 * container holds. */
#ifndef FORMATS_SOUND_FILE_H
#define FORMATS_SOUND_FILE_H

#include "formats/common/format.h"

typedef struct sound_file {
    media_input *input;
    uint64_t start, end; /* in the input */
    /* If not, the library reads the file once, from its start, and need not learn its length. */
    bool may_seek;
} sound_file;

static inline uint64_t sound_file_size_bytes(const sound_file *file) {
    return file->end - file->start;
}

static inline uint64_t sound_file_tell(const sound_file *file) {
    return file->input->position - file->start;
}

/* Returns less than `size_bytes` only at the end. */
size_t sound_file_read(sound_file *file, void *out, size_t size_bytes);

/* Moves to `offset` first. */
size_t sound_file_read_at(sound_file *file, uint64_t offset, void *out, size_t size_bytes);

/* As lseek. */
int64_t sound_file_seek(sound_file *file, int64_t offset, int whence);

/* Reports damage near the place that was read last. Is false. */
bool sound_file_fail(const sound_file *file, const char *cause, error *error);

#endif
