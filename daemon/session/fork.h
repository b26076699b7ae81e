/* Makes the session of a client's forked child, before the client forks.
 *
 * The child will know what its parent has read. So the copying starts when the parent has been sent
 * all its answers, and nothing more is sent or taken until it ends. The child gets each lease that
 * the parent has heard to be ready, and asks again by itself for the rest. */
#ifndef SESSION_FORK_H
#define SESSION_FORK_H

#include "session/state.h"

/* Fill in `child` and `child_end` first, or else `failure`. */
void fork_begin(session *parent);

/* Puts FORKED once it is due. Returns false while other answers must wait. */
bool fork_write(session *parent);

/* Does nothing without a fork. A child whose socket was not sent finds it closed, and ends. */
void fork_end(session *parent);

#endif
