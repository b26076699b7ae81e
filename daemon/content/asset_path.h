/* The rules for an asset's path, and comparing paths with case set aside. */
#ifndef CONTENT_ASSET_PATH_H
#define CONTENT_ASSET_PATH_H

#include "base/error.h"
#include "content/bounds.h"

typedef char asset_path[CONTENT_PATH_BYTES + 1];

/* Adds `name` below the clean path in `path`, dropping "." and spare slashes. Gives NULL, or what
 * is wrong as the end of a sentence; `status` may be NULL. */
const char *asset_path_append(asset_path path, const char *name, assetd_status *status);

/* Cleans a path that a user gave. The root is "". */
bool asset_path_clean(asset_path out, const char *path, error *error);

/* As a name in a zip, "C:/..." is absolute. Gives NULL, or the end of a sentence that says so. */
const char *asset_path_drive_error(const char *path);

bool asset_path_is_utf8(const char *path);

/* Steps over one character, and gives its number, in lower case if `fold`. The end is 0. A byte
 * that is not UTF-8 has a number of its own. */
uint32_t asset_path_next(const char **at, bool fold);

/* Orders as strcmp does, with case set aside. */
int asset_path_compare_folded(const char *a, const char *b);

/* Differs from process to process, so that no archive can be built to collide. */
uint64_t asset_path_hash(const char *path, bool fold);

#endif
