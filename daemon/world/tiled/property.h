/* One property, after inheritance. */
#ifndef WORLD_TILED_PROPERTY_H
#define WORLD_TILED_PROPERTY_H

#include "world/tiled/map.h"

typedef struct property {
    const char *name;
    const char *type; /* Tiled's, or "" where only the value tells */
    json_t *value;
    const char *file; /* where it is written */
    size_t rank;      /* of two with one name, the lower wins */
    size_t list;      /* the rank of the list that holds it, plus one, or 0 */
} property;

/* Whether a name is "component.field", and if so the length of the first part. */
size_t property_component_bytes(const char *name);

/* The manifest's value for it, or NULL: after a problem, or to leave the field as it is. */
json_t *property_value(tiled_map *map, const property *property, const place *place);

#endif
