#include "mounts/owned_tree.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CHILDREN = 2, FIRST_SLOTS = 8, COMPACT_FROM = 1024 };

tree_node *owned_tree_node(const owned_tree *owned, tree_ref ref) {
    return (tree_node *)tree_node_at(&owned->view, ref);
}

tree_ref owned_tree_ref(const owned_tree *owned, const tree_node *node) {
    return node ? (tree_ref)((size_t)((const char *)node - owned->view.nodes) / TREE_UNIT_BYTES)
                : 0;
}

static tree_ref *children_of(const owned_tree *owned, const tree_node *folder) {
    return (tree_ref *)(void *)(owned->view.nodes + (size_t)folder->children * TREE_UNIT_BYTES);
}

static bool resize(owned_tree *owned, size_t capacity_bytes) {
    char *nodes = realloc((void *)owned->view.nodes, capacity_bytes);
    if (!nodes)
        return false;
    owned->view.nodes = nodes;
    owned->capacity_bytes = capacity_bytes;
    return true;
}

/* Returns zeroed bytes among the nodes, or 0. */
static tree_ref allocate(owned_tree *owned, size_t size_bytes) {
    size_t start = owned->view.node_bytes,
           end = start + roundup(size_bytes, (size_t)TREE_UNIT_BYTES);
    if (end / TREE_UNIT_BYTES > UINT32_MAX ||
        (end > owned->capacity_bytes && !resize(owned, end + end / 2 + 4096)))
        return 0;
    memset((char *)owned->view.nodes + start, 0, end - start);
    owned->view.node_bytes = end;
    return (tree_ref)(start / TREE_UNIT_BYTES);
}

static void place(const tree *view, tree_slot slot) {
    size_t mask = view->slot_count - 1, at = slot.hash & mask;
    while (view->slots[at].node)
        at = (at + 1) & mask;
    ((tree_slot *)view->slots)[at] = slot;
}

static bool reserve_slots(owned_tree *owned, size_t node_count) {
    tree old = owned->view;
    size_t slot_count = MAX(old.slot_count, FIRST_SLOTS);
    while (node_count > slot_count / 4 * 3)
        slot_count *= 2;
    if (slot_count == old.slot_count)
        return true;
    tree_slot *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    owned->view.slots = slots;
    owned->view.slot_count = slot_count;
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].node)
            place(&owned->view, old.slots[i]);
    free((void *)old.slots);
    return true;
}

bool owned_tree_reserve(owned_tree *owned, size_t count, size_t path_bytes) {
    size_t each_bytes = sizeof(tree_node) + TREE_UNIT_BYTES + 4 * sizeof(tree_ref);
    return resize(owned, owned->view.node_bytes + count * each_bytes + path_bytes) &&
           reserve_slots(owned, owned->node_count + count);
}

/* A folder's array is full at each power of two, and then moves to one twice the size. */
static bool make_room_for_child(owned_tree *owned, tree_ref parent) {
    uint32_t count = owned_tree_node(owned, parent)->child_count;
    if (!array_reserve(&owned->unsorted, &owned->unsorted_capacity, owned->unsorted_count + 1,
                       sizeof(tree_ref)))
        return false;
    if (count > 0 && (count < FIRST_CHILDREN || !powerof2(count)))
        return true;
    tree_ref array = allocate(owned, MAX((size_t)count * 2, FIRST_CHILDREN) * sizeof(tree_ref));
    if (!array)
        return false;
    tree_node *folder = owned_tree_node(owned, parent);
    const tree_ref *old = children_of(owned, folder);
    folder->children = array;
    memcpy(children_of(owned, folder), old, count * sizeof *old);
    return true;
}

static int compare_children(const void *a, const void *b, void *user) {
    const tree_children *children = user;
    const tree *view = children->tree;
    return asset_path_compare(
        tree_node_at(view, *(const tree_ref *)a)->path + children->name_offset,
        tree_node_at(view, *(const tree_ref *)b)->path + children->name_offset, view->ignore_case);
}

