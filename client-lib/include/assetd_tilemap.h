/* assetd_tilemap.h: the layers and tilesets of a cell that was made from a Tiled map.
 *
 *     assetd_set_tilemaps(client, true);
 *     assetd_world_create(client, NULL, &world);
 *     ... when a cell is ready:
 *     assetd_tilemap map;
 *     assetd_tilemap_read(client, cell, &map);
 *     for (uint32_t i = 0; i < map.layer_count; i++) {
 *         assetd_layer layer;
 *         assetd_tilemap_layer(client, cell, i, &layer);
 *         for (uint32_t j = 0; j < layer.chunk_count; j++) {
 *             assetd_chunk chunk;
 *             assetd_tilemap_chunk(client, cell, i, j, &chunk);
 *             draw(&layer, chunk.at, chunk.size, chunk.tiles);
 *         }
 *     }
 *
 * Everything is read in place, and nothing is allocated. Texts and arrays last as long as the cell.
 * In each pair, index 0 is across and index 1 is down. A colour is 0xAARRGGBB.
 */
#ifndef ASSETD_TILEMAP_H
#define ASSETD_TILEMAP_H

#include "assetd_world.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Makes each cell that is a map load with its tilemap. This applies to the worlds and the scenes
 * that are made after this call. By default, no tilemap is loaded. */
assetd_status assetd_set_tilemaps(assetd_client *client, bool on);

/* A tile id is 0 for no tile. Its top four bits are flags, as in Tiled. */
#define ASSETD_TILE_FLIP_X 0x80000000u
#define ASSETD_TILE_FLIP_Y 0x40000000u
#define ASSETD_TILE_FLIP_DIAGONAL 0x20000000u /* apply first; on hexagons, rotate 60 degrees */
#define ASSETD_TILE_ROTATE_120 0x10000000u
#define ASSETD_TILE_ID_MASK 0x0fffffffu

/* The properties of a map, a layer, a tileset or a tile: see assetd_tilemap_value. */
typedef struct assetd_properties {
    uint32_t count;
    uint32_t reserved[3]; /* used by the library */
} assetd_properties;

/* An image that came with the cell: see assetd_member_find. */
typedef struct assetd_tile_image {
    const char *path;           /* or "" for none */
    uint32_t size[2];           /* in pixels, or 0 if it is not known */
    uint32_t transparent_color; /* pixels of this colour are not drawn; 0 for none */
    uint32_t reserved;
} assetd_tile_image;

typedef enum assetd_orientation {
    ASSETD_ORIENTATION_ORTHOGONAL = 0,
    ASSETD_ORIENTATION_ISOMETRIC = 1,
    ASSETD_ORIENTATION_STAGGERED = 2,
    ASSETD_ORIENTATION_HEXAGONAL = 3,
    ASSETD_ORIENTATION_OBLIQUE = 4
} assetd_orientation;

typedef struct assetd_tilemap {
    const char *class_name;
    assetd_orientation orientation;
    double at[2];          /* its place in the world, in pixels */
    uint32_t size[2];      /* in tiles. An infinite map's chunks may lie outside it */
    uint32_t tile_size[2]; /* of its grid, in pixels */
    bool infinite;
    bool draw_leftwards, draw_upwards; /* the order in which Tiled draws a layer's tiles */
    bool stagger_x, stagger_even;      /* shift columns, not rows; shift even ones, not odd */
    uint32_t hex_side;                 /* in pixels */
    double skew[2];                    /* pixels right for each row, and down for each column */
    double parallax_origin[2];
    uint32_t background_color; /* 0 for none */
    uint32_t layer_count, tileset_count;
    assetd_properties properties;
    uint64_t reserved[4];
} assetd_tilemap;

typedef enum assetd_layer_kind {
    ASSETD_LAYER_TILES = 0,
    ASSETD_LAYER_OBJECTS = 1,
    ASSETD_LAYER_IMAGE = 2,
    ASSETD_LAYER_GROUP = 3
} assetd_layer_kind;

