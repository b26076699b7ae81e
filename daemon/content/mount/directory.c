#include "content/mount/directory.h"

#include "base/stopwatch.h"
#include "content/loose.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* File times move in steps, so a folder changed this recently may change again unnoticed. Some
 * file systems count whole seconds, or pairs of them. */
#define FINE_STEP_NS (20 * NS_PER_MS)
#define COARSE_STEP_NS (2 * NS_PER_S)

typedef struct scan {
    mount *mount;
    const directory_observer *observer;
    bool first;   /* the mount is being opened */
    bool shallow; /* leave the folders below unread */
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

static tree_node *node_at(const mount *mount, const char *path) {
    return tree_find(&mount->tree, tree_key_of(path));
}

static void drop(mount *mount, tree_node *node) {
    if (!tree_is_live(node))
        return;
    tree_drop_file(&mount->tree, node);
    tree_drop_folder(&mount->tree, node);
    mount->changed = true;
}

static bool holds(const tree_node *node, const struct stat *status) {
    return node && node->is_file && node->version == version_of_file(status);
}

/* On disk a name is a file or a folder, so it stops being the other. */
static tree_node *put(mount *mount, const char *path, bool is_folder, error *error) {
    size_t count = mount->tree.file_count + mount->tree.folder_count;
    tree_node *node = mount_add(mount, path, is_folder, error);
    mount->changed |= count != mount->tree.file_count + mount->tree.folder_count;
    if (node && is_folder)
        tree_drop_file(&mount->tree, node);
    else if (node)
        tree_drop_folder(&mount->tree, node);
    return node;
}

static bool put_status(mount *mount, const char *path, const struct stat *status, error *error) {
    tree_node *node = put(mount, path, S_ISDIR(status->st_mode), error);
    if (node && node->is_file && !holds(node, status)) {
        node->size_bytes = (uint64_t)status->st_size;
        node->version = version_of_file(status);
        mount->changed = true;
    }
    return node != NULL;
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
        drop(mount, node_at(mount, path));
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

static bool scan_file(scan *scan, const char *path, const struct stat *status) {
    mount *mount = scan->mount;
    if (scan->observer && (holds(node_at(mount, path), status) || is_unsettled(scan, path) ||
                           writers_at(mount, path) == WRITERS_SOME))
        return true;
    return put_status(mount, path, status, scan->error);
}

static bool read_folder(scan *scan, tree_node *node);

/* A link to a folder above would never end, and adds nothing. */
static bool is_loop(const mount *mount, const tree_node *node, const struct stat *status) {
    uint64_t identity = node->folder->identity = identity_of_file(status);
    if (!*directory_name(mount, node->path))
        return false;
    while ((node = node->folder->parent))
        if (node->folder->identity == identity)
            return true;
    return false;
}

static bool scan_folder(scan *scan, const char *path, const struct stat *status, bool is_link) {
    mount *mount = scan->mount;
    if (is_link && ++scan->linked_folders > CONTENT_LINKED_FOLDERS)
        return FAIL(scan->error, ASSETD_LIMIT,
                    "%s: reaches folders through more than the limit of %d symbolic links",
                    mount->location, CONTENT_LINKED_FOLDERS);
    bool changed = mount->changed;
    bool was_live = tree_is_live(node_at(mount, path));
    tree_node *node = put(mount, path, true, scan->error);
    if (!node)
        return false;
    if (is_loop(mount, node, status)) {
        drop(mount, node);
        mount->changed = changed || was_live;
        return true;
    }
    return scan->shallow || read_folder(scan, node);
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

static bool scan_child(scan *scan, tree_node *parent, int folder, const struct dirent *child) {
    mount *mount = scan->mount;
    if (strcmp(child->d_name, ".") == 0 || strcmp(child->d_name, "..") == 0)
        return true;
    asset_path path;
    memcpy(path, parent->path, strlen(parent->path) + 1);
    const char *cause = asset_path_append(path, child->d_name, NULL);
    if (cause) {
        const char *name = directory_name(mount, parent->path);
        error_set(scan->error, ASSETD_INVALID, "%s: the name \"%.300s%s%s\" %s", mount->location,
                  name, *name ? "/" : "", child->d_name, cause);
        return !scan->first || mount_leave_out(mount, scan->error, scan->error);
    }
    /* Without a watch, a file's size and version wait until it is asked for. */
    bool done = child->d_type == DT_REG && !mount->options.watched
                    ? put(mount, path, false, scan->error) != NULL
                    : scan_path(scan, path, folder, child->d_name);
    tree_node *node = scan->first ? NULL : node_at(mount, path);
    if (node)
        node->seen = true;
    return done;
}

static uint64_t trusted_version(const struct stat *status) {
    uint64_t changed_ns =
        (uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
    uint64_t age_ns = stopwatch_read(CLOCK_REALTIME) - changed_ns;
    uint64_t step_ns = status->st_ctim.tv_nsec ? FINE_STEP_NS : COARSE_STEP_NS;
    return age_ns < step_ns ? 0 : version_of_file(status);
}

static bool read_children(scan *scan, tree_node *node, DIR *listing) {
    tree_folder *folder = node->folder;
    for (size_t i = 0; i < folder->count; i++)
        folder->children[i]->seen = scan->first;
    for (;;) {
        errno = 0;
        const struct dirent *child = readdir(listing);
        if (!child)
            break;
        if (!scan_child(scan, node, dirfd(listing), child))
            return false;
    }
    if (errno != 0)
        return skip(scan, node->path, errno);
    for (size_t i = 0; i < folder->count && !scan->first; i++)
        if (!folder->children[i]->seen && !is_unsettled(scan, folder->children[i]->path))
            drop(scan->mount, folder->children[i]);
    return true;
}

static bool read_folder(scan *scan, tree_node *node) {
    const mount *mount = scan->mount;
    if (!follow(scan, node->path, false))
        return false;
    int file = loose_open(mount->origin, directory_name(mount, node->path), O_RDONLY | O_DIRECTORY);
    if (file < 0)
        return skip(scan, node->path, errno);
    struct stat status;
    DIR *listing = fstat(file, &status) == 0 ? fdopendir(file) : NULL;
    if (!listing) {
        int code = errno;
        close(file);
        return skip(scan, node->path, code);
    }
    uint64_t version = trusted_version(&status);
    bool done = is_loop(mount, node, &status) ? skip(scan, node->path, ELOOP)
                                              : read_children(scan, node, listing);
    node->folder->read_version = done && node->is_folder ? version : 0;
    closedir(listing);
    return done;
}

bool directory_index(mount *mount, error *error) {
    scan scan = {.mount = mount, .first = true, .error = error};
    return read_folder(&scan, node_at(mount, mount->prefix));
}

bool directory_update(mount *mount, const char *path, const directory_observer *observer,
                      error *error) {
    scan scan = {.mount = mount, .observer = observer, .error = error};
    const char *name = directory_name(mount, path);
    if (!*name)
        return read_folder(&scan, node_at(mount, path));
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

bool directory_check(mount *mount, const char *path, error *error) {
    const char *name = directory_name(mount, path);
    bool watched = mount->options.watched;
    if (!name || !*name || (watched && tree_is_live(node_at(mount, path))))
        return true;
    struct stat status;
    bool exists = loose_stat(mount->origin, name, &status);
    int code = exists ? ENOENT : errno;
    if (exists && S_ISREG(status.st_mode))
        return (watched && writers_at(mount, path) != WRITERS_NONE) ||
               put_status(mount, path, &status, error);
    if (exists && S_ISDIR(status.st_mode)) {
        scan scan = {.mount = mount, .shallow = true, .error = error};
        return scan_folder(&scan, path, &status, false);
    }
    if (loose_is_absent(code) || code == EXDEV)
        drop(mount, node_at(mount, path));
    return loose_is_absent(code) || loose_fail(mount->origin, name, code, error);
}

bool directory_refresh(mount *mount, tree_node *folder, error *error) {
    const char *name = directory_name(mount, folder->path);
    if (mount_is_zip(mount) || mount->options.watched || !name)
        return true;
    struct stat status;
    if (loose_stat(mount->origin, name, &status) &&
        version_of_file(&status) == folder->folder->read_version)
        return true;
    scan scan = {.mount = mount, .shallow = true, .error = error};
    return read_folder(&scan, folder);
}

bool directory_refresh_along(mount *mount, const char *path, size_t most_children, error *error) {
    if (mount_is_zip(mount) || mount->options.watched)
        return true;
    asset_path above = "";
    for (const char *end = path; end; end = *end ? strchr(end + 1, '/') : NULL) {
        memcpy(above, path, (size_t)(end - path));
        tree_node *node = tree_first_twin(&mount->tree, tree_key_of(above));
        if (!node)
            break;
        for (; node; node = node->twin)
            if (node->is_folder && node->folder->count <= most_children &&
                !directory_refresh(mount, node, error))
                return false;
    }
    return true;
}
