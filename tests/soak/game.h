/* A game process: it churns assets, groups and a world at 30 frames a second, and checks every byte
 * when it arrives, after each reconnect, and before its release. Anything wrong ends it. */
#ifndef SOAK_GAME_H
#define SOAK_GAME_H

#include <stdatomic.h>
#include <stdint.h>

/* In memory that the game shares with the soak. It outlasts each game that takes the seat. */
typedef struct seat {
    /* Not 0 asks the game to let go of everything. It then copies the number to `paused`. */
    _Atomic uint64_t pause, paused;
    _Atomic uint64_t heap_bytes; /* when it last paused */
    _Atomic uint64_t frames, checked_bytes, holds, cells, changes, reconnects, refusals, unreadable;
} seat;

_Noreturn void game_run(seat *seat, const char *socket, uint64_t seed);

#endif
