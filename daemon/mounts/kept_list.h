/* The list of a kept version's files, in a sealed memfd. Its clients hold it, and hand it to the
 * next daemon. That one serves each file that it still has, and fails only the others.
 *
 * It has a mark and the catalog's frozen version. Then, for each file and folder, it has a version,
 * a size and a path. */
#ifndef MOUNTS_KEPT_LIST_H
#define MOUNTS_KEPT_LIST_H

#include "mounts/catalog.h"

/* Returns the list in a descriptor from a client, or NULL if it is none. It never waits. */
origin *kept_list_take(int descriptor);

/* For a catalog that was just frozen with `*version`. If `*list` is NULL, this writes one. If not,
 * it leaves the catalog with exactly the files of that list. `*version` becomes a hash of the list.
 */
bool kept_list_settle(catalog *catalog, origin **list, uint64_t *version, error *error);

#endif
