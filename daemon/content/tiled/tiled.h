/* Turns Tiled's maps and worlds into manifest documents: a map is a cell, and each of its objects
 * is one of the cell's. Whether a class names a prefab is left to the manifest, so a converted map
 * means the same beside any other manifest. docs/tiled.md has the whole mapping. */
#ifndef TILED_TILED_H
#define TILED_TILED_H

#include "content/manifest/documents.h"

/* Writes the asset path of a file on disk, or says why it has none. */
typedef bool tiled_namer(void *user, const char *file, char *path, size_t path_bytes, error *error);

/* Whether a file is Tiled's, by its name, and for a .json by its tree. */
bool tiled_has_extension(const char *file);
bool tiled_is_json(const json_t *root);

/* Changes when a file that a world's pattern could match comes to the folder or leaves it. */
uint64_t tiled_folder_version(const char *path);

/* Adds a document for each map. Gives false if one could not be made. */
bool tiled_read(documents *documents, const char *file, tiled_namer *namer, void *user);

#endif
