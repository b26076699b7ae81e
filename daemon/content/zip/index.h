/* Fills a mount's index from its zip's central directory, in linear time. Of two entries with one
 * name, the later is served. */
#ifndef ZIP_INDEX_H
#define ZIP_INDEX_H

#include "content/mount/mount.h"

bool zip_index(mount *mount, error *error);

#endif
