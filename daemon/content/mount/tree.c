/* Of the paths that differ only in case, the first is in the table under its folded hash, and the
 * others under their exact ones. So one table answers both questions, and a million spellings of
 * one name do not pile up in one place. */
#include "content/mount/tree.h"

#include "base/array.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 8192, BLOCK_BYTES = 262144, SORT_FROM = 64, COMPACT_FROM = 1024 };

typedef struct tree_block {
    struct tree_block *next;
    size_t used_bytes, size_bytes;
    alignas(tree_node) char bytes[];
} tree_block;

static bool is_same(const void *node, const void *path) {
    return strcmp(((const tree_node *)node)->path, path) == 0;
}

static bool is_twin(const void *node, const void *path) {
    return is_same(node, path) ||
           asset_path_compare_folded(((const tree_node *)node)->path, path) == 0;
}

tree_node *tree_first_twin(const tree *tree, tree_key key) {
    return table_find(&tree->nodes, key.folded_hash, is_twin, key.path);
}

static tree_node *among_twins(const tree *tree, tree_node *first, const char *path) {
    if (!first || is_same(first, path))
        return first;
    return table_find(&tree->nodes, asset_path_hash(path, false), is_same, path);
}

tree_node *tree_find(const tree *tree, tree_key key) {
    return among_twins(tree, tree_first_twin(tree, key), key.path);
}

