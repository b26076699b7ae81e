/* What bench_games tells the layer, through the game's environment, and what comes back. */
#ifndef BENCH_GAMES_LAYER_H
#define BENCH_GAMES_LAYER_H

#include <stdint.h>

/* The game's own data: paths with a space between them. */
#define LAYER_DATA "LAYER_DATA"
/* The game has started this many frames after it opens a path that contains this text. */
#define LAYER_FRAMES "LAYER_FRAMES"
#define LAYER_LAST_FILE "LAYER_LAST_FILE"
#define LAYER_REPORT "LAYER_REPORT"

/* A shared daemon's socket, or a private daemon's configuration file. With neither, PhysicsFS reads
 * the data. The daemon has each path of the data as a folder, named by the path's last part. */
#define LAYER_SOCKET "LAYER_SOCKET"
#define LAYER_CONFIG "LAYER_CONFIG"
#define LAYER_LIST "LAYER_LIST"   /* the name of a load list to acquire first */
#define LAYER_COPY "LAYER_COPY"   /* if set, surfaces get their own pixels */
#define LAYER_AUDIT "LAYER_AUDIT" /* a file that gets a checksum of each read and each image */

typedef struct layer_report {
    uint64_t started_ns; /* on the monotonic clock */
    uint64_t file_ns;
} layer_report;

#endif
