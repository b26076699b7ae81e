#include "screen.h"

#include "content.h"

#include <inttypes.h>
#include <stdio.h>

#define END_LINE "\033[0m\033[K\n"

enum { BAR_COLUMNS = 24, MIB = 1 << 20 };
enum { DARK = 239, GREEN = 71, BLUE = 68, AMBER = 179, ACTIVE_PAPER = 234 };

typedef struct spot {
    char glyph; /* 0 where no cell is active */
    int colour;
} spot;

typedef struct canvas {
    game *game;
    int active_cells;
    spot spots[MAP_ROWS][MAP_COLUMNS];
} canvas;

static int colour_of(char tile) {
    return tile == '~' ? 39 : tile == '"' ? 34 : tile == '^' ? 250 : tile == '.' ? 107 : AMBER;
}

/* The tiles come straight from the daemon's memory: the game keeps no copy. */
static void paint_land(const assetd_call *call) {
    canvas *canvas = call->user;
    const land *self = call->self;
    const void *bytes;
    if (assetd_view(canvas->game->client, self->ground, &bytes, NULL) != ASSETD_OK)
        return;
    const char *tiles = bytes;
    for (int i = 0; i < CELL_TILES; i++)
        canvas->spots[self->row + i / CELL_COLUMNS][self->column + i % CELL_COLUMNS] =
            (spot){tiles[i], colour_of(tiles[i])};
    canvas->active_cells++;
}

static void paint(canvas *canvas, const body *body) {
    canvas->spots[(int)body->y / ROW_UNITS][(int)body->x] = (spot){*body->glyph, body->colour};
}

static void paint_body(const assetd_call *call) {
    paint(call->user, call->self);
}

static void print_row(const canvas *canvas, int row) {
    int pen = -1;
    printf("  ");
    for (int column = 0; column < MAP_COLUMNS; column++) {
        spot spot = canvas->spots[row][column];
        if (!spot.glyph)
            spot = (struct spot){row % CELL_ROWS || column % CELL_COLUMNS ? ' ' : '+', DARK};
        if (spot.colour != pen)
            printf("\033[38;5;%d;48;5;%dm", spot.colour, spot.colour == DARK ? 16 : ACTIVE_PAPER);
        pen = spot.colour;
        putchar(spot.glyph);
    }
    printf(END_LINE);
}

static void print_bar(const char *label, double first, double second, double full) {
    printf("  %-8s", label);
    for (int i = 0; i < BAR_COLUMNS; i++) {
        double at = full * (i + 0.5) / BAR_COLUMNS;
        printf("\033[48;5;%dm ", at < first ? GREEN : at < second ? BLUE : DARK);
    }
    printf("\033[0m ");
}

void screen_print_counts(const game *game) {
    printf("%" PRIu64 " mapped, %" PRIu64 " spawned, %" PRIu64 " destroyed, %" PRIu64 " respawned",
           game->counts.mapped, game->counts.spawned, game->counts.destroyed,
           game->counts.respawned);
}

static void print_gauges(const canvas *canvas, const figures *daemon, double frame_us) {
    assetd_scene_info scene = {0};
    assetd_scene_read(canvas->game->scene, &scene);
    print_bar("memory", daemon->leased_bytes, daemon->committed_bytes, daemon->cap_bytes);
    printf("%.1f held, %.1f with cache, cap %.0f MiB" END_LINE, daemon->leased_bytes / MIB,
           daemon->committed_bytes / MIB, daemon->cap_bytes / MIB);
    print_bar("tick", daemon->tick_p50_s, daemon->tick_p99_s, daemon->budget_s);
    printf("%.2f median, %.2f p99, budget %.0f ms" END_LINE, daemon->tick_p50_s * 1e3,
           daemon->tick_p99_s * 1e3, daemon->budget_s * 1e3);
    print_bar("frame", frame_us, 0, 1000);
    printf("%.0f us in assetd's calls" END_LINE, frame_us);
    assetd_world_info world = {0};
    assetd_world_read(assetd_scene_world(canvas->game->scene), &world);
    printf("  sight   %u cells wanted, %u loaded, %u left out; complete within %.1f" END_LINE,
           world.wanted_count, world.loaded_count, world.left_out_count, world.complete_radius);
    printf("  cells   %d of %d active, %.0f MiB streamed; %" PRIu64 " objects, %" PRIu64
           " in pools" END_LINE "  so far  ",
           canvas->active_cells, CELLS_ACROSS * CELLS_DOWN, daemon->loaded_bytes / MIB,
           scene.objects, scene.idle);
    screen_print_counts(canvas->game);
    printf(END_LINE);
}

void screen_draw(game *game, const figures *daemon, double frame_us, const char *socket) {
    canvas canvas = {.game = game};
    assetd_visit(game->scene, game->land_type, paint_land, &canvas);
    assetd_visit(game->scene, game->body_type, paint_body, &canvas);
    paint(&canvas, game->player);

    printf("\033[H  \033[1massetd\033[0m  player at %d,%d" END_LINE, (int)game->player->x,
           (int)game->player->y);
    for (int row = 0; row < MAP_ROWS; row++)
        print_row(&canvas, row);
    printf(END_LINE);
    print_gauges(&canvas, daemon, frame_us);
    printf(END_LINE
           "  arrows move   space tours or stops   f sees far or near   q quits" END_LINE
           "  e spawns an orc   x destroys   r respawns an orc   n restores the map" END_LINE
           "  Look inside: build/assetctl --socket %s top\033[J",
           socket);
    fflush(stdout);
}
