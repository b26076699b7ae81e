/* A shared object that came as bytes: where it waits, and how it gets and loses its object. */
#include "pool.h"

#include <inttypes.h>
#include <stdlib.h>

replica *replica_with_id(const scene_record *record, uint64_t shared_id) {
    return table_find(&record->replicas_by_id, hash_number(shared_id), NULL, NULL);
}

static bool waits_for_cell(const replica *replica) {
    return replica->cell && !scene_cell_is_active(replica->cell);
}

static void move_to(replica *replica, list *place) {
    list_remove(&replica->link);
    list_append(place, &replica->link);
}

bool replica_add(assetd_scene *scene, const wire_entry *entry) {
    scene_record *record = &scene->record;
    const wire_spawn *spawn = &entry->spawn;
    if (replica_with_id(record, spawn->shared_id))
        return true;
    size_t size_bytes = (size_t)(entry->whole.end - entry->whole.at);
    scene_cell *cell = *spawn->cell ? scene_cell_ensure(scene, spawn->cell) : NULL;
    replica *added = calloc(1, sizeof *added + spawn->argument_bytes + size_bytes);
    if (!added || (*spawn->cell && !cell) ||
        !table_add(&record->replicas_by_id, hash_number(spawn->shared_id), added)) {
        free(added);
        return false;
    }
    memcpy(added->arguments, spawn->arguments, spawn->argument_bytes);
    unsigned char *bytes = added->arguments + spawn->argument_bytes;
    memcpy(bytes, entry->whole.at, size_bytes);
    added->bytes = (wire_reader){bytes, bytes + size_bytes, false};
    wire_entry own;
    wire_take_entry(&(wire_reader){bytes, bytes + size_bytes, false}, &own);
    added->spawn = own.spawn;
    added->cell = cell;
    if (cell)
        list_append(&cell->replicas, &added->in_cell);
    list_init(&added->dependents);
    list_append(&record->replicas, &added->in_record);
    move_to(added, cell && waits_for_cell(added) ? &cell->waiting : &record->arriving);
    return true;
}

static void drop_pool(assetd_scene *scene, replica *replica) {
    if (replica->pool)
        prefab_pool_unref(scene, replica->pool);
    replica->pool = NULL;
}

void replica_free(assetd_scene *scene, replica *replica) {
    scene_record *record = &scene->record;
    table_remove(&record->replicas_by_id, hash_number(replica->spawn.shared_id), replica);
    list_remove(&replica->link);
    list_remove(&replica->in_record);
    /* They will find that their parent is gone, and go too. */
    list_move_all(&record->arriving, &replica->dependents);
    drop_pool(scene, replica);
    list_remove(&replica->in_cell);
    if (replica->cell)
        scene_cell_tidy(scene, replica->cell);
    buffer_free(&replica->gone);
    free(replica);
}

void replica_wait_for_cell(assetd_scene *scene, replica *replica) {
    if (replica->ended) {
        replica_free(scene, replica);
        return;
    }
    drop_pool(scene, replica);
    replica->activation = NULL;
    move_to(replica, &replica->cell->waiting);
}

bool replica_outlives_object(const assetd_scene *scene, const replica *replica) {
    if (!replica->cell || replica->cell->state != SCENE_CELL_CLEARING ||
        replica->object->reason != ASSETD_DESPAWN_CELL_UNLOADED)
        return false;
    /* On the server an object leaves with its cell for good, once it has been in play. */
    return scene->options.role == ASSETD_ROLE_CLIENT ||
           (replica->activation && !replica->activation->open);
}

void replica_despawned(assetd_scene *scene, replica *replica) {
    bool stays = replica_outlives_object(scene, replica);
    replica->object->replica = NULL;
    replica->object = NULL;
    if (stays)
        replica_wait_for_cell(scene, replica);
    else
        replica_free(scene, replica);
}

instance *replica_member(instance *root, const char *id) {
    instance *member = root;
    while (member && strcmp(instance_id(member), id) != 0)
        member = member->next_member;
    return member;
}

instance *replica_resolve(const assetd_scene *scene, const wire_reference *reference) {
    if (reference->cell)
        return mapped_find(scene, scene_cell_named(scene, reference->cell), reference->id);
    const replica *owner = replica_with_id(&scene->record, reference->shared_id);
    instance *found = owner ? replica_member(owner->object, reference->id) : NULL;
    return found && found->state == INSTANCE_LIVE ? found : NULL;
}

/* Whether one that has no object cannot get one yet, if ever. */
static bool is_held_up(const replica *replica) {
    return replica->stuck || waits_for_cell(replica) ||
           (replica->pool && replica->pool->status != ASSETD_OK);
}

