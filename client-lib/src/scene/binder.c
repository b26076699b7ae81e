#include "binder.h"

#include "scene.h"

#include <stdlib.h>

static bool was_read(const binder *binder, assetd_status status, error *error) {
    return status == ASSETD_OK ||
           FAIL(error, status, "%s", assetd_last_error(binder->scene->client));
}

bool binder_open(binder *binder, assetd_scene *scene, assetd_asset holder, const char *what,
                 error *error) {
    *binder = (struct binder){.scene = scene, .holder = holder, .what = what};
    if (!was_read(binder, assetd_blueprint_read(scene->client, holder, &binder->blueprint), error))
        return false;
    binder->keys = calloc((size_t)binder->blueprint.key_count + 1, sizeof *binder->keys);
    return binder->keys || fail_no_memory(error);
}

void binder_close(binder *binder) {
    free(binder->keys);
    binder->keys = NULL;
}

bool binder_node(const binder *binder, uint32_t index, assetd_node *node, error *error) {
    *node = (assetd_node){0};
    return was_read(
        binder, assetd_blueprint_node(binder->scene->client, binder->holder, index, node), error);
}

/* Puts the place before the error's cause. */
static bool fail_at(const binder *binder, uint32_t index, const assetd_value *value, error *error) {
    assetd_status status = error->status;
    assetd_node node;
    if (!binder_node(binder, index, &node, error))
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
    return FAIL(error, status, "%s \"%s\"%s", binder->what, binder->blueprint.name, error->text);
}

static bool bind_key(const binder *binder, const assetd_value *value, bound_key *key,
                     error *error) {
    component_type *type = component_named(binder->scene, value->component, error);
    if (!type || (value->kind != ASSETD_VALUE_COMPONENT &&
                  !(key->field = component_field(type, value->field, error))))
        return false;
    key->type = type;
    return true;
}

bool binder_value(binder *binder, uint32_t node, uint32_t index, bound_value *bound, error *error) {
    assetd_value *value = &bound->value;
    *value = (assetd_value){0};
    assetd_status status =
        assetd_blueprint_value(binder->scene->client, binder->holder, node, index, value);
    if (!was_read(binder, status, error))
        return false;
    bound_key *key = &binder->keys[value->key];
    if (!key->type && *value->component && !bind_key(binder, value, key, error))
        return fail_at(binder, node, value, error);
    bound->key = *key;
    return true;
}

bool binder_store(const binder *binder, uint32_t node, const bound_value *bound, void *self,
                  error *error) {
    return !bound->key.field || field_store(bound->key.field, &bound->value, self, error) ||
           fail_at(binder, node, &bound->value, error);
}
