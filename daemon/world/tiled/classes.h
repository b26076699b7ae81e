/* The classes that give objects, layers and properties their default members. They come from the
 * nearest folder, at or above a map, that has a .tiled-project or an objecttypes file. Exported
 * types, in any propertytypes.json on the way, add the classes that those lack. */
#ifndef WORLD_TILED_CLASSES_H
#define WORLD_TILED_CLASSES_H

#include "world/tiled/importer.h"

typedef struct tiled_class {
    json_t *members;  /* a list, written like an object's properties */
    const char *file; /* where it is defined, or NULL if there is no such class */
} tiled_class;

/* May be NULL, which has no classes. Maps in one folder get the same pointer. */
const json_t *classes_for_map(importer *importer, const char *map_file);

/* `use` is one of Tiled's words for what has the class: "object", "tile", "layer", "map",
 * "tileset" or "property". Classes for different uses may share a name. */
tiled_class classes_find(const json_t *classes, const char *name, const char *use);

#endif
