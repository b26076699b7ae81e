
#include "src/scene/lifecycle/lifecycle.h"

bool move_is_possible(const instance *object) {
    const scene_cell *cell = object->cell;
    return instance_is_filled(object) &&
           (!cell ||
            (!cell->discarding && (cell->state == SCENE_CELL_PRESENT || cell->group.open)));
}

/* Its components may run by its cell's gate, which closes when that cell leaves. */
static void leave_cell(assetd_scene *scene, const instance *object) {
    object_group *group = &object->cell->group;
    group->lost_objects |= group_is_activating(group);
    for (const component *own = object->components; own && group->open; own = own->next) {
        update_list_entry *entry =
            own->listed ? update_list_at(&own->type->update_list, own->position) : NULL;
        if (entry && entry->gate == &group->open)
            entry->gate = &scene->gates.running;
    }
}

static void change_cell(assetd_scene *scene, instance *top, scene_cell *cell) {
    for (instance *at = top; at;) {
        if (at->state != INSTANCE_LIVE) {
            at = instance_skip_children(top, at);
            continue;
        }
        if (at->cell)
            leave_cell(scene, at);
        at->cell = cell;
        changes_mark_dirty(scene, at);
        at = instance_next(top, at);
    }
}

static void relink(instance *root, instance *parent, scene_cell *cell) {
    list_remove(&root->sibling);
    if (parent || cell)
        list_append(parent ? &parent->children : &cell->roots, &root->sibling);
    root->parent = parent;
}

void move_detach(instance *root) {
    relink(root, NULL, root->cell);
}

void move_tree(assetd_scene *scene, instance *root, instance *parent, scene_cell *cell) {
    bool reparented = root->parent != parent;
    if (!reparented && root->cell == cell)
        return;
    scene->moves++;
    scene->record.reparented |= reparented && root->shared_id != 0;
    relink(root, parent, cell);
    changes_mark_dirty(scene, root);
    if (root->cell != cell)
        change_cell(scene, root, cell);
    if (reparented)
        life_switch_tree(scene, root);
}

/* Splitting makes an object the root of a prefab instance of its own, so that it can go its own
 * way.
 *
 * The object is mapped, or is a child in a prefab. It keeps its handle, its components and its
 * name, and its authored children come with it. To its cell or its old root, it is gone. */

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
    mapped_state *state = scene_cell_note_destroyed(scene, cell, instance_id(object));
    if (!state)
        return fail_no_memory(error);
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
        buffer arguments = instance_arguments(object);
        if (arguments.data &&
            !(instance_reserve_arguments(object, arguments.size_bytes) &&
              buffer_add(&object->extras->arguments, arguments.data, arguments.size_bytes)))
            return fail_no_memory(error);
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

