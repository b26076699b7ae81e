/* Ends in steps what a client lets go of: a request, a world, a list, or all that it has. */
#ifndef SESSION_ENDING_H
#define SESSION_ENDING_H

#include "session/state.h"

/* A closed session is freed when this has finished, which may be at once. */
void ending_begin(session *session);

#endif
