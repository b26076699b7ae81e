/* The demo's game: a player, land that streams in around it, and camps that send out orcs. */
#ifndef DEMO_GAME_H
#define DEMO_GAME_H

#include <assetd_scene.h>

/* Anything that stands on the map. The manifest sets the fields above the gap. */
typedef struct body {
    const char *glyph;
    int32_t colour;
    assetd_asset model;

    double x, y;
    bool mapped, checked;
} body;

/* One to a cell. */
typedef struct land {
    assetd_asset ground;

    int column, row;
    bool checked;
} land;

typedef struct game {
    assetd_client *client;
    assetd_scene *scene;
    assetd_type body_type, land_type;
    assetd_prefab player_prefab, orc_prefab;
    body *player;       /* NULL until the first cells are in */
    double velocity[2]; /* the player's, in units a second */
    bool waiting;       /* the player stands still until the cells ahead are active */
    bool sees_far;      /* it wants more cells than fit */

    struct {
        uint64_t cells, mapped, spawned, destroyed, respawned, checked_bytes;
    } counts;
    char failure[512]; /* the first thing that went wrong, or "" */
} game;

/* A failure of any of these is left in `failure`. */
void game_open(game *game, assetd_client *client);
void game_close(game *game);
void game_fail(game *game, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* One frame: everything that the game asks of assetd. */
void game_step(game *game, uint64_t delta_ns);

/* Compares every byte that has arrived since the last call with what it should be. */
void game_check_bytes(game *game);

void game_spawn_orc(game *game);
void game_destroy_nearest(game *game);
void game_respawn_nearest(game *game);

/* Brings back the camps and chests that were destroyed. */
void game_reset(game *game);

#endif
