/* Turns Tiled's maps and worlds into manifest documents: a map is a cell, and each of its objects
 * is one of the cell's. Whether a class names a prefab is left to the manifest, so a converted map
 * means the same beside any other manifest. docs/tiled.md has the whole mapping. */
#ifndef WORLD_TILED_TILED_H
#define WORLD_TILED_TILED_H

#include "world/manifest/documents.h"

/* Whether a file is Tiled's, by its name, and for a .json by its tree. */
bool tiled_has_extension(const char *file);
bool tiled_is_json(const json_t *root);

/* Changes when a file that a world's pattern could match comes to the folder or leaves it. */
uint64_t tiled_folder_version(const file_tree *tree, const char *path);

/* Adds a document for each map, with its layers if the tree has a catalog. Gives false if one could
 * not be made. */
bool tiled_read(documents *documents, const file_tree *tree, const char *file);

#endif
