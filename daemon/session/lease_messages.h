/* What a client's messages about one request do. A failure breaks the client off. */
#ifndef SESSION_LEASE_MESSAGES_H
#define SESSION_LEASE_MESSAGES_H

#include "session/state.h"

/* Takes ACQUIRE, COPY, RELEASE, RESCHEDULE, POOL, OLD_PLACE and DROP. */
bool lease_message_handle(session *session, const message *message, error *error);

/* Takes any message that came by the stream socket. */
bool lease_message_handle_passing(session *session, const message *message, error *error);

#endif
