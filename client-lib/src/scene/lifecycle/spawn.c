#include "src/scene/lifecycle/lifecycle.h"

static const assetd_spawn_options no_options;

typedef struct spawn_place {
    instance *parent;
    scene_cell *cell;
    bool local;
} spawn_place;

/* Prefab instances of one pool, chained by `next_root`. */
typedef struct spawn_batch {
    instance *first;
    const assetd_spawn_options *options; /* one for each prefab instance, or NULL */
    const spawn_copy *copy;              /* or NULL */
} spawn_batch;

static const assetd_spawn_options *options_at(const spawn_batch *batch, size_t index) {
    return batch->options ? &batch->options[index] : &no_options;
}

static assetd_status find_owner(assetd_scene *scene, const assetd_spawn_options *options,
                                spawn_place *place) {
    if (options->cell.id && !(place->cell = scene_cell_present(scene, options->cell)))
        return scene_fail(scene, ASSETD_STALE, "the cell to spawn in has left, or is leaving");
    if (!options->parent.id)
        return ASSETD_OK;
    instance *parent = scene_live(scene, options->parent);
    if (!parent || (parent->cell && parent->cell->discarding))
        return scene_fail(scene, ASSETD_STALE, "the parent to spawn under is not alive");
    if (place->cell && place->cell != parent->cell)
        return scene_fail(scene, ASSETD_INVALID, "a child belongs to the cell of its parent");
    *place = (spawn_place){parent, parent->cell, options->local || !instance_is_shared(parent)};
    return ASSETD_OK;
}

HOT assetd_status find_place(assetd_scene *scene, const assetd_spawn_options *options,
                             spawn_place *place) {
    *place = (spawn_place){.local = options->local};
    if (!RESERVED_IS_ZERO(options) || (unsigned)options->kind > ASSETD_SPAWN_CLONE ||
        options->kind == ASSETD_SPAWN_MAPPED)
        return scene_fail(scene, ASSETD_INVALID,
                          "a spawn's `reserved` must be zero, and its `kind` known and not mapped");
    if (options->parent.id | options->cell.id) {
        assetd_status status = find_owner(scene, options, place);
        if (status != ASSETD_OK)
            return status;
    }
    if (scene->quitting)
        return scene_fail(scene, ASSETD_DENIED, "nothing spawns while the scene is destroyed");
    if (scene->options.role == ASSETD_ROLE_CLIENT && !place->local)
        return scene_fail(scene, ASSETD_DENIED,
                          "only the server spawns shared objects; set `local` for an effect");
    return ASSETD_OK;
}

/* The field that a spawn's value is for, if the value suits it. */
static const assetd_field *field_for(const node_template *top, const component_type *type,
                                     const assetd_field_value *given, error *error) {
    if (!prefab_image(top, type)) {
        error_set(error, ASSETD_MISMATCH, "the prefab has no such component");
        return NULL;
    }
    const assetd_field *field = component_field(type, given->field, error);
    if (field && field->kind == ASSETD_FIELD_TEXT && field->size > 0 &&
        strlen(given->value) >= field->size) {
        error_set(error, ASSETD_MISMATCH, "the field holds %zu bytes of text", field->size - 1);
        return NULL;
    }
    return field;
}

/* It also copies the texts, so that setting them cannot fail. */
static assetd_status check_values(assetd_scene *scene, const prefab_pool *pool, uint32_t top,
                                  const assetd_spawn_options *options) {
    for (size_t i = 0; i < options->value_count; i++) {
        const assetd_field_value *given = options->values ? &options->values[i] : NULL;
        if (!given || !given->field || !given->value || !RESERVED_IS_ZERO(given))
            return scene_fail(scene, ASSETD_INVALID,
                              "values[%zu] needs a field, a value, and zeros in `reserved`", i);
        const component_type *type = scene_type(scene, given->type);
        if (!type)
            return scene_stale_type(scene);
        error error;
        const assetd_field *field = field_for(&pool->templates[top], type, given, &error);
        if (field && field_borrows_text(field) && !texts_keep(&scene->texts, given->value))
            return scene_no_memory(scene);
        if (!field)
            return scene_fail(scene, error.status,
                              "prefab \"%s\": component \"%s\", field \"%s\": %s", pool->name,
                              type->name, given->field, error.text);
    }
    return ASSETD_OK;
}

