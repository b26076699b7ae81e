/* Compiles a map's layers and tilesets into the form of protocol/tilemap.h. A game need not ask for
 * these, so nothing in them stops a map: what is wrong gets a warning. A bad value is left out.
 * Damaged tiles, or a limit, fail the cell for a game that asks. */
#ifndef WORLD_TILED_TILEMAP_H
#define WORLD_TILED_TILEMAP_H

#include "protocol/tilemap.h"
#include "world/manifest/intern.h"
#include "world/tiled/map.h"

/* Sets the document's `tilemap`, with its needs and failure. Returns false when memory runs out. */
bool tilemap_compile(tiled_map *map, document *document);

/* The rest is for the files that do this. A writer makes the map's bytes, or a tileset's. */
typedef struct tilemap_writer {
    tiled_map *map;
    intern_pool data;
    json_t *needs; /* its keys are the asset paths in the values; in the region in use */
    uint64_t tile_count;
    const error *failure; /* the first, or NULL */
} tilemap_writer;

typedef struct compiled_tileset {
    const json_t *classes; /* with which it was compiled */
    const void *bytes;
    size_t size_bytes;
    json_t *needs;
} compiled_tileset;

/* tilemap_writer.c. Opening leaves room for a header, and closing frees the bytes. */
tilemap_writer writer_open(tiled_map *map, size_t header_bytes);
void writer_close(tilemap_writer *writer);

/* Writes the header. Returns false when memory has run out. */
bool writer_finish(tilemap_writer *writer, const void *header, size_t header_bytes);

/* Frees `items`. */
tilemap_array writer_add_array(tilemap_writer *writer, buffer *items, size_t item_bytes);
tilemap_array writer_add_properties(tilemap_writer *writer, const property_owner *owner);

/* The "image" of `json`, which is written in `file`. */
tilemap_image writer_add_image(tilemap_writer *writer, const json_t *json, const char *file,
                               const place *place);

/* tilemap_tileset.c: NULL when memory runs out. A tileset's own file is compiled once. */
const compiled_tileset *tileset_compile(tiled_map *map, const tileset *set);

/* tile_data.c: decodes the tile ids of a layer or a chunk, in any of Tiled's encodings. */

/* `data` is a list of numbers, or a text in `encoding`: "csv", or "base64" with a `compression` of
 * "", "zlib", "gzip" or "zstd". It must hold exactly `count` ids. Returns them for the caller to
 * free. */
uint32_t *tile_data_decode(const json_t *data, const char *encoding, const char *compression,
                           size_t count, error *error);

#endif
