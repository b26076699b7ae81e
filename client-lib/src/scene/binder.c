#include "binder.h"

#include "scene.h"

#include <stdlib.h>

static bool was_read(const binder *binder, assetd_status status, fault *fault) {
    return status == ASSETD_OK ||
           FAIL(fault, status, "%s", assetd_last_error(binder->scene->client));
}

bool binder_open(binder *binder, assetd_scene *scene, assetd_asset holder, const char *what,
                 fault *fault) {
    *binder = (struct binder){.scene = scene, .holder = holder, .what = what};
    if (!was_read(binder, assetd_blueprint_read(scene->client, holder, &binder->blueprint), fault))
        return false;
    binder->keys = calloc((size_t)binder->blueprint.key_count + 1, sizeof *binder->keys);
    return binder->keys || fail_no_memory(fault);
}

void binder_close(binder *binder) {
    free(binder->keys);
    binder->keys = NULL;
}

bool binder_node(const binder *binder, uint32_t index, assetd_node *node, fault *fault) {
    *node = (assetd_node){0};
    return was_read(
        binder, assetd_blueprint_node(binder->scene->client, binder->holder, index, node), fault);
}

/* Puts the place before the fault's cause. */
static bool fail_at(const binder *binder, uint32_t index, const assetd_value *value, fault *fault) {
    assetd_status status = fault->status;
    assetd_node node;
    if (!binder_node(binder, index, &node, fault))
        return false;
    if (*value->field)
        fault_set(fault, status, ", field \"%s\": %s", value->field, fault->text);
    else
        fault_set(fault, status, ": %s", fault->text);
    fault_set(fault, status, ": component \"%s\"%s", value->component, fault->text);
    if (*node.id && *node.prefab)
        fault_set(fault, status, " (prefab \"%s\")%s", node.prefab, fault->text);
    if (*node.id)
        fault_set(fault, status, ", object \"%s\"%s", node.id, fault->text);
    return FAIL(fault, status, "%s \"%s\"%s", binder->what, binder->blueprint.name, fault->text);
}

static bool bind_key(const binder *binder, const assetd_value *value, bound_key *key,
                     fault *fault) {
    component_type *type = component_named(binder->scene, value->component, fault);
    if (!type || (value->kind != ASSETD_VALUE_COMPONENT &&
                  !(key->field = component_field(type, value->field, fault))))
        return false;
    key->type = type;
    return true;
}

bool binder_value(binder *binder, uint32_t node, uint32_t index, bound_value *bound, fault *fault) {
    assetd_value *value = &bound->value;
    *value = (assetd_value){0};
    assetd_status status =
        assetd_blueprint_value(binder->scene->client, binder->holder, node, index, value);
    if (!was_read(binder, status, fault))
        return false;
    bound_key *key = &binder->keys[value->key];
    if (!key->type && *value->component && !bind_key(binder, value, key, fault))
        return fail_at(binder, node, value, fault);
    bound->key = *key;
    return true;
}

bool binder_store(const binder *binder, uint32_t node, const bound_value *bound, void *self,
                  fault *fault) {
    return !bound->key.field || field_store(bound->key.field, &bound->value, self, fault) ||
           fail_at(binder, node, &bound->value, fault);
}
