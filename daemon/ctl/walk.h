/* What `walk` prints as JSON: a blueprint's nodes as a manifest would write them, and a cell's
 * layers and tilesets in the words of assetd_tilemap.h. */
#ifndef CTL_WALK_H
#define CTL_WALK_H

#include "assetd_tilemap.h"
#include "assetd_world.h"

#include <jansson.h>

/* Adds all that was authored for the node, and its children, to `object`. */
bool walk_node_describe(json_t *object, assetd_client *client, assetd_asset cell, uint32_t index);

/* Returns JSON's null for a cell that is no map, and NULL on failure. */
json_t *walk_tilemap_describe(assetd_client *client, assetd_asset cell);

#endif
