
#include "src/scene/lifecycle/lifecycle.h"

/* Unless it has ended, it stays in the record, so that saving again loses nothing. */
static void fail(assetd_scene *scene, replica *replica, const error *error) {
    replica_report(scene, replica, error);
    replica_drop_pool(scene, replica);
    list_remove(&replica->link);
    replica->stuck = true;
    if (replica->ended)
        replica_free(scene, replica);
}

void arrival_ask_for_prefab(assetd_scene *scene, replica *replica) {
    replica->stuck = false;
    if (replica->pool)
        return;
    wire_entry entry;
    replica_read(replica, &entry);
    wire_origin origin = wire_take_origin(entry.values);
    const char *name = origin.prefab ? origin.prefab : entry.spawn.prefab;
    const prefab_pool *ready = origin.cell ? NULL : prefab_pool_named(scene, name);
    error error;
    if (replica->ended && (!ready || ready->status != ASSETD_OK))
        replica_free(scene, replica);
    else if (!(replica->pool = origin.cell ? prefab_pool_from_origin(scene, &origin, &error)
                                           : prefab_pool_ref(scene, name, &error)))
        fail(scene, replica, &error);
}

static instance *take_instance(assetd_scene *scene, prefab_pool *pool, const wire_entry *entry,
                               error *error) {
    const char *member = wire_take_origin(entry->values).member;
    uint32_t top = member ? prefab_node(pool, member) : 0;
    if (top != NO_NODE)
        return prefab_instance_take(scene, pool, top, error);
    error_set(error, ASSETD_MISMATCH, "prefab \"%s\" has no child \"%s\" any more", pool->name,
              member);
    return NULL;
}

static bool make_object(assetd_scene *scene, replica *replica, instance *parent,
                        object_group *group, error *error) {
    wire_entry entry;
    wire_reader gone = replica_read(replica, &entry);
    instance *root = take_instance(scene, replica->pool, &entry, error);
    if (!root)
        return false;
    prefab_instance_begin_life(scene, root, parent, parent ? parent->cell : replica->cell,
                               entry.spawn.at, entry.spawn.kind);
    prefab_instance_reset_fields(root);
    size_t argument_bytes = entry.spawn.argument_bytes;
    bool fits = argument_bytes == 0 ||
                (instance_reserve_arguments(root, argument_bytes) &&
                 buffer_add(&root->extras->arguments, entry.spawn.arguments, argument_bytes));
    for (const instance *member = root; member && fits; member = member->next_member)
        fits = group_enroll(group, member);
    if (!fits) {
        life_doom(scene, root, ASSETD_DESPAWN_RESET);
        return fail_no_memory(error);
    }
    replica_attach(replica, root);
    replica->group = group;
    group->lost_objects |= root->cell != group->cell;
    /* Children that the server despawned go before any hook, and are news to no one. */
    while (wire_take_entry(&gone, &entry)) {
        instance *child = instance_member(root, entry.target.id);
        if (child && child != root)
            life_doom(scene, child, ASSETD_DESPAWN_RESET);
    }
    return true;
}

/* A parent that was destroyed takes its child along. A parent that a patch removed does not. */
static void lose_parent(assetd_scene *scene, replica *replica, const wire_reference *parent) {
    const scene_cell *cell = parent->cell ? scene_cell_named(scene, parent->cell) : NULL;
    if (!cell || !cell->mapped.nodes || scene_cell_node(cell, parent->id)) {
        replica_free(scene, replica);
        return;
    }
    error error;
    error_set(&error, ASSETD_NOT_FOUND, "cell \"%s\" no longer has its parent, \"%s\"",
              parent->cell, parent->id);
    fail(scene, replica, &error);
}

void arrival_make(assetd_scene *scene, replica *made, object_group *group) {
    wire_entry entry;
    replica_read(made, &entry);
    const wire_reference *wanted = &entry.spawn.parent;
    replica *above = replica_owning(&scene->record, wanted);
    instance *parent = name_resolve(scene, wanted);
    error error;
    made->stuck = false;
    /* A parent may have been carried to another cell while its child was not here. */
    if (made->cell != group->cell && replica_waits_for_cell(made) &&
        (!parent || parent->cell == made->cell)) {
        replica_wait(scene, made);
    } else if (above && !above->object) {
        made->stuck = true;
        list_move(&above->dependents, &made->link);
    } else if (wire_names_something(wanted) && !parent) {
        lose_parent(scene, made, wanted);
    } else if (made->pool->lacks_room && !made->ended) {
        list_move(&made->pool->replicas, &made->link);
        replica_report(scene, made, &made->pool->failure);
    } else if (made->pool->status != ASSETD_OK) {
        fail(scene, made, &made->pool->failure);
    } else if (!make_object(scene, made, parent, group, &error)) {
        fail(scene, made, &error);
    } else {
        list_splice(group->to_do.next, &made->dependents);
    }
}

void arrival_link(assetd_scene *scene, replica *replica) {
    wire_entry entry;
    replica_read(replica, &entry);
    state_read(scene, replica->object, entry.values, READ_REFERENCES);
}

void arrival_fill(assetd_scene *scene, replica *replica) {
    instance *root = replica->object;
    wire_entry entry;
    replica_read(replica, &entry);
    if (!root->awake)
        prefab_instance_note_awake(root);
    prefab_instance_reset_fields(root);
    root->off = entry.spawn.disabled;
    state_read(scene, root, entry.values, READ_EVERYTHING);
    life_switch_tree(scene, root);
    changes_sync(root);
    replica->filled = true;
    for (const instance *member = root; member; member = member->next_member)
        if (member->state == INSTANCE_LIVE)
            references_arrive(scene, member);
}

