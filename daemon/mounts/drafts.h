/* The copies of mounts that one call of a watch is changing. The catalog's own mounts may be in use
 * on other threads, so they are never changed. */
#ifndef MOUNTS_DRAFTS_H
#define MOUNTS_DRAFTS_H

#include "mounts/stack.h"

/* Set `catalog` and zero the rest. */
typedef struct drafts {
    catalog *catalog;
    layer *copies;
    size_t count, capacity;
} drafts;

/* The mount with the changes so far, or NULL once it is unmounted. */
mount *drafts_newest(const drafts *drafts, uint32_t id);

/* A mount that may be changed. `reopen` is as for mount_copy. On failure the changes so far stay.
 */
mount *drafts_edit(drafts *drafts, uint32_t id, bool reopen, error *error);

/* Puts the copies that differ in the catalog, frees the rest, and returns whether any differed. */
bool drafts_commit(drafts *drafts);

#endif
