/* Walks the graph of needs for one lease, breadth first. A queue takes the place of recursion, and
 * what has been seen is skipped, so neither a long chain nor a cycle is a special case. */
#include "content/manifest/units.h"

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
    const unit **queue;
    size_t queue_count, queue_capacity;
} walk;

static bool is_path(const void *item, const void *path) {
    return strcmp(item, path) == 0;
}

static bool enqueue(walk *walk, const unit *unit, fault *fault) {
    if (!array_reserve(&walk->queue, &walk->queue_capacity, walk->queue_count + 1, sizeof(void *)))
        return fail_no_memory(fault);
    walk->queue[walk->queue_count++] = unit;
    return true;
}

static bool take_entry(void *user, const entry *entry, fault *fault) {
    walk *walk = user;
    uint64_t hash = hash_text(entry->path);
    if (table_find(&walk->paths, hash, is_path, entry->path))
        return true;
    if (!table_add(&walk->paths, hash, (void *)entry->path))
        return fail_no_memory(fault);
    if (!walk->visit(walk->user, entry, fault))
        return false;
    const unit *unit = units_find_asset(walk->manifest, walk->catalog, entry->path);
    return !unit || enqueue(walk, unit, fault);
}

static bool is_taken(const walk *walk, const void *address) {
    return table_find(&walk->addresses, hash_number((uintptr_t)address), NULL, NULL) != NULL;
}

static bool mark_taken(walk *walk, const void *address, fault *fault) {
    return table_add(&walk->addresses, hash_number((uintptr_t)address), (void *)address) ||
           fail_no_memory(fault);
}

static bool take_need(walk *walk, const unit *owner, const need *need, fault *fault) {
    if (need->is_pattern)
        return is_taken(walk, need) ||
               (mark_taken(walk, need, fault) &&
                catalog_match(walk->catalog, need->text, false, take_entry, walk, fault));
    if (table_find(&walk->paths, hash_text(need->text), is_path, need->text))
        return true;
    entry entry;
    if (!catalog_find(walk->catalog, need->text, &entry, fault))
        return FAIL(fault, fault->status, "%s \"%s\" needs \"%s\": %s", unit_kind_name(owner->kind),
                    owner->name, need->text, fault->text);
    return take_entry(walk, &entry, fault);
}

static bool take_queue(walk *walk, fault *fault) {
    for (size_t next = 0; next < walk->queue_count; next++) {
        const unit *owner = walk->queue[next];
        for (size_t i = 0; i < owner->need_count; i++)
            if (!take_need(walk, owner, owner->needs[i], fault))
                return false;
        for (size_t i = 0; i < owner->prefab_count; i++) {
            const unit *prefab = owner->prefabs[i];
            if (!is_taken(walk, prefab) &&
                !(mark_taken(walk, prefab, fault) && enqueue(walk, prefab, fault)))
                return false;
        }
    }
    return true;
}

static bool take_named(walk *walk, lease_kind kind, const char *name, fault *fault) {
    if ((unsigned)kind >= UNIT_KINDS)
        return FAIL(fault, ASSETD_INVALID, "a manifest has nothing of kind %u", (unsigned)kind);
    const unit *unit = units_find(walk->manifest, kind, name);
    if (unit)
        return (!unit->blueprint.origin || walk->visit(walk->user, &unit->blueprint, fault)) &&
               enqueue(walk, unit, fault);
    const char *what = unit_kind_name(kind), *near = units_near(walk->manifest, kind, name);
    if (near)
        return FAIL(fault, ASSETD_NOT_FOUND, "no %s \"%s\"; did you mean \"%s\"?", what, name,
                    near);
    return FAIL(fault, ASSETD_NOT_FOUND, "no %s \"%s\"; define it under \"%ss\" in a manifest",
                what, name, what);
}

bool manifest_expand(manifest *manifest, catalog *catalog, lease_kind kind, const char *name,
                     entry_visitor *visit, void *user, fault *fault) {
    entry entry;
    if (kind == LEASE_ASSET) {
        if (!catalog_find(catalog, name, &entry, fault))
            return false;
        if (!units_find_asset(manifest, catalog, entry.path))
            return visit(user, &entry, fault);
    }
    walk walk = {.manifest = manifest, .catalog = catalog, .visit = visit, .user = user};
    bool ok = kind == LEASE_ASSET ? take_entry(&walk, &entry, fault)
                                  : take_named(&walk, kind, name, fault);
    ok = ok && take_queue(&walk, fault);
    table_free(&walk.paths);
    table_free(&walk.addresses);
    free(walk.queue);
    return ok;
}
