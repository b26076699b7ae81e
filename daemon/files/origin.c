#include "files/origin.h"

#include "base/array.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

static void (*_Atomic chosen_closer)(int descriptor);

void origin_close_with(void (*closer)(int descriptor)) {
    chosen_closer = closer;
}

static origin *create(const char *name) {
    origin *origin = calloc(1, sizeof *origin + strlen(name) + 1);
    if (!origin)
        return NULL;
    origin->ref_count = 1;
    origin->descriptor = -1;
    origin->doubts = -1;
    origin->name = memcpy(origin + 1, name, strlen(name) + 1);
    return origin;
}

origin *origin_retain(origin *origin) {
    if (origin)
        origin->ref_count++;
    return origin;
}

void entry_keep(entry *entry, char *path) {
    entry->path = memcpy(path, entry->path, strlen(entry->path) + 1);
    origin_retain(entry->origin);
}

void origin_release(origin *origin) {
    if (!origin || --origin->ref_count > 0)
        return;
    void (*closer)(int descriptor) = chosen_closer;
    if (origin->descriptor >= 0 && closer)
        closer(origin->descriptor);
    else if (origin->descriptor >= 0)
        close(origin->descriptor);
    free(origin->roots);
    if (origin->doubts >= 0)
        close(origin->doubts);
    for (real_path *older, *at = origin->real_path; at; at = older) {
        older = at->older;
        free(at);
    }
    free(origin->bytes);
    free(origin->pixels);
    table_free_with(&origin->checks, free);
    free(origin);
}

assetd_status status_of_errno(int code) {
    return code == ENOENT ? ASSETD_NOT_FOUND : code == ENOMEM ? ASSETD_NO_MEMORY : ASSETD_IO;
}

static bool fail_to_open(const char *path, error *error) {
    if (errno == EXDEV)
        return roots_deny(path, error);
    return FAIL(error, status_of_errno(errno), "%s: cannot open it: %s", path, strerror(errno));
}

static bool is_local(int descriptor) {
    enum { ZFS = 0x2fc12fc1, NTFS3 = 0x7366746e };
    static const uint32_t types[] = {EXT4_SUPER_MAGIC,
                                     XFS_SUPER_MAGIC,
                                     BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,
                                     TMPFS_MAGIC,
                                     RAMFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC,
                                     SQUASHFS_MAGIC,
                                     EROFS_SUPER_MAGIC_V1,
                                     MSDOS_SUPER_MAGIC,
                                     ZFS,
                                     NTFS3};
    struct statfs system;
    if (fstatfs(descriptor, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] == (uint32_t)system.f_type)
            return true;
    return false;
}

static bool note_real_path(origin *origin) {
    char text[PATH_MAX];
    real_path *newest = origin->real_path;
    if (!realpath(origin->name, text))
        return false;
    if (newest && strcmp(newest->text, text) == 0)
        return true;
    real_path *added = malloc(sizeof *added + strlen(text) + 1);
    if (!added)
        return false;
    memcpy(added->text, text, strlen(text) + 1);
    do
        added->older = newest;
    while (!atomic_compare_exchange_weak(&origin->real_path, &newest, added));
    return true;
}

bool origin_is_removed(const origin *origin) {
    struct stat status;
    return fstat(origin->descriptor, &status) == 0 ? status.st_nlink == 0 : errno == ESTALE;
}

/* dup3 changes what the descriptor means in one step. */
bool origin_reopen_directory(origin *origin) {
    int directory = roots_open(origin->roots, origin->name, O_RDONLY | O_DIRECTORY);
    if (directory < 0)
        return false;
    origin->is_local = origin->is_local && is_local(directory);
    bool done = note_real_path(origin) && dup3(directory, origin->descriptor, O_CLOEXEC) >= 0;
    close(directory);
    return done;
}

static bool open_path(origin *origin, const char *path, error *error) {
    struct stat *status = &origin->opened;
    if (!stat_within(origin->roots, path, status))
        return fail_to_open(path, error);
    if (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode))
        return FAIL(error, ASSETD_INVALID, "%s: is neither a directory nor a zip file", path);
    origin->descriptor = open_waiting(origin->roots, path);
    if (origin->descriptor < 0 || fstat(origin->descriptor, status) != 0)
        return fail_to_open(path, error);
    origin->kind = S_ISDIR(status->st_mode) ? ORIGIN_DIRECTORY : ORIGIN_ZIP;
    origin->opened_version = version_of_file(status);
    if (origin->kind == ORIGIN_ZIP)
        return true;
    origin->is_local = is_local(origin->descriptor);
    return note_real_path(origin) || fail_to_open(path, error);
}

origin *origin_open(const char *path, const roots *roots, size_t prefix_bytes, bool follow_links,
                    error *error) {
    origin *origin = create(path);
    if (!origin || (roots && !(origin->roots = roots_copy(roots)))) {
        origin_release(origin);
        fail_no_memory(error);
        return NULL;
    }
    origin->prefix_bytes = prefix_bytes;
    origin->follow_links = follow_links;
    if (open_path(origin, path, error))
        return origin;
    origin_release(origin);
    return NULL;
}

origin *origin_of_descriptor(const char *name, int descriptor) {
    origin *origin = descriptor >= 0 ? create(name) : NULL;
    if (origin)
        fstat(origin->descriptor = descriptor, &origin->opened);
    else if (descriptor >= 0)
        close(descriptor);
    return origin;
}

bool entry_from_memory(entry *entry, const char *path, void *bytes, size_t size_bytes,
                       error *error) {
    static _Atomic uint64_t serial;
    origin *origin = create(path);
    if (!origin) {
        free(bytes);
        return fail_no_memory(error);
    }
    origin->kind = ORIGIN_MEMORY;
    origin->bytes = bytes;
    *entry = (struct entry){.path = origin->name,
                            .origin = origin,
                            .size_bytes = size_bytes,
                            .stored_bytes = size_bytes,
                            .file_version = ++serial,
                            .version = hash_bytes(bytes, size_bytes)};
    return true;
}

ssize_t read_fully_at(int descriptor, void *out, size_t size_bytes, uint64_t offset) {
    size_t done_bytes = 0;
    while (done_bytes < size_bytes) {
        ssize_t got = pread(descriptor, (char *)out + done_bytes, size_bytes - done_bytes,
                            (off_t)(offset + done_bytes));
        if (got == 0)
            break;
        if (got > 0)
            done_bytes += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done_bytes;
}
