/* The public calls that register a type, and replace its hooks. */
#include "src/scene/lifecycle/lifecycle.h"

enum { MAX_COMPONENT_BYTES = 16 << 20 };

#define KNOWN_FLAGS (ASSETD_FIELD_NOT_SAVED | ASSETD_FIELD_SERVER_ONLY | ASSETD_FIELD_SYNCED)

static bool check_field(const assetd_component_desc *desc, size_t index, error *error) {
    const assetd_field *field = &desc->fields[index];
    size_t size_bytes = field_size_bytes(field);
    if (!field->name || !*field->name || !RESERVED_IS_ZERO(field))
        return FAIL(error, ASSETD_INVALID, "fields[%zu] needs a name, and zeros in `reserved`",
                    index);
    if (field->flags & ~(uint64_t)KNOWN_FLAGS)
        return FAIL(error, ASSETD_INVALID, "field \"%s\" has an unknown flag", field->name);
    if ((field->flags & ASSETD_FIELD_SERVER_ONLY) && (field->flags & ASSETD_FIELD_SYNCED))
        return FAIL(error, ASSETD_INVALID,
                    "field \"%s\" cannot be both for the server only and synced", field->name);
    if (size_bytes == 0)
        return FAIL(error, ASSETD_INVALID, "field \"%s\": %d is no assetd_field_kind", field->name,
                    (int)field->kind);
    if (field->size != 0 && field->size != size_bytes)
        return FAIL(error, ASSETD_INVALID, "field \"%s\": its kind has %zu bytes, not %zu",
                    field->name, size_bytes, field->size);
    if (size_bytes > desc->size || field->offset > desc->size - size_bytes)
        return FAIL(error, ASSETD_INVALID, "field \"%s\" ends past the component's %zu bytes",
                    field->name, desc->size);
    for (const assetd_field *other = desc->fields; other < field; other++) {
        if (strcmp(other->name, field->name) == 0)
            return FAIL(error, ASSETD_INVALID, "field \"%s\" is declared twice", field->name);
        if (other->offset < field->offset + size_bytes &&
            field->offset < other->offset + field_size_bytes(other))
            return FAIL(error, ASSETD_INVALID, "fields \"%s\" and \"%s\" overlap", other->name,
                        field->name);
    }
    return true;
}

static bool check_contents(const assetd_component_desc *desc, error *error) {
    if (!RESERVED_IS_ZERO(desc))
        return FAIL(error, ASSETD_INVALID, "`reserved` must be zero");
    if (desc->size > MAX_COMPONENT_BYTES)
        return FAIL(error, ASSETD_LIMIT, "it has %zu bytes, and the limit is %d", desc->size,
                    MAX_COMPONENT_BYTES);
    if (desc->field_count > 0 && !desc->fields)
        return FAIL(error, ASSETD_INVALID, "it has a `field_count` and no `fields`");
    if ((desc->fixed_update && desc->fixed_update_all) || (desc->update && desc->update_all) ||
        (desc->late_update && desc->late_update_all))
        return FAIL(error, ASSETD_INVALID, "give a phase its hook or its `_all` hook, not both");
    for (size_t i = 0; i < desc->field_count; i++)
        if (!check_field(desc, i, error))
            return false;
    return true;
}

static assetd_status check_desc(assetd_scene *scene, const assetd_component_desc *desc,
                                const char *call) {
    assetd_status status = scene_check_outside_hooks(scene, call);
    if (status != ASSETD_OK)
        return status;
    if (!desc || !desc->name || !*desc->name)
        return scene_fail(scene, ASSETD_INVALID, "%s: a component needs a name", call);
    error error;
    if (!check_contents(desc, &error))
        return scene_fail(scene, error.status, "component \"%s\": %s", desc->name, error.text);
    return ASSETD_OK;
}

static bool needs_view(const assetd_component_desc *desc) {
    return desc->fixed_update_all || desc->update_all || desc->late_update_all;
}

