/* Tells the states of a file on disk apart, in the same way in every process. */
#ifndef BASE_FILE_VERSION_H
#define BASE_FILE_VERSION_H

#include "base/table.h"

#include <sys/stat.h>

/* The half of a file's version that comes from its inode, its size and its mtime. `chmod` and a new
 * hard link leave it alone, but so does an edit that puts the size and the time back. */
static inline uint64_t file_identity(uint64_t file_version) {
    return file_version & ~(uint64_t)UINT32_MAX;
}

/* The other half comes from the ctime, so it differs after any change at all. */
static inline uint64_t version_of_file(const struct stat *status) {
    const uint64_t facts[] = {(uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec,
                              (uint64_t)status->st_size,        status->st_ino,
                              (uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec};
    return file_identity(hash_bytes(facts, 4 * sizeof *facts)) |
           (uint32_t)hash_bytes(facts, sizeof facts);
}

/* False too if this process cannot see the file, as in a container. */
static inline bool file_has_version(const char *path, uint64_t file_version) {
    struct stat status;
    return stat(path, &status) == 0 && version_of_file(&status) == file_version;
}

#endif
