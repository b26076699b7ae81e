#include "record.h"

#include "pool.h"

#include <inttypes.h>
#include <stdlib.h>

void record_init(scene_record *record) {
    list_init(&record->spawned);
    list_init(&record->replicas);
    list_init(&record->arriving);
    list_init(&record->dangling);
}

void record_free(scene_record *record) {
    LIST_EACH (at, &record->replicas) {
        replica *freed = CONTAINER_OF(at, replica, in_record);
        buffer_free(&freed->gone);
        free(freed);
    }
    table_free(&record->spawned_by_id);
    table_free(&record->replicas_by_id);
    buffer_free(&record->changes);
    buffer_free(&record->arguments);
    buffer_free(&record->exported);
}

bool record_note_destroyed(assetd_scene *scene, scene_cell *cell, const char *id) {
    if (!text_set_add(&cell->destroyed, id))
        return false;
    if (scene->record.keeps_changes) {
        wire_put_destroyed(&scene->record.changes, cell->name, id);
        record_check_changes(&scene->record);
    }
    return true;
}

list *record_spawned_after(scene_record *record, uint64_t shared_id) {
    list *at = &record->spawned;
    while (at->prev != &record->spawned &&
           CONTAINER_OF(at->prev, instance, in_scene)->shared_id > shared_id)
        at = at->prev;
    return at;
}

/* Spawns are indexed when someone first looks, so that spawning allocates nothing. */
static bool index_spawns(scene_record *record) {
    for (list *at = record_spawned_after(record, record->indexed_id); at != &record->spawned;
         at = at->next) {
        instance *root = CONTAINER_OF(at, instance, in_scene);
        if (!table_add(&record->spawned_by_id, hash_number(root->shared_id), root))
            return false;
        record->indexed_id = root->shared_id;
    }
    return true;
}

assetd_status assetd_find_shared(assetd_scene *scene, uint64_t shared_id, assetd_object *object) {
    if (!scene || !object)
        return scene_fail(scene, ASSETD_INVALID, "%s: `object` is NULL", __func__);
    *object = (assetd_object){0};
    scene_record *record = &scene->record;
    if (!index_spawns(record))
        return scene_no_memory(scene);
    const replica *replica = replica_with_id(record, shared_id);
    if (replica && !replica->ended &&
        (!replica->object ||
         (replica->activation && replica->activation->stage < ACTIVATION_ENABLE)))
        return ASSETD_PENDING;
    const instance *root =
        replica ? replica->object
                : table_find(&record->spawned_by_id, hash_number(shared_id), NULL, NULL);
    if (!root || root->state != INSTANCE_LIVE)
        return scene_fail(scene, ASSETD_NOT_FOUND, "no shared object %" PRIu64 " is alive",
                          shared_id);
    *object = root->handle;
    return ASSETD_OK;
}

static void reset(assetd_scene *scene) {
    scene_record *record = &scene->record;
    if (record->keeps_changes) {
        wire_put_reset(&record->changes);
        record->sent_id = record->last_id;
        buffer_clear(&record->arguments);
        record_check_changes(record);
    }
    LIST_EACH (at, &scene->known_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, known);
        if (cell->destroyed.count > 0)
            scene_cell_restart(scene, cell);
        text_set_free(&cell->destroyed);
        scene_cell_tidy(scene, cell);
    }
    scene_enter(scene);
    LIST_EACH (at, &record->replicas) {
        replica *ending = CONTAINER_OF(at, replica, in_record);
        if (ending->object)
            life_doom(scene, ending->object, ASSETD_DESPAWN_RESET);
        else
            replica_free(scene, ending);
    }
    LIST_EACH (at, &record->spawned)
        life_doom(scene, CONTAINER_OF(at, instance, in_scene), ASSETD_DESPAWN_RESET);
    scene_leave(scene);
}

assetd_status assetd_record_reset(assetd_scene *scene) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    reset(scene);
    /* A client that resets has left its match. */
    if (scene->options.role == ASSETD_ROLE_CLIENT)
        scene->record.number = 0;
    return ASSETD_OK;
}

