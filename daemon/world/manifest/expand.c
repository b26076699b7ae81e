/* Walks the graph of needs for one lease, breadth first. A queue takes the place of recursion, and
 * what has been seen is skipped, so neither a long chain nor a cycle is a special case. */
#include "world/manifest/nodes.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { STEP_NS = 50, MEMBER_NS = 400, NEAR_NAME_NS = 150 };

typedef struct walk {
    const manifest *manifest;
    lookup *lookup;
    uint64_t work_ns;
    entry_visitor *visit;
    void *user;
    bool with_tilemap;
    table paths;     /* those visited */
    region memory;   /* for the paths */
    table addresses; /* of the prefabs and patterns taken */
    const manifest_node **queue;
    size_t queue_count, queue_capacity;
} walk;

static bool enqueue(walk *walk, const manifest_node *manifest_node, error *error) {
    if (!array_reserve(&walk->queue, &walk->queue_capacity, walk->queue_count + 1, sizeof(void *)))
        return fail_no_memory(error);
    walk->queue[walk->queue_count++] = manifest_node;
    return true;
}

/* Each call to the catalog counts its work from 0, so the walk keeps the sum. */
static bool spend(walk *walk, uint64_t work_ns, error *error) {
    lookup *lookup = walk->lookup;
    walk->work_ns += lookup->work_ns + work_ns;
    lookup->work_ns = 0;
    return !lookup->quick || (!lookup->gave_up && walk->work_ns <= LOOKUP_QUICK_NS) ||
           lookup_give_up(lookup, error);
}

/* `needy` is the asset's manifest node, or NULL. */
static bool take_asset(walk *walk, const entry *found, const manifest_node *needy, error *error) {
    entry entry = *found;
    entry.has_needs = needy && (needy->need_count > 0 || needy->prefab_count > 0);
    return spend(walk, MEMBER_NS, error) && walk->visit(walk->user, &entry, error) &&
           (!needy || enqueue(walk, needy, error));
}

static bool take_entry(void *user, const entry *entry, error *error) {
    walk *walk = user;
    uint64_t hash = hash_text(entry->path);
    if (table_find(&walk->paths, hash, table_is_text, entry->path))
        return true;
    char *path = region_text(&walk->memory, entry->path);
    if (!path || !table_add(&walk->paths, hash, path))
        return fail_no_memory(error);
    return take_asset(walk, entry, manifest_nodes_find_asset(walk->manifest, walk->lookup, path),
                      error);
}

static bool is_taken(const walk *walk, const void *address) {
    return table_find(&walk->addresses, hash_number((uintptr_t)address), NULL, NULL) != NULL;
}

static bool mark_taken(walk *walk, const void *address, error *error) {
    return table_add(&walk->addresses, hash_number((uintptr_t)address), (void *)address) ||
           fail_no_memory(error);
}

static bool take_need(walk *walk, const manifest_node *owner, const need *need, error *error) {
    if (!spend(walk, STEP_NS, error))
        return false;
    if (need->is_pattern)
        return is_taken(walk, need) ||
               (mark_taken(walk, need, error) &&
                catalog_match(walk->lookup, need->text, false, take_entry, walk, error));
    if (text_set_find(&walk->paths, need->text))
        return true;
    entry entry;
    if (!catalog_find(walk->lookup, need->text, &entry, error))
        return FAIL(error, error->status, "%s \"%s\" needs \"%s\": %s",
                    manifest_node_kind_name(owner->kind), owner->name, need->text, error->text);
    return take_entry(walk, &entry, error);
}

static bool take_queue(walk *walk, error *error) {
    for (size_t next = 0; next < walk->queue_count; next++) {
        const manifest_node *owner = walk->queue[next];
        for (size_t i = 0; i < owner->need_count; i++)
            if (!take_need(walk, owner, owner->needs[i], error))
                return false;
        for (size_t i = 0; i < owner->prefab_count; i++) {
            const manifest_node *prefab = owner->prefabs[i];
            if (!spend(walk, STEP_NS, error) ||
                (!is_taken(walk, prefab) &&
                 !(mark_taken(walk, prefab, error) && enqueue(walk, prefab, error))))
                return false;
        }
    }
    return true;
}

static bool take_node(walk *walk, const manifest_node *manifest_node, error *error) {
    if (manifest_node->failure) {
        *error = *manifest_node->failure;
        return false;
    }
    return (!manifest_node->blueprint.origin ||
            walk->visit(walk->user, &manifest_node->blueprint, error)) &&
           enqueue(walk, manifest_node, error) &&
           (!walk->with_tilemap || !manifest_node->tilemap ||
            take_node(walk, manifest_node->tilemap, error));
}

static bool take_named(walk *walk, lease_kind kind, const char *name, error *error) {
    if ((unsigned)kind > LEASE_CELL)
        return FAIL(error, ASSETD_INVALID, "a manifest has nothing of kind %u", (unsigned)kind);
    const manifest_node *manifest_node = manifest_nodes_find(walk->manifest, kind, name);
    if (manifest_node)
        return take_node(walk, manifest_node, error);
    const manifest *base = walk->manifest->base;
    size_t count =
        walk->manifest->manifest_nodes[kind].count + (base ? base->manifest_nodes[kind].count : 0);
    if (!spend(walk, count * NEAR_NAME_NS, error))
        return false;
    const char *what = manifest_node_kind_name(kind),
               *near = manifest_nodes_near(walk->manifest, kind, name);
    if (near)
        return FAIL(error, ASSETD_NOT_FOUND, "no %s \"%s\"; did you mean \"%s\"?", what, name,
                    near);
    return FAIL(error, ASSETD_NOT_FOUND, "no %s \"%s\"; define it under \"%ss\" in a manifest",
                what, name, what);
}

static bool expand(walk walk, lease_kind kind, const char *name, error *error) {
    lookup *lookup = walk.lookup;
    lookup->work_ns = 0;
    entry entry;
    if (kind == LEASE_ASSET && !catalog_find(lookup, name, &entry, error))
        return false;
    /* Most assets need nothing, and then nothing is allocated. */
    bool ok = kind != LEASE_ASSET ? take_named(&walk, kind, name, error)
              : manifest_nodes_find_asset(walk.manifest, lookup, entry.path)
                  ? take_entry(&walk, &entry, error)
                  : take_asset(&walk, &entry, NULL, error);
    ok = ok && take_queue(&walk, error);
    table_free(&walk.paths);
    region_free(&walk.memory);
    table_free(&walk.addresses);
    free(walk.queue);
    return ok;
}

bool manifest_expand(const manifest *manifest, lookup *lookup, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, error *error) {
    walk walk = {.manifest = manifest, .lookup = lookup, .visit = visit, .user = user};
    return expand(walk, kind, name, error);
}

bool manifest_expand_with_tilemap(const manifest *manifest, lookup *lookup, const char *cell,
                                  entry_visitor *visit, void *user, error *error) {
    walk walk = {
        .manifest = manifest, .lookup = lookup, .visit = visit, .user = user, .with_tilemap = true};
    return expand(walk, LEASE_CELL, cell, error);
}
