#include "content/mount/mount.h"

#include "content/mount/directory.h"
#include "content/zip/format.h"
#include "content/zip/index.h"

#include <stdlib.h>
#include <string.h>

enum { LEFT_OUT_BYTES = 4 << 20 };

/* A file whose own name has "::" in it is taken whole. */
static bool split_spec(mount *mount, const char *spec, error *error) {
    const char *divide = NULL;
    struct stat status;
    for (const char *at = spec; (at = strstr(at, "::")); at++)
        divide = at;
    if (divide && stat(spec, &status) == 0)
        divide = NULL;
    asset_path prefix = "";
    if (divide && !asset_path_clean(prefix, divide + 2 + strspn(divide + 2, "/"), error))
        return FAIL(error, error->status, "%s: as a prefix, %s", spec, error->text);
    mount->spec = strdup(spec);
    mount->location = strndup(spec, divide ? (size_t)(divide - spec) : strlen(spec));
    mount->prefix = strdup(prefix);
    if (!mount->spec || !mount->location || !mount->prefix)
        return fail_no_memory(error);
    return *mount->location ||
           FAIL(error, ASSETD_INVALID, "the mount \"%s\" names no directory or zip file", spec);
}

static bool open_origin(mount *mount, error *error) {
    size_t prefix_bytes = *mount->prefix ? strlen(mount->prefix) + 1 : 0;
    mount->origin = origin_open(mount->location, prefix_bytes, mount->options.follow_links, error);
    return mount->origin != NULL;
}

static bool build_index(mount *mount, error *error) {
    return tree_init(&mount->tree, error) && tree_add(&mount->tree, mount->prefix, true, error) &&
           (mount_is_zip(mount) ? zip_index(mount, error) : directory_index(mount, error));
}

static void drop_content(mount *mount) {
    origin_release(mount->origin);
    tree_free(&mount->tree);
    buffer_free(&mount->left_out);
}

mount *mount_open(const char *spec, const catalog_options *options, error *error) {
    mount *mount = calloc(1, sizeof *mount);
    if (!mount) {
        fail_no_memory(error);
        return NULL;
    }
    mount->options = *options;
    if (split_spec(mount, spec, error) && open_origin(mount, error) && build_index(mount, error)) {
        mount->changed = false;
        return mount;
    }
    mount_close(mount);
    return NULL;
}

void mount_close(mount *mount) {
    drop_content(mount);
    free(mount->spec);
    free(mount->location);
    free(mount->prefix);
    free(mount);
}

bool mount_reopen(mount *mount, error *error) {
    struct mount fresh = *mount;
    fresh.tree = (tree){0};
    fresh.left_out = (buffer){0};
    if (!open_origin(&fresh, error))
        return false;
    if (!mount_is_zip(mount) && !mount_is_zip(&fresh)) {
        origin_release(mount->origin);
        mount->origin = fresh.origin;
        return true;
    }
    if (!build_index(&fresh, error)) {
        drop_content(&fresh);
        return false;
    }
    drop_content(mount);
    *mount = fresh;
    mount->changed = true;
    return true;
}

/* Of several spellings, a file comes before a folder. */
static bool find_twin(mount *mount, tree_key key, tree_node **found, error *error) {
    for (tree_node *node = tree_first_twin(&mount->tree, key); node; node = node->twin) {
        if (tree_is_live(node) && !mount_is_zip(mount) &&
            !directory_check(mount, node->path, error))
            return false;
        if (node->is_file || (node->is_folder && !*found))
            *found = node;
        if (node->is_file)
            break;
    }
    return true;
}

bool mount_find(mount *mount, tree_key key, tree_node **found, error *error) {
    *found = NULL;
    if (!mount_is_zip(mount) && !directory_check(mount, key.path, error))
        return false;
    tree_node *node = tree_find(&mount->tree, key);
    if (tree_is_live(node))
        *found = node;
    if (*found || !mount->options.ignore_case)
        return true;
    if (!find_twin(mount, key, found, error))
        return false;
    return *found || mount_is_zip(mount) ||
           (directory_refresh_along(mount, key.path, SIZE_MAX, error) &&
            find_twin(mount, key, found, error));
}

entry mount_entry(const mount *mount, const tree_node *node) {
    entry entry = {.path = node->path};
    if (!node->is_file)
        return entry;
    entry.origin = mount->origin;
    entry.size_bytes = entry.stored_bytes = node->size_bytes;
    if (!mount_is_zip(mount)) {
        entry.version = node->version;
        return entry;
    }
    entry.version =
        hash_number(hash_number(node->size_bytes) ^ (uint64_t)node->flaw << 32 ^ node->crc);
    entry.offset = node->offset;
    entry.stored_bytes = node->stored_bytes;
    entry.crc = node->crc;
    entry.flaw = node->flaw;
    entry.method = node->method;
    entry.codec = zip_codec(node->method);
    return entry;
}

bool mount_fail_entries(const mount *mount, error *error) {
    return FAIL(error, ASSETD_LIMIT,
                "%s: has more than the limit of %d files and folders; split it into several mounts",
                mount->location, CONTENT_ENTRIES);
}

tree_node *mount_add(mount *mount, const char *path, bool is_folder, error *error) {
    tree_node *node = tree_add(&mount->tree, path, is_folder, error);
    /* The root is no entry. */
    if (mount->tree.file_count + mount->tree.folder_count - 1 <= CONTENT_ENTRIES)
        return node;
    mount_fail_entries(mount, error);
    return NULL;
}

bool mount_leave_out(mount *mount, const error *why, error *error) {
    buffer *lines = &mount->left_out;
    if (lines->size_bytes >= LEFT_OUT_BYTES)
        return true;
    buffer_printf(lines, "%s\n", why->text);
    if (lines->size_bytes >= LEFT_OUT_BYTES)
        buffer_printf(lines, "too many names are left out to list them all\n");
    return !lines->failed || fail_no_memory(error);
}
