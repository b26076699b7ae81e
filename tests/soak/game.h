/* A game process: it churns assets, ranges, groups, images, textures, sounds, derived data, a
 * stream and a world at 30 frames a second, and sometimes forks. It checks every byte when it
 * arrives, after each reconnect, and before its release. Anything wrong ends it. */
#ifndef SOAK_GAME_H
#define SOAK_GAME_H

#include "assetd.h"
#include "soak/board.h"

typedef struct role {
    mod mod;
    bool mounts_later;  /* with assetd_mount, and not in its options */
    bool keeps_version; /* for a match, and then it connects again */
} role;

_Noreturn void game_run(board *board, seat *seat, role role, const char *socket, uint64_t seed);

/* A process may start while the daemon is down. */
assetd_client *connect_patiently(const assetd_options *options);

#endif