void arrival_end(assetd_scene *scene, instance *top, assetd_despawn_reason reason) {
    scene_enter(scene);
    for (instance *at = top; at && top->state == INSTANCE_LIVE;) {
        bool stays = at != top && at->state == INSTANCE_LIVE && at->replica &&
                     at->replica->misplaced && !at->replica->ended;
        instance *next = stays ? instance_skip_children(top, at) : instance_next(top, at);
        if (stays)
            move_detach(at);
        at = next;
    }
    life_doom(scene, top, reason);
    scene_leave(scene);
}

void arrival_release(assetd_scene *scene, replica *replica) {
    replica->group = NULL;
    list_remove(&replica->link);
    if (replica->ended)
        arrival_end(scene, replica->object, replica->reason);
    else if (replica->misplaced)
        list_move(&scene->record.misplaced, &replica->link);
}

/* Following the server */

/* Returns whether the object is now where its entry says. */
static bool place(assetd_scene *scene, replica *replica) {
    instance *root = replica->object;
    scene_cell *cell = replica->cell;
    if (root->state != INSTANCE_LIVE || !move_is_possible(root))
        return false;
    if (cell && cell->state != SCENE_CELL_PRESENT) {
        if (!root->cell || root->cell->state == SCENE_CELL_PRESENT)
            move_tree(scene, root, NULL, scene->limbo);
        return false;
    }
    wire_entry entry;
    replica_read(replica, &entry);
    instance *parent = name_resolve(scene, &entry.spawn.parent);
    if (wire_names_something(&entry.spawn.parent)
            ? !parent || parent->cell != cell || instance_is_in_tree(root, parent)
            : cell && !cell->group.open)
        return false;
    replica->misplaced = false;
    list_remove(&replica->link);
    memcpy(root->at, entry.spawn.at, sizeof root->at);
    move_tree(scene, root, parent, cell);
    life_switch_tree(scene, root);
    return true;
}

void arrival_place_all(assetd_scene *scene) {
    scene_enter(scene);
    /* An object that moves may let its new child move. */
    for (bool again = true; again;) {
        again = false;
        LIST_EACH (at, &scene->record.misplaced)
            again |= place(scene, CONTAINER_OF(at, replica, link));
    }
    scene_leave(scene);
}

static void follow(assetd_scene *scene, replica *replica, const wire_entry *entry) {
    instance *root = replica->object;
    replica->misplaced = true;
    scene_enter(scene);
    if (replica->filled) {
        state_read(scene, root, entry->values, READ_SYNCED);
        root->off = entry->spawn.disabled;
    }
    if (!replica->group)
        list_move(&scene->record.misplaced, &replica->link);
    if (replica->filled && (replica->group || !place(scene, replica)))
        life_switch_tree(scene, root);
    scene_leave(scene);
}

/* An object that the server split off stays the same object, if it is in play here. If it is still
 * on its way in, it starts again as the replica's object. */
static replica *add_replica(assetd_scene *scene, const wire_entry *entry, bool is_change) {
    wire_origin origin = wire_take_origin(entry->values);
    instance *object =
        is_change && !scene_is_server(scene) ? name_resolve(scene, &origin.name) : NULL;
    bool is_here = object && object->root != object;
    bool splits = is_here && move_is_possible(object) && split_is_possible(object);
    if (is_here && !splits && !departure_of_tree(scene, object))
        return NULL;
    replica *added = replica_create(scene, entry->spawn.shared_id, &origin.name);
    if (!added)
        return NULL;
    added->restored = !(is_change && origin.first);
    error error;
    if (replica_store(scene, added, entry->whole) &&
        (!splits || split_follow(scene, object, added, &error)))
        return added;
    replica_free(scene, added);
    return NULL;
}

bool arrival_apply_spawn(assetd_scene *scene, const wire_entry *entry, bool is_change) {
    replica *known = replica_with_id(&scene->record, entry->spawn.shared_id);
    if (known && (known->ended || !is_change))
        return true;
    if (known ? !replica_store(scene, known, entry->whole)
              : !(known = add_replica(scene, entry, is_change)))
        return false;
    if (known->object)
        follow(scene, known, entry);
    return true;
}

/* Whether a replica that has no object cannot get one yet, if ever. */
static bool is_held_up(const replica *replica) {
    return replica->stuck || replica_waits_for_cell(replica) ||
           (replica->pool && replica->pool->status != ASSETD_OK);
}

bool arrival_apply_despawn(assetd_scene *scene, const wire_entry *entry) {
    replica *ending = replica_with_id(&scene->record, entry->target.shared_id);
    if (!ending)
        return true;
    instance *object = instance_member(ending->object, entry->target.id);
    if (*entry->target.id) {
        if (!buffer_add(&ending->entries, entry->whole.at, wire_left_bytes(&entry->whole))) {
            ending->entries.failed = false;
            return false;
        }
    } else if (!object && is_held_up(ending)) {
        replica_free(scene, ending);
    } else {
        ending->ended = true;
        ending->reason = entry->reason;
        /* An object that is on its way in gets its whole life first, however short. */
        if (ending->group && !replica_waits_for_cell(ending))
            return true;
    }
    if (object)
        arrival_end(scene, object, entry->reason);
    return true;
}
