/* The manifest's words for what a map editor draws. Each list ends in NULL. */
#ifndef WORLD_MANIFEST_WORDS_H
#define WORLD_MANIFEST_WORDS_H

#include <jansson.h>
#include <stdint.h>

/* In the order of assetd_shape, from ASSETD_SHAPE_RECTANGLE. */
extern const char *const SHAPE_WORDS[];

/* The top four bits of a tile id, from the highest. */
extern const char *const TILE_FLAG_WORDS[];
#define TILE_FLAG(index) (UINT32_C(0x80000000) >> (index))
#define TILE_ID_MASK UINT32_C(0x0fffffff)

/* A list of the words for the flags that are set, or NULL when out of memory. */
json_t *tile_flag_words(uint32_t flags);

#endif
