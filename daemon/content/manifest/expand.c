/* Walks the graph of needs for one lease, breadth first. A queue takes the place of recursion, and
 * what has been seen is skipped, so neither a long chain nor a cycle is a special case. */
#include "content/manifest/nodes.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

typedef struct walk {
    const manifest *manifest;
    catalog *catalog;
    entry_visitor *visit;
    void *user;
    table paths;     /* those visited */
    table addresses; /* of the prefabs and patterns taken */
    const manifest_node **queue;
    size_t queue_count, queue_capacity;
} walk;

static bool is_path(const void *item, const void *path) {
    return strcmp(item, path) == 0;
}

static bool enqueue(walk *walk, const manifest_node *manifest_node, error *error) {
    if (!array_reserve(&walk->queue, &walk->queue_capacity, walk->queue_count + 1, sizeof(void *)))
        return fail_no_memory(error);
    walk->queue[walk->queue_count++] = manifest_node;
    return true;
}

static bool take_entry(void *user, const entry *entry, error *error) {
    walk *walk = user;
    uint64_t hash = hash_text(entry->path);
    if (table_find(&walk->paths, hash, is_path, entry->path))
        return true;
    if (!table_add(&walk->paths, hash, (void *)entry->path))
        return fail_no_memory(error);
    if (!walk->visit(walk->user, entry, error))
        return false;
    const manifest_node *manifest_node =
        manifest_nodes_find_asset(walk->manifest, walk->catalog, entry->path);
    return !manifest_node || enqueue(walk, manifest_node, error);
}

static bool is_taken(const walk *walk, const void *address) {
    return table_find(&walk->addresses, hash_number((uintptr_t)address), NULL, NULL) != NULL;
}

static bool mark_taken(walk *walk, const void *address, error *error) {
    return table_add(&walk->addresses, hash_number((uintptr_t)address), (void *)address) ||
           fail_no_memory(error);
}

static bool take_need(walk *walk, const manifest_node *owner, const need *need, error *error) {
    if (need->is_pattern)
        return is_taken(walk, need) ||
               (mark_taken(walk, need, error) &&
                catalog_match(walk->catalog, need->text, false, take_entry, walk, error));
    if (table_find(&walk->paths, hash_text(need->text), is_path, need->text))
        return true;
    entry entry;
    if (!catalog_find(walk->catalog, need->text, &entry, error))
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
            if (!is_taken(walk, prefab) &&
                !(mark_taken(walk, prefab, error) && enqueue(walk, prefab, error)))
                return false;
        }
    }
    return true;
}

static bool take_named(walk *walk, lease_kind kind, const char *name, error *error) {
    if ((unsigned)kind >= MANIFEST_NODE_KINDS)
        return FAIL(error, ASSETD_INVALID, "a manifest has nothing of kind %u", (unsigned)kind);
    const manifest_node *manifest_node = manifest_nodes_find(walk->manifest, kind, name);
    if (manifest_node)
        return (!manifest_node->blueprint.origin ||
                walk->visit(walk->user, &manifest_node->blueprint, error)) &&
               enqueue(walk, manifest_node, error);
    const char *what = manifest_node_kind_name(kind),
               *near = manifest_nodes_near(walk->manifest, kind, name);
    if (near)
        return FAIL(error, ASSETD_NOT_FOUND, "no %s \"%s\"; did you mean \"%s\"?", what, name,
                    near);
    return FAIL(error, ASSETD_NOT_FOUND, "no %s \"%s\"; define it under \"%ss\" in a manifest",
                what, name, what);
}

bool manifest_expand(manifest *manifest, catalog *catalog, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, error *error) {
    entry entry;
    if (kind == LEASE_ASSET) {
        if (!catalog_find(catalog, name, &entry, error))
            return false;
        if (!manifest_nodes_find_asset(manifest, catalog, entry.path))
            return visit(user, &entry, error);
    }
    walk walk = {.manifest = manifest, .catalog = catalog, .visit = visit, .user = user};
    bool ok = kind == LEASE_ASSET ? take_entry(&walk, &entry, error)
                                  : take_named(&walk, kind, name, error);
    ok = ok && take_queue(&walk, error);
    table_free(&walk.paths);
    table_free(&walk.addresses);
    free(walk.queue);
    return ok;
}
