#include "src/scene/record/replica.h"

#include <inttypes.h>
#include <stdlib.h>

replica *replica_with_id(const scene_record *record, uint64_t shared_id) {
    return table_find(&record->replicas_by_id, hash_number(shared_id), NULL, NULL);
}

typedef struct name_prefix {
    const wire_reference *name;
    size_t id_bytes;
} name_prefix;

static bool has_name(const void *item, const void *key) {
    const name_prefix *prefix = key;
    return wire_same_name(&((const replica *)item)->name, prefix->name, prefix->id_bytes);
}

replica *replica_owning(const scene_record *record, const wire_reference *name) {
    /* The longest id first: "chest/lid" may have been split off before "chest" was. */
    name_prefix prefix = {name, record->replicas_by_name.count > 0 && wire_names_something(name)
                                    ? strlen(name->id)
                                    : 0};
    while (prefix.id_bytes > 0) {
        replica *found = table_find(&record->replicas_by_name,
                                    wire_name_hash(name, prefix.id_bytes), has_name, &prefix);
        if (found)
            return found;
        while (--prefix.id_bytes > 0 && name->id[prefix.id_bytes] != '/')
            continue;
    }
    return replica_with_id(record, name->shared_id);
}

static uint64_t name_hash(const replica *replica) {
    return wire_name_hash(&replica->name, strlen(replica->name.id));
}

replica *replica_create(assetd_scene *scene, uint64_t shared_id, const wire_reference *name) {
    scene_record *record = &scene->record;
    replica *added = malloc(sizeof *added + wire_name_bytes(name));
    if (!added)
        return NULL;
    *added = (replica){.shared_id = shared_id};
    added->name = wire_copy_name(name, added->texts);
    list_init(&added->dependents);
    list_append(&record->replicas, &added->in_record);
    if (table_add(&record->replicas_by_id, hash_number(added->shared_id), added) &&
        (!wire_names_something(name) ||
         table_add(&record->replicas_by_name, name_hash(added), added)))
        return added;
    replica_free(scene, added);
    return NULL;
}

void replica_drop_pool(assetd_scene *scene, replica *replica) {
    if (replica->pool)
        prefab_pool_unref(scene, replica->pool);
    replica->pool = NULL;
}

void replica_free(assetd_scene *scene, replica *replica) {
    scene_record *record = &scene->record;
    table_remove(&record->replicas_by_id, hash_number(replica->shared_id), replica);
    if (wire_names_something(&replica->name))
        table_remove(&record->replicas_by_name, name_hash(replica), replica);
    list_remove(&replica->link);
    list_remove(&replica->in_record);
    /* They will find that their parent is gone, and go too. */
    list_splice(&record->arriving, &replica->dependents);
    replica_drop_pool(scene, replica);
    list_remove(&replica->in_cell);
    if (replica->cell)
        scene_cell_tidy(scene, replica->cell);
    buffer_free(&replica->entries);
    free(replica);
}

bool replica_store(assetd_scene *scene, replica *replica, wire_reader entries) {
    wire_entry entry;
    wire_take_entry(&(wire_reader){entries.at, entries.end, false}, &entry);
    buffer *kept = &replica->entries;
    scene_cell *old = replica->cell, *cell = NULL;
    bool is_new = kept->size_bytes == 0;
    if (!array_reserve(&kept->data, &kept->capacity_bytes, wire_left_bytes(&entries) + 1, 1) ||
        (*entry.spawn.cell && !(cell = scene_cell_ensure(scene, entry.spawn.cell))))
        return false;
    buffer_clear(kept);
    buffer_add(kept, entries.at, wire_left_bytes(&entries));
    replica->cell = cell;
    if (cell != old)
        list_remove(&replica->in_cell);
    if (cell && cell != old)
        list_append(&cell->replicas, &replica->in_cell);
    /* It may have a new parent. A replica that is on its way in keeps its place in line. */
    bool waits_for_parent = replica->stuck && list_linked(&replica->link);
    if (!replica->object && (is_new || cell != old || waits_for_parent))
        replica_wait(scene, replica);
    if (old && cell != old)
        scene_cell_tidy(scene, old);
    return true;
}

wire_reader replica_read(const replica *replica, wire_entry *entry) {
    wire_reader entries = wire_read(replica->entries.data, replica->entries.size_bytes);
    wire_take_entry(&entries, entry);
    return entries;
}

void replica_attach(replica *replica, instance *root) {
    root->shared_id = replica->shared_id;
    root->replica = replica;
    replica->object = root;
}

bool replica_waits_for_cell(const replica *replica) {
    return replica->cell && !scene_cell_is_active(replica->cell);
}

void replica_wait(assetd_scene *scene, replica *replica) {
    if (replica->ended) {
        replica_free(scene, replica);
        return;
    }
    replica_drop_pool(scene, replica);
    replica->group = NULL;
    replica->stuck = false;
    list_move(replica_waits_for_cell(replica) ? &replica->cell->waiting : &scene->record.arriving,
              &replica->link);
}

bool replica_outlives_object(const assetd_scene *scene, const replica *replica) {
    return replica->object->reason == ASSETD_DESPAWN_CELL_UNLOADED &&
           !(scene_forgets(scene) && replica->filled);
}

void replica_despawned(assetd_scene *scene, replica *replica) {
    bool stays = replica_outlives_object(scene, replica);
    replica->object->replica = NULL;
    replica->object = NULL;
    replica->restored |= replica->filled;
    replica->filled = replica->misplaced = false;
    if (stays)
        replica_wait(scene, replica);
    else
        replica_free(scene, replica);
}

void record_report(assetd_scene *scene, const wire_reference *name, const wire_spawn *spawn,
                   const error *cause) {
    error error;
    if (name->cell)
        error_set(&error, cause->status, "cell \"%s\", object \"%s\": %s", name->cell, name->id,
                  cause->text);
    else
        error_set(&error, cause->status, "shared object %" PRIu64 " of prefab \"%s\": %s",
                  spawn->shared_id, spawn->prefab, cause->text);
    scene_emit_problem(scene, name->cell ? name->cell : spawn->prefab, &error);
}

void replica_report(assetd_scene *scene, const replica *replica, const error *cause) {
    wire_entry entry;
    replica_read(replica, &entry);
    record_report(scene, &replica->name, &entry.spawn, cause);
}