static void add_child(owned_tree *owned, tree_ref parent, tree_ref child) {
    tree_node *folder = owned_tree_node(owned, parent);
    tree_ref *last = &children_of(owned, folder)[folder->child_count++];
    *last = child;
    if (folder->child_count == 1 || folder->is_unsorted)
        return;
    tree_children children = tree_children_of(&owned->view, folder);
    folder->is_unsorted = compare_children(last - 1, last, &children) > 0;
    if (folder->is_unsorted)
        owned->unsorted[owned->unsorted_count++] = parent;
}

static tree_ref insert(owned_tree *owned, tree_ref parent, tree_ref first_spelling, tree_key key) {
    size_t path_bytes = strlen(key.path) + 1;
    if (!reserve_slots(owned, owned->node_count + 1))
        return 0;
    tree_ref ref = allocate(owned, sizeof(tree_node) + path_bytes);
    if (!ref || (parent && !make_room_for_child(owned, parent)))
        return 0;
    tree_node *node = owned_tree_node(owned, ref);
    memcpy(node->path, key.path, path_bytes);
    uint32_t hash = key.folded_hash;
    if (first_spelling) {
        hash = (uint32_t)asset_path_hash_with(owned->view.seed, key.path, false);
        node->is_later_spelling = true;
        node->next_spelling = owned_tree_node(owned, first_spelling)->next_spelling;
        owned_tree_node(owned, first_spelling)->next_spelling = ref;
    }
    place(&owned->view, (tree_slot){hash, ref});
    owned->node_count++;
    if (parent)
        add_child(owned, parent, ref);
    return ref;
}

static tree_ref add(owned_tree *owned, char *path, bool is_folder);

/* Most paths lie in the same folder as the one before. */
static tree_ref add_parent(owned_tree *owned, char *path) {
    char *slash = strrchr(path, '/');
    if (!slash)
        return TREE_ROOT;
    *slash = '\0';
    const tree_node *last = owned_tree_node(owned, owned->last_parent);
    if (!last || !last->is_folder || strcmp(last->path, path) != 0)
        owned->last_parent = add(owned, path, true);
    *slash = '/';
    return owned->last_parent;
}

static tree_ref add(owned_tree *owned, char *path, bool is_folder) {
    tree_key key = tree_key_of(&owned->view, path);
    const tree_node *first = tree_first_spelling(&owned->view, key);
    const tree_node *known = tree_among_spellings(&owned->view, first, path);
    tree_ref first_spelling = owned_tree_ref(owned, first), ref = owned_tree_ref(owned, known);
    if (known && (is_folder ? known->is_folder : known->is_file))
        return ref;
    tree_ref parent = *path ? add_parent(owned, path) : 0;
    if (*path && !parent)
        return 0;
    if (!ref && !(ref = insert(owned, parent, first_spelling, key)))
        return 0;
    tree_node *node = owned_tree_node(owned, ref);
    node->is_folder |= is_folder;
    node->is_file |= !is_folder;
    *(is_folder ? &owned->folder_count : &owned->file_count) += 1;
    owned->changed = true;
    return ref;
}

tree_node *owned_tree_add(owned_tree *owned, const char *path, bool is_folder) {
    asset_path copy;
    memcpy(copy, path, strlen(path) + 1);
    return owned_tree_node(owned, add(owned, copy, is_folder));
}

owned_tree *owned_tree_retain(owned_tree *owned) {
    owned->ref_count++;
    return owned;
}

static void destroy(owned_tree *owned) {
    free((void *)owned->view.nodes);
    free((void *)owned->view.slots);
    free(owned->unsorted);
    free(owned);
}

void owned_tree_release(owned_tree *owned) {
    if (owned && --owned->ref_count == 0)
        destroy(owned);
}

owned_tree *owned_tree_create(bool ignore_case) {
    owned_tree *owned = malloc(sizeof *owned);
    if (!owned)
        return NULL;
    *owned = (owned_tree){.view = {.seed = asset_path_seed(), .ignore_case = ignore_case},
                          .ref_count = 1};
    /* No node has the reference 0. */
    allocate(owned, (size_t)TREE_UNIT_BYTES);
    if (owned->view.nodes && owned_tree_add(owned, "", true))
        return owned;
    destroy(owned);
    return NULL;
}

