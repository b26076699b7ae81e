/* Matches a blueprint's values to the registered types, looking each distinct name up once. */
#ifndef SCENE_BINDER_H
#define SCENE_BINDER_H

#include "component.h"

typedef struct bound_key {
    component_type *type;      /* NULL for an editor's property */
    const assetd_field *field; /* NULL for the value that opens a component */
} bound_key;

typedef struct binder {
    assetd_scene *scene;
    assetd_asset holder;
    const char *what; /* "prefab" or "cell" */
    assetd_blueprint blueprint;
    bound_key *keys;
} binder;

typedef struct bound_value {
    bound_key key;
    assetd_value value;
} bound_value;

bool binder_open(binder *binder, assetd_scene *scene, assetd_asset holder, const char *what,
                 error *error);
void binder_close(binder *binder);

/* An error from these names the prefab or cell, the object, the component and the field. */
bool binder_node(const binder *binder, uint32_t index, assetd_node *node, error *error);
bool binder_value(binder *binder, uint32_t node, uint32_t index, bound_value *bound, error *error);
bool binder_store(const binder *binder, uint32_t node, const bound_value *bound, void *self,
                  error *error);

#endif
