/* A small Tiled project that uses every feature, in both of Tiled's syntaxes. */
#ifndef SUPPORT_MAPS_H
#define SUPPORT_MAPS_H

#include "support/manifests.h"

/* For maps that are written in a test, where ' stands for ". */
#define GRID "width='4' height='3' tilewidth='16' tileheight='8'"
#define MAP(text) "<map " GRID ">" text "</map>"
#define OBJECTS(text) MAP("<objectgroup name='l'>" text "</objectgroup>")
#define PROPERTIES(text) OBJECTS("<object id='7'><properties>" text "</properties></object>")
#define INT(name, value) "<property name='" name "' type='int' value='" #value "'/>"

/* Writes a file, and loads it. */
loaded load_map(const char *file, const char *text);

/* A cell as `NAME MIN MAX`. */
const char *cell_bounds(const loaded *loaded, size_t index);

/* Writes content/maps/camp.tmx, the same map as content/maps/camp.tmj, all that they refer to, and
 * prefabs.json, which defines the prefab "orc". */
void write_maps(void);

#endif