static bool apply_destroyed(assetd_scene *scene, const wire_reference *target,
                            assetd_despawn_reason reason) {
    scene_cell *cell = scene_cell_ensure(scene, target->cell);
    if (!cell || !text_set_add(&cell->destroyed, target->id))
        return false;
    instance *object = mapped_find(scene, cell, target->id);
    if (object)
        life_end(scene, object, reason);
    return true;
}

static bool apply_entry(assetd_scene *scene, const wire_entry *entry,
                        assetd_despawn_reason reason) {
    switch (entry->kind) {
    case WIRE_DESTROYED:
        return apply_destroyed(scene, &entry->target, reason);
    case WIRE_SPAWN:
        return replica_add(scene, entry);
    case WIRE_DESPAWN:
        return replica_end(scene, entry);
    default:
        reset(scene);
        return true;
    }
}

/* `done_bytes` counts what has been applied, so that a call that ran out of memory can go on.
 * `reason` is for mapped objects: one that a whole record has as destroyed does not die again. */
static assetd_status apply_entries(assetd_scene *scene, wire_reader entries,
                                   assetd_despawn_reason reason, uint32_t *done_bytes) {
    const unsigned char *start = entries.at;
    for (wire_entry entry; wire_take_entry(&entries, &entry);) {
        if ((size_t)(entry.whole.at - start) < *done_bytes)
            continue;
        if (!apply_entry(scene, &entry, reason))
            return scene_fail(scene, ASSETD_NO_MEMORY, "out of memory; apply the same bytes again");
        *done_bytes = (uint32_t)(entries.at - start);
    }
    return ASSETD_OK;
}

static assetd_status apply_whole(assetd_scene *scene, const wire_header *header,
                                 wire_reader entries) {
    scene_record *record = &scene->record;
    reset(scene);
    if (record->keeps_changes) {
        buffer_add(&record->changes, entries.at, (size_t)(entries.end - entries.at));
        record_check_changes(record);
    }
    assetd_status status = apply_entries(scene, entries, ASSETD_DESPAWN_RESET, &(uint32_t){0});
    if (scene->options.role == ASSETD_ROLE_CLIENT) {
        record->number = status == ASSETD_OK ? header->number : 0;
        record->covered_bytes = header->covered_bytes;
    }
    return status;
}

static assetd_status check_order(assetd_scene *scene, uint64_t number) {
    uint64_t expected = scene->record.number;
    if (scene->options.role != ASSETD_ROLE_CLIENT)
        return scene_fail(scene, ASSETD_DENIED, "only a scene in the client role applies changes");
    if (expected == 0)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a gap: apply the server's ASSETD_RECORD_JOIN before its changes");
    if (number < expected)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a repeat: changes %" PRIu64 " have been applied already", number);
    if (number > expected)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a gap: these are changes %" PRIu64 ", and %" PRIu64
                          " are next; apply those, or join again",
                          number, expected);
    return ASSETD_OK;
}

assetd_status assetd_record_apply(assetd_scene *scene, const void *bytes, size_t size) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    if (!bytes)
        return scene_fail(scene, ASSETD_INVALID, "%s: `bytes` is NULL", __func__);
    wire_header header;
    wire_reader entries;
    error error;
    if (!wire_open(bytes, size, &header, &entries, &error))
        return scene_fail(scene, error.status, "%s", error.text);
    bool whole = header.kind != ASSETD_RECORD_CHANGES;
    if (!whole && (status = check_order(scene, header.number)) != ASSETD_OK)
        return status;
    /* First, since a hook may spawn while the old objects go. */
    scene_record *record = &scene->record;
    record->last_id = MAX(record->last_id, header.last_id);
    if (whole)
        return apply_whole(scene, &header, entries);
    status = apply_entries(scene, entries, ASSETD_DESPAWN_ASKED, &record->covered_bytes);
    if (status == ASSETD_OK) {
        record->number++;
        record->covered_bytes = 0;
    }
    return status;
}
