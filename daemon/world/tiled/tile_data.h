/* Decodes the tile ids of a layer or a chunk, in any of Tiled's encodings. */
#ifndef WORLD_TILED_TILE_DATA_H
#define WORLD_TILED_TILE_DATA_H

#include "base/error.h"

#include <jansson.h>

/* `data` is a list of numbers, or a text in `encoding`: "csv", or "base64" with a `compression` of
 * "", "zlib", "gzip" or "zstd". It must hold exactly `count` ids. Returns them for the caller to
 * free. */
uint32_t *tile_data_decode(const json_t *data, const char *encoding, const char *compression,
                           size_t count, error *error);

#endif
