/* Looks up one path, in each mount from the top. */
#include "index/tree.h"
#include "mounts/directory.h"
#include "mounts/mount.h"

#include <stdlib.h>
#include <string.h>

enum { MOUNT_NS = 60, NEAR_LOOK_NS = 200, NEAR_FOLDER_CHILDREN = 1024 };

/* One mount's answer. `entry.path` is NULL if the mount has nothing. */
typedef struct search {
    lookup *lookup;
    tree_key key;
    entry entry;
    char *spelling; /* room for a path that no lasting tree holds */
    error *error;
} search;

static void take_node(search *search, const mount *mount, const tree_node *node) {
    if (tree_is_live(node))
        search->entry = mount_entry(mount, node);
}

/* A file takes the place of a folder that was found before, and a folder does not. */
static bool take_from_disk(search *search, const mount *mount, const char *path) {
    tree_node node;
    if (!fresh_stat(mount, search->lookup, path, &node, search->error))
        return false;
    /* The folders of the prefix are not on the disk. */
    if (!directory_name(mount, path) || !*directory_name(mount, path))
        node.is_folder = strncmp(mount->prefix, path, strlen(path)) == 0;
    if (node.is_file || (node.is_folder && !search->entry.path)) {
        take_node(search, mount, &node);
        search->entry.path = memcpy(search->spelling, path, strlen(path) + 1);
        search->lookup->unwatched = true;
    }
    return true;
}

static bool take_spelling(search *search, const mount *mount, const tree *tree) {
    for (const tree_node *node = tree_first_spelling(tree, search->key);
         node && !search->entry.origin; node = tree_next_spelling(tree, node))
        if (tree_is_live(node) &&
            asset_path_compare(node->path, search->key.path, tree->ignore_case) == 0 &&
            !take_from_disk(search, mount, node->path))
            return false;
    return true;
}

static bool search_unwatched(search *search, mount *mount) {
    search->lookup->unwatched = true;
    if (!take_from_disk(search, mount, search->key.path))
        return false;
    if (search->entry.path ||
        (!mount->options.ignore_case && asset_path_is_ascii(search->key.path)))
        return true;
    fresh_tree fresh = fresh_begin(mount, search->lookup);
    bool done = take_spelling(search, mount, &fresh.held->view);
    if (done && !search->entry.path) {
        done = fresh_check_along(&fresh, search->key.path, SIZE_MAX, search->error);
        if (fresh_commit(&fresh, done))
            done = take_spelling(search, mount, &fresh.held->view);
    }
    owned_tree_release(fresh.held);
    return done;
}

static bool search_mount(search *search, mount *mount) {
    search->entry.path = NULL;
    search->entry.origin = NULL;
    if (!lookup_spend(search->lookup, MOUNT_NS, search->error))
        return false;
    if (!asset_path_overlaps(mount->prefix, search->key.path))
        return true;
    if (mount_is_unwatched(mount))
        return search_unwatched(search, mount);
    const tree_node *node = tree_resolve(&mount->tree->view, search->key);
    if (mount_is_zip(mount) || mount->is_frozen) {
        take_node(search, mount, node);
        return true;
    }
    /* The watch may not have come to a new file yet. */
    if ((!node || strcmp(node->path, search->key.path) != 0) &&
        !take_from_disk(search, mount, search->key.path))
        return false;
    return search->entry.path || !tree_is_live(node) ||
           fresh_entry(mount, search->lookup, node, &search->entry, search->error);
}

static bool start(search *search, asset_path clean, const char *asked) {
    search->lookup->work_ns = 0;
    if (!asset_path_clean(clean, asked, search->error))
        return false;
    search->key = (tree_key){clean, (uint32_t)asset_path_hash(clean, true)};
    return true;
}

/* A folder that cannot be read spoils only the hint. */
static owned_tree *hold_for_hint(mount *mount, lookup *lookup, const char *path, error *error) {
    fresh_tree fresh = fresh_begin(mount, lookup);
    if (mount_is_unwatched(mount))
        fresh_commit(&fresh, fresh_check_along(&fresh, path, NEAR_FOLDER_CHILDREN, error));
    return fresh.held;
}

/* A quick lookup has given up before this, and any other has tried to open the directory again. */
static bool none_is_removed(const lookup *lookup, const char *path, error *error) {
    for (size_t i = 0; i < lookup->catalog->count && !lookup->quick; i++) {
        const mount *mount = lookup->catalog->layers[i].mount;
        if (mount_is_unwatched(mount) && asset_path_overlaps(mount->prefix, path) &&
            origin_is_removed(mount->origin))
            return FAIL(error, ASSETD_NOT_FOUND,
                        "no asset \"%.900s\": the mounted folder %.900s has been removed; put it "
                        "back, or change the mounts and reload",
                        path, mount->location);
    }
    return true;
}

static bool fail_missing(lookup *lookup, const char *path, bool with_folders, error *error) {
    if (lookup->gives_no_hint)
        return FAIL(error, ASSETD_NOT_FOUND, "no asset \"%.900s\"", path);
    size_t count = lookup->catalog->count;
    const layer *layers = lookup->catalog->layers;
    tree *trees = malloc(count * (sizeof(tree) + sizeof(void *)) + 1);
    if (!trees)
        return fail_no_memory(error);
    owned_tree **held = (owned_tree **)(void *)(trees + count);
    for (size_t i = 0; i < count; i++) {
        held[i] = hold_for_hint(layers[i].mount, lookup, path, error);
        trees[i] = held[i]->view;
    }
    miss miss = {path, with_folders, trees, count, count == 1 && !mount_is_zip(layers[0].mount)};
    size_t most_looks = lookup->quick ? LOOKUP_QUICK_NS / NEAR_LOOK_NS : SIZE_MAX;
    if ((lookup->quick && lookup->gave_up) || !near_describe_miss(&miss, most_looks, error))
        lookup_give_up(lookup, error);
    for (size_t i = 0; i < count; i++)
        owned_tree_release(held[i]);
    free(trees);
    return false;
}

/* A folder hides no file, so the search goes on below one. */
static bool find(lookup *lookup, const char *asked, bool with_folders, entry *entry, error *error) {
    asset_path path, spelling;
    search search = {.lookup = lookup, .spelling = spelling, .error = error};
    if (!start(&search, path, asked))
        return false;
    bool found = false;
    for (size_t i = lookup->catalog->count; i-- > 0 && !search.entry.origin;) {
        if (!search_mount(&search, lookup->catalog->layers[i].mount))
            return false;
        if (!search.entry.path || (found && !search.entry.origin))
            continue;
        found = true;
        *entry = search.entry;
        if (entry->path == spelling)
            entry->path = memcpy(lookup->path, spelling, strlen(spelling) + 1);
    }
    if (!found)
        return none_is_removed(lookup, path, error) &&
               fail_missing(lookup, path, with_folders, error);
    return entry->origin || with_folders ||
           FAIL(error, ASSETD_NOT_FOUND, "no asset \"%.900s\": that is a folder", path);
}

bool catalog_find(lookup *lookup, const char *path, entry *entry, error *error) {
    return find(lookup, path, false, entry, error);
}

bool catalog_stat(lookup *lookup, const char *path, entry *entry, error *error) {
    return find(lookup, path, true, entry, error);
}

bool catalog_mount_has(const catalog *catalog, size_t index, const char *path) {
    lookup lookup = {.catalog = catalog};
    asset_path clean;
    error ignored;
    search search = {.lookup = &lookup, .spelling = lookup.path, .error = &ignored};
    return start(&search, clean, path) && search_mount(&search, catalog->layers[index].mount) &&
           search.entry.origin;
}
