/* A blueprint's node as JSON, written as a manifest would. */
#ifndef CTL_WALK_NODE_H
#define CTL_WALK_NODE_H

#include "assetd_world.h"

#include <jansson.h>

/* Adds all that was authored for the node, and its children, to `object`. */
bool walk_node_describe(json_t *object, assetd_client *client, assetd_asset cell, uint32_t index);

#endif
