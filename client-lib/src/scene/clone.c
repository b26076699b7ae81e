/* Spawns that start from an object: a clone, and a respawn. */
#include "pool.h"

static assetd_spawn_options options_like(const instance *model) {
    assetd_spawn_options options = {.kind = model->kind, .local = !instance_is_shared(model)};
    memcpy(options.at, model->at, sizeof options.at);
    if (model->parent)
        options.parent = model->parent->handle;
    else if (model->cell)
        options.cell = model->cell->lease;
    return options;
}

/* The member of the clone that stands for `at`, if `at` was authored as part of the original. */
static instance *counterpart(instance **members, const instance *original, const instance *at) {
    const prefab_pool *pool = members[0]->pool;
    if (at == original)
        return members[0];
    uint32_t node = at->node - original->node;
    if (at->root != original->root || at->cell != original->cell || node >= pool->node_count)
        return NULL;
    const char *below = instance_id_below(at, original);
    return below && strcmp(below, pool->templates[node].id) == 0 ? members[node] : NULL;
}

/* A clone may outlive the blueprint that its original borrows from. This gives false for a value
 * that cannot be borrowed anew. */
static bool borrow_anew(assetd_scene *scene, const instance *clone, const instance *original,
                        const assetd_field *field, assetd_value *value) {
    assetd_asset from = instance_blueprint(original), to = instance_blueprint(clone);
    if (from.id == to.id)
        return true;
    if (field_borrows_text(field))
        return (value->text = text_set_add(&scene->texts, value->text)) != NULL;
    const char *path =
        field->kind == ASSETD_FIELD_ASSET ? scene_asset_path(scene, from, value->asset) : NULL;
    return !path || assetd_member_find(scene->client, to, path, &value->asset) == ASSETD_OK;
}

static void copy_field(assetd_scene *scene, const instance *original, const component *from,
                       const component *to, const assetd_field *field) {
    const char *source = (const char *)from->self + field->offset;
    char *place = (char *)to->self + field->offset;
    if (field->kind == ASSETD_FIELD_ASSET || field_borrows_text(field)) {
        assetd_value value;
        error unused;
        field_load(field, from->self, &value);
        if (borrow_anew(scene, to->owner, original, field, &value))
            field_store(field, &value, to->self, &unused);
        return;
    }
    memcpy(place, source, field_size_bytes(field));
    if (field->kind == ASSETD_FIELD_OBJECT) {
        assetd_object referred;
        memcpy(&referred, source, sizeof referred);
        const instance *target = scene_instance(scene, referred);
        if (target && (target = counterpart(to->owner->root->pool->members, original, target)))
            memcpy(place, &target->handle, sizeof target->handle);
    }
}

void clone_copy_fields(assetd_scene *scene, instance *root, instance *original) {
    instance **members = prefab_instance_members(root);
    for (const instance *at = original; at; at = instance_next(original, at)) {
        const instance *member = counterpart(members, original, at);
        for (const component *to = member ? member->components : NULL; to; to = to->next) {
            const component *from = instance_component(at, to->type);
            for (size_t i = 0; from && i < to->type->field_count; i++)
                copy_field(scene, original, from, to, &to->type->fields[i]);
        }
    }
}

assetd_status assetd_clone(assetd_scene *scene, assetd_object object,
                           const assetd_spawn_options *options, assetd_object *clone) {
    instance *original = scene_live(scene, object);
    if (clone)
        *clone = (assetd_object){0};
    if (!original)
        return scene_stale_object(scene, object);
    const char *name = instance_prefab(scene, original);
    if (!*name)
        return scene_fail(scene, ASSETD_INVALID, "\"%s\" has no prefab to clone",
                          instance_id(original));
    prefab_pool *pool =
        original->root == original ? original->pool : prefab_pool_named(scene, name);
    if (!pool)
        return scene_fail(scene, ASSETD_NOT_FOUND, "acquire prefab \"%s\" before cloning it", name);
    assetd_spawn_options chosen = options ? *options : options_like(original);
    if (!options || chosen.kind == ASSETD_SPAWN_DEFAULT)
        chosen.kind = ASSETD_SPAWN_CLONE;
    return spawn_prefab_instances(scene, pool, 1, &chosen, original, clone);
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
    if (root->root != root)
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
