/* One client from its greeting to its end: what each of its messages does.
 *
 * Messages take effect in order. While one is being worked on, in the background or in steps, the
 * same client's next message waits, and no other client's does. Only a stream's later ranges pass
 * all that, by a socket of their own. */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include "session/services.h"
#include "socket/connection.h"
#include "socket/refusals.h"

typedef struct sessions {
    const services *services;
    connections connections;
    uint64_t last_change_ns; /* when a client last came or went */
} sessions;

void sessions_init(sessions *sessions, const services *services);

/* Takes a socket whose next message is a valid HELLO, unless a limit refuses the client. */
bool sessions_open(sessions *sessions, int socket, bool is_assetctl, refusal_reason *reason,
                   error *error);

/* What the sessions hold is ended by chores. */
void sessions_close_all(sessions *sessions);

/* Tells every client if the last reload failed. */
void sessions_note_reload(sessions *sessions);

/* These are for the clients of one namespace. */
void sessions_use_snapshot(space *space);
void sessions_note_parts_failed(space *space);

#endif
