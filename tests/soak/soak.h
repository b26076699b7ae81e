/* One soak: a daemon, its games, and what is done to them. main.c keeps the schedule, troubles.c,
 * restart.c, helpers.c and cache.c do the harm, and samples.c measures and judges. */
#ifndef SOAK_SOAK_H
#define SOAK_SOAK_H

#include "soak/game.h"
#include "soak/trend.h"
#include "support/daemon.h"

#include <limits.h>

/* The first game is never killed, so that a leak in the library has time to show. */
enum { VETERAN = 0, LEAST_GAMES = 5, POLL_US = 10000, DISK_CACHE_BYTES = 1 << 20 };

typedef enum figure {
    DAEMON_HEAP,
    DAEMON_DESCRIPTORS,
    GAME_HEAP,
    GAME_DESCRIPTORS,
    OLD_ARENAS,
    OLD_ARENAS_IN_PLAY,
    FREE_EXTENTS,
    TICK_CPU,
    HELPERS,
    HELPER_DESCRIPTORS,
    HELPER_HEAP,
    FIGURES
} figure;

typedef struct player {
    pid_t pid;
    uint64_t continue_ns; /* or 0 when it is not stopped */
    uint64_t frames, frames_seen_ns;
} player;

typedef struct soak {
    uint64_t duration_ns, start_ns, random;
    size_t game_count, lasting_mounts; /* of the games that stay connected through a pause */
    bool one_daemon;

    test_daemon daemon;
    player players[MOST_GAMES];
    board *board;
    uint64_t restarts, most_bytes, most_rise_bytes; /* of all processes, after a restart */

    /* Troubles that wait until a game is building, or has a child. */
    uint64_t builder_kills, builder_stops, parent_kills;

    uint64_t cache_reads_seen;    /* of this daemon */
    char oldest_result[PATH_MAX]; /* in the disk cache, at the last look */

    series series[FIGURES];
    uint64_t latest[FIGURES];
    size_t sample_count;
    uint64_t play_start_ns;
    uint64_t cpu_seen_ns, play_cpu_ns; /* the daemon's: in all, and since play last began */
} soak;

void soak_start(soak *soak);
void soak_stop(soak *soak);
uint64_t soak_below(soak *soak, uint64_t limit);

/* The child dies with the soak. */
pid_t soak_fork(void);
void soak_kill(const soak *soak, pid_t pid);

/* Writes the daemon's settings, which a SIGHUP brings in. */
void soak_write_settings(bool with_quota);

/* Continues the games that are due, and fails if a process has died or a game is stuck. */
void soak_watch(soak *soak);
void soak_continue_games(soak *soak, uint64_t until_ns);

void trouble_kill_game(soak *soak);
void trouble_stop_game(soak *soak);
void trouble_kill_builder(soak *soak);
void trouble_stop_builder(soak *soak);
void trouble_kill_parent(soak *soak);
void trouble_kill_daemon(soak *soak);
void trouble_kill_helper(soak *soak);
void trouble_rewrite_file(soak *soak);
void trouble_rewrite_image(soak *soak);
void trouble_rewrite_pack(soak *soak);
void trouble_rewrite_mods(soak *soak);
void trouble_rewrite_manifest(soak *soak);
void trouble_hang_up(soak *soak);
void trouble_damage_cache(soak *soak);
void trouble_clear_cache(soak *soak);

/* Makes the troubles that have waited, if a game is now as they need it. */
void troubles_catch_games(soak *soak);

/* Fails if the disk cache is above its size, and counts its trims. */
void cache_watch(soak *soak);

void restarts_print(const soak *soak);

typedef struct helper_census {
    uint64_t count; /* with those that are dead and not yet reaped */
    uint64_t most_descriptors, most_bytes, working_count;
    pid_t working[64];
} helper_census;

helper_census helpers_survey(const soak *soak);

/* Gives 0 for a process that has ended. */
uint64_t count_descriptors(pid_t pid);

void samples_count_cpu(soak *soak);
void samples_count_work(soak *soak);
void samples_take(soak *soak);

/* Prints the trends. False if one grew. */
bool samples_judge(const soak *soak);

#endif
