/* The rules for an asset's path, and those that hold only for a name in a zip. */
#ifndef FILES_ASSET_PATH_H
#define FILES_ASSET_PATH_H

#include "files/bounds.h"

/* As a name in a zip, "C:/..." is absolute. Returns NULL, or the end of a sentence that says so. */
const char *asset_path_drive_error(const char *path);

bool asset_path_is_utf8(const char *path);

#endif
