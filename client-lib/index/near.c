/* Finds what a missing path meant: the same in another case, or with one name on the way mistyped,
 * or with another extension, or counted from the wrong folder. */
#include "index/tree.h"

#include "base/array.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

/* How many siblings one miss looks at: in one folder, and in all. */
enum { FOLDER_LOOKS = 1024, ALL_LOOKS = 4096, EXTENSION_DISTANCE = 3, FOLDER_DISTANCE = 4 };

typedef struct search {
    const char *path;
    bool with_folders;
    size_t looks_left;
    const char *best;
    size_t distance;
} search;

static const tree_node *live_spelling(const tree *tree, const char *path, bool file, bool folder) {
    const tree_node *node = tree_first_spelling(tree, tree_key_of(tree, path));
    for (size_t looks = 0; node && looks < FOLDER_LOOKS;
         node = tree_next_spelling(tree, node), looks++)
        if ((file && node->is_file) || (folder && node->is_folder))
            return node;
    return NULL;
}

/* Offers the path that goes through `sibling` and on with `rest`, if there is one. */
static void offer(search *search, const tree *tree, const char *sibling, const char *rest,
                  size_t distance) {
    asset_path path;
    path[0] = '\0';
    if ((search->best && distance >= search->distance) || asset_path_append(path, sibling, NULL) ||
        asset_path_append(path, rest, NULL))
        return;
    const tree_node *node = live_spelling(tree, path, true, search->with_folders);
    if (node && strcmp(node->path, search->path) != 0) {
        search->best = node->path;
        search->distance = distance;
    }
}

static bool differs_in_extension(const char *wanted, const char *name) {
    const char *dot = strrchr(wanted, '.');
    size_t stem = dot ? (size_t)(dot - wanted) : strlen(wanted);
    return stem > 0 && strncasecmp(wanted, name, stem) == 0 && name[stem] == '.';
}

/* The first of a folder's children, as many as the search may still look at. */
static tree_children take_looks(search *search, const tree *tree, const tree_node *folder) {
    tree_children children = tree_children_of(tree, folder);
    children.count = MIN(children.count, MIN(search->looks_left, FOLDER_LOOKS));
    search->looks_left -= children.count;
    return children;
}

static void search_siblings(search *search, const tree *tree, const tree_node *parent,
                            const char *wanted, const char *rest) {
    tree_children children = take_looks(search, tree, parent);
    for (size_t i = 0; i < children.count; i++) {
        const tree_node *sibling = tree_child(&children, i);
        if (!tree_is_live(sibling))
            continue;
        const char *name = sibling->path + children.name_offset;
        near_match match = {.wanted = wanted};
        near_match_offer(&match, name);
        if (match.best)
            offer(search, tree, sibling->path, rest, match.distance);
        else if (!*rest && differs_in_extension(wanted, name))
            offer(search, tree, sibling->path, rest, EXTENSION_DISTANCE);
    }
}

/* Goes down as far as the folders exist, and looks among what is there. */
static void search_tree(search *search, const tree *tree) {
    asset_path path;
    memcpy(path, search->path, strlen(search->path) + 1);
    const tree_node *parent = tree_node_at(tree, TREE_ROOT);
    char *name = path;
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        const tree_node *below = live_spelling(tree, path, false, true);
        if (!below) {
            search_siblings(search, tree, parent, name, slash + 1);
            return;
        }
        *slash = '/';
        parent = below;
    }
    search_siblings(search, tree, parent, name, "");
}

/* The path may start above the mount, as on the disk, or below the folder that a zip was made of.
 */
static void search_other_starts(search *search, const tree *tree) {
    for (const char *at = search->path; search->looks_left > 0 && (at = strchr(at, '/'));) {
        search->looks_left--;
        offer(search, tree, "", ++at, FOLDER_DISTANCE);
    }
    tree_children top = take_looks(search, tree, tree_node_at(tree, TREE_ROOT));
    for (size_t i = 0; i < top.count; i++) {
        const tree_node *node = tree_child(&top, i);
        if (node && node->is_folder)
            offer(search, tree, node->path, search->path, FOLDER_DISTANCE);
    }
}

static void search_trees(search *search, const tree *trees, size_t count) {
    for (size_t i = count; i-- > 0 && !search->best;)
        offer(search, &trees[i], search->path, "", 0);
    if (search->best)
        return;
    for (size_t i = count; i-- > 0 && search->looks_left > 0;)
        search_tree(search, &trees[i]);
    for (size_t i = count; i-- > 0 && !search->best;)
        search_other_starts(search, &trees[i]);
}

static const char *zip_at_top(const tree *tree) {
    tree_children top = tree_children_of(tree, tree_node_at(tree, TREE_ROOT));
    for (size_t i = 0; i < MIN(top.count, FOLDER_LOOKS); i++) {
        const tree_node *node = tree_child(&top, i);
        const char *dot = node && node->is_file ? strrchr(node->path, '.') : NULL;
        if (dot && (strcasecmp(dot, ".zip") == 0 || strcasecmp(dot, ".pk3") == 0))
            return node->path;
    }
    return NULL;
}

bool near_describe_miss(const miss *miss, size_t most_looks, error *error) {
    search search = {.path = miss->path,
                     .with_folders = miss->with_folders,
                     .looks_left = MIN(most_looks, ALL_LOOKS)};
    search_trees(&search, miss->trees, miss->tree_count);
    if (search.looks_left == 0 && most_looks < ALL_LOOKS)
        return false;
    const char *zip = miss->is_one_directory && !search.best ? zip_at_top(miss->trees) : NULL;
    if (miss->tree_count == 0)
        error_set(error, ASSETD_NOT_FOUND,
                  "no asset \"%.900s\": nothing is mounted; name a directory or a zip with "
                  "--mount, or in the options' mounts",
                  miss->path);
    else if (search.best)
        error_set(error, ASSETD_NOT_FOUND, "no asset \"%.900s\"; did you mean \"%.900s\"?",
                  miss->path, search.best);
    else if (zip)
        error_set(error, ASSETD_NOT_FOUND,
                  "no asset \"%.900s\"; if it is inside a zip such as \"%.900s\", mount that zip",
                  miss->path, zip);
    else
        error_set(error, ASSETD_NOT_FOUND, "no asset \"%.900s\"", miss->path);
    return true;
}
