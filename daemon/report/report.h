/* The JSON behind `assetctl status` and `assetctl why`, but for the lists that census.h makes.
 * These return NULL when out of memory. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "session/services.h"

/* `leases` is the census's. */
json_t *report_status(const services *services, uint64_t leases);

/* `entry` is the file in the snapshot. The first call may wait for the disk. The second completes
 * its result, on the loop's thread. */
json_t *report_where(const snapshot *snapshot, const entry *entry);
json_t *report_why(const services *services, const snapshot *snapshot, const entry *entry,
                   json_t *where);

#endif
