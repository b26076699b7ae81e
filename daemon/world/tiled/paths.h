/* Paths on disk, joined as Tiled joins them: by their text, without following links. Each result
 * is in the region, and is NULL if an allocation failed or an argument was NULL. */
#ifndef WORLD_TILED_PATHS_H
#define WORLD_TILED_PATHS_H

#include "world/manifest/region.h"

/* Where `reference`, written in `file`, leads. A backslash in it counts as a slash. */
char *path_beside(region *region, const char *file, const char *reference);

/* Also NULL if the working directory is gone. */
char *path_absolute(region *region, const char *path);

const char *path_last_part(const char *path);

/* With its dot, or "". */
const char *path_extension(const char *path);

#endif
