/* A connection that only asks for reports. It blocks, never maps the arena, and does not reconnect,
 * since another daemon's answer would be about something else. */
#ifndef CTL_ASKER_H
#define CTL_ASKER_H

#include "base/buffer.h"
#include "protocol/protocol.h"

typedef struct asker asker;

/* Returns NULL on failure. */
asker *asker_open(const char *socket, const char *name, error *error);

/* Accepts NULL. */
void asker_close(asker *asker);

/* Adds the whole answer to `answer`. `argument` may be NULL. */
bool asker_ask(asker *asker, query_kind kind, const char *argument, buffer *answer, error *error);

#endif
