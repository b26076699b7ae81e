/* Frees the arenas of dead daemons for games, which have no time to. */
#ifndef MEMORY_DISCARD_H
#define MEMORY_DISCARD_H

/* Closes the descriptor on another thread, once its sender has had time to close its own. */
void discard_later(int descriptor);

#endif
