#include "src/scene/state/resolver.h"

#include <stdlib.h>

static bool was_read(const field_resolver *resolver, assetd_status status, error *error) {
    return status == ASSETD_OK || scene_take_error(resolver->scene, error);
}

bool resolver_open(field_resolver *resolver, assetd_scene *scene, assetd_asset lease,
                   const char *what, error *error) {
    *resolver = (struct field_resolver){.scene = scene, .lease = lease, .what = what};
    if (!was_read(resolver, assetd_blueprint_read(scene->client, lease, &resolver->blueprint),
                  error))
        return false;
    resolver->keys = calloc((size_t)resolver->blueprint.key_count + 1, sizeof *resolver->keys);
    return resolver->keys || fail_no_memory(error);
}

void resolver_close(field_resolver *resolver) {
    free(resolver->keys);
    resolver->keys = NULL;
}

bool resolver_node(const field_resolver *resolver, uint32_t index, assetd_node *node,
                   error *error) {
    *node = (assetd_node){0};
    return was_read(resolver,
                    assetd_blueprint_node(resolver->scene->client, resolver->lease, index, node),
                    error);
}

/* Puts the place before the error's cause. */
static bool fail_at(const field_resolver *resolver, uint32_t index, const assetd_value *value,
                    error *error) {
    assetd_status status = error->status;
    assetd_node node;
    if (!resolver_node(resolver, index, &node, error))
        return false;
    if (*value->field)
        error_set(error, status, ", field \"%s\": %s", value->field, error->text);
    else
        error_set(error, status, ": %s", error->text);
    error_set(error, status, ": component \"%s\"%s", value->component, error->text);
    if (*node.id && *node.prefab)
        error_set(error, status, " (prefab \"%s\")%s", node.prefab, error->text);
    if (*node.id)
        error_set(error, status, ", object \"%s\"%s", node.id, error->text);
    return FAIL(error, status, "%s \"%s\"%s", resolver->what, resolver->blueprint.name,
                error->text);
}

static bool resolve_key(const field_resolver *resolver, const assetd_value *value,
                        resolved_key *key, error *error) {
    const assetd_scene *scene = resolver->scene;
    if (!*value->component || (scene->options.ignore_unknown_components &&
                               !scene_type_named(scene, value->component, NULL)))
        return true;
    component_type *type = scene_type_named(scene, value->component, error);
    if (!type || (value->kind != ASSETD_VALUE_COMPONENT &&
                  !(key->field = component_field(type, value->field, error))))
        return false;
    key->type = type;
    return true;
}

bool resolver_value(field_resolver *resolver, uint32_t node, uint32_t index,
                    resolved_value *resolved, error *error) {
    assetd_value *value = &resolved->value;
    *value = (assetd_value){0};
    assetd_status status =
        assetd_blueprint_value(resolver->scene->client, resolver->lease, node, index, value);
    if (!was_read(resolver, status, error))
        return false;
    resolved_key *key = &resolver->keys[value->key];
    if (!key->known && !resolve_key(resolver, value, key, error))
        return fail_at(resolver, node, value, error);
    key->known = true;
    resolved->key = *key;
    return true;
}

bool resolver_store(const field_resolver *resolver, uint32_t node, const resolved_value *resolved,
                    void *self, error *error) {
    return !resolved->key.field ||
           field_store(resolved->key.field, &resolved->value, self, error) ||
           fail_at(resolver, node, &resolved->value, error);
}

bool resolver_check(field_resolver *resolver, uint32_t node, error *error) {
    assetd_node read;
    if (!resolver_node(resolver, node, &read, error))
        return false;
    for (uint32_t i = 0; i < read.value_count; i++) {
        resolved_value resolved;
        if (!resolver_value(resolver, node, i, &resolved, error) ||
            (resolved.key.type &&
             !resolver_store(resolver, node, &resolved, resolved.key.type->scratch, error)))
            return false;
    }
    return true;
}
