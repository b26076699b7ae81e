#include "index/tree.h"

#include <string.h>

enum { MOST_SPELLINGS = 1024 }; /* that one lookup tries, when none is spelled exactly */

_Static_assert(sizeof(tree_node) == 48, "clients read nodes in the shared index");

/* The node, if at least `path_bytes` of its path lie in the tree too. */
static const tree_node *node_with(const tree *tree, tree_ref ref, size_t path_bytes) {
    uint64_t offset = (uint64_t)ref * TREE_UNIT_BYTES;
    if (ref == 0 || offset + sizeof(tree_node) + path_bytes > tree->node_bytes)
        return NULL;
    return (const tree_node *)(const void *)(tree->nodes + offset);
}

const tree_node *tree_node_at(const tree *tree, tree_ref ref) {
    return node_with(tree, ref, 1);
}

static const tree_node *probe(const tree *tree, uint32_t hash, const char *path, bool fold) {
    size_t mask = tree->slot_count - 1;
    for (size_t step = 0; step < tree->slot_count; step++) {
        tree_slot slot = tree->slots[(hash + step) & mask];
        if (!slot.node)
            break;
        const tree_node *node = slot.hash == hash ? tree_node_at(tree, slot.node) : NULL;
        if (node && node->is_later_spelling != fold &&
            (strcmp(node->path, path) == 0 ||
             (fold && asset_path_compare(node->path, path, true) == 0)))
            return node;
    }
    return NULL;
}

const tree_node *tree_first_spelling(const tree *tree, tree_key key) {
    return probe(tree, key.folded_hash, key.path, true);
}

const tree_node *tree_next_spelling(const tree *tree, const tree_node *node) {
    const tree_node *next = tree_node_at(tree, node->next_spelling);
    return next && next->is_later_spelling && (!node->is_later_spelling || next < node) ? next
                                                                                        : NULL;
}

const tree_node *tree_among_spellings(const tree *tree, const tree_node *first, const char *path) {
    if (!first || strcmp(first->path, path) == 0)
        return first;
    return probe(tree, (uint32_t)asset_path_hash_with(tree->seed, path, false), path, false);
}

const tree_node *tree_resolve(const tree *tree, tree_key key) {
    const tree_node *first = tree_first_spelling(tree, key);
    const tree_node *exact = tree_among_spellings(tree, first, key.path);
    if (tree_is_live(exact))
        return exact;
    const tree_node *folder = NULL;
    size_t looks = 0;
    for (const tree_node *node = first; node && looks++ < MOST_SPELLINGS;
         node = tree_next_spelling(tree, node)) {
        if (!tree->ignore_case && asset_path_compare(node->path, key.path, false) != 0)
            continue;
        if (node->is_file)
            return node;
        if (node->is_folder && !folder)
            folder = node;
    }
    return folder;
}

tree_children tree_children_of(const tree *tree, const tree_node *folder) {
    tree_children children = {.tree = tree};
    if (!folder)
        return children;
    uint64_t offset = (uint64_t)folder->children * TREE_UNIT_BYTES;
    if (offset + (uint64_t)folder->child_count * sizeof(tree_ref) > tree->node_bytes)
        return children;
    children.refs = (const tree_ref *)(const void *)(tree->nodes + offset);
    children.count = folder->child_count;
    children.name_offset = folder->path[0] ? strlen(folder->path) + 1 : 0;
    return children;
}

const tree_node *tree_child(const tree_children *children, size_t index) {
    return node_with(children->tree, children->refs[index], children->name_offset + 1);
}

static int compare_beginning(const char *name, const char *beginning, bool fold) {
    while (*beginning) {
        uint32_t left = asset_path_next(&name, fold);
        uint32_t right = asset_path_next(&beginning, fold);
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

/* The first child that compares as `least` or above. */
static size_t bisect(const tree_children *children, const char *beginning, int least) {
    size_t low = 0;
    for (size_t high = children->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const tree_node *child = tree_child(children, middle);
        if (child && compare_beginning(child->path + children->name_offset, beginning,
                                       children->tree->ignore_case) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tree_narrow(tree_children *children, const char *beginning) {
    if (!*beginning || children->count == 0)
        return;
    children->count = bisect(children, beginning, 1);
    size_t first = bisect(children, beginning, 0);
    children->refs += first;
    children->count -= first;
}
