/* The JSON behind `assetctl status` and `assetctl why`, but for the lists that census.h makes.
 * These return NULL when out of memory. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "load/loader.h"
#include "namespace/reloader.h"
#include "report/census.h"

json_t *report_status(const clients *clients, const spaces *spaces, loader *loader,
                      const reloader *reloader, uint64_t started_ns, const census *census);

/* `entry` is the file in the snapshot. The first call may wait for the disk. The second completes
 * its result, on the loop's thread. A name that is no file has no `where`. */
json_t *report_where(const snapshot *snapshot, const entry *entry);
json_t *report_why(const store *store, const snapshot *snapshot, const entry *entry, json_t *where);

#endif
