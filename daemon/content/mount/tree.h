/* The index of one mount: a node for each file and folder, found by its whole path in one step,
 * with or without regard to case. Nodes never move. One whose file has gone stays, as neither file
 * nor folder, until tree_compact. */
#ifndef MOUNT_TREE_H
#define MOUNT_TREE_H

#include "base/table.h"
#include "content/asset_path.h"

typedef struct tree_node tree_node;

typedef struct tree_folder {
    tree_node **children;
    size_t count, capacity;
    size_t sorted_count;
    tree_node *parent;
    uint64_t identity;     /* on disk, to notice a link to an ancestor */
    uint64_t read_version; /* on disk when it was last read, or 0 if that cannot be trusted */
} tree_folder;

struct tree_node {
    tree_folder *folder; /* once it has been a folder */
    tree_node *twin;     /* the next whose path differs only in case */
    uint64_t size_bytes;
    union {
        uint64_t offset;  /* in a zip */
        uint64_t version; /* of a loose file */
    };
    uint64_t stored_bytes;
    uint32_t crc;
    uint16_t method;
    uint8_t flaw;
    bool is_file : 1, is_folder : 1; /* a zip can have both by one name */
    bool seen : 1;
    char path[];
};

typedef struct tree {
    table nodes;
    tree_node *root;
    struct tree_block *blocks;
    size_t file_count, folder_count;
    size_t node_bytes;
} tree;

typedef struct tree_key {
    const char *path;
    uint64_t folded_hash;
} tree_key;

static inline tree_key tree_key_of(const char *path) {
    return (tree_key){path, asset_path_hash(path, true)};
}

static inline bool tree_is_live(const tree_node *node) {
    return node && (node->is_file || node->is_folder);
}

/* A zeroed tree, and one whose init failed, can be freed. */
bool tree_init(tree *tree, error *error);
void tree_free(tree *tree);

/* The node with just this path, or the first of those that differ at most in case. */
tree_node *tree_find(const tree *tree, tree_key key);
tree_node *tree_first_twin(const tree *tree, tree_key key);

/* Makes a clean path a file or a folder, and all above it folders. */
tree_node *tree_add(tree *tree, const char *path, bool is_folder, error *error);

void tree_drop_file(tree *tree, tree_node *node);
void tree_drop_folder(tree *tree, tree_node *node);

/* Where a child's own name starts in its path. */
size_t tree_name_offset(const tree_node *parent);

/* The children from `first` to `end` include all whose names begin so, case apart. */
void tree_narrow(tree_node *parent, const char *beginning, size_t *first, size_t *end);

/* Frees the nodes that have gone, if they are many. All nodes may move. */
void tree_compact(tree *tree);

#endif
