/* How many times the daemon has refused a client, for each reason. Any thread may count. */
#ifndef SOCKET_REFUSALS_H
#define SOCKET_REFUSALS_H

#include <jansson.h>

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

void refusals_count(refusal_reason reason);

/* Returns an object with each reason's count, or NULL when out of memory. */
json_t *refusals_describe(void);

#endif
