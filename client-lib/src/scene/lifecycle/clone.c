/* Spawns that start from an object: a clone, and a respawn. */
#include "src/scene/lifecycle/lifecycle.h"

static assetd_spawn_options options_like(const instance *model) {
    assetd_spawn_options options = {.kind = model->kind, .local = !instance_is_shared(model)};
    memcpy(options.at, model->at, sizeof options.at);
    if (model->parent)
        options.parent = model->parent->handle;
    else if (model->cell)
        options.cell = model->cell->lease;
    return options;
}

/* The node that stands for `at` in a copy of `original` at `top`, or NO_NODE if `at` was not
 * authored as a part of the original. */
static uint32_t counterpart(const prefab_pool *pool, uint32_t top, const instance *original,
                            const instance *at) {
    uint32_t offset = at->node - original->node;
    if (at == original)
        return top;
    if (at->root != original->root || at->cell != original->cell ||
        offset >= pool->templates[top].end - top)
        return NO_NODE;
    const char *below = instance_id_below(at, original);
    return below && (top != 0 || strcmp(below, pool->templates[offset].id) == 0) ? top + offset
                                                                                 : NO_NODE;
}

/* A clone may outlive what its original borrows from. This returns false for a value that cannot be
 * borrowed anew. */
static bool borrow_anew(assetd_scene *scene, const instance *original, const component *to,
                        const assetd_field *field, assetd_value *value) {
    if (field_borrows_text(field))
        return (value->text = texts_keep(&scene->texts, value->text)) != NULL;
    if (!asset_is_lent(scene, original, value->asset))
        return true;
    const char *name = asset_name(scene, to->owner, value->asset);
    assetd_asset own;
    error unused;
    if (!name || !asset_named(scene, to, field, name, &own, &unused))
        return false;
    /* Until its own handle is ready it borrows from the cell, which then waits for it. */
    if (scene_view(scene, value->asset)->parent->spec.kind != LEASE_CELL ||
        assetd_view(scene->client, own, NULL, NULL) != ASSETD_PENDING)
        value->asset = own;
    return true;
}

static void copy_reference(assetd_scene *scene, const instance *original, const component *from,
                           const component *to, const assetd_field *field) {
    const instance *root = to->owner->root;
    char *place = component_place(to, field);
    const instance *target = scene_instance(scene, reference_at(place));
    uint32_t node = target ? counterpart(root->pool, root->node, original, target) : NO_NODE;
    wire_reference away = reference_name(scene, from->owner, component_place(from, field));
    if (node != NO_NODE)
        memcpy(place, &root->pool->members[node]->handle, sizeof(assetd_object));
    else if (!target && wire_names_something(&away))
        reference_link(scene, to->owner, place, &away);
}

static void copy_field(assetd_scene *scene, const instance *original, const component *from,
                       const component *to, const assetd_field *field) {
    if (field->kind == ASSETD_FIELD_ASSET || field_borrows_text(field)) {
        assetd_value value;
        error unused;
        field_load(field, from->self, &value);
        if (borrow_anew(scene, original, to, field, &value))
            field_store(field, &value, to->self, &unused);
        return;
    }
    memcpy(component_place(to, field), component_place(from, field), field_size_bytes(field));
    if (field->kind == ASSETD_FIELD_OBJECT)
        copy_reference(scene, original, from, to, field);
}

static void copy_fields(assetd_scene *scene, instance *root, instance *original) {
    instance **members = prefab_instance_members(root);
    for (const instance *at = original; at; at = instance_next(original, at)) {
        uint32_t node = counterpart(root->pool, root->node, original, at);
        for (const component *to = node != NO_NODE ? members[node]->components : NULL; to;
             to = to->next) {
            const component *from = instance_component(at, to->type);
            for (size_t i = 0; from && i < to->type->field_count; i++)
                copy_field(scene, original, from, to, &to->type->fields[i]);
        }
    }
}