static tree_node *allocate(tree *tree, const char *path) {
    size_t path_bytes = strlen(path) + 1;
    size_t bytes = (sizeof(tree_node) + path_bytes + 7) & ~(size_t)7;
    tree_block *block = tree->blocks;
    if (!block || block->size_bytes - block->used_bytes < bytes) {
        size_t size_bytes = block ? MIN(block->size_bytes * 2, BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        block = malloc(size_bytes);
        if (!block)
            return NULL;
        *block = (tree_block){tree->blocks, sizeof *block, size_bytes};
        tree->blocks = block;
    }
    tree_node *node = (tree_node *)(void *)((char *)block + block->used_bytes);
    block->used_bytes += bytes;
    tree->node_bytes += bytes;
    memset(node, 0, sizeof *node);
    memcpy(node->path, path, path_bytes);
    return node;
}

static tree_node *insert(tree *tree, tree_node *parent, tree_node *first_twin, tree_key key) {
    tree_folder *folder = parent ? parent->folder : NULL;
    if (folder &&
        !array_reserve(&folder->children, &folder->capacity, folder->count + 1, sizeof(void *)))
        return NULL;
    tree_node *node = allocate(tree, key.path);
    uint64_t hash = first_twin ? asset_path_hash(key.path, false) : key.folded_hash;
    if (!node || !table_add(&tree->nodes, hash, node))
        return NULL;
    if (first_twin) {
        node->twin = first_twin->twin;
        first_twin->twin = node;
    }
    if (folder)
        folder->children[folder->count++] = node;
    return node;
}

static bool make_folder(tree *tree, tree_node *node, tree_node *parent) {
    if (!node->folder) {
        node->folder = calloc(1, sizeof *node->folder);
        if (!node->folder)
            return false;
        node->folder->parent = parent;
    }
    node->is_folder = true;
    tree->folder_count++;
    return true;
}

/* It cuts `path` short while it works on a parent. */
static tree_node *add(tree *tree, char *path, bool is_folder) {
    tree_key key = tree_key_of(path);
    tree_node *first_twin = tree_first_twin(tree, key);
    tree_node *node = among_twins(tree, first_twin, path);
    if (node && (is_folder ? node->is_folder : node->is_file))
        return node;
    tree_node *parent = tree->root;
    char *slash = strrchr(path, '/');
    if (slash) {
        *slash = '\0';
        parent = add(tree, path, true);
        *slash = '/';
        if (!parent)
            return NULL;
    }
    if (!node)
        node = insert(tree, parent, first_twin, key);
    if (!node || is_folder)
        return node && make_folder(tree, node, parent) ? node : NULL;
    node->is_file = true;
    tree->file_count++;
    return node;
}

tree_node *tree_add(tree *tree, const char *path, bool is_folder, error *error) {
    asset_path copy;
    memcpy(copy, path, strlen(path) + 1);
    tree_node *node = add(tree, copy, is_folder);
    if (!node)
        fail_no_memory(error);
    return node;
}

bool tree_init(tree *tree, error *error) {
    *tree = (struct tree){0};
    tree->root = tree_add(tree, "", true, error);
    return tree->root != NULL;
}

static void free_folders(tree_node *node) {
    if (!node || !node->folder)
        return;
    for (size_t i = 0; i < node->folder->count; i++)
        free_folders(node->folder->children[i]);
    free(node->folder->children);
    free(node->folder);
}

void tree_free(tree *tree) {
    free_folders(tree->root);
    table_free(&tree->nodes);
    while (tree->blocks) {
        tree_block *block = tree->blocks;
        tree->blocks = block->next;
        free(block);
    }
    *tree = (struct tree){0};
}

void tree_drop_file(tree *tree, tree_node *node) {
    tree->file_count -= node->is_file;
    node->is_file = false;
}

void tree_drop_folder(tree *tree, tree_node *node) {
    if (!node->is_folder)
        return;
    for (size_t i = 0; i < node->folder->count; i++) {
        tree_drop_file(tree, node->folder->children[i]);
        tree_drop_folder(tree, node->folder->children[i]);
    }
    node->folder->read_version = 0;
    node->is_folder = false;
    tree->folder_count--;
}

size_t tree_name_offset(const tree_node *parent) {
    return parent->path[0] ? strlen(parent->path) + 1 : 0;
}

static int compare_names(const void *a, const void *b, void *name_offset) {
    size_t offset = *(const size_t *)name_offset;
    return asset_path_compare_folded((*(tree_node *const *)a)->path + offset,
                                     (*(tree_node *const *)b)->path + offset);
}

static int compare_beginning(const char *name, const char *beginning) {
    while (*beginning) {
        uint32_t left = asset_path_next(&name, true);
        uint32_t right = asset_path_next(&beginning, true);
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

/* The first child that compares as `least` or above. */
static size_t bisect(const tree_folder *folder, size_t offset, const char *beginning, int least) {
    size_t low = 0;
    for (size_t high = folder->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_beginning(folder->children[middle]->path + offset, beginning) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tree_narrow(tree_node *parent, const char *beginning, size_t *first, size_t *end) {
    tree_folder *folder = parent->folder;
    *first = 0;
    *end = folder->count;
    if (!*beginning || folder->count < SORT_FROM)
        return;
    size_t offset = tree_name_offset(parent);
    if (folder->sorted_count != folder->count)
        qsort_r(folder->children, folder->count, sizeof(void *), compare_names, &offset);
    folder->sorted_count = folder->count;
    *first = bisect(folder, offset, beginning, 0);
    *end = bisect(folder, offset, beginning, 1);
}

/* Only a directory's tree loses nodes, so this copies what a directory keeps in them. */
static bool copy_live(tree *to, const tree_node *from, error *error) {
    if (!tree_is_live(from))
        return true;
    tree_node *node = tree_add(to, from->path, from->is_folder, error);
    if (!node)
        return false;
    node->size_bytes = from->size_bytes;
    node->version = from->version;
    if (!from->is_folder)
        return true;
    node->folder->identity = from->folder->identity;
    node->folder->read_version = from->folder->read_version;
    for (size_t i = 0; i < from->folder->count; i++)
        if (!copy_live(to, from->folder->children[i], error))
            return false;
    return true;
}

void tree_compact(tree *tree) {
    if (tree->nodes.count < 2 * (tree->file_count + tree->folder_count) + COMPACT_FROM)
        return;
    struct tree fresh;
    error ignored;
    if (tree_init(&fresh, &ignored) && copy_live(&fresh, tree->root, &ignored)) {
        tree_free(tree);
        *tree = fresh;
    } else {
        tree_free(&fresh);
    }
}