/* Where the move is made. On failure nothing has changed. */
static bool split_off(assetd_scene *scene, instance *object, error *error) {
    if (!instance_is_shared(object)) {
        split_member(object);
        list_append(&scene->local_spawns, &object->in_scene);
        return true;
    }
    wire_reference name = name_of(object), place = name;
    if (object->root)
        place = (wire_reference){.shared_id = object->root->shared_id, .id = instance_id(object)};
    changes_introduce(scene, object->root);
    replica *made = replica_create(scene, scene->record.last_id + 1, &name);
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

/* The public calls */

static assetd_status check_ready(assetd_scene *scene, const instance *object) {
    if (move_is_possible(object))
        return ASSETD_OK;
    if (object->cell && object->cell->state != SCENE_CELL_PRESENT)
        return scene_fail(scene, ASSETD_STALE, "the object is leaving with its cell");
    return scene_fail(scene, ASSETD_PENDING,
                      "the object is not in play yet; wait for its spawn hooks");
}

static assetd_status check_mover(assetd_scene *scene, const instance *object) {
    if (!scene_is_server(scene) && instance_is_shared(object))
        return scene_fail(scene, ASSETD_DENIED, "only the server moves a shared object");
    return check_ready(scene, object);
}

static assetd_status check_parent(assetd_scene *scene, const instance *object,
                                  const instance *parent) {
    if (instance_is_in_tree(object, parent))
        return scene_fail(scene, ASSETD_INVALID,
                          "an object cannot go with itself, or with its own descendant");
    if (instance_is_shared(object) && !instance_is_shared(parent))
        return scene_fail(scene, ASSETD_INVALID, "a shared object cannot go with a local one");
    if (parent->cell && parent->cell != object->cell && parent->cell->state != SCENE_CELL_PRESENT)
        return scene_fail(scene, ASSETD_STALE, "the parent is leaving with its cell");
    return check_ready(scene, parent);
}

static assetd_status make_root(assetd_scene *scene, instance *object) {
    error error;
    if (object->root == object)
        return ASSETD_OK;
    if (!split_is_possible(object))
        return scene_fail(scene, ASSETD_PENDING,
                          "a prefab's child leaves its parent only after their spawn hooks");
    return split_off(scene, object, &error) ? ASSETD_OK
                                            : scene_fail(scene, error.status, "%s", error.text);
}

static assetd_status place(assetd_scene *scene, instance *object, instance *parent,
                           scene_cell *cell, const double at[3]) {
    bool leaves = object->parent != parent || object->cell != cell;
    assetd_status status = leaves ? make_root(scene, object) : ASSETD_OK;
    if (status != ASSETD_OK)
        return status;
    memmove(object->at, at, sizeof object->at);
    if (leaves)
        move_tree(scene, object, parent, cell);
    else
        changes_mark_dirty(scene, object);
    return ASSETD_OK;
}

static scene_cell *cell_under(const assetd_scene *scene, const double at[3], scene_cell *old) {
    scene_cell *found = scene_cell_at(scene, at, old);
    return found ? found : old;
}

assetd_status assetd_move(assetd_scene *scene, assetd_object object, const double at[3]) {
    instance *moved = scene_live(scene, object);
    if (!moved)
        return scene_stale_object(scene, object);
    if (!at || !__builtin_isfinite(at[0]) || !__builtin_isfinite(at[1]) ||
        !__builtin_isfinite(at[2]))
        return scene_fail(scene, ASSETD_INVALID, "%s needs three finite numbers", __func__);
    assetd_status status = check_mover(scene, moved);
    if (status != ASSETD_OK)
        return status;
    return place(scene, moved, moved->parent,
                 moved->parent || !moved->cell ? moved->cell : cell_under(scene, at, moved->cell),
                 at);
}

assetd_status assetd_set_parent(assetd_scene *scene, assetd_object object, assetd_object parent) {
    instance *moved = scene_live(scene, object), *above = scene_live(scene, parent);
    if (!moved)
        return scene_stale_object(scene, object);
    if (parent.id != 0 && !above)
        return scene_fail(scene, ASSETD_STALE, "the parent is not alive");
    assetd_status status = check_mover(scene, moved);
    if (status == ASSETD_OK && above)
        status = check_parent(scene, moved, above);
    if (status != ASSETD_OK || (above && above == moved->parent))
        return status;
    if (above)
        return place(scene, moved, above, above->cell, (const double[3]){0});
    const instance *top = moved;
    while (top->parent)
        top = top->parent;
    return place(scene, moved, NULL, cell_under(scene, top->at, top->cell), top->at);
}

assetd_status assetd_cell_at(assetd_scene *scene, const double at[3], assetd_asset *cell) {
    if (!scene || !at || !cell)
        return scene_fail(scene, ASSETD_INVALID, "%s: an argument is NULL", __func__);
    const scene_cell *found = scene_cell_at(scene, at, NULL);
    *cell = found ? found->lease : (assetd_asset){0};
    return found ? ASSETD_OK
                 : assetd_set_error(scene->client, ASSETD_NOT_FOUND, "no active cell lies there");
}
