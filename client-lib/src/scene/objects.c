/* The public calls that find, read and switch one object. */
#include "src/scene/record/changes.h"
#include "src/scene/record/names.h"

#include <inttypes.h>

bool assetd_alive(assetd_scene *scene, assetd_object object) {
    return scene_live(scene, object) != NULL;
}

/* Games ask this of anything that they hit or follow, so having none is an answer and no failure.
 */
void *assetd_component(assetd_scene *scene, assetd_object object, assetd_type type) {
    const instance *owner = scene_instance(scene, object);
    if (!owner)
        return NULL;
    const component_type *wanted = scene_type(scene, type);
    if (!wanted) {
        scene_stale_type(scene);
        return NULL;
    }
    const component *found = instance_component(owner, wanted);
    return found ? found->self : NULL;
}

static instance *switchable(assetd_scene *scene, assetd_object object) {
    instance *found = scene_instance(scene, object);
    return found && found->state != INSTANCE_DOOMED ? found : NULL;
}

assetd_status assetd_enable(assetd_scene *scene, assetd_object object, bool on) {
    instance *top = switchable(scene, object);
    if (!top)
        return scene_stale_object(scene, object);
    if (top->off == on)
        changes_mark_dirty(scene, top);
    top->off = !on;
    if (top->state == INSTANCE_LIVE)
        life_switch_tree(scene, top);
    return ASSETD_OK;
}

assetd_status assetd_enable_component(assetd_scene *scene, assetd_object object, assetd_type type,
                                      bool on) {
    instance *owner = switchable(scene, object);
    component *component = NULL;
    assetd_status status = owner ? instance_find_component(scene, owner, type, &component)
                                 : scene_stale_object(scene, object);
    if (!component)
        return status;
    if (component->off == on)
        changes_mark_dirty(scene, owner);
    component->off = !on;
    scene_enter(scene);
    life_follow_switches(scene, component);
    scene_leave(scene);
    return ASSETD_OK;
}

/* A mapped object that was split off has its map's blueprint only while its home cell is here. */
static void find_blueprint(const assetd_scene *scene, const instance *object,
                           assetd_object_info *info) {
    const prefab_pool *pool = object->root ? object->root->pool : NULL;
    const scene_cell *home = pool && pool->origin_cell && object->kind == ASSETD_SPAWN_MAPPED
                                 ? scene_cell_named(scene, pool->origin_cell)
                                 : NULL;
    const mapped_node *node =
        home ? scene_cell_node(home, instance_template(object)->mapped_id) : NULL;
    info->blueprint = node ? home->lease : pool ? pool->lease : object->cell->lease;
    info->node = node ? (uint32_t)(node - home->mapped.nodes) : object->node;
}

/* Templates outlast the cell that they came from. */
static void read_placement(assetd_scene *scene, const instance *object, assetd_object_info *info) {
    const node_template *source = object->root ? instance_template(object) : NULL;
    assetd_node node;
    if (!source &&
        assetd_blueprint_node(scene->client, info->blueprint, info->node, &node) != ASSETD_OK)
        return;
    memcpy(info->rotation, source ? source->rotation : node.rotation, sizeof info->rotation);
    memcpy(info->scale, source ? source->scale : node.scale, sizeof info->scale);
}

assetd_status assetd_object_read(assetd_scene *scene, assetd_object object,
                                 assetd_object_info *info) {
    const instance *found = scene_instance(scene, object);
    if (!found)
        return scene_stale_object(scene, object);
    if (!info)
        return scene_fail(scene, ASSETD_INVALID, "%s: `info` is NULL", __func__);
    *info = (assetd_object_info){
        .prefab = instance_prefab(scene, found), .rotation[3] = 1, .scale = {1, 1, 1}};
    find_blueprint(scene, found, info);
    if (found->state == INSTANCE_BETWEEN)
        return ASSETD_OK;
    memcpy(info->at, found->at, sizeof info->at);
    read_placement(scene, found, info);
    if (found->parent)
        info->parent = found->parent->handle;
    if (found->cell)
        info->cell = found->cell->lease;
    info->kind = found->kind;
    info->shared_id = found->kind == ASSETD_SPAWN_MAPPED ? 0 : found->shared_id;
    info->enabled = found->active;
    info->local = !instance_is_shared(found);
    return ASSETD_OK;
}

