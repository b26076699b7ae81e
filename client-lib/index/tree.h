/* The names in one mount: a node for each file and folder, found by its whole path in one step,
 * with or without regard to case. A tree has no pointers in it, so the daemon and its clients read
 * the same bytes with the same code. Every reference is checked before it is followed.
 *
 * Paths that differ only in case, or in how their accents are written, are spellings of one name.
 * The first spelling is in the table under its folded hash, and the others under their exact
 * hashes. So one table answers both questions, and a million spellings do not pile up in one place.
 */
#ifndef INDEX_TREE_H
#define INDEX_TREE_H

#include "index/path.h"

/* A place among a tree's nodes, in units of TREE_UNIT_BYTES. 0 is none. */
typedef uint32_t tree_ref;
enum { TREE_UNIT_BYTES = 8, TREE_ROOT = 1 };

/* The first of each union is for a zip, and the second for a directory. */
typedef struct tree_node {
    uint64_t size_bytes;
    union {
        uint64_t offset;
        uint64_t version; /* a folder's is from when it was read, or 0 if that cannot be trusted */
    };
    union {
        uint64_t stored_bytes;
        uint64_t inode;
    };
    union {
        uint32_t crc;
        uint32_t device;
    };
    uint32_t modified_s;
    tree_ref next_spelling; /* from the first to the newest, and from there to older ones */
    tree_ref children;      /* an array of references, sorted by name */
    uint32_t child_count;
    uint16_t method;
    uint8_t flaw;
    bool is_file : 1, is_folder : 1; /* a zip can have both, and a file that has gone is neither */
    bool is_later_spelling : 1;
    bool is_unsorted : 1, seen : 1; /* only while the tree is built */
    char path[];
} tree_node;

typedef struct tree_slot {
    uint32_t hash;
    tree_ref node;
} tree_slot;

typedef struct tree {
    const char *nodes;
    size_t node_bytes;
    const tree_slot *slots;
    size_t slot_count; /* a power of two */
    uint64_t seed;     /* of its hashes. All trees of one daemon have the same */
    bool ignore_case;
} tree;

typedef struct tree_key {
    const char *path;
    uint32_t folded_hash;
} tree_key;

static inline tree_key tree_key_of(const tree *tree, const char *path) {
    return (tree_key){path, (uint32_t)asset_path_hash_with(tree->seed, path, true)};
}

static inline bool tree_is_live(const tree_node *node) {
    return node && (node->is_file || node->is_folder);
}

/* A time as a node holds it: 0 if it is before 1970 or after 2106. */
static inline uint32_t tree_time(int64_t time_s) {
    return time_s < 0 || time_s > UINT32_MAX ? 0 : (uint32_t)time_s;
}

/* These return NULL if there is no such node. */
const tree_node *tree_node_at(const tree *tree, tree_ref ref);
const tree_node *tree_first_spelling(const tree *tree, tree_key key);
const tree_node *tree_next_spelling(const tree *tree, const tree_node *node);

/* The node with just this path. `first` is its first spelling. */
const tree_node *tree_among_spellings(const tree *tree, const tree_node *first, const char *path);

static inline const tree_node *tree_find(const tree *tree, tree_key key) {
    return tree_among_spellings(tree, tree_first_spelling(tree, key), key.path);
}

/* The live node that a path means: the exact spelling, or else another that means the same. Of
 * several, a file comes before a folder. */
const tree_node *tree_resolve(const tree *tree, tree_key key);

typedef struct tree_children {
    const tree *tree;
    const tree_ref *refs;
    size_t count;
    size_t name_offset; /* where a child's own name starts in its path */
} tree_children;

/* `folder` may be NULL. */
tree_children tree_children_of(const tree *tree, const tree_node *folder);

/* NULL only in a damaged tree. */
const tree_node *tree_child(const tree_children *children, size_t index);

/* Leaves out the children whose names do not begin so. */
void tree_narrow(tree_children *children, const char *beginning);

/* near.c: words the error for a path that is in no mount, with the name that it most likely meant.
 */

typedef struct miss {
    const char *path; /* clean */
    bool with_folders;
    const tree *trees; /* from the bottom */
    size_t tree_count;
    bool is_one_directory; /* and nothing else is mounted */
} miss;

/* The cost has a bound, however many files there are. Returns false, and sets no error, if it would
 * have to look at more than `most_looks` names. */
bool near_describe_miss(const miss *miss, size_t most_looks, error *error);

#endif
