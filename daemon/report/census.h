/* The part of a report that walks every client's requests: `client_list` for `assetctl status`, and
 * `holders` for `assetctl why`. It runs in steps, one census at a time, while clients come and go.
 */
#ifndef REPORT_CENSUS_H
#define REPORT_CENSUS_H

#include "requests/request.h"

/* Fill in the first three fields, and zero the rest. */
typedef struct census {
    void (*done)(struct census *census);
    const client *asker; /* is left out of `client_list` */
    const char *path;    /* for `holders`, or else NULL */
    buffer items;        /* JSON values with commas between. Its `failed` is out of memory */
    uint64_t leases;
    list in_queue;
} census;

typedef struct census_taker census_taker;

/* Creating returns NULL when out of memory, and destroying accepts that. */
census_taker *census_taker_create(clients *clients, loop *loop);
void census_taker_destroy(census_taker *taker);

void census_begin(census_taker *taker, census *census);

/* Does nothing to a census that is done, or has not begun. */
void census_cancel(census_taker *taker, census *census);

enum { VERSION_NAME_BYTES = 17 };

/* Writes the content version that a snapshot keeps, and returns `name`. Returns NULL for none. */
const char *census_name_version(const snapshot *snapshot, char name[VERSION_NAME_BYTES]);

#endif
