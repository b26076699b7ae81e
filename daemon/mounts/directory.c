#include "mounts/directory.h"

#include "base/stopwatch.h"
#include "files/loose.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* File times move in steps, so a folder changed this recently may change again unnoticed. Some
 * file systems count whole seconds, or pairs of them. */
#define FINE_STEP_NS (20 * NS_PER_MS)
#define COARSE_STEP_NS (2 * NS_PER_S)
/* To ask every file of a new mount for its writers would slow the scan. */
#define SAVE_NS (60 * NS_PER_S)

typedef struct scan {
    mount *mount;
    owned_tree *tree;
    const directory_observer *observer;
    bool first;   /* the mount is being opened */
    bool shallow; /* leave unread the folders below that were read before */
    size_t linked_folders;
    error *error;
} scan;

const char *directory_name(const mount *mount, const char *path) {
    size_t length = strlen(mount->prefix);
    if (length == 0)
        return path;
    if (strncmp(path, mount->prefix, length) != 0)
        return NULL;
    return path[length] == '/' ? path + length + 1 : path[length] ? NULL : "";
}

static void drop(owned_tree *tree, tree_node *node) {
    if (!node)
        return;
    owned_tree_drop_file(tree, node);
    owned_tree_drop_folder(tree, node);
}

static bool holds(const tree_node *node, const struct stat *status) {
    return node && node->is_file && node->version == version_of_file(status);
}

/* On disk a name is a file or a folder, so it stops being the other. */
static tree_node *put(const scan *scan, const char *path, bool is_folder) {
    tree_node *node = mount_add(scan->mount, scan->tree, path, is_folder, scan->error);
    if (node && is_folder)
        owned_tree_drop_file(scan->tree, node);
    else if (node)
        owned_tree_drop_folder(scan->tree, node);
    return node;
}

/* The kernel's device numbers have 32 bits. */
void directory_describe(tree_node *node, const struct stat *status) {
    node->device = (uint32_t)status->st_dev;
    node->inode = status->st_ino;
    node->modified_s = tree_time(status->st_mtim.tv_sec);
    if (!S_ISREG(status->st_mode))
        return;
    node->size_bytes = (uint64_t)status->st_size;
    node->version = version_of_file(status);
}

static writers writers_at(const mount *mount, const char *path) {
    return writers_of(loose_open(mount->origin, directory_name(mount, path), O_RDONLY));
}

/* A name that cannot be served is noted, and the scan goes on. Running out of something ends it. */
static bool skip(scan *scan, const char *path, int code) {
    mount *mount = scan->mount;
    const char *name = directory_name(mount, path);
    if (!loose_is_absent(code) && code != EXDEV && code != EACCES && code != EPERM)
        return loose_fail(mount->origin, name, code, scan->error);
    if (*name)
        drop(scan->tree, owned_tree_find(scan->tree, path));
    if (!scan->first || (loose_is_absent(code) && code != ENAMETOOLONG))
        return true;
    loose_fail(mount->origin, name, code, scan->error);
    return mount_leave_out(mount, scan->error, scan->error);
}

static bool is_unsettled(const scan *scan, const char *path) {
    return scan->observer && scan->observer->is_unsettled(scan->observer->user, path);
}

static bool follow(const scan *scan, const char *path, bool is_link) {
    return !scan->observer ||
           scan->observer->follow(scan->observer->user, path, is_link, scan->error);
}

static uint64_t age_ns(const struct stat *status) {
    uint64_t changed_ns =
        (uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
    return stopwatch_read(CLOCK_REALTIME) - changed_ns;
}

static bool scan_file(scan *scan, const char *path, const struct stat *status) {
    if (scan->observer &&
        (holds(owned_tree_find(scan->tree, path), status) || is_unsettled(scan, path)))
        return true;
    if (scan->observer && writers_at(scan->mount, path) == WRITERS_SOME) {
        scan->observer->await_writer(scan->observer->user, path);
        return true;
    }
    tree_node *node = put(scan, path, false);
    if (!node)
        return false;
    scan->tree->changed |= !holds(node, status);
    directory_describe(node, status);
    /* A new mount has no older version to serve during a save. With a version that the disk does
     * not have, loads fail until the watch hears that the save is finished. */
    if (scan->first && scan->mount->options.watched && age_ns(status) < SAVE_NS &&
        writers_at(scan->mount, path) == WRITERS_SOME)
        node->version = ~node->version;
    return true;
}

static bool read_folder(scan *scan, const char *path);

/* A link to a folder above would never end, and adds nothing. */
static bool is_loop(const scan *scan, const char *path, const struct stat *status) {
    asset_path above;
    memcpy(above, path, strlen(path) + 1);
    while (strlen(above) > strlen(scan->mount->prefix)) {
        char *slash = strrchr(above, '/');
        *(slash ? slash : above) = '\0';
        const tree_node *node = owned_tree_find(scan->tree, above);
        if (node && node->is_folder && node->inode == status->st_ino &&
            node->device == (uint32_t)status->st_dev)
            return true;
    }
    return false;
}

static bool scan_folder(scan *scan, const char *path, const struct stat *status, bool is_link) {
    if (is_link && ++scan->linked_folders > CONTENT_LINKED_FOLDERS)
        return FAIL(scan->error, ASSETD_LIMIT,
                    "%s: reaches folders through more than the limit of %d symbolic links",
                    scan->mount->location, CONTENT_LINKED_FOLDERS);
    if (is_loop(scan, path, status))
        return skip(scan, path, ELOOP);
    const tree_node *known = owned_tree_find(scan->tree, path);
    return (scan->shallow && known && known->is_folder) ||
           (put(scan, path, true) && read_folder(scan, path));
}

/* `name` leads to `path` from the open folder. */
static bool scan_path(scan *scan, const char *path, int folder, const char *name) {
    mount *mount = scan->mount;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return skip(scan, path, errno);
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && !follow(scan, path, true))
        return false;
    if (is_link && !loose_stat(mount->origin, directory_name(mount, path), &status))
        return skip(scan, path, errno);
    if (S_ISDIR(status.st_mode))
        return scan_folder(scan, path, &status, is_link);
    return S_ISREG(status.st_mode) ? scan_file(scan, path, &status) : skip(scan, path, ENOENT);
}