/* Layers count from the bottom, and a group comes before its layers. */
typedef struct assetd_layer {
    const char *name, *class_name;
    const char *blend_mode; /* as Tiled names it: "normal", "add", "multiply" and so on */
    assetd_layer_kind kind;
    uint32_t id;    /* Tiled's, or 0 */
    int32_t parent; /* its group's index, or -1 */

    /* These values already include the values of the layer's groups. */
    double at[2]; /* the map's place in the world plus the offsets, in pixels */
    double parallax[2], opacity;
    uint32_t tint_color; /* multiplies each pixel; 0xffffffff for none */
    bool hidden;

    uint32_t chunk_count; /* of tiles. A finite map's layer is one chunk */
    /* An object layer's objects. The index counts only the cell's nodes that have no parent. */
    uint32_t first_object, object_count;
    bool draw_in_order; /* else objects are drawn from the top of the map down */
    assetd_tile_image image;
    bool repeat[2]; /* of the image */
    assetd_properties properties;
    uint64_t reserved[4];
} assetd_layer;

typedef struct assetd_chunk {
    int32_t at[2];         /* the column and the row of its first tile */
    uint32_t size[2];      /* in tiles */
    const uint32_t *tiles; /* tile ids, row by row from the top */
    uint64_t reserved[2];
} assetd_chunk;

/* A tileset is one image cut into a grid, or a collection whose tiles have their own images. */
typedef struct assetd_tileset {
    const char *name, *class_name;
    uint32_t first_id;   /* the id of its tile 0 in this map */
    uint32_t tile_count; /* its last index plus one. A collection may have gaps */
    assetd_tile_image image;
    uint32_t tile_size[2], columns, margin, spacing;
    double offset[2];  /* added to where each tile is drawn, and scaled with the tile */
    bool fits_grid;    /* on a layer its tiles are scaled to the map's tile size */
    bool keeps_aspect; /* a scaled tile keeps its shape, and is centred */
    assetd_properties properties;
    uint64_t reserved[4];
} assetd_tileset;

typedef struct assetd_tile_frame {
    uint32_t index; /* in the tileset: add its `first_id` for a tile id */
    uint32_t duration_ms;
} assetd_tile_frame;

/* On a layer, draw a tile's bottom left corner at the bottom left corner of its grid square. */
typedef struct assetd_tile {
    uint32_t tileset, index; /* the tileset's index in the map; the tile's index in the tileset */
    const char *class_name;
    assetd_tile_image image;
    uint32_t at[2], size[2]; /* its pixels in the image */
    const assetd_tile_frame *frames;
    uint32_t frame_count; /* 0 unless it is animated */
    assetd_properties properties;
    uint64_t reserved[4];
} assetd_tile;

/* These return ASSETD_NOT_FOUND for a cell that came with no tilemap, and for an index past the
 * end. */
assetd_status assetd_tilemap_read(assetd_client *client, assetd_asset cell, assetd_tilemap *map);
assetd_status assetd_tilemap_layer(assetd_client *client, assetd_asset cell, uint32_t index,
                                   assetd_layer *layer);
assetd_status assetd_tilemap_chunk(assetd_client *client, assetd_asset cell, uint32_t layer,
                                   uint32_t index, assetd_chunk *chunk);
assetd_status assetd_tilemap_tileset(assetd_client *client, assetd_asset cell, uint32_t index,
                                     assetd_tileset *tileset);

/* Looks up a tile id, from a chunk or from an object's node. The id's flags are ignored. */
assetd_status assetd_tilemap_tile(assetd_client *client, assetd_asset cell, uint32_t id,
                                  assetd_tile *tile);

/* Reads a property. Properties are named and typed as an object's are, but `key` is always 0. */
assetd_status assetd_tilemap_value(assetd_client *client, assetd_asset cell,
                                   const assetd_properties *properties, uint32_t index,
                                   assetd_value *value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