static void *duplicate(const void *bytes, size_t size_bytes, size_t capacity_bytes) {
    void *copy = malloc(capacity_bytes);
    return copy ? memcpy(copy, bytes, size_bytes) : NULL;
}

owned_tree *owned_tree_copy(const owned_tree *from) {
    owned_tree *owned = malloc(sizeof *owned);
    if (!owned)
        return NULL;
    const tree *view = &from->view;
    size_t slot_bytes = view->slot_count * sizeof(tree_slot);
    *owned = (owned_tree){.view = *view,
                          .ref_count = 1,
                          .capacity_bytes = view->node_bytes + view->node_bytes / 16,
                          .node_count = from->node_count,
                          .file_count = from->file_count,
                          .folder_count = from->folder_count};
    owned->view.nodes = duplicate(view->nodes, view->node_bytes, owned->capacity_bytes);
    owned->view.slots = duplicate(view->slots, slot_bytes, slot_bytes);
    if (owned->view.nodes && owned->view.slots)
        return owned;
    destroy(owned);
    return NULL;
}

tree_node *owned_tree_find(owned_tree *owned, const char *path) {
    return (tree_node *)tree_find(&owned->view, tree_key_of(&owned->view, path));
}

tree_node *owned_tree_child(owned_tree *owned, const tree_node *folder, size_t index) {
    return owned_tree_node(owned, children_of(owned, folder)[index]);
}

void owned_tree_drop_file(owned_tree *owned, tree_node *node) {
    if (!node->is_file)
        return;
    node->is_file = false;
    node->version = node->size_bytes = 0;
    owned->file_count--;
    owned->changed = true;
}

void owned_tree_drop_folder(owned_tree *owned, tree_node *node) {
    if (!node->is_folder)
        return;
    for (size_t i = 0; i < node->child_count; i++) {
        owned_tree_drop_file(owned, owned_tree_child(owned, node, i));
        owned_tree_drop_folder(owned, owned_tree_child(owned, node, i));
    }
    node->is_folder = false;
    node->version = 0;
    owned->folder_count--;
    owned->changed = true;
}

void owned_tree_copy_facts(tree_node *to, const tree_node *from) {
    memmove(to, from, offsetof(tree_node, next_spelling));
    to->method = from->method;
    to->flaw = from->flaw;
}

static bool copy_live(owned_tree *to, owned_tree *owned, const tree_node *from) {
    if (!tree_is_live(from))
        return true;
    tree_node *node = owned_tree_add(to, from->path, from->is_folder);
    if (!node)
        return false;
    owned_tree_copy_facts(node, from);
    for (size_t i = 0; from->is_folder && i < from->child_count; i++)
        if (!copy_live(to, owned, owned_tree_child(owned, from, i)))
            return false;
    return true;
}

/* The copy is made in sorted order, so it needs no sorting. */
static void compact(owned_tree *owned) {
    owned_tree *fresh = owned_tree_create(owned->view.ignore_case);
    if (fresh && copy_live(fresh, owned, owned_tree_node(owned, TREE_ROOT))) {
        tree old = owned->view;
        owned->view = fresh->view;
        owned->capacity_bytes = fresh->capacity_bytes;
        owned->node_count = fresh->node_count;
        owned->last_parent = 0;
        fresh->view = old;
    }
    owned_tree_release(fresh);
}

void owned_tree_seal(owned_tree *owned) {
    for (size_t i = 0; i < owned->unsorted_count; i++) {
        tree_node *folder = owned_tree_node(owned, owned->unsorted[i]);
        tree_children children = tree_children_of(&owned->view, folder);
        qsort_r(children_of(owned, folder), children.count, sizeof(tree_ref), compare_children,
                &children);
        folder->is_unsorted = false;
    }
    owned->unsorted_count = 0;
    if (owned->node_count >= 2 * (owned->file_count + owned->folder_count) + COMPACT_FROM)
        compact(owned);
    if (owned->capacity_bytes - owned->view.node_bytes > 65536)
        resize(owned, owned->view.node_bytes);
}
