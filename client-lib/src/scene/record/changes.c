#include "src/scene/record/changes.h"

#include "src/scene/record/names.h"
#include "src/scene/record/values.h"

enum { MAX_CHANGES_BYTES = 64 << 20, CHANGES_ROOM_BYTES = 64 << 10 };

static instance *dirty_at(const scene_record *record, size_t index) {
    return ((instance **)(void *)record->dirty.data)[index];
}

static size_t dirty_count(const scene_record *record) {
    return record->dirty.size_bytes / sizeof(instance *);
}

/* Stops keeping changes if the last note did not fit. */
static void check_room(scene_record *record) {
    bool failed = record->changes.failed || record->dirty.failed;
    if (!failed && record->changes.size_bytes <= MAX_CHANGES_BYTES)
        return;
    record->keeps_changes = false;
    record->loss = failed ? ASSETD_NO_MEMORY : ASSETD_LIMIT;
    for (size_t i = 0; i < dirty_count(record); i++)
        dirty_at(record, i)->dirty = false;
    buffer_free(&record->changes);
    buffer_free(&record->dirty);
}

void changes_mark_dirty(assetd_scene *scene, instance *object) {
    scene_record *record = &scene->record;
    instance *top = object->root ? object->root : object;
    if (!record->keeps_changes || top->dirty || !instance_is_shared(top))
        return;
    top->dirty = buffer_add(&record->dirty, &top, sizeof(instance *));
    check_room(record);
}

void changes_sync(const instance *object) {
    for (const instance *member = object; member; member = member->next_member)
        for (const component *own = member->components; own; own = own->next) {
            component_sync(own);
            if (member->state != INSTANCE_IDLE)
                component_sync_texts(own);
        }
}

static void write_state(assetd_scene *scene, instance *top, bool first) {
    buffer *out = &scene->record.changes;
    top->dirty = false;
    changes_sync(top);
    if (top->root)
        state_write_spawn(scene, out, top, ASSETD_FIELD_SERVER_ONLY, first);
    else
        state_write_mapped(scene, out, top, ASSETD_FIELD_SERVER_ONLY);
}

/* Spawns are written late, with the fields that their hooks and their spawner gave them. */
static void write_new_spawns(assetd_scene *scene) {
    scene_record *record = &scene->record;
    for (list *at = spawned_after(record, record->sent_id); at != &record->spawned; at = at->next)
        write_state(scene, CONTAINER_OF(at, instance, in_scene), true);
    record->sent_id = record->last_id;
}

/* A dirty instance may have despawned since, be in another life, or be a member by now. */
static void write_all_due(assetd_scene *scene) {
    scene_record *record = &scene->record;
    write_new_spawns(scene);
    for (size_t i = 0, count = dirty_count(record); i < count; i++) {
        instance *object = dirty_at(record, i);
        bool due = object->dirty && object->state >= INSTANCE_LIVE && instance_is_shared(object);
        object->dirty = false;
        if (due && instance_is_filled(object))
            write_state(scene, object->root ? object->root : object, false);
    }
    buffer_clear(&record->dirty);
    record->reparented = false;
}

static bool is_new(const scene_record *record, const instance *root) {
    return !root->replica && root->shared_id > record->sent_id;
}

static void introduce(assetd_scene *scene, const instance *root) {
    if (root && is_new(&scene->record, root))
        write_new_spawns(scene);
}

void changes_introduce(assetd_scene *scene, const instance *root) {
    if (!scene->record.keeps_changes)
        return;
    introduce(scene, root);
    check_room(&scene->record);
}

void changes_note_entries(assetd_scene *scene, wire_reader entries) {
    if (!scene->record.keeps_changes)
        return;
    state_copy(scene, &scene->record.changes, entries, ASSETD_FIELD_SERVER_ONLY);
    check_room(&scene->record);
}

void changes_note_state(assetd_scene *scene, instance *object) {
    if (!scene->record.keeps_changes)
        return;
    write_state(scene, object, false);
    check_room(&scene->record);
}

/* A client takes children down with their parent, so it must first know who the children are. */
static void write_new_parents(assetd_scene *scene) {
    if (scene->record.reparented)
        write_all_due(scene);
}

void changes_note_gone(assetd_scene *scene, const wire_reference *place) {
    scene_record *record = &scene->record;
    if (!record->keeps_changes)
        return;
    write_new_parents(scene);
    if (place->cell)
        wire_put_destroyed(&record->changes, place->cell, place->id);
    else
        wire_put_despawn(&record->changes, place->shared_id, place->id, ASSETD_DESPAWN_ASKED);
    check_room(record);
}

void changes_note_despawn(assetd_scene *scene, const instance *top) {
    scene_record *record = &scene->record;
    for (const instance *at = top; at; at = instance_next(top, at)) {
        const instance *root = at->root;
        if (!root || !root->shared_id || (at != root && at != top) ||
            at->reason == ASSETD_DESPAWN_RESET ||
            (at->replica && replica_outlives_object(scene, at->replica)))
            continue;
        write_new_parents(scene);
        introduce(scene, root);
        wire_put_despawn(&record->changes, root->shared_id, at == root ? "" : instance_id(at),
                         at->reason);
    }
    check_room(record);
}

void changes_note_reset(assetd_scene *scene) {
    scene_record *record = &scene->record;
    if (!record->keeps_changes)
        return;
    wire_put_reset(&record->changes);
    record->sent_id = record->last_id;
    check_room(record);
}

static void note_fields(component *component, void *user) {
    assetd_scene *scene = user;
    scene_record *record = &scene->record;
    instance *owner = component->owner;
    if (!owner || owner->state != INSTANCE_LIVE || !record->keeps_changes ||
        !instance_is_shared(owner) || !instance_is_filled(owner))
        return;
    const instance *top = owner->root ? owner->root : owner;
    component_sync_texts(component);
    if (!top->dirty && !is_new(record, top))
        state_write_synced(scene, &record->changes, component);
}

static void note_texts(assetd_scene *scene, const component_type *type) {
    for (uint32_t i = 0; type->syncs_texts && i < type->update_list.count; i++) {
        component *own = update_list_at(&type->update_list, i)->component;
        if (own && instance_is_shared(own->owner) && component_sync_texts(own))
            note_fields(own, scene);
    }
}

void changes_collect(assetd_scene *scene) {
    for (size_t i = 0; i < scene->type_count; i++) {
        component_find_changes(scene->types[i], note_fields, scene);
        note_texts(scene, scene->types[i]);
    }
    if (!scene->record.keeps_changes)
        return;
    write_all_due(scene);
    check_room(&scene->record);
}

bool changes_start(assetd_scene *scene) {
    scene_record *record = &scene->record;
    if (!array_reserve(&record->changes.data, &record->changes.capacity_bytes, CHANGES_ROOM_BYTES,
                       1))
        return false;
    record->keeps_changes = true;
    record->loss = ASSETD_OK;
    record->sent_id = record->last_id;
    /* A client from before a loss sees a gap. */
    record->number++;
    return true;
}