assetd_status assetd_visit(assetd_scene *scene, assetd_type handle, assetd_hook hook, void *user) {
    const component_type *type = scene_type(scene, handle);
    if (!type)
        return scene_stale_type(scene);
    if (!hook)
        return scene_fail(scene, ASSETD_INVALID, "%s: `hook` is NULL", __func__);
    assetd_call call = {.scene = scene, .user = user};
    scene_enter(scene);
    for (uint32_t i = 0, end = type->update_list.count; i < end; i++) {
        const update_list_entry *entry = update_list_at(&type->update_list, i);
        if (entry->component && entry->component->owner->state == INSTANCE_LIVE) {
            call.object = entry->object;
            call.self = entry->self;
            hook(&call);
        }
    }
    scene_leave(scene);
    return ASSETD_OK;
}

/* The game never meets an object that has not been given its state, except from another's hook. */
static bool is_shown(const scene_cell *cell) {
    if (cell->state != SCENE_CELL_PRESENT)
        return cell->state == SCENE_CELL_CLEARING && cell->announced;
    return cell->mapped.filled || (cell->group.stage >= ACTIVATION_AWAKE && cell->group.stepping);
}

static bool is_on_its_way(const replica *replica) {
    return !replica->ended && !replica->filled;
}

assetd_status assetd_find(assetd_scene *scene, const char *cell_name, const char *id,
                          assetd_object *object) {
    if (!scene || !cell_name || !id || !object)
        return scene_fail(scene, ASSETD_INVALID, "%s: an argument is NULL", __func__);
    wire_reference name = {.cell = cell_name, .id = id};
    const replica *moved = replica_owning(&scene->record, &name);
    const scene_cell *cell = scene_cell_named(scene, cell_name);
    bool shown = moved ? !is_on_its_way(moved) : cell && is_shown(cell);
    const instance *found = shown ? name_resolve(scene, &name) : NULL;
    *object = found ? found->handle : (assetd_object){0};
    if (found)
        return ASSETD_OK;
    if (moved && !shown)
        return scene_fail(scene, ASSETD_NOT_FOUND,
                          "object \"%s\" of cell \"%s\" has moved, and is not here now", id,
                          cell_name);
    return scene_fail(scene, ASSETD_NOT_FOUND, "cell \"%s\" %s \"%s\"", cell_name,
                      shown ? "has no live object" : "is not active, so it has no object", id);
}

assetd_status assetd_find_child(assetd_scene *scene, assetd_object parent, const char *id,
                                assetd_object *child) {
    const instance *top = scene_instance(scene, parent);
    if (child)
        *child = (assetd_object){0};
    if (!top)
        return scene_stale_object(scene, parent);
    if (!id || !child)
        return scene_fail(scene, ASSETD_INVALID, "%s: `id` or `child` is NULL", __func__);
    /* A prefab instance that is warming has its members, and no tree yet. */
    for (const instance *at = top; (at = top->root ? at->next_member : instance_next(top, at));) {
        const char *below = instance_id_below(at, top);
        if (at->state == top->state && below && strcmp(below, id) == 0) {
            *child = at->handle;
            return ASSETD_OK;
        }
    }
    return scene_fail(scene, ASSETD_NOT_FOUND, "the object has no live child \"%s\"", id);
}

assetd_status assetd_find_shared(assetd_scene *scene, uint64_t shared_id, assetd_object *object) {
    if (!scene || !object)
        return scene_fail(scene, ASSETD_INVALID, "%s: `object` is NULL", __func__);
    *object = (assetd_object){0};
    const replica *replica = replica_with_id(&scene->record, shared_id);
    const instance *root = name_resolve(scene, &(wire_reference){.shared_id = shared_id, .id = ""});
    if (replica ? is_on_its_way(replica) : !root && !list_empty(&scene->record.inbox))
        return ASSETD_PENDING;
    if (!root)
        return scene_fail(scene, ASSETD_NOT_FOUND, "no shared object %" PRIu64 " is alive",
                          shared_id);
    *object = root->handle;
    return ASSETD_OK;
}