static bool prefab_has_assets(assetd_scene *scene, const prefab_pool *pool, const component *own) {
    FIELD_EACH (field, own->type) {
        assetd_value value;
        field_load(field, own->self, &value);
        const client_view *view = scene_view(scene, value.asset);
        if (view && view_is_member(view) &&
            assetd_member_find(scene->client, pool->lease, view_name(view), &value.asset) !=
                ASSETD_OK)
            return false;
    }
    return true;
}

/* Whether an instance of the prefab can be a true copy. A map or a parent prefab may have added to
 * it. */
static bool prefab_suffices(assetd_scene *scene, const prefab_pool *pool,
                            const instance *original) {
    for (const instance *at = original; at; at = instance_next(original, at)) {
        uint32_t node = counterpart(pool, 0, original, at);
        for (const component *own = at->components; node != NO_NODE && own; own = own->next)
            if (!prefab_image(&pool->templates[node], own->type) ||
                !prefab_has_assets(scene, pool, own))
                return false;
    }
    return true;
}

static assetd_status spawn_clone(assetd_scene *scene, prefab_pool *pool, uint32_t top,
                                 instance *original, const assetd_spawn_options *options,
                                 assetd_object *clone) {
    assetd_spawn_options chosen = options ? *options : options_like(original);
    if (!options || chosen.kind == ASSETD_SPAWN_DEFAULT)
        chosen.kind = ASSETD_SPAWN_CLONE;
    return spawn_prefab_instances(scene, pool, 1, &chosen,
                                  &(spawn_copy){original, top, copy_fields}, clone);
}

assetd_status assetd_clone(assetd_scene *scene, assetd_object object,
                           const assetd_spawn_options *options, assetd_object *clone) {
    instance *original = scene_live(scene, object);
    if (clone)
        *clone = (assetd_object){0};
    if (!original)
        return scene_stale_object(scene, object);
    if (original->root == original)
        return spawn_clone(scene, original->pool, original->node, original, options, clone);
    const char *name = instance_prefab(scene, original);
    if (!*name)
        return scene_fail(scene, ASSETD_INVALID, "\"%s\" has no prefab to clone",
                          instance_id(original));
    prefab_pool *pool = prefab_pool_named(scene, name);
    if (!pool)
        return scene_fail(scene, ASSETD_NOT_FOUND, "acquire prefab \"%s\" before cloning it", name);
    if (pool->status != ASSETD_OK || prefab_suffices(scene, pool, original))
        return spawn_clone(scene, pool, 0, original, options, clone);
    if (original->root)
        return spawn_clone(scene, original->root->pool, original->node, original, options, clone);
    error error;
    if (!(pool = prefab_pool_from_object(scene, original, &error)))
        return scene_fail(scene, error.status, "%s", error.text);
    assetd_status status = spawn_clone(scene, pool, 0, original, options, clone);
    prefab_pool_unref(scene, pool);
    return status;
}

assetd_status assetd_respawn(assetd_scene *scene, assetd_object object, assetd_object *again) {
    if (again)
        *again = (assetd_object){0};
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    instance *root = scene_live(scene, object);
    if (!root)
        return scene_stale_object(scene, object);
    if (root->root != root || root->node != 0 || root->pool->origin_cell)
        return scene_fail(scene, ASSETD_INVALID,
                          "a mapped object, or a prefab's child, has no pool to go through");
    prefab_pool *pool = root->pool;
    assetd_spawn_options options = options_like(root);
    /* It is kept aside while the hooks run, so that none of them spawns it first. */
    bool poolable = prefab_instance_can_live_again(root);
    root->respawning = poolable;
    status = assetd_despawn(scene, object);
    if (poolable)
        root->respawning = false;
    if (status != ASSETD_OK)
        return status;
    if (poolable)
        prefab_instance_push_idle(root);
    return spawn_prefab_instances(scene, pool, 1, &options, NULL, again);
}
