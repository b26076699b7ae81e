#include "component.h"

#include "base/text.h"
#include "life.h"

#include <stdlib.h>

enum {
    MIN_COMPONENTS_PER_BLOCK = 32,
    MAX_COMPONENTS_PER_BLOCK = 4096,
    MAX_BLOCK_BYTES = 1 << 20,
    MAX_COMPONENT_BYTES = 16 << 20
};

typedef struct component_block {
    struct component_block *next;
    char *memory;
    size_t used, count;
    component components[];
} component_block;

void component_free(component_type *type) {
    for (component_block *block; (block = type->blocks);) {
        type->blocks = block->next;
        free(block->memory);
        free(block);
    }
    for (size_t i = 0; i < type->field_count; i++)
        free((char *)type->fields[i].name);
    update_list_free(&type->update_list);
    free(type->fields);
    free(type->spans);
    free(type->blank);
    free(type->name);
    free(type);
}

bool component_before(const component_type *a, const component_type *b) {
    return a->order != b->order ? a->order < b->order : strcmp(a->name, b->name) < 0;
}

static void fail_unknown(error *error, const char *problem, const char *near) {
    if (near)
        error_set(error, ASSETD_MISMATCH, "%s; did you mean \"%s\"?", problem, near);
    else
        error_set(error, ASSETD_MISMATCH, "%s", problem);
}

component_type *component_named(const assetd_scene *scene, const char *name, error *error) {
    for (size_t i = 0; i < scene->type_count; i++)
        if (strcmp(scene->types[i]->name, name) == 0)
            return scene->types[i];
    near_match match = {.wanted = name};
    for (size_t i = 0; i < scene->type_count; i++)
        near_match_offer(&match, scene->types[i]->name);
    fail_unknown(error, "the component is not registered with assetd_register", match.best);
    return NULL;
}

const assetd_field *component_field(const component_type *type, const char *name, error *error) {
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    near_match match = {.wanted = name};
    for (size_t i = 0; i < type->field_count; i++)
        near_match_offer(&match, type->fields[i].name);
    fail_unknown(error, "the type declares no such field", match.best);
    return NULL;
}

/* Components */

static size_t stride_bytes(const component_type *type) {
    return type->size_bytes > 0 ? type->size_bytes : 1;
}

static component_block *add_block(assetd_scene *scene, component_type *type) {
    /* Blocks double: a rare type stays small, and a common one is read in long runs. */
    size_t count =
        MIN(MAX(type->update_list.room, MIN_COMPONENTS_PER_BLOCK), MAX_COMPONENTS_PER_BLOCK);
    count = MIN(count, MAX_BLOCK_BYTES / stride_bytes(type) + 1);
    size_t lines = (count * stride_bytes(type) + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES;
    component_block *block = malloc(sizeof *block + count * sizeof(component));
    char *memory = aligned_alloc(CACHE_LINE_BYTES, lines * CACHE_LINE_BYTES);
    if (!block || !memory ||
        !update_list_reserve(&type->update_list, &scene->gates,
                             type->update_list.room + (uint32_t)count)) {
        free(block);
        free(memory);
        return NULL;
    }
    *block = (component_block){.next = type->blocks, .memory = memory, .count = count};
    return type->blocks = block;
}

component *component_take(assetd_scene *scene, component_type *type) {
    component *taken = type->free_components;
    if (taken) {
        type->free_components = taken->next;
    } else {
        component_block *block = type->blocks;
        if ((!block || block->used == block->count) && !(block = add_block(scene, type)))
            return NULL;
        taken = &block->components[block->used];
        taken->self = block->memory + block->used++ * stride_bytes(type);
    }
    *taken = (component){.type = type, .self = taken->self};
    memcpy(taken->self, type->blank, type->size_bytes);
    return taken;
}

void component_give(component *component) {
    component->next = component->type->free_components;
    component->type->free_components = component;
}

/* Registering */

static bool check_field(const assetd_component_desc *desc, size_t index, error *error) {
    const assetd_field *field = &desc->fields[index];
    size_t size_bytes = field_size_bytes(field);
    if (!field->name || !*field->name || !RESERVED_IS_ZERO(field))
        return FAIL(error, ASSETD_INVALID, "fields[%zu] needs a name, and zeros in `reserved`",
                    index);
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

static int compare_spans(const void *a, const void *b) {
    size_t left = ((const byte_span *)a)->offset, right = ((const byte_span *)b)->offset;
    return (left > right) - (left < right);
}

static void join_spans(component_type *type) {
    qsort(type->spans, type->field_count, sizeof *type->spans, compare_spans);
    byte_span *last = NULL;
    for (size_t i = 0; i < type->field_count; i++) {
        if (last && last->offset + last->size_bytes == type->spans[i].offset) {
            last->size_bytes += type->spans[i].size_bytes;
        } else {
            last = &type->spans[type->span_count++];
            *last = type->spans[i];
        }
    }
}

static bool copy_layout(component_type *type, const assetd_component_desc *desc) {
    type->order = desc->order;
    type->size_bytes = desc->size;
    type->name = strdup(desc->name);
    type->blank = calloc(1, stride_bytes(type));
    type->fields = calloc(desc->field_count + 1, sizeof *type->fields);
    type->spans = calloc(desc->field_count + 1, sizeof *type->spans);
    if (!type->name || !type->blank || !type->fields || !type->spans)
        return false;
    for (size_t i = 0; i < desc->field_count; i++) {
        assetd_field *field = &type->fields[type->field_count++];
        *field = desc->fields[i];
        if (!(field->name = strdup(field->name)))
            return false;
        type->spans[i] = (byte_span){field->offset, field_size_bytes(field)};
        error unused;
        if (field->kind == ASSETD_FIELD_TEXT)
            field_store(field, &(assetd_value){.kind = ASSETD_VALUE_TEXT, .text = ""}, type->blank,
                        &unused);
    }
    join_spans(type);
    return true;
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
    error unknown;
    if (component_named(scene, desc->name, &unknown))
        return scene_fail(scene, ASSETD_INVALID,
                          "component \"%s\" is registered already; for new code, call "
                          "assetd_replace_hooks",
                          desc->name);
    component_type *type = calloc(1, sizeof *type);
    if (!type)
        return scene_no_memory(scene);
    if (!copy_layout(type, desc) || !add_type(scene, type)) {
        component_free(type);
        return scene_no_memory(scene);
    }
    type->update_list.has_view = needs_view(desc);
    take_hooks(scene, type, desc);
    if (handle)
        handle->id = scene->type_count;
    return ASSETD_OK;
}

/* Code reload */

static bool same_layout(const component_type *type, const assetd_component_desc *desc) {
    if (strcmp(type->name, desc->name) != 0 || type->size_bytes != desc->size ||
        type->order != desc->order || type->field_count != desc->field_count)
        return false;
    for (const assetd_field *field = desc->fields; field < desc->fields + desc->field_count;
         field++) {
        error unknown;
        const assetd_field *old = component_field(type, field->name, &unknown);
        if (!old || old->kind != field->kind || old->offset != field->offset ||
            field_borrows_text(old) != field_borrows_text(field) ||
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
