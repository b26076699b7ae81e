/* Who may connect, and how many times the daemon has refused a client, for each reason. */
#ifndef SOCKET_REFUSALS_H
#define SOCKET_REFUSALS_H

#include "base/error.h"

#include <jansson.h>
#include <sys/types.h>

typedef enum refusal_reason {
    REFUSED_ACCESS,       /* the user may not connect */
    REFUSED_CLIENTS,      /* limits.clients */
    REFUSED_DESCRIPTORS,  /* the rest are kept for loads */
    REFUSED_GREETING,     /* the greeting did not come */
    REFUSED_PROTOCOL,     /* a packet was malformed */
    REFUSED_LEASES,       /* limits.leases */
    REFUSED_CLIENT_BYTES, /* limits.client_bytes */
    REFUSED_CLIENT_HEAP,  /* limits.client_heap */
    REFUSED_HEAP,         /* limits.heap, or an allocation failed */
    REFUSAL_REASONS
} refusal_reason;

/* Any thread may count. */
void refusals_count(refusal_reason reason);

/* Returns an object with each reason's count, or NULL when out of memory. */
json_t *refusals_describe(void);

#define NO_GROUP ((gid_t)-1)

/* By name, else by number. */
bool access_find_group(const char *name, gid_t *group, error *error);

/* The daemon's own user, root, and the members of `group` may connect. It goes by what the kernel
 * noted of the peer when it connected. */
bool access_allows(int socket, gid_t group, error *error);

#endif