static void set_values(assetd_scene *scene, instance *root, const assetd_spawn_options *options) {
    for (size_t i = 0; i < options->value_count; i++) {
        const assetd_field_value *given = &options->values[i];
        const component *component = instance_component(root, scene_type(scene, given->type));
        error unused;
        const assetd_field *field = component_field(component->type, given->field, &unused);
        const char *text =
            field_borrows_text(field) ? texts_keep(&scene->texts, given->value) : given->value;
        if (field->kind == ASSETD_FIELD_TEXT)
            field_store(field, &(assetd_value){.kind = ASSETD_VALUE_TEXT, .text = text},
                        component->self, &unused);
        else
            memcpy((char *)component->self + field->offset, given->value, field_size_bytes(field));
    }
    if (options->disabled) {
        root->off = true;
        instance_spread_switch(root);
    }
}

HOT bool has_arguments(const assetd_spawn_options *options) {
    return options->argument_bytes > 0 && options->arguments && !options->local;
}

HOT bool reserve_arguments(instance *root, const assetd_spawn_options *options) {
    return !has_arguments(options) || (options->argument_bytes < WIRE_MAX_BYTES &&
                                       instance_reserve_arguments(root, options->argument_bytes));
}

/* Never while a hook runs, which may have a text that no field has. */
static void collect_texts(assetd_scene *scene) {
    if (scene->depth == 0)
        texts_collect(&scene->texts, scene->types, scene->type_count);
}

/* Puts a new prefab instance where the scene will find it. */
HOT void register_spawn(assetd_scene *scene, instance *root, const spawn_place *place,
                        const assetd_spawn_options *options) {
    if (place->local) {
        list_append(&scene->local_spawns, &root->in_scene);
        return;
    }
    root->shared_id = ++scene->record.last_id;
    list_append(&scene->record.spawned, &root->in_scene);
    if (has_arguments(options))
        buffer_add(&root->extras->arguments, options->arguments, options->argument_bytes);
}

static void advance_batch(assetd_scene *scene, const spawn_batch *batch, life_stage stage) {
    assetd_call call = {.scene = scene};
    size_t index = 0;
    for (const instance *root = batch->first; root; root = root->next_root) {
        const assetd_spawn_options *options = options_at(batch, index++);
        call.arguments = options->arguments;
        call.argument_bytes = options->argument_bytes;
        for (const instance *member = root; member; member = member->next_member) {
            life_describe(member, &call);
            life_advance_all(scene, member, stage, &call);
        }
    }
}

/* The options have been checked. */
static void bring_to_life(assetd_scene *scene, const spawn_batch *batch, assetd_object *objects) {
    size_t index = 0;
    for (instance *root = batch->first; root; root = root->next_root, index++) {
        const assetd_spawn_options *options = options_at(batch, index);
        spawn_place place;
        find_place(scene, options, &place);
        prefab_instance_begin_life(scene, root, place.parent, place.cell, options->at,
                                   options->kind);
        register_spawn(scene, root, &place, options);
        if (objects)
            objects[index] = root->handle;
        prefab_instance_reset_fields(root);
    }
    scene_enter(scene);
    for (instance *root = batch->first; root; root = root->next_root) {
        if (!root->awake) {
            prefab_instance_run_awake(scene, root);
            prefab_instance_reset_fields(root);
        }
    }
    if (batch->copy)
        batch->copy->copy_fields(scene, batch->first, batch->copy->original);
    index = 0;
    for (instance *root = batch->first; root; root = root->next_root)
        set_values(scene, root, options_at(batch, index++));
    for (life_stage stage = LIFE_ENABLE; stage <= LIFE_SPAWN_CLIENT; stage++)
        advance_batch(scene, batch, stage);
    scene_leave(scene);
    collect_texts(scene);
}

static assetd_status take_instances(assetd_scene *scene, prefab_pool *pool, uint32_t top,
                                    size_t count, spawn_batch *batch) {
    /* They are taken in reverse, so that putting them back leaves the pool as it was. */
    instance *taken = NULL;
    error error;
    size_t made = 0;
    for (instance *root; made < count && (root = prefab_instance_take(scene, pool, top, &error));
         made++) {
        root->next_root = taken;
        taken = root;
        if (!reserve_arguments(root, options_at(batch, made))) {
            fail_no_memory(&error);
            break;
        }
    }
    for (instance *root; (root = taken);) {
        taken = root->next_root;
        root->next_root = batch->first;
        if (made == count)
            batch->first = root;
        else
            prefab_instance_put_back(scene, root);
    }
    return made == count ? ASSETD_OK : scene_fail(scene, error.status, "%s", error.text);
}