bool replica_end(assetd_scene *scene, const wire_entry *entry) {
    replica *ending = replica_with_id(&scene->record, entry->target.shared_id);
    if (!ending)
        return true;
    instance *object = replica_resolve(scene, &entry->target);
    if (*entry->target.id) {
        if (!buffer_add(&ending->gone, entry->whole.at,
                        (size_t)(entry->whole.end - entry->whole.at))) {
            ending->gone.failed = false;
            return false;
        }
    } else if (!object && is_held_up(ending)) {
        replica_free(scene, ending);
    } else {
        ending->ended = true;
        ending->reason = entry->reason;
        /* One that is on its way in gets its whole life first, however short. */
        if (ending->activation && !waits_for_cell(ending))
            return true;
    }
    if (object)
        life_end(scene, object, entry->reason);
    return true;
}

void replica_report(assetd_scene *scene, const replica *replica, const error *cause) {
    error error;
    error_set(&error, cause->status, "shared object %" PRIu64 " of prefab \"%s\": %s",
              replica->spawn.shared_id, replica->spawn.prefab, cause->text);
    scene_emit(scene, (assetd_scene_event){.kind = ASSETD_SCENE_RECORD_PROBLEM,
                                           .status = error.status,
                                           .name = replica->spawn.prefab,
                                           .message = error.text});
}

static void get_stuck(assetd_scene *scene, replica *replica) {
    drop_pool(scene, replica);
    list_remove(&replica->link);
    replica->stuck = true;
}

/* Unless it has ended, it stays in the record, so that saving again loses nothing. */
static void fail(assetd_scene *scene, replica *replica, const error *error) {
    replica_report(scene, replica, error);
    if (replica->ended)
        replica_free(scene, replica);
    else
        get_stuck(scene, replica);
}

void replica_ask_for_prefab(assetd_scene *scene, replica *replica) {
    const prefab_pool *ready = prefab_pool_named(scene, replica->spawn.prefab);
    error error;
    replica->stuck = false;
    if (replica->ended && (!ready || ready->status != ASSETD_OK))
        replica_free(scene, replica);
    else if (!(replica->pool = prefab_pool_ref(scene, replica->spawn.prefab, &error)))
        fail(scene, replica, &error);
}

static bool make_object(assetd_scene *scene, replica *replica, instance *parent,
                        activation *activation, error *error) {
    instance *root = prefab_instance_take(scene, replica->pool, error);
    if (!root)
        return false;
    prefab_instance_begin_life(scene, root, parent, replica->cell, replica->spawn.at,
                               replica->spawn.kind);
    prefab_instance_reset_fields(root);
    for (const instance *member = root; member; member = member->next_member) {
        if (!activation_enroll(activation, member)) {
            life_doom(scene, root, ASSETD_DESPAWN_RESET);
            return fail_no_memory(error);
        }
    }
    root->shared_id = replica->spawn.shared_id;
    root->replica = replica;
    replica->object = root;
    replica->activation = activation;
    activation->brings_awaited |= replica->awaited;
    /* Children that the server despawned go before any hook, and are news to no one. */
    const unsigned char *gone = (const unsigned char *)replica->gone.data;
    wire_reader reader = {gone, gone ? gone + replica->gone.size_bytes : NULL, false};
    for (wire_entry entry; wire_take_entry(&reader, &entry);) {
        instance *child = replica_resolve(scene, &entry.target);
        if (child)
            life_doom(scene, child, ASSETD_DESPAWN_RESET);
    }
    return true;
}

void replica_make(assetd_scene *scene, replica *made, activation *activation) {
    const wire_reference *wanted = &made->spawn.parent;
    replica *above = replica_with_id(&scene->record, wanted->shared_id);
    instance *parent = replica_resolve(scene, wanted);
    error error;
    if (made->cell != activation->cell && waits_for_cell(made)) {
        replica_wait_for_cell(scene, made);
    } else if (above && !above->object) {
        get_stuck(scene, made);
        move_to(made, &above->dependents);
    } else if ((wanted->cell || wanted->shared_id) && (!parent || parent->cell != made->cell)) {
        replica_free(scene, made);
    } else if (made->pool->status != ASSETD_OK) {
        fail(scene, made, &made->pool->failure);
    } else if (!make_object(scene, made, parent, activation, &error)) {
        fail(scene, made, &error);
    } else {
        list_move_all(&scene->record.arriving, &made->dependents);
    }
}

void replica_link_again(assetd_scene *scene, replica *replica) {
    replica_fill(scene, replica, FILL_MISSING_REFERENCES);
    if (replica->dangling)
        move_to(replica, &scene->record.dangling);
}

void replica_release(assetd_scene *scene, replica *replica) {
    replica->activation = NULL;
    list_remove(&replica->link);
    if (replica->ended)
        life_doom(scene, replica->object, replica->reason);
    else if (replica->dangling)
        replica_link_again(scene, replica);
}

void replicas_arrive(assetd_scene *scene) {
    error unused;
    if (!activation_is_running(&scene->arrivals) && !list_empty(&scene->record.arriving))
        activation_begin(&scene->arrivals, &scene->record.arriving);
    activation_advance(scene, &scene->arrivals, &unused);
}
