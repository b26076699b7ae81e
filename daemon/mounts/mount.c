#include "mounts/mount.h"

#include "base/table.h"
#include "files/zip_format.h"
#include "mounts/directory.h"

#include <stdlib.h>
#include <string.h>

enum { LEFT_OUT_BYTES = 4 << 20 };

/* A file whose own name has "::" in it is taken whole. */
size_t mount_location_bytes(const char *spec) {
    const char *divide = NULL;
    struct stat status;
    for (const char *at = spec; (at = strstr(at, "::")); at++)
        divide = at;
    return divide && stat(spec, &status) != 0 ? (size_t)(divide - spec) : strlen(spec);
}

static bool check_spec(const char *spec, const char *divide, asset_path prefix, error *error) {
    if (*divide && !asset_path_clean(prefix, divide + 2 + strspn(divide + 2, "/"), error))
        return FAIL(error, error->status, "%s: as a prefix, %s", spec, error->text);
    return divide > spec ||
           FAIL(error, ASSETD_INVALID, "the mount \"%s\" names no directory or zip file", spec);
}

static bool open_origin(mount *mount, const roots *roots, error *error) {
    size_t prefix_bytes = *mount->prefix ? strlen(mount->prefix) + 1 : 0;
    mount->origin =
        origin_open(mount->location, roots, prefix_bytes, mount->options.follow_links, error);
    return mount->origin != NULL;
}

static bool build_tree(mount *mount, error *error) {
    mount->tree = owned_tree_create(mount->options.ignore_case);
    if (!mount->tree || !owned_tree_add(mount->tree, mount->prefix, true))
        return fail_no_memory(error);
    return mount_is_zip(mount) ? zip_index(mount, error) : directory_index(mount, error);
}

/* It has no origin or tree yet. Its three texts follow it in one block. */
static mount *create(const char *spec, size_t location_bytes, const char *prefix,
                     const catalog_options *options, error *error) {
    mount *mount = malloc(sizeof *mount + strlen(spec) + location_bytes + strlen(prefix) + 3);
    if (!mount) {
        fail_no_memory(error);
        return NULL;
    }
    *mount =
        (struct mount){.ref_count = 1, .options = *options, .tree_lock = PTHREAD_MUTEX_INITIALIZER};
    mount->spec = (char *)(mount + 1);
    mount->prefix = stpcpy(mount->spec, spec) + 1;
    mount->location = stpcpy(mount->prefix, prefix) + 1;
    *(char *)mempcpy(mount->location, spec, location_bytes) = '\0';
    return mount;
}

mount *mount_open(const char *spec, const roots *roots, const catalog_options *options,
                  error *error) {
    size_t location_bytes = mount_location_bytes(spec);
    asset_path prefix = "";
    if (!check_spec(spec, spec + location_bytes, prefix, error))
        return NULL;
    mount *mount = create(spec, location_bytes, prefix, options, error);
    if (mount && open_origin(mount, roots, error) && build_tree(mount, error)) {
        owned_tree_seal(mount->tree);
        return mount;
    }
    mount_release(mount);
    return NULL;
}

mount *mount_retain(mount *mount) {
    mount->ref_count++;
    return mount;
}

