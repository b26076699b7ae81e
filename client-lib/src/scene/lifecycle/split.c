#include "src/scene/lifecycle/split.h"

#include "src/scene/record/changes.h"
#include "src/scene/record/names.h"

bool split_is_possible(const instance *object) {
    for (const instance *member = object->root; member; member = member->next_member)
        for (const component *own = member->components; own; own = own->next)
            if (member->state == INSTANCE_LIVE && !own->spawned_on_client)
                return false;
    return true;
}

static void become_root(instance *object, prefab_pool *pool) {
    object->pool = pool;
    object->awake = object->partial = true;
    pool->instance_count++;
}

static bool split_mapped(assetd_scene *scene, instance *object, replica *replica, error *error) {
    scene_cell *cell = object->cell;
    prefab_pool *pool = replica->pool = prefab_pool_from_object(scene, object, error);
    if (!pool)
        return false;
    mapped_state *state = scene_cell_ensure_state(scene, cell, instance_id(object));
    if (!state)
        return fail_no_memory(error);
    mapped_state_destroy(state);
    const mapped_node *nodes = &cell->mapped.nodes[object->node];
    instance *first, **tail = &first;
    for (uint32_t i = 0; i < pool->node_count; i++) {
        instance *member = scene_cell_object(scene, &nodes[i]);
        if (!member)
            continue;
        if ((state = scene_cell_find_state(scene, cell, nodes[i].id)))
            mapped_state_drop_entry(state);
        member->root = object;
        member->node = i;
        *tail = member;
        tail = &member->next_member;
    }
    become_root(object, pool);
    return true;
}

static void split_member(instance *object) {
    instance *old = object->root, *first, **tail = &first;
    uint32_t end = instance_template(object)->end;
    for (instance **place = &old->next_member, *member; (member = *place);) {
        if (member->node < object->node || member->node >= end || member->state != INSTANCE_LIVE) {
            place = &member->next_member;
            continue;
        }
        *place = member->next_member;
        member->root = object;
        member->next_member = NULL;
        *tail = member;
        tail = &member->next_member;
    }
    old->partial = true;
    old->reusable = false;
    become_root(object, old->pool);
}

bool split_follow(assetd_scene *scene, instance *object, replica *replica, error *error) {
    if (object->root) {
        split_member(object);
    } else if (!split_mapped(scene, object, replica, error)) {
        replica_drop_pool(scene, replica);
        return false;
    }
    list_remove(&replica->link);
    replica_attach(replica, object);
    replica->filled = true;
    return true;
}

bool split_off(assetd_scene *scene, instance *object, error *error) {
    if (!instance_is_shared(object)) {
        split_member(object);
        list_append(&scene->local_spawns, &object->in_scene);
        return true;
    }
    wire_reference name = name_of(object), place = name;
    if (object->root)
        place = (wire_reference){.shared_id = object->root->shared_id, .id = instance_id(object)};
    changes_introduce(scene, object->root);
    replica *made =
        replica_create(scene, &(wire_spawn){.shared_id = scene->record.last_id + 1}, &name);
    if (!made)
        return fail_no_memory(error);
    if (!split_follow(scene, object, made, error)) {
        replica_free(scene, made);
        return false;
    }
    scene->record.last_id++;
    /* In this order, so that a client has split it off before it hears that its old place is empty.
     */
    changes_note_state(scene, object);
    changes_note_gone(scene, &place);
    return true;
}
