/* Writes a catalog as a shared index (index/format.h), from which clients answer stat and listings
 * with no message. */
#ifndef MOUNTS_SHARE_H
#define MOUNTS_SHARE_H

#include "mounts/catalog.h"

/* Returns a read-only descriptor of a sealed memfd, or -1. If an index could answer nothing, the
 * error's status is ASSETD_UNSUPPORTED. It copies every mount's tree, so keep it off the loop. */
int catalog_share(const catalog *catalog, uint64_t *size_bytes, error *error);

#endif