void mount_release(mount *mount) {
    if (!mount || --mount->ref_count > 0)
        return;
    origin_release(mount->origin);
    owned_tree_release(mount->tree);
    pthread_mutex_destroy(&mount->tree_lock);
    buffer_free(&mount->left_out);
    free(mount);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool copy_content(mount *to, mount *from, error *error) {
    if (mount_is_zip(to) || mount_is_zip(from))
        return build_tree(to, error);
    owned_tree *held = mount_hold_tree(from);
    to->tree = owned_tree_copy(held);
    owned_tree_release(held);
    if (!to->tree || (from->left_out.data &&
                      !buffer_add(&to->left_out, from->left_out.data, from->left_out.size_bytes)))
        return fail_no_memory(error);
    to->tree->changed = !is_same_file(&to->origin->opened, &from->origin->opened) ||
                        strcmp(to->origin->real_path->text, from->origin->real_path->text) != 0;
    return true;
}

/* With `reopen` it has no origin yet. */
static mount *create_like(const mount *from, bool reopen, error *error) {
    mount *to = create(from->spec, strlen(from->location), from->prefix, &from->options, error);
    if (to && !reopen)
        to->origin = origin_retain(from->origin);
    return to;
}

mount *mount_copy(mount *from, bool reopen, error *error) {
    mount *to = create_like(from, reopen, error);
    if (to && (!reopen || open_origin(to, from->origin->roots, error)) &&
        copy_content(to, from, error))
        return to;
    mount_release(to);
    return NULL;
}

/* The tree of a watched directory has the version of each file already. */
mount *mount_freeze(mount *from, error *error) {
    if (mount_is_zip(from))
        return mount_retain(from);
    mount *to = create_like(from, false, error);
    if (!to)
        return NULL;
    to->is_frozen = to->options.watched = true;
    if (from->options.watched) {
        to->tree = owned_tree_retain(from->tree);
        return to;
    }
    if (origin_is_removed(to->origin))
        origin_reopen_directory(to->origin);
    if (!build_tree(to, error)) {
        mount_release(to);
        return NULL;
    }
    owned_tree_seal(to->tree);
    return to;
}

mount *mount_empty(const char *spec, const char *prefix, origin *origin,
                   const catalog_options *options, error *error) {
    mount *made = create(spec, mount_location_bytes(spec), prefix, options, error);
    if (!made)
        return NULL;
    made->origin = origin_retain(origin);
    made->is_frozen = true;
    made->tree = owned_tree_create(options->ignore_case);
    if (made->tree && owned_tree_add(made->tree, prefix, true))
        return made;
    mount_release(made);
    fail_no_memory(error);
    return NULL;
}

static uint64_t version_below(const mount *mount, const tree_node *node) {
    uint64_t sum = 0;
    if (node->is_file)
        sum = hash_number(hash_text(node->path) ^
                          (mount_is_zip(mount) ? mount_entry(mount, node).version : node->version));
    for (size_t i = 0; i < node->child_count; i++)
        sum += version_below(mount, owned_tree_child(mount->tree, node, i));
    return sum;
}

/* A checksum is easy to forge, so the time of a zip counts too. */
uint64_t mount_version(mount *mount) {
    if (mount->version == 0) {
        const struct timespec *modified = &mount->origin->opened.st_mtim;
        mount->version = version_below(mount, owned_tree_node(mount->tree, TREE_ROOT)) +
                         (mount_is_zip(mount) ? hash_bytes(modified, sizeof *modified) : 0);
    }
    return mount->version;
}

bool mount_is_current(const mount *mount, const char *spec, const catalog_options *options) {
    struct stat now, opened;
    return strcmp(mount->spec, spec) == 0 && mount->options.ignore_case == options->ignore_case &&
           mount->options.follow_links == options->follow_links &&
           mount->options.watched == options->watched &&
           strcmp(mount->options.code_page, options->code_page) == 0 &&
           stat(mount->location, &now) == 0 && fstat(mount->origin->descriptor, &opened) == 0 &&
           is_same_file(&now, &opened) &&
           (!mount_is_zip(mount) || version_of_file(&now) == mount->origin->opened_version);
}

owned_tree *mount_hold_tree(mount *mount) {
    pthread_mutex_lock(&mount->tree_lock);
    owned_tree *held = owned_tree_retain(mount->tree);
    pthread_mutex_unlock(&mount->tree_lock);
    return held;
}

void mount_replace_tree(mount *mount, owned_tree *sealed) {
    pthread_mutex_lock(&mount->tree_lock);
    owned_tree *old = mount->tree;
    mount->tree = owned_tree_retain(sealed);
    pthread_mutex_unlock(&mount->tree_lock);
    owned_tree_release(old);
}

entry mount_entry(const mount *mount, const tree_node *node) {
    entry entry = {.path = node->path, .modified_s = node->modified_s, .mount = mount->spec};
    if (!node->is_file)
        return entry;
    entry.origin = mount->origin;
    entry.size_bytes = entry.stored_bytes = node->size_bytes;
    if (!mount_is_zip(mount)) {
        entry.version = file_identity(node->version);
        entry.file_version = node->version;
        entry.device = node->device;
        entry.inode = node->inode;
        return entry;
    }
    entry.version =
        node->flaw == FLAW_GONE
            ? node->version
            : hash_number(hash_number(node->size_bytes) ^ (uint64_t)node->flaw << 32 ^ node->crc);
    entry.device = mount->origin->opened.st_dev;
    entry.inode = mount->origin->opened.st_ino;
    entry.file_version = mount->origin->opened_version;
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

tree_node *mount_add(const mount *mount, owned_tree *tree, const char *path, bool is_folder,
                     error *error) {
    tree_node *node = owned_tree_add(tree, path, is_folder);
    if (!node)
        fail_no_memory(error);
    /* The root is no entry. */
    if (tree->file_count + tree->folder_count - 1 <= CONTENT_ENTRIES)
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
