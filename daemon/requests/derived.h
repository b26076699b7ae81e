/* Derived data: who builds a result, and who waits for it.
 *
 *     FINDING -> TAKING                 the store or the disk cache has the result
 *        |   '-> BUILDING               nobody builds it, so the lease gets the sources
 *        '-----> WAITING -> (decides again when the builder publishes, leaves or is too slow)
 *
 * To publish, a client replaces its request with one that is PUBLISHING. That names the sources by
 * their digest, so it needs nothing of the old request, and works on a later daemon too. A client
 * that lies there misleads only its own user. */
#ifndef REQUESTS_DERIVED_H
#define REQUESTS_DERIVED_H

#include "requests/request.h"

typedef enum derived_role {
    DERIVED_FINDING,
    DERIVED_WAITING,
    DERIVED_BUILDING,
    DERIVED_TAKING,
    DERIVED_PUBLISHING
} derived_role;

/* A request's part in that. A restored request has none. */
typedef struct derivation {
    request *request;
    derived_role role;
    derived_facts facts;
    digest name;
    blob_source result;
    origin *published;
    bool distrusts_disk;
    list in_waiters; /* of a builder, or among the undecided */

    /* While it is the one that others wait for. */
    list waiters, in_builders;
    uint64_t due_ns;
} derivation;

static inline bool request_has_role(const request *request, derived_role role) {
    return request->derivation && request->derivation->role == role;
}

/* Whether its lease is for the result, and not for the sources. */
static inline bool request_is_for_result(const request *request) {
    return request->derivation && request->derivation->role >= DERIVED_TAKING;
}

/* A copy of a descriptor that a client has sealed to publish it, or NULL for any other. */
origin *derived_take_descriptor(int descriptor);

/* Starts a new request. One that publishes reads `passed`, which may be NULL. */
void derived_acquire(request *request, const message *acquire, origin *passed);
void derived_end(request *request);

/* For resolving.c. The first returns whether the request needs its sources looked up. */
bool derived_restart(request *request);
void derived_take_facts(request *request, const derived_facts *facts);
void derived_describe(const request *request, wanted *wanted);

/* Its lease has an event. Returns whether that is a failure which another try could mend. */
bool derived_notice(request *request);
void derived_reschedule(request *request);

/* Returns the time when it has more to do, or NEVER_NS. */
uint64_t derived_step(clients *clients);

#endif
