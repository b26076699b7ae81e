/* A headless game server. Its collision data is built once for all matches, and for later starts.
 *
 *     server FOLDER       loads FOLDER/level.txt with a private daemon, and forks eight matches
 *     server --match N    plays one match, with the level of the daemon at $ASSETD_SOCKET */
#include <assetd.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { MATCHES = 8, PLAYERS = 16, TICKS = 600, SAMPLES_PER_TILE = 8 };

/* Change the recipe whenever build_field or its result changes. */
#define RECIPE "distance field 1"

/* How many tiles each sample is from the nearest wall. Shared data can hold no pointers. */
typedef struct field {
    size_t columns, rows;
    float distances[];
} field;

static assetd_client *client;

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "server: %s\n", message);
    exit(1);
}

static void check(assetd_status status) {
    if (status != ASSETD_OK)
        fail(assetd_last_error(client));
}

/* A level is lines of tiles, and each # is a wall. */
static float distance_to_wall(const char *level, float x, float y) {
    float nearest = INFINITY, middle_x = 0.5F, middle_y = 0.5F;
    for (const char *tile = level; *tile; tile++) {
        if (*tile == '#')
            nearest = fminf(nearest, hypotf(fmaxf(fabsf(x - middle_x) - 0.5F, 0),
                                            fmaxf(fabsf(y - middle_y) - 0.5F, 0)));
        middle_x = *tile == '\n' ? 0.5F : middle_x + 1;
        middle_y += *tile == '\n' ? 1 : 0;
    }
    return nearest;
}

static field *build_field(const char *level, size_t *size) {
    size_t columns = strcspn(level, "\r\n") * SAMPLES_PER_TILE, rows = SAMPLES_PER_TILE;
    for (const char *end = level; (end = strchr(end, '\n')) && *++end;)
        rows += SAMPLES_PER_TILE;
    *size = sizeof(field) + columns * rows * sizeof(float);
    field *made = malloc(*size);
    if (!made)
        fail("out of memory");
    *made = (field){columns, rows};
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            made->distances[row * columns + column] = distance_to_wall(
                level, (float)column / SAMPLES_PER_TILE, (float)row / SAMPLES_PER_TILE);
    return made;
}

/* Only one of all the servers that ask is told to build. The others wait for its result. */
static const field *load_field(const char *path) {
    assetd_asset asset = assetd_acquire_derived(client, path, RECIPE, NULL);
    assetd_status status;
    while ((status = assetd_wait(client, asset, -1)) == ASSETD_NOT_BUILT) {
        assetd_asset source;
        const void *level;
        check(assetd_member_find(client, asset, path, &source));
        check(assetd_view(client, source, &level, NULL));
        puts("building the collision data");
        size_t size;
        field *built = build_field(level, &size);
        check(assetd_publish(client, asset, built, size));
        free(built);
    }
    check(status);
    const void *shared;
    check(assetd_view(client, asset, &shared, NULL));
    return shared;
}

static bool has_room(const field *walls, float x, float y) {
    const float player_radius = 0.3F;
    float column = x * SAMPLES_PER_TILE, row = y * SAMPLES_PER_TILE;
    return column >= 0 && column < (float)walls->columns && row >= 0 && row < (float)walls->rows &&
           walls->distances[(size_t)row * walls->columns + (size_t)column] > player_radius;
}

/* Each player runs from the same corner, and turns at random after a bump. */
static void play(const field *walls, unsigned match) {
    const float step = 0.1F;
    unsigned seed = match, bumps = 0;
    float farthest = 0;
    for (int player = 0; player < PLAYERS; player++) {
        float x = 1.5F, y = 1.5F, heading = 0;
        for (int tick = 0; tick < TICKS; tick++) {
            float next_x = x + step * cosf(heading), next_y = y + step * sinf(heading);
            if (has_room(walls, next_x, next_y)) {
                x = next_x;
                y = next_y;
            } else {
                heading = (float)(rand_r(&seed) % 360) * (float)M_PI / 180;
                bumps++;
            }
        }
        farthest = fmaxf(farthest, x);
    }
    printf("match %u: %u bumps, and the winner is %.2f tiles east\n", match, bumps, farthest);
}

static void fork_matches(const field *walls) {
    fflush(stdout); /* or each child would print it again */
    for (unsigned match = 1; match <= MATCHES; match++) {
        pid_t child = assetd_fork(client);
        if (child < 0)
            fail(assetd_last_error(client));
        if (child == 0) {
            play(walls, match);
            assetd_disconnect(client);
            exit(0);
        }
    }
    for (int ended = 0, status; ended < MATCHES; ended++)
        if (wait(&status) < 0 || status != 0)
            fail("a match failed");
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--match") == 0) {
        check(assetd_connect(NULL, &client));
        play(load_field("level.txt"), (unsigned)strtoul(argv[2], NULL, 10));
    } else if (argc == 2 && argv[1][0] != '-') {
        check(
            assetd_connect(&(assetd_options){.mounts = (const char *[]){argv[1], NULL}}, &client));
        fork_matches(load_field("level.txt"));
    } else {
        fail("give a FOLDER with level.txt, or --match N");
    }
    assetd_disconnect(client);
    return 0;
}