static bool scan_child(scan *scan, const char *parent, int folder, const struct dirent *child) {
    mount *mount = scan->mount;
    if (strcmp(child->d_name, ".") == 0 || strcmp(child->d_name, "..") == 0)
        return true;
    asset_path path;
    memcpy(path, parent, strlen(parent) + 1);
    const char *cause = asset_path_append(path, child->d_name, NULL);
    if (cause) {
        const char *name = directory_name(mount, parent);
        error_set(scan->error, ASSETD_INVALID, "%s: the name \"%.300s%s%s\" %s", mount->location,
                  name, *name ? "/" : "", child->d_name, cause);
        return !scan->first || mount_leave_out(mount, scan->error, scan->error);
    }
    /* Without a watch, a file's size and version wait until it is asked for. */
    bool done = child->d_type == DT_REG && !mount->options.watched
                    ? put(scan, path, false) != NULL
                    : scan_path(scan, path, folder, child->d_name);
    tree_node *node = scan->first ? NULL : owned_tree_find(scan->tree, path);
    if (node)
        node->seen = true;
    return done;
}

static uint64_t trusted_version(const struct stat *status) {
    uint64_t step_ns = status->st_ctim.tv_nsec ? FINE_STEP_NS : COARSE_STEP_NS;
    return age_ns(status) < step_ns ? 0 : version_of_file(status);
}

static bool read_children(scan *scan, const char *path, DIR *listing) {
    owned_tree *tree = scan->tree;
    const tree_node *folder = owned_tree_find(tree, path);
    for (size_t i = 0; i < folder->child_count; i++)
        owned_tree_child(tree, folder, i)->seen = false;
    for (;;) {
        errno = 0;
        const struct dirent *child = readdir(listing);
        if (!child)
            break;
        if (!scan_child(scan, path, dirfd(listing), child))
            return false;
    }
    if (errno != 0)
        return skip(scan, path, errno);
    folder = owned_tree_find(tree, path);
    for (size_t i = 0; i < folder->child_count && !scan->first; i++) {
        tree_node *child = owned_tree_child(tree, folder, i);
        if (!child->seen && !is_unsettled(scan, child->path))
            drop(tree, child);
    }
    return true;
}

/* `path` is a folder of the tree, and is not stored in the tree, where it could move. */
static bool read_folder(scan *scan, const char *path) {
    const mount *mount = scan->mount;
    if (!follow(scan, path, false))
        return false;
    int file = loose_open(mount->origin, directory_name(mount, path), O_RDONLY | O_DIRECTORY);
    if (file < 0)
        return skip(scan, path, errno);
    struct stat status;
    DIR *listing = fstat(file, &status) == 0 ? fdopendir(file) : NULL;
    if (!listing) {
        int code = errno;
        close(file);
        return skip(scan, path, code);
    }
    uint64_t version = trusted_version(&status);
    directory_describe(owned_tree_find(scan->tree, path), &status);
    bool done =
        is_loop(scan, path, &status) ? skip(scan, path, ELOOP) : read_children(scan, path, listing);
    tree_node *node = owned_tree_find(scan->tree, path);
    node->version = done && node->is_folder ? version : 0;
    closedir(listing);
    return done;
}

bool directory_index(mount *mount, error *error) {
    scan scan = {.mount = mount, .tree = mount->tree, .first = true, .error = error};
    return read_folder(&scan, mount->prefix);
}

bool directory_reread(mount *mount, owned_tree *tree, const char *folder, error *error) {
    scan scan = {.mount = mount, .tree = tree, .shallow = true, .error = error};
    const tree_node *node = owned_tree_find(tree, folder);
    return !node || !node->is_folder || read_folder(&scan, folder);
}

bool directory_update(mount *mount, const char *path, const directory_observer *observer,
                      error *error) {
    scan scan = {.mount = mount, .tree = mount->tree, .observer = observer, .error = error};
    const char *name = directory_name(mount, path);
    if (!*name)
        return read_folder(&scan, path);
    const char *slash = strrchr(name, '/');
    asset_path parent = "";
    if (slash)
        memcpy(parent, name, (size_t)(slash - name));
    int folder = loose_open(mount->origin, parent, O_PATH | O_DIRECTORY);
    if (folder < 0)
        return skip(&scan, path, errno);
    bool done = scan_path(&scan, path, folder, slash ? slash + 1 : name);
    close(folder);
    return done;
}
