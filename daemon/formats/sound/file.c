#include "formats/sound/file.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>

size_t sound_file_read(sound_file *file, void *out, size_t size_bytes) {
    uint64_t left_bytes = file->end - MIN(file->input->position, file->end);
    return media_read(file->input, out, (size_t)MIN(size_bytes, left_bytes));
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
