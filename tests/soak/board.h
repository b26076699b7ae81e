/* The memory that the soak shares with its games. */
#ifndef SOAK_BOARD_H
#define SOAK_BOARD_H

#include "soak/content.h"

#include <stdatomic.h>

enum { MOST_GAMES = 64, FRAME_HZ = 30, FRAME_US = 1000000 / FRAME_HZ };

/* What the games count. main.c says what each is. */
typedef enum work {
    CHECKED_BYTES,
    ASSETS,
    CELLS_LOADED,
    IMAGES_DECODED,
    TEXTURES,
    SOUNDS_DECODED,
    RANGES,
    BYTE_STREAMS,
    SOUND_STREAMS,
    MOD_FILES,
    MOD_FILES_AFTER_RESTART,
    KEPT_FILES,
    VERSIONS_RESTORED,
    VERSIONS_GONE,
    QUOTA_REFUSALS,
    CHANGES,
    RECONNECTS,
    HELPERS_KILLED,
    BUILDS,
    RESULTS_TAKEN,
    BUILDERS_KILLED,
    BUILDERS_STOPPED,
    FORKS,
    ORPHANS,
    CACHE_READS,
    CACHE_TRIMS,
    CACHE_DAMAGES,
    ROOM_WAITS,
    NO_ROOM_REFUSALS,
    FAILED_READS,
    WORKS
} work;

/* A seat outlasts each game that takes it. */
typedef struct seat {
    _Atomic uint64_t frames;
    _Atomic uint64_t daemon;             /* the last daemon that the game was connected to */
    _Atomic uint64_t paused, heap_bytes; /* the last pause that it obeyed, and its heap then */
    _Atomic bool is_building, has_child;
} seat;

typedef struct board {
    /* A number other than 0 asks the games to release everything. */
    _Atomic uint64_t pause;
    /* Forked games that have begun, and have not passed their last check. */
    _Atomic uint32_t children;
    /* Numbers the daemons. It rises when a new daemon accepts clients. */
    _Atomic uint64_t daemon;
    /* Counts the changes on disk: all, and those made before the last daemon started. */
    _Atomic uint64_t edits, edits_at_start;
    /* Each source's newest version: that the soak has begun to write, and that a game has read. */
    _Atomic uint32_t written[SOURCES], seen[SOURCES];
    _Atomic uint64_t done[WORKS];
    _Atomic uint32_t crowd_holding, crowd_reconnected;
    seat seats[MOST_GAMES];
} board;

#endif
