/* A blueprint's node as JSON, written as a manifest would. */
#ifndef CTL_WALK_NODE_H
#define CTL_WALK_NODE_H

#include "assetd_world.h"

#include <jansson.h>

/* Adds all that was authored for the node, and its children, to `object`. */
bool walk_node_describe(json_t *object, assetd_client *client, assetd_asset cell, uint32_t index);

/* Adds a value to the "components" or the "properties" of `object`. */
bool walk_put_value(json_t *object, const assetd_value *value);
json_t *walk_numbers(const double *values, size_t count);

#endif
