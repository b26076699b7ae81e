/* Makes trees, and owns their memory. One thread fills a tree and then seals it. From then on the
 * tree never changes, any thread may read it, and a change is made in a copy. */
#ifndef MOUNTS_OWNED_TREE_H
#define MOUNTS_OWNED_TREE_H

#include "index/tree.h"

#include <stdatomic.h>

typedef struct owned_tree {
    tree view;
    atomic_size_t ref_count;
    size_t capacity_bytes;
    size_t node_count, file_count, folder_count;
    bool changed; /* a file or a folder came, went or changed since it was copied */
    tree_ref last_parent;
    tree_ref *unsorted; /* the folders whose children are out of order */
    size_t unsorted_count, unsorted_capacity;
} owned_tree;

/* These return NULL when there is no memory. A new tree has only its root. */
owned_tree *owned_tree_create(bool ignore_case);
owned_tree *owned_tree_copy(const owned_tree *from);

owned_tree *owned_tree_retain(owned_tree *owned);
void owned_tree_release(owned_tree *owned);

/* Makes room for so many more nodes. */
bool owned_tree_reserve(owned_tree *owned, size_t count, size_t path_bytes);

/* Makes a clean path a file or a folder, and all above it folders. Every node may move. */
tree_node *owned_tree_add(owned_tree *owned, const char *path, bool is_folder);

/* A reference stays true while nodes move. NULL and 0 stand for each other. */
tree_ref owned_tree_ref(const owned_tree *owned, const tree_node *node);
tree_node *owned_tree_node(const owned_tree *owned, tree_ref ref);

/* A node to change, or NULL. */
tree_node *owned_tree_find(owned_tree *owned, const char *path);
tree_node *owned_tree_child(owned_tree *owned, const tree_node *folder, size_t index);

/* Copies what a node says of its file or folder, but not its kind, its name or its place. */
void owned_tree_copy_facts(tree_node *to, const tree_node *from);

void owned_tree_drop_file(owned_tree *owned, tree_node *node);
void owned_tree_drop_folder(owned_tree *owned, tree_node *node);

/* Sorts the folders, and gives back the room of nodes that have gone, if they are many. */
void owned_tree_seal(owned_tree *owned);

#endif
