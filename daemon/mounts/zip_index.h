/* Fills a mount's index from its zip's central directory, in linear time. Of two entries with one
 * name, the later is served. */
#ifndef MOUNTS_ZIP_INDEX_H
#define MOUNTS_ZIP_INDEX_H

#include "mounts/mount.h"

bool zip_index(mount *mount, error *error);

#endif
