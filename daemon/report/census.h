/* The part of a report that walks every client's requests: `client_list` for `assetctl status`, and
 * `holders` and `waiters` for `assetctl why`. It runs in steps, one census at a time, while clients
 * come and go.
 */
#ifndef REPORT_CENSUS_H
#define REPORT_CENSUS_H

#include "requests/request.h"

#include <jansson.h>

/* What waits for room, of one client or of all. */
typedef struct room_tally {
    uint64_t waiters, quota_waiters, bytes, longest_ns, left_out_cells;
} room_tally;

/* Fill in the first four fields, and zero the rest. */
typedef struct census {
    void (*done)(struct census *census);
    const client *asker; /* is left out of `client_list` */
    const char *path;    /* for `holders`, or else NULL */
    bool is_file;        /* otherwise `path` may be the name of a cell, a group or a prefab */
    buffer items;        /* JSON values with commas between. Its `failed` is out of memory */
    buffer waiters;      /* as `items`, for a path */
    uint64_t leases;
    room_tally room;
    list in_queue;
} census;

typedef struct census_taker census_taker;

/* Creating returns NULL when out of memory, and destroying accepts that. */
census_taker *census_taker_create(clients *clients, loop *loop);
void census_taker_destroy(census_taker *taker);

void census_begin(census_taker *taker, census *census);

/* Does nothing to a census that is done, or has not begun. */
void census_cancel(census_taker *taker, census *census);

/* `first` may be NULL. Returns NULL when out of memory. */
json_t *census_describe_room(const room_tally *room, const lease *first);

enum { VERSION_NAME_BYTES = 17 };

/* Writes the content version that a snapshot keeps, and returns `name`. Returns NULL for none. */
const char *census_name_version(const snapshot *snapshot, char name[VERSION_NAME_BYTES]);

#endif
