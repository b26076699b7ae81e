/* Matches a blueprint's values to the registered types, looking each distinct name up once. */
#ifndef SCENE_STATE_RESOLVER_H
#define SCENE_STATE_RESOLVER_H

#include "src/scene/state/scene.h"

typedef struct resolved_key {
    component_type *type;      /* NULL for an editor's property, or an ignored component */
    bool known;                /* it has been looked up */
    const assetd_field *field; /* NULL for the value that opens a component */
} resolved_key;

typedef struct field_resolver {
    assetd_scene *scene;
    assetd_asset lease;
    const char *what; /* "prefab" or "cell" */
    assetd_blueprint blueprint;
    resolved_key *keys;
} field_resolver;

typedef struct resolved_value {
    resolved_key key;
    assetd_value value;
} resolved_value;

bool resolver_open(field_resolver *resolver, assetd_scene *scene, assetd_asset lease,
                   const char *what, error *error);
void resolver_close(field_resolver *resolver);

/* An error from these names the prefab or cell, the object, the component and the field. */
bool resolver_node(const field_resolver *resolver, uint32_t index, assetd_node *node, error *error);
bool resolver_value(field_resolver *resolver, uint32_t node, uint32_t index,
                    resolved_value *resolved, error *error);
bool resolver_store(const field_resolver *resolver, uint32_t node, const resolved_value *resolved,
                    void *self, error *error);

/* Checks that every value of a node fits. */
bool resolver_check(field_resolver *resolver, uint32_t node, error *error);

#endif
