/* The classes that give objects and properties their default members. They come from the nearest
 * folder, at or above a map, that has a .tiled-project or an objecttypes file. */
#ifndef TILED_CLASSES_H
#define TILED_CLASSES_H

#include "content/tiled/importer.h"

typedef struct tiled_class {
    json_t *members;  /* a list, written like an object's properties */
    const char *file; /* where it is defined */
} tiled_class;

/* May be NULL, which has no classes. */
const json_t *classes_for_map(importer *importer, const char *map_file);

/* Has no members if there is no such class. */
tiled_class classes_find(const json_t *classes, const char *name);

#endif
