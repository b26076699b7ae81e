#include "world/manifest/file_tree.h"

#include "base/table.h"
#include "files/origin.h"
#include "files/reader.h"
#include "world/manifest/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A miss in catalog_find would search every name for a near one. */
static bool is_in_mounts(const catalog *catalog, const char *path) {
    for (size_t i = catalog_mount_count(catalog); i-- > 0;)
        if (catalog_mount_has(catalog, i, path))
            return true;
    return false;
}

/* Returns the prefix under which the zip at `zip` is mounted, or NULL. */
static const char *prefix_of_zip(const catalog *catalog, const char *zip) {
    struct stat wanted, found;
    for (size_t i = stat(zip, &wanted) == 0 ? catalog_mount_count(catalog) : 0; i-- > 0;) {
        mount_info mount = catalog_mount_info(catalog, i);
        if (mount.is_zip && stat(mount.location, &found) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino)
            return mount.prefix;
    }
    return NULL;
}

static bool find_through_zip(const catalog *catalog, const char *file, asset_path path) {
    for (const char *slash = file; (slash = strchr(slash + 1, '/'));) {
        char zip[PATH_MAX];
        snprintf(zip, sizeof zip, "%.*s", (int)(slash - file), file);
        const char *prefix = prefix_of_zip(catalog, zip);
        *path = '\0';
        if (prefix)
            return !asset_path_append(path, prefix, NULL) &&
                   !asset_path_append(path, slash + strspn(slash, "/"), NULL);
    }
    return false;
}

const char *file_tree_locate(file_tree *tree, const char *file, asset_path room) {
    /* A client does not share the daemon's working directory. */
    int code = tree->roots && *file != '/' ? ENOENT : access(file, F_OK) == 0 ? 0 : errno;
    error ignored;
    tree->in_mounts = (code == ENOTDIR && find_through_zip(tree->catalog, file, room)) ||
                      (code == ENOENT && asset_path_clean(room, file, &ignored) &&
                       is_in_mounts(tree->catalog, room));
    return tree->in_mounts ? room : file;
}

bool file_tree_has(const file_tree *tree, const char *path) {
    struct stat status;
    return tree->in_mounts ? is_in_mounts(tree->catalog, path)
                           : stat_within(tree->roots, path, &status) && S_ISREG(status.st_mode);
}

static bool name_on_disk(const file_tree *tree, const char *file, asset_path path, error *error) {
    errno = 0;
    if (catalog_path_of_file(tree->catalog, file, path, sizeof(asset_path)))
        return true;
    if (errno == ENOMEM)
        return fail_no_memory(error);
    if (tree->roots && !roots_contain(tree->roots, file))
        return roots_deny(file, error);
    if (access(file, F_OK) != 0)
        return FAIL(error, ASSETD_NOT_FOUND, "cannot find \"%s\": %s", file, strerror(errno));
    const char *slash = strrchr(file, '/');
    return FAIL(error, ASSETD_NOT_FOUND,
                "\"%s\" is outside every mounted folder; add --mount %.*s, or a folder above it",
                file, slash ? (int)(slash + 1 - file) : 1, slash ? file : ".");
}

bool file_tree_name(const file_tree *tree, const char *file, asset_path path, error *error) {
    if (tree->namer)
        return tree->namer(tree->user, file, path, error);
    if (tree->in_mounts && !is_in_mounts(tree->catalog, file))
        return FAIL(error, ASSETD_NOT_FOUND, "cannot find \"%s\" in the mounts", file);
    if (!tree->in_mounts && !name_on_disk(tree, file, path, error))
        return false;
    lookup lookup = {.catalog = tree->catalog};
    entry entry;
    if (!catalog_find(&lookup, tree->in_mounts ? file : path, &entry, error))
        return false;
    snprintf(path, sizeof(asset_path), "%s", entry.path);
    return true;
}

static char *read_asset(const file_tree *tree, const char *path, size_t *size_bytes, error *error) {
    lookup lookup = {.catalog = tree->catalog};
    entry entry;
    if (!catalog_find(&lookup, path, &entry, error))
        return NULL;
    if (entry.size_bytes > (uint64_t)MANIFEST_MAX_FILE_MIB << 20) {
        error_set(error, ASSETD_LIMIT, "it is larger than the limit of %d MiB",
                  MANIFEST_MAX_FILE_MIB);
        return NULL;
    }
    *size_bytes = (size_t)entry.size_bytes;
    char *bytes = calloc(1, *size_bytes + 1);
    if (bytes ? entry_read(&entry, bytes, *size_bytes, error) : fail_no_memory(error))
        return bytes;
    free(bytes);
    return NULL;
}

