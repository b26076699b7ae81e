/* A map's layers and tilesets as they lie in the arena: the daemon compiles them, and clients read
 * them in place. They are a member of the cell, at TILEMAP_PATH, which is no asset's.
 *
 * The bytes start with a tilemap_header. Offsets and texts are as in a
 * blueprint. Each tileset is a section that starts with a tilemap_tileset, and the offsets in it
 * count from there, so that maps can share its compiled bytes. assetd_tilemap.h says what the
 * fields mean. Colours are 0xAARRGGBB. */
#ifndef PROTOCOL_TILEMAP_H
#define PROTOCOL_TILEMAP_H

#include "protocol/blueprint.h"

#define TILEMAP_PATH "/tilemap"

/* The bits of `render_order`. */
enum { TILEMAP_UPWARDS = 1, TILEMAP_LEFTWARDS = 2 };

typedef struct tilemap_array {
    uint32_t at, count;
} tilemap_array;

/* A reference's `integer` counts the cell's objects that have no parent. */
typedef struct tilemap_value {
    blueprint_key key;
    blueprint_value value;
} tilemap_value;

typedef struct tilemap_image {
    uint32_t path_at, size[2], transparent_color;
} tilemap_image;

typedef struct tilemap_header {
    tilemap_array layers, tilesets, values;
    double at[2], skew[2], parallax_origin[2];
    uint32_t class_at, orientation, render_order, background_color;
    uint32_t size[2], tile_size[2];
    uint32_t hex_side;
    uint8_t infinite, stagger_x, stagger_even, unused;
} tilemap_header;

typedef struct tilemap_layer {
    tilemap_array chunks, values;
    tilemap_image image;
    double at[2], parallax[2], opacity;
    uint32_t name_at, class_at, blend_mode_at, id, kind, tint_color;
    int32_t parent;
    uint32_t first_object, object_count;
    uint8_t hidden, repeat[2], draw_in_order;
} tilemap_layer;

typedef struct tilemap_chunk {
    int32_t at[2];
    uint32_t size[2];
    uint32_t tiles_at, unused;
} tilemap_chunk;

/* Sorted by first_id. */
typedef struct tilemap_section {
    uint32_t first_id, at;
} tilemap_section;

typedef struct tilemap_tileset {
    tilemap_array tiles, values;
    tilemap_image image;
    double offset[2];
    uint32_t name_at, class_at, tile_size[2];
    uint32_t tile_count, columns, margin, spacing;
    uint8_t fits_grid, keeps_aspect, unused[6];
} tilemap_tileset;

/* A tile that has something of its own. Sorted by index. */
typedef struct tilemap_tile {
    uint32_t index, class_at;
    uint32_t source[4]; /* left, top, width and height in its own image */
    tilemap_array values;
    tilemap_image image;
    uint32_t frames_at, frame_count; /* pairs of an index and milliseconds */
} tilemap_tile;

#endif
