/* The inside of a catalog, for the files that make it up and for the watch. */
#ifndef MOUNTS_STACK_H
#define MOUNTS_STACK_H

#include "mounts/mount.h"

typedef struct layer {
    mount *mount;
    uint32_t id;
    uint32_t first_id; /* of the first match of its pattern, or else its own */
} layer;

struct catalog {
    catalog_options options;
    layer *layers; /* from the bottom */
    size_t count, capacity;
};

/* NULL once it is unmounted. */
layer *catalog_layer_by_id(const catalog *catalog, uint32_t id);

#endif
