#include "base/array.h"
#include "index/format.h"
#include "mounts/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct writer {
    int file;
    uint64_t end;
    int code; /* of the first failure */
} writer;

static void write_at(writer *writer, const void *bytes, size_t size_bytes, uint64_t offset) {
    for (size_t done_bytes = 0; done_bytes < size_bytes && !writer->code;) {
        ssize_t wrote = pwrite(writer->file, (const char *)bytes + done_bytes,
                               size_bytes - done_bytes, (off_t)(offset + done_bytes));
        if (wrote >= 0)
            done_bytes += (size_t)wrote;
        else if (errno != EINTR)
            writer->code = errno;
    }
}

/* Returns where the bytes went. */
static uint64_t append(writer *writer, const void *bytes, size_t size_bytes) {
    uint64_t offset = roundup(writer->end, UINT64_C(8));
    write_at(writer, bytes, size_bytes, offset);
    writer->end = offset + size_bytes;
    return offset;
}

static index_mount append_mount(writer *writer, const mount *mount) {
    index_mount added = {.kind = INDEX_UNWATCHED};
    added.spec_offset = append(writer, mount->spec, strlen(mount->spec) + 1);
    added.prefix_offset = append(writer, mount->prefix, strlen(mount->prefix) + 1);
    struct stat status;
    if (!mount_is_zip(mount) && !mount->is_frozen) {
        const char *folder = mount->origin->real_path->text;
        added.folder_offset = append(writer, folder, strlen(folder) + 1);
        added.folder_inode = fstat(mount->origin->descriptor, &status) == 0 ? status.st_ino : 0;
    }
    if (mount_is_unwatched(mount))
        return added;
    const tree *tree = &mount->tree->view;
    added.kind = mount_is_zip(mount) ? INDEX_ZIP : INDEX_WATCHED;
    added.node_bytes = tree->node_bytes;
    added.nodes_offset = append(writer, tree->nodes, tree->node_bytes);
    added.slot_count = tree->slot_count;
    added.slots_offset = append(writer, tree->slots, tree->slot_count * sizeof(tree_slot));
    return added;
}

static void write_index(writer *writer, const catalog *catalog) {
    index_header header = {.format = INDEX_FORMAT,
                           .mount_count = (uint32_t)catalog->count,
                           .seed = asset_path_seed(),
                           .ignore_case = catalog->options.ignore_case,
                           .folds_accents = asset_path_folds_accents()};
    append(writer, &header, sizeof header);
    writer->end += catalog->count * sizeof(index_mount);
    for (size_t i = 0; i < catalog->count; i++) {
        index_mount added = append_mount(writer, catalog->layers[i].mount);
        write_at(writer, &added, sizeof added, sizeof header + i * sizeof added);
    }
    append(writer, "", 1);
}

/* The seals alone keep it from changing, so without /proc the first descriptor will do. */
static int reopen_read_only(int file) {
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int reopened = open(path, O_RDONLY | O_CLOEXEC);
    if (reopened < 0)
        return file;
    close(file);
    return reopened;
}

int catalog_share(const catalog *catalog, uint64_t *size_bytes, error *error) {
    *size_bytes = 0;
    writer writer = {.file = memfd_create("index-of-assetd", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    writer.code = writer.file < 0 ? errno : 0;
    write_index(&writer, catalog);
    if (!writer.code && fcntl(writer.file, F_ADD_SEALS,
                              F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        writer.code = errno;
    if (!writer.code) {
        *size_bytes = writer.end;
        return reopen_read_only(writer.file);
    }
    error_set(error, status_of_errno(writer.code), "cannot share the index with clients: %s",
              strerror(writer.code));
    if (writer.file >= 0)
        close(writer.file);
    return -1;
}