static void take_hooks(const assetd_scene *scene, component_type *type,
                       const assetd_component_desc *desc) {
    bool server = scene->options.role != ASSETD_ROLE_CLIENT;
    bool client = scene->options.role != ASSETD_ROLE_SERVER;
    type->user = desc->user;
    type->hooks[LIFE_AWAKE] = desc->awake;
    type->hooks[LIFE_ENABLE] = desc->enable;
    type->hooks[LIFE_SPAWN_SERVER] = server ? desc->spawn_server : NULL;
    type->hooks[LIFE_SPAWN_CLIENT] = client ? desc->spawn_client : NULL;
    type->hooks[LIFE_START] = desc->start;
    type->hooks[LIFE_DESPAWN_SERVER] = server ? desc->despawn_server : NULL;
    type->hooks[LIFE_DESPAWN_CLIENT] = client ? desc->despawn_client : NULL;
    type->hooks[LIFE_DISABLE] = desc->disable;
    type->hooks[LIFE_DESTROY] = desc->destroy;
    phase_hook *phases = type->phase_hooks;
    phases[OWN_PHASE_FIXED_UPDATE] = (phase_hook){type, desc->fixed_update, desc->fixed_update_all};
    phases[OWN_PHASE_UPDATE] = (phase_hook){type, desc->update, desc->update_all};
    phases[OWN_PHASE_LATE_UPDATE] = (phase_hook){type, desc->late_update, desc->late_update_all};
}

static bool add_type(assetd_scene *scene, component_type *type) {
    size_t at = scene->type_count;
    if (!array_reserve(&scene->types, &scene->type_capacity, at + 1, sizeof(component_type *)) ||
        !array_reserve(&scene->ordered_types, &scene->ordered_capacity, at + 1,
                       sizeof(component_type *)))
        return false;
    scene->types[scene->type_count++] = type;
    for (; at > 0 && component_before(type, scene->ordered_types[at - 1]); at--)
        scene->ordered_types[at] = scene->ordered_types[at - 1];
    scene->ordered_types[at] = type;
    return true;
}

assetd_status assetd_register(assetd_scene *scene, const assetd_component_desc *desc,
                              assetd_type *handle) {
    if (handle)
        *handle = (assetd_type){0};
    assetd_status status = check_desc(scene, desc, __func__);
    if (status != ASSETD_OK)
        return status;
    if (scene_type_named(scene, desc->name, NULL))
        return scene_fail(scene, ASSETD_INVALID,
                          "component \"%s\" is registered already; for new code, call "
                          "assetd_replace_hooks",
                          desc->name);
    component_type *type = component_create_type(desc);
    if (!type)
        return scene_no_memory(scene);
    if (!add_type(scene, type)) {
        component_free_type(type);
        return scene_no_memory(scene);
    }
    type->update_list.has_view = needs_view(desc);
    take_hooks(scene, type, desc);
    scene->has_assets |= type->has_assets;
    scene->has_references |= type->has_references;
    for (size_t i = 0; i < desc->field_count; i++)
        scene->field_flags |= desc->fields[i].flags;
    if (handle)
        handle->id = scene->type_count;
    return ASSETD_OK;
}

/* Code reload */

static bool same_layout(const component_type *type, const assetd_component_desc *desc) {
    if (strcmp(type->name, desc->name) != 0 || type->size_bytes != desc->size ||
        type->order != desc->order || type->field_count != desc->field_count)
        return false;
    FIELD_EACH (field, desc) {
        const assetd_field *old = component_field(type, field->name, NULL);
        if (!old || old->kind != field->kind || old->offset != field->offset ||
            old->flags != field->flags || field_borrows_text(old) != field_borrows_text(field) ||
            field_size_bytes(old) != field_size_bytes(field))
            return false;
    }
    return true;
}

static void suspend(assetd_scene *scene, component_type *type, bool suspended) {
    type->suspended = suspended;
    for (uint32_t i = 0; i < type->update_list.count; i++) {
        component *component = update_list_at(&type->update_list, i)->component;
        if (component)
            life_follow_switches(scene, component);
    }
}

assetd_status assetd_replace_hooks(assetd_scene *scene, assetd_type handle,
                                   const assetd_component_desc *desc) {
    assetd_status status = check_desc(scene, desc, __func__);
    if (status != ASSETD_OK)
        return status;
    component_type *type = scene_type(scene, handle);
    if (!type)
        return scene_stale_type(scene);
    if (!same_layout(type, desc))
        return scene_fail(scene, ASSETD_MISMATCH,
                          "component \"%s\": its name, size, order and fields must stay as they "
                          "were registered",
                          type->name);
    if (needs_view(desc) && !update_list_add_view(&type->update_list, &scene->gates))
        return scene_no_memory(scene);
    scene_enter(scene);
    suspend(scene, type, true);
    deferred_drop_type(scene, type);
    take_hooks(scene, type, desc);
    suspend(scene, type, false);
    scene_leave(scene);
    return ASSETD_OK;
}
