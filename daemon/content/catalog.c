#include "content/catalog.h"

#include "base/array.h"
#include "content/loose.h"
#include "content/mount/stack.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

catalog *catalog_create(const catalog_options *options) {
    catalog *catalog = calloc(1, sizeof *catalog);
    if (catalog && options)
        catalog->options = *options;
    return catalog;
}

void catalog_destroy(catalog *catalog) {
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->count; i++)
        mount_close(catalog->mounts[i]);
    free(catalog->mounts);
    free(catalog);
}

bool catalog_mount(catalog *catalog, const char *spec, uint32_t *id, error *error) {
    if (!array_reserve(&catalog->mounts, &catalog->capacity, catalog->count + 1, sizeof(void *)))
        return fail_no_memory(error);
    mount *mount = mount_open(spec, &catalog->options, error);
    if (!mount)
        return false;
    do
        mount->id = ++catalog->last_id;
    while (mount->id == 0 || catalog_mount_by_id(catalog, mount->id));
    catalog->mounts[catalog->count++] = mount;
    if (id)
        *id = mount->id;
    return true;
}

void catalog_unmount(catalog *catalog, uint32_t id) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->mounts[i]->id == id)
            mount_close(catalog->mounts[i]);
        else
            catalog->mounts[kept++] = catalog->mounts[i];
    }
    catalog->count = kept;
}

void catalog_tidy(catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++)
        tree_compact(&catalog->mounts[i]->tree);
}

mount *catalog_mount_by_id(const catalog *catalog, uint32_t id) {
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->mounts[i]->id == id)
            return catalog->mounts[i];
    return NULL;
}

static bool fail_missing(catalog *catalog, const char *path, bool with_folders, error *error) {
    if (catalog->count == 0)
        return FAIL(error, ASSETD_NOT_FOUND,
                    "no asset \"%.900s\": nothing is mounted; name a directory or a zip with "
                    "--mount, or in the options' mounts",
                    path);
    const char *near = catalog_near_match(catalog, path, with_folders);
    if (near)
        return FAIL(error, ASSETD_NOT_FOUND, "no asset \"%.900s\"; did you mean \"%.900s\"?", path,
                    near);
    const char *zip = catalog_unmounted_zip(catalog);
    if (zip)
        return FAIL(error, ASSETD_NOT_FOUND,
                    "no asset \"%.900s\"; if it is inside a zip such as \"%.900s\", mount that zip",
                    path, zip);
    return FAIL(error, ASSETD_NOT_FOUND, "no asset \"%.900s\"", path);
}

/* A folder hides no file, so the search goes on below one. */
static bool find(catalog *catalog, const char *asked, bool with_folders, entry *entry,
                 error *error) {
    asset_path path;
    if (!asset_path_clean(path, asked, error))
        return false;
    tree_key key = tree_key_of(path);
    const tree_node *folder = NULL;
    for (size_t i = catalog->count; i-- > 0;) {
        tree_node *node;
        if (!mount_find(catalog->mounts[i], key, &node, error))
            return false;
        if (node && node->is_file) {
            *entry = mount_entry(catalog->mounts[i], node);
            return true;
        }
        folder = folder ? folder : node;
    }
    if (!folder)
        return fail_missing(catalog, path, with_folders, error);
    if (!with_folders)
        return FAIL(error, ASSETD_NOT_FOUND, "no asset \"%.900s\": that is a folder", path);
    *entry = (struct entry){.path = folder->path};
    return true;
}

bool catalog_find(catalog *catalog, const char *path, entry *entry, error *error) {
    return find(catalog, path, false, entry, error);
}

bool catalog_stat(catalog *catalog, const char *path, entry *entry, error *error) {
    return find(catalog, path, true, entry, error);
}

size_t catalog_mount_count(const catalog *catalog) {
    return catalog->count;
}

mount_info catalog_mount_info(const catalog *catalog, size_t index) {
    const mount *mount = catalog->mounts[index];
    return (mount_info){.spec = mount->spec,
                        .is_zip = mount_is_zip(mount),
                        .entry_count = mount->tree.file_count,
                        .left_out = mount->left_out.data ? mount->left_out.data : ""};
}

bool catalog_mount_has(catalog *catalog, size_t index, const char *path) {
    asset_path clean;
    tree_node *node;
    error ignored;
    return asset_path_clean(clean, path, &ignored) &&
           mount_find(catalog->mounts[index], tree_key_of(clean), &node, &ignored) && node &&
           node->is_file;
}

static bool path_of_real_file(catalog *catalog, const char *real, char *path, size_t path_bytes) {
    for (size_t i = catalog->count; i-- > 0;) {
        const mount *mount = catalog->mounts[i];
        const char *name = mount_is_zip(mount) ? NULL : loose_name_of(mount->origin, real);
        asset_path joined;
        memcpy(joined, mount->prefix, strlen(mount->prefix) + 1);
        if (name && !asset_path_append(joined, name, NULL) && strlen(joined) < path_bytes &&
            catalog_mount_has(catalog, i, joined)) {
            memcpy(path, joined, strlen(joined) + 1);
            return true;
        }
    }
    return false;
}

/* The file's place may be in a mount while a link on the way leads elsewhere, so this resolves less
 * and less of it. */
bool catalog_path_of_file(catalog *catalog, const char *file, char *path, size_t path_bytes) {
    char head[PATH_MAX];
    char real[2 * PATH_MAX];
    size_t length = strlen(file);
    if (length >= sizeof head)
        return false;
    for (size_t cut = length + 1; cut-- > 0;) {
        if (cut > 0 && cut < length && file[cut] != '/')
            continue;
        memcpy(head, file, cut);
        head[cut] = '\0';
        if (!realpath(cut > 0 ? head : *file == '/' ? "/" : ".", real))
            continue;
        char *end = real + strlen(real);
        if (cut == 0 && *file != '/')
            *end++ = '/';
        memcpy(end, file + cut, length - cut + 1);
        if (path_of_real_file(catalog, real, path, path_bytes))
            return true;
    }
    return false;
}
