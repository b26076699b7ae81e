/* Every name that any client has asked for, once for each namespace, with the requests for it. So
 * after a reload a name is looked up again once, however many clients hold it. */
#ifndef NAMESPACE_NAMES_H
#define NAMESPACE_NAMES_H

#include "namespace/resolution.h"
#include "namespace/space.h"

typedef struct request_name {
    space *space;
    request_spec spec;
    size_t ref_count;
    list requests, *cursor; /* the cursor is for the comparison that walks them */
    path_list *paths;       /* of the version that was resolved last, or NULL */
    list in_names;

    /* For the report under way: one client's requests for this name, taken together. */
    struct {
        uint64_t walk, count, bytes, oldest_ns;
        bool is_ranked;
    } tally;
    char text[];
} request_name;

typedef struct names {
    table by_spec;
    list stale; /* their requests must be compared with the newest snapshot */
} names;

void names_init(names *names);
void names_free(names *names);

/* Finds or makes the name, and counts a reference to it. Returns NULL when out of memory. */
request_name *names_get(names *names, space *space, const request_spec *spec);
request_name *names_retain(request_name *name);
void names_release(names *names, request_name *name);

void names_mark_stale(names *names, request_name *name);
void names_mark_all_stale(names *names, space *space);

/* Takes a stale name, with a reference to it, or returns NULL. */
request_name *names_take_stale(names *names);

/* Returns a reference to `paths`, or to an equal list that other requests for the name have. */
path_list *names_share_paths(request_name *name, path_list *paths);

#endif
