/* A cell's layers and tilesets as JSON, in the words of assetd_tilemap.h. */
#ifndef CTL_WALK_TILEMAP_H
#define CTL_WALK_TILEMAP_H

#include "assetd_tilemap.h"

#include <jansson.h>

/* Returns JSON's null for a cell that is no map, and NULL on failure. */
json_t *walk_tilemap_describe(assetd_client *client, assetd_asset cell);

#endif
