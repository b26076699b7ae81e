#include "src/scene/lifecycle/move.h"

#include "src/scene/lifecycle/split.h"
#include "src/scene/record/changes.h"
#include "src/scene/record/names.h"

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
    if (!object->root && !scene->options.persistent)
        return scene_fail(scene, ASSETD_INVALID,
                          "a mapped object moves only in a scene with `persistent`");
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
    if (instance_is_shared(object) && !scene->options.persistent)
        return scene_fail(scene, ASSETD_INVALID,
                          "a prefab's child leaves its parent only in a scene with `persistent`");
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