static bool read_from_disk(const file_tree *tree, const char *path, text_file *file, error *error) {
    bool done = text_file_read_within(file, tree->roots, path, MANIFEST_MAX_FILE_MIB, error);
    if (tree->reads && done)
        *(tree->roots ? &tree->reads->own_version : &tree->reads->version) +=
            hash_bytes(file->text, file->size_bytes);
    else if (tree->reads)
        tree->reads->left_roots |= error->status == ASSETD_DENIED;
    if (tree->reads && tree->roots && done)
        buffer_add(&tree->reads->own_files, path, strlen(path) + 1);
    return done;
}

bool file_tree_read(const file_tree *tree, const char *path, text_file *file, error *error) {
    if (!tree->in_mounts)
        return read_from_disk(tree, path, file, error);
    size_t size_bytes;
    char *bytes = read_asset(tree, path, &size_bytes, error);
    return bytes && text_file_take(file, bytes, size_bytes, error);
}

/* A zip's entries can have equal sizes and CRCs, so the zip's own version counts too. */
uint64_t file_tree_version(const file_tree *tree, const char *path) {
    lookup lookup = {.catalog = tree->catalog};
    entry entry;
    error ignored;
    if (!is_in_mounts(tree->catalog, path) || !catalog_find(&lookup, path, &entry, &ignored))
        return 0;
    return (entry.version + 3 * entry.file_version) | 1;
}

typedef struct listing {
    name_visitor *visit;
    void *user;
} listing;

static bool visit_entry(void *user, const entry *entry, error *error) {
    (void)error;
    const listing *listing = user;
    const char *slash = strrchr(entry->path, '/'), *name = slash ? slash + 1 : entry->path;
    if (*name != '.')
        listing->visit(listing->user, name);
    return true;
}

static bool list_mounts(const catalog *catalog, const char *folder, listing listing) {
    asset_path pattern;
    lookup lookup = {.catalog = catalog};
    error error;
    return !asset_path_clean(pattern, folder, &error) || asset_path_append(pattern, "*", NULL) ||
           catalog_match(&lookup, pattern, false, visit_entry, &listing, &error) ||
           error.status != ASSETD_NO_MEMORY;
}

static bool is_file(DIR *folder, const struct dirent *item) {
    struct stat status;
    return item->d_type == DT_REG ||
           (item->d_type != DT_DIR && fstatat(dirfd(folder), item->d_name, &status, 0) == 0 &&
            S_ISREG(status.st_mode));
}

bool file_tree_list(const file_tree *tree, const char *folder, name_visitor *visit, void *user) {
    if (tree->in_mounts)
        return list_mounts(tree->catalog, folder, (listing){visit, user});
    int file = roots_open(tree->roots, *folder ? folder : ".", O_RDONLY | O_DIRECTORY);
    if (file < 0)
        return errno != ENOMEM;
    DIR *opened = fdopendir(file);
    if (!opened) {
        close(file);
        return false;
    }
    for (const struct dirent *item; (item = readdir(opened));)
        if (*item->d_name != '.' && is_file(opened, item))
            visit(user, item->d_name);
    closedir(opened);
    return true;
}

/* `name` is the end of `path`. Of several spellings, the first in order is taken. */
static bool respell_name(char *path, char *name) {
    char wanted[NAME_MAX + 1], best[NAME_MAX + 1] = "";
    snprintf(wanted, sizeof wanted, "%s", name);
    *name = '\0';
    DIR *folder = opendir(*path ? path : ".");
    if (!folder)
        return false;
    for (const struct dirent *item; (item = readdir(folder));)
        if (asset_path_compare_folded(item->d_name, wanted) == 0 &&
            (!*best || strcmp(item->d_name, best) < 0))
            snprintf(best, sizeof best, "%s", item->d_name);
    closedir(folder);
    memcpy(name, best, strlen(best) + 1);
    return *best != '\0';
}

bool file_respell(const char *path, char out[PATH_MAX]) {
    *out = '\0';
    while (*path) {
        size_t slash_bytes = strspn(path, "/"), used_bytes = strlen(out);
        size_t part_bytes = slash_bytes + strcspn(path + slash_bytes, "/");
        if (used_bytes + part_bytes + NAME_MAX >= PATH_MAX)
            return false;
        *(char *)mempcpy(out + used_bytes, path, part_bytes) = '\0';
        if (access(out, F_OK) != 0 && !respell_name(out, out + used_bytes + slash_bytes))
            return false;
        path += part_bytes;
    }
    return true;
}
