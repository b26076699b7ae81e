/* New connections, until they have greeted.
 *
 * An arrival is not a client: it holds nothing, does not count against limits.clients, and can be
 * dropped. So connections that never greet cannot lock anyone out. */
#ifndef SESSION_ARRIVALS_H
#define SESSION_ARRIVALS_H

#include "session/session.h"

typedef struct arrivals {
    sessions *sessions;
    list waiting; /* oldest first */
    size_t count;
} arrivals;

void arrivals_init(arrivals *arrivals, sessions *sessions);
void arrivals_close(arrivals *arrivals);

/* Takes the socket. It becomes a session, or is told why not. */
void arrivals_add(arrivals *arrivals, int socket);

/* Drops those that have waited too long. Returns the time when the next has, or NEVER_NS. */
uint64_t arrivals_step(arrivals *arrivals, uint64_t now_ns);

#endif
