/* Makes each symbolic link in a zip stand for what it leads to in the same zip: a file, or a folder
 * with all that is in it. Any other link keeps its flaw. */
#include "files/reader.h"
#include "mounts/mount.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NESTED_LINKS = 40 /* as the kernel */, MOST_TARGET_NAMES = 2 * CONTENT_DEPTH };

typedef struct resolver {
    zip_link *links;
    size_t link_count;
    mount *mount;
    reader *reader;
    uint64_t most_node_bytes;
    size_t linked_folders;
    bool out_of_memory;
    error *error;
} resolver;

/* The folders that are being copied, from the innermost. */
typedef struct copying {
    const struct copying *outer;
    tree_ref folder;
} copying;

static tree_node *node_at(const resolver *resolver, tree_ref ref) {
    return owned_tree_node(resolver->mount->tree, ref);
}

static void copy_path(const resolver *resolver, asset_path out, tree_ref ref) {
    const char *path = node_at(resolver, ref)->path;
    memcpy(out, path, strlen(path) + 1);
}

static int compare_links(const void *left, const void *right) {
    const zip_link *a = left, *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

/* NULL for a node that is no link, as when a later entry took its name. */
static zip_link *link_of(const resolver *resolver, tree_ref ref) {
    const tree_node *node = node_at(resolver, ref);
    if (!node || node->flaw != FLAW_LINK || !node->is_file)
        return NULL;
    return bsearch(&(zip_link){.node = ref}, resolver->links, resolver->link_count,
                   sizeof(zip_link), compare_links);
}

static bool read_target(resolver *resolver, const tree_node *node, asset_path text) {
    entry entry = mount_entry(resolver->mount, node);
    entry.flaw = FLAW_NONE;
    if (entry.size_bytes > CONTENT_PATH_BYTES || entry.stored_bytes > 2 * sizeof(asset_path))
        return false;
    reader_result result = READER_MORE;
    size_t done_bytes = 0;
    reader_start(resolver->reader, &entry);
    for (size_t made_bytes; result == READER_MORE; done_bytes += made_bytes)
        result = reader_slice(resolver->reader, text + done_bytes, CONTENT_PATH_BYTES - done_bytes,
                              true, &made_bytes, resolver->error);
    reader_stop(resolver->reader);
    resolver->out_of_memory |=
        result == READER_FAILED && resolver->error->status == ASSETD_NO_MEMORY;
    text[done_bytes] = '\0';
    return result == READER_DONE && *text && *text != '/';
}

/* The node that one name leads to from another node, without leaving the zip; or 0. */
static tree_ref step(const resolver *resolver, tree_ref from, const char *name) {
    const mount *mount = resolver->mount;
    asset_path path;
    copy_path(resolver, path, from);
    if (strcmp(name, "..") == 0) {
        if (strlen(path) <= strlen(mount->prefix))
            return 0;
        char *slash = strrchr(path, '/');
        *(slash ? slash : path) = '\0';
    } else if (asset_path_append(path, name, NULL)) {
        return 0;
    }
    const tree *tree = &mount->tree->view;
    return owned_tree_ref(mount->tree, tree_resolve(tree, tree_key_of(tree, path)));
}

/* A link that is met again on its own way has no target yet, which ends a circle. */
static tree_ref follow(resolver *resolver, tree_ref ref, size_t depth) {
    zip_link *link = link_of(resolver, ref);
    if (!link || link->followed || depth > MOST_NESTED_LINKS)
        return link ? link->target : ref;
    link->followed = true;
    asset_path text;
    tree_ref at =
        read_target(resolver, node_at(resolver, ref), text) ? step(resolver, ref, "..") : 0;
    size_t names = 0;
    for (char *name, *rest = text; at && (name = strsep(&rest, "/"));)
        at =
            ++names > MOST_TARGET_NAMES ? 0 : follow(resolver, step(resolver, at, name), depth + 1);
    return link->target = at;
}

/* A link to a folder above would never end, and adds nothing. */
static bool is_loop(const resolver *resolver, tree_ref folder, const copying *outer) {
    const char *path = node_at(resolver, folder)->path;
    size_t length = strlen(path);
    for (; outer; outer = outer->outer) {
        const char *inner = node_at(resolver, outer->folder)->path;
        if (strncmp(path, inner, length) == 0 &&
            (!length || !inner[length] || inner[length] == '/'))
            return true;
    }
    return false;
}

static bool within_limits(resolver *resolver) {
    return (resolver->linked_folders <= CONTENT_LINKED_FOLDERS &&
            resolver->mount->tree->view.node_bytes <= resolver->most_node_bytes) ||
           FAIL(resolver->error, ASSETD_LIMIT,
                "%s: its symbolic links to folders add more names than the limit for its size",
                resolver->mount->location);
}

/* Makes `path` what the node `from` is, or leads to. It lengthens `path` while it works. */
static bool copy(resolver *resolver, tree_ref from, asset_path path, const copying *outer) {
    const zip_link *link = link_of(resolver, from);
    from = link && link->target ? link->target : from;
    bool is_folder = !node_at(resolver, from)->is_file;
    if (is_folder && link && is_loop(resolver, from, outer))
        return true;
    resolver->linked_folders += is_folder && link;
    mount *mount = resolver->mount;
    tree_node *node = mount_add(mount, mount->tree, path, is_folder, resolver->error);
    if (!node || !within_limits(resolver))
        return false;
    if (!is_folder)
        owned_tree_copy_facts(node, node_at(resolver, from));
    size_t length = strlen(path);
    for (size_t i = 0; is_folder && i < node_at(resolver, from)->child_count; i++) {
        const tree_node *child = owned_tree_child(mount->tree, node_at(resolver, from), i);
        const char *slash = strrchr(child->path, '/');
        if (!asset_path_append(path, slash ? slash + 1 : child->path, NULL) &&
            !copy(resolver, owned_tree_ref(mount->tree, child), path, &(copying){outer, from}))
            return false;
        path[length] = '\0';
    }
    return true;
}

/* Links to folders stay files to the end, so that a copy knows them for links. */
static bool replace_links(resolver *resolver) {
    const zip_link *links = resolver->links;
    for (size_t i = 0; i < resolver->link_count; i++) {
        tree_ref ref = links[i].node;
        asset_path path;
        copy_path(resolver, path, ref);
        if (links[i].target && !copy(resolver, ref, path, &(copying){NULL, ref}))
            return false;
    }
    for (size_t i = 0; i < resolver->link_count; i++)
        if (links[i].target && link_of(resolver, links[i].node))
            owned_tree_drop_file(resolver->mount->tree, node_at(resolver, links[i].node));
    return true;
}

bool zip_links_resolve(mount *mount, zip_link *links, size_t count, uint64_t most_node_bytes,
                       error *error) {
    if (count == 0)
        return true;
    resolver resolver = {links, count, mount, reader_create(), most_node_bytes, .error = error};
    if (!resolver.reader)
        return fail_no_memory(error);
    qsort(links, count, sizeof(zip_link), compare_links);
    for (size_t i = 0; i < count; i++)
        follow(&resolver, links[i].node, 0);
    reader_destroy(resolver.reader);
    return resolver.out_of_memory ? fail_no_memory(error) : replace_links(&resolver);
}