assetd_status spawn_prefab_instances(assetd_scene *scene, prefab_pool *pool, size_t count,
                                     const assetd_spawn_options *options, const spawn_copy *copy,
                                     assetd_object *objects) {
    spawn_batch batch = {.options = options, .copy = copy};
    uint32_t top = copy ? copy->top : 0;
    /* A pool that was built from a live object can be copied while its own leases load. */
    assetd_status status = copy && pool->origin_cell ? ASSETD_OK : prefab_pool_explain(scene, pool);
    if (status == ASSETD_PENDING)
        scene_fail(scene, status, "prefab \"%s\" is not ready yet", pool->name);
    if (count > MAX_INSTANCES)
        return scene_fail(scene, ASSETD_LIMIT, "a scene holds at most %d objects", MAX_INSTANCES);
    for (size_t i = 0; i < count && status == ASSETD_OK; i++) {
        spawn_place place;
        status = find_place(scene, options_at(&batch, i), &place);
        if (status == ASSETD_OK)
            status = check_values(scene, pool, top, options_at(&batch, i));
    }
    if (status == ASSETD_OK)
        status = take_instances(scene, pool, top, count, &batch);
    if (status == ASSETD_OK)
        bring_to_life(scene, &batch, objects);
    else if (objects)
        memset(objects, 0, count * sizeof *objects);
    return status;
}

assetd_status assetd_spawn_batch(assetd_scene *scene, assetd_prefab prefab, size_t count,
                                 const assetd_spawn_options *options, assetd_object *objects) {
    return spawn_prefab_instances(scene, prefab_pool_of(scene, prefab), count, options, NULL,
                                  objects);
}

/* What spawn_prefab_instances does, for one pooled object with no children and without its walks.
 * `single` is a constant, which tells that it has one component. */
HOT assetd_status spawn_leaf(assetd_scene *scene, prefab_pool *pool,
                             const assetd_spawn_options *options, assetd_object *object,
                             bool single) {
    spawn_place place;
    assetd_status status = find_place(scene, options, &place);
    bool has_values = options->value_count > 0;
    if (status == ASSETD_OK && has_values)
        status = check_values(scene, pool, 0, options);
    if (status == ASSETD_OK && !reserve_arguments(pool->idle, options))
        status = scene_no_memory(scene);
    if (object)
        object->id = status == ASSETD_OK ? pool->idle->handle.id : 0;
    if (status != ASSETD_OK)
        return status;
    instance *root = prefab_instance_take_idle(pool);
    component *first = root->components;
    if (single)
        component_copy_fields(pool->only_component.type, first->self, pool->only_component.image);
    else
        template_reset_fields(pool->templates, root);
    life_begin(scene, root, place.parent, place.cell, options->at, options->kind);
    register_spawn(scene, root, &place, options);
    if (has_values || options->disabled)
        set_values(scene, root, options);
    assetd_call nested, *call = scene->depth == 0 ? &scene->spawn_call : &nested;
    if (call == &nested)
        life_prepare(scene, root, call);
    else
        life_describe(root, call);
    call->arguments = options->arguments;
    call->argument_bytes = options->argument_bytes;
    scene_enter(scene);
    if (single) {
        life_spawn_only_component(scene, first, call);
    } else {
        life_advance_all(scene, root, LIFE_ENABLE, call);
        life_advance_all(scene, root, LIFE_SPAWN_SERVER, call);
        life_advance_all(scene, root, LIFE_SPAWN_CLIENT, call);
    }
    scene_leave(scene);
    if (has_values)
        collect_texts(scene);
    return ASSETD_OK;
}

__attribute__((noinline)) static assetd_status spawn_any(assetd_scene *scene, prefab_pool *pool,
                                                         const assetd_spawn_options *options,
                                                         assetd_object *object) {
    if (!pool || pool->status != ASSETD_OK || !pool->idle || pool->node_count > 1 ||
        pool->reference_count > 0)
        return spawn_prefab_instances(scene, pool, 1, options, NULL, object);
    return spawn_leaf(scene, pool, options ? options : &no_options, object, false);
}

assetd_status assetd_spawn(assetd_scene *scene, assetd_prefab prefab,
                           const assetd_spawn_options *options, assetd_object *object) {
    prefab_pool *pool = prefab_pool_of(scene, prefab);
    if (!pool || !pool->only_component.type || !pool->idle)
        return spawn_any(scene, pool, options, object);
    /* Each of these is compiled without the tests that its constants decide. */
    return options ? spawn_leaf(scene, pool, options, object, true)
                   : spawn_leaf(scene, pool, &no_options, object, true);
}
