#include "mounts/kept_list.h"

#include "mounts/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARK UINT64_C(0x7473696c7470656b) /* "keptlist" */
#define FOLDER_BYTES UINT64_MAX
enum { SEALS = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW, MOST_BYTES = 1 << 30 };
enum { NODE_BYTES_PER_BYTE = 8, SPARE_NODE_BYTES = 1 << 20 };

typedef struct list_header {
    uint64_t mark, version;
} list_header;

typedef struct listed_file {
    uint64_t version, size_bytes;
} listed_file;

static origin *as_origin(int descriptor) {
    return origin_of_descriptor("the kept version", descriptor);
}

origin *kept_list_take(int descriptor) {
    list_header header;
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    /* Reading a hole would take memory from the daemon, and none from the client. */
    bool is_list = seals >= 0 && (seals & SEALS) == SEALS && fstat(descriptor, &status) == 0 &&
                   status.st_blocks * S_BLKSIZE >= status.st_size &&
                   pread(descriptor, &header, sizeof header, 0) == sizeof header &&
                   header.mark == MARK;
    return is_list ? as_origin(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) : NULL;
}

static bool add_file(void *bytes, const entry *entry, error *error) {
    listed_file file = {entry->version, entry->origin ? entry->size_bytes : FOLDER_BYTES};
    return (buffer_add(bytes, &file, sizeof file) &&
            buffer_add(bytes, entry->path, strlen(entry->path) + 1)) ||
           fail_no_memory(error);
}

static bool fail_system(error *error) {
    return FAIL(error, status_of_errno(errno), "cannot list the files to keep: %s",
                strerror(errno));
}

static bool seal(const buffer *bytes, origin **list, error *error) {
    *list = as_origin(memfd_create("kept-by-assetd", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    return (*list &&
            write((*list)->descriptor, bytes->data, bytes->size_bytes) ==
                (ssize_t)bytes->size_bytes &&
            fcntl((*list)->descriptor, F_ADD_SEALS, SEALS | F_SEAL_SEAL) == 0) ||
           fail_system(error);
}

static bool write_list(const catalog *catalog, origin **list, uint64_t *version, error *error) {
    buffer bytes = {0};
    lookup lookup = {.catalog = catalog, .with_finder_files = true};
    bool done = (buffer_add(&bytes, &(list_header){MARK, *version}, sizeof(list_header)) ||
                 fail_no_memory(error)) &&
                catalog_match(&lookup, "**", true, add_file, &bytes, error) &&
                seal(&bytes, list, error);
    if (done)
        *version = hash_bytes(bytes.data, bytes.size_bytes);
    buffer_free(&bytes);
    return done;
}

/* `to` has the mounts of `from` with no files, and below them one for the files that are gone. A
 * file counts in any mount that has it, so a patch that only hides it loses nothing. */
static bool restore_file(catalog *to, const catalog *from, const char *path, listed_file file,
                         error *error) {
    tree_node like = {.size_bytes = file.size_bytes, .version = file.version, .flaw = FLAW_GONE};
    bool is_folder = file.size_bytes == FOLDER_BYTES;
    size_t at = is_folder ? 0 : from->count;
    for (; at > 0; at--) {
        const mount *old = from->layers[at - 1].mount;
        const tree_node *found = owned_tree_find(old->tree, path);
        if (found && found->is_file && mount_entry(old, found).version == file.version) {
            like = *found;
            break;
        }
    }
    const mount *mount = to->layers[at].mount;
    tree_node *node = mount_add(mount, mount->tree, path, is_folder, error);
    if (node && !is_folder)
        owned_tree_copy_facts(node, &like);
    return node != NULL;
}

static bool restore_files(catalog *to, const catalog *from, const char *at, const char *end,
                          error *error) {
    /* A true list names each folder. One deep path alone would make a node for every level. */
    size_t most_node_bytes = (size_t)(end - at) * NODE_BYTES_PER_BYTE + SPARE_NODE_BYTES;
    for (listed_file file; at < end; at += strlen(at) + 1) {
        asset_path path;
        if ((size_t)(end - at) <= sizeof file || end[-1] != '\0')
            return FAIL(error, ASSETD_PROTOCOL, "the list of kept files is cut short");
        memcpy(&file, at, sizeof file);
        at += sizeof file;
        if (!asset_path_clean(path, at, error) ||
            !(*path || FAIL(error, ASSETD_PROTOCOL, "a kept file has no name")) ||
            !restore_file(to, from, path, file, error))
            return false;
        if (to->layers[0].mount->tree->view.node_bytes > most_node_bytes)
            return FAIL(error, ASSETD_PROTOCOL, "the list of kept files leaves out their folders");
    }
    for (size_t i = 0; i < to->count; i++)
        owned_tree_seal(to->layers[i].mount->tree);
    return true;
}

static bool restore(catalog *catalog, origin *list, const char *start, const char *end,
                    error *error) {
    struct catalog *old = catalog_copy(catalog);
    bool done = (old || fail_no_memory(error)) &&
                catalog_insert(catalog, mount_empty("", "", list, &catalog->options, error), 0,
                               &(uint32_t){0}, error);
    for (size_t i = 0; done && i < old->count; i++) {
        mount *full = old->layers[i].mount;
        mount *empty = mount_empty(full->spec, full->prefix, full->origin, &full->options, error);
        if ((done = empty != NULL)) {
            mount_release(full);
            catalog->layers[i + 1].mount = empty;
        }
    }
    done = done && restore_files(catalog, old, start, end, error);
    catalog_destroy(old);
    return done;
}

bool kept_list_settle(catalog *catalog, origin **list, uint64_t *version, error *error) {
    if (!*list)
        return write_list(catalog, list, version, error);
    if ((*list)->opened.st_size > MOST_BYTES)
        return FAIL(error, ASSETD_LIMIT, "the list of kept files is past the limit of 1 GiB");
    size_t size_bytes = (size_t)(*list)->opened.st_size;
    list_header *header = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, (*list)->descriptor, 0);
    if (header == MAP_FAILED)
        return fail_system(error);
    bool done = header->version == *version ||
                restore(catalog, *list, (char *)(header + 1), (char *)header + size_bytes, error);
    if (done)
        *version = hash_bytes(header, size_bytes);
    munmap(header, size_bytes);
    return done;
}
