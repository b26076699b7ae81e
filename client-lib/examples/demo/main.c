/* demo [MOD]...
 *
 * A player crosses a world several times larger than the memory cap, at 60 frames a second, on a
 * private daemon. Without a terminal it crosses once. Each MOD is mounted over the world. */
#include "content.h"
#include "game.h"
#include "gauges.h"
#include "screen.h"
#include "terminal.h"

#include <err.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FRAME_HZ = 60, NS_PER_S = 1000000000, FRAME_NS = NS_PER_S / FRAME_HZ, MIB = 1 << 20 };
enum { KEPT_FRAMES = 4096, MOST_MODS = 8, PATIENCE_FRAMES = 30 * FRAME_HZ };
enum { STROLL_SPEED = 8, CROSSING_SPEED = 24 };

typedef struct demo {
    game game;
    gauges gauges;
    bool on_terminal, touring;
    double heading; /* of the tour: 1 for east, -1 for west */
    char socket[64];
    size_t frames, frames_waiting;
    double frame_us[KEPT_FRAMES], frame_cpu_us[KEPT_FRAMES];
} demo;

static volatile sig_atomic_t quitting;

static void on_quit(int number) {
    quitting = number;
}

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* A late frame moves the next ones, rather than making them hurry. */
static void await_next_frame(uint64_t *due_ns) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    *due_ns = *due_ns + FRAME_NS > now ? *due_ns + FRAME_NS : now;
    struct timespec due = {(time_t)(*due_ns / NS_PER_S), (long)(*due_ns % NS_PER_S)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

/* Playing */

static void walk(demo *demo, double x, double y) {
    demo->touring = false;
    demo->game.velocity[0] = x * STROLL_SPEED;
    demo->game.velocity[1] = y * STROLL_SPEED;
}

static void press(demo *demo, int key) {
    if (strchr("wasd", key))
        walk(demo, (key == 'd') - (key == 'a'), (key == 's') - (key == 'w'));
    else if (key == ' ' && (demo->game.velocity[0] != 0 || demo->game.velocity[1] != 0))
        walk(demo, 0, 0);
    else if (key == ' ')
        demo->touring = true;
    else if (key == 'e')
        game_spawn_orc(&demo->game);
    else if (key == 'x')
        game_destroy_nearest(&demo->game);
    else if (key == 'r')
        game_respawn_nearest(&demo->game);
    else if (key == 'n')
        game_reset(&demo->game);
    else if (key == 'f')
        demo->game.sees_far = !demo->game.sees_far;
    else if (key == 'q')
        quitting = true;
}

/* Weaves from one end of the map to the other, and turns round. */
static void steer_tour(demo *demo) {
    game *game = &demo->game;
    if (game->player->x >= MAP_COLUMNS - 1 || game->player->x <= 1)
        demo->heading = game->player->x <= 1 ? 1 : -1;
    double lane = MAP_ROWS * ROW_UNITS * (0.5 + 0.25 * sin(game->player->x / 6));
    double speed = demo->on_terminal ? STROLL_SPEED : CROSSING_SPEED;
    game->velocity[0] = speed * demo->heading;
    game->velocity[1] = speed * tanh(lane - game->player->y);
}

static void take_input(demo *demo) {
    if (demo->on_terminal)
        for (int key; (key = terminal_key());)
            press(demo, key);
    else if (demo->frames % 8 == 0)
        press(demo, "erx"[demo->frames / 8 % 3]);
    if (demo->touring)
        steer_tour(demo);
}

/* The wall clock also counts the time that a busy machine gave to others, so this takes both. */
static double timed_step(demo *demo) {
    size_t at = demo->frames++ % KEPT_FRAMES;
    uint64_t start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), start_ns = clock_ns(CLOCK_MONOTONIC);
    game_step(&demo->game, FRAME_NS);
    demo->frame_us[at] = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / 1e3;
    demo->frame_cpu_us[at] = (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns) / 1e3;
    return demo->frame_us[at];
}

static figures check_daemon(demo *demo) {
    figures daemon = gauges_read(&demo->gauges);
    if (daemon.peak_bytes > daemon.cap_bytes)
        game_fail(&demo->game, "the daemon passed its cap, with %.0f bytes", daemon.peak_bytes);
    return daemon;
}

static void play(demo *demo) {
    game *game = &demo->game;
    uint64_t due_ns = clock_ns(CLOCK_MONOTONIC);
    for (; !quitting && !*game->failure; await_next_frame(&due_ns)) {
        double frame_us = timed_step(demo);
        game_check_bytes(game);

        demo->frames_waiting = game->player && !game->waiting ? 0 : demo->frames_waiting + 1;
        if (demo->frames_waiting > PATIENCE_FRAMES)
            game_fail(game, "the ground under the player never came");
        if (!game->player || *game->failure)
            continue;
        take_input(demo);
        figures daemon = check_daemon(demo);
        if (demo->on_terminal && demo->frames % 2 == 0)
            screen_draw(game, &daemon, frame_us, demo->socket);
        if (!demo->on_terminal && demo->heading < 0)
            return;
    }
}

/* Reporting */

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void print_summary(demo *demo, const figures *daemon) {
    const game *game = &demo->game;
    size_t count = demo->frames < KEPT_FRAMES ? demo->frames : KEPT_FRAMES;
    qsort(demo->frame_us, count, sizeof(double), compare_doubles);
    qsort(demo->frame_cpu_us, count, sizeof(double), compare_doubles);
    printf("Played %zu frames at %d Hz, in a world of %d MiB.\n", demo->frames, FRAME_HZ,
           CELLS_ACROSS * CELLS_DOWN * (LAND_BYTES / MIB));
    printf("  frame cost  %.0f us median, %.0f us p99 (%.0f us of CPU), of %d us\n",
           demo->frame_us[count / 2], demo->frame_us[count * 99 / 100],
           demo->frame_cpu_us[count * 99 / 100], FRAME_NS / 1000);
    printf("  tick cost   %.2f ms median, %.2f ms p99, of a %.0f ms budget\n",
           daemon->tick_p50_s * 1e3, daemon->tick_p99_s * 1e3, daemon->budget_s * 1e3);
    printf("  memory      %.1f MiB at most in %u readings, of a %.0f MiB cap\n",
           daemon->peak_bytes / MIB, daemon->readings, daemon->cap_bytes / MIB);
    printf("  streamed    %.0f MiB, %.1f times the cap, with %.0f evictions\n",
           daemon->loaded_bytes / MIB, daemon->loaded_bytes / daemon->cap_bytes, daemon->evictions);
    printf("  checked     %" PRIu64 " MiB in %" PRIu64 " cells, byte for byte\n",
           game->counts.checked_bytes / MIB, game->counts.cells);
    printf("  objects     ");
    screen_print_counts(game);
    printf("\n");
}

static void run(demo *demo, assetd_client *client) {
    game *game = &demo->game;
    game_open(game, client);
    demo->on_terminal = terminal_open();
    play(demo);
    terminal_close();
    gauges_stop(&demo->gauges);
    game_close(game);

    figures daemon = check_daemon(demo);
    if (daemon.cap_bytes == 0)
        game_fail(game, "assetctl gave no figures; run `make` to build it");
    if (!*game->failure)
        print_summary(demo, &daemon);
}

/* Starting */

static const char *beside_program(char path[PATH_MAX], const char *name) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program) ||
        snprintf(path, PATH_MAX, "%s/%s", dirname(program), name) >= PATH_MAX)
        err(1, "cannot find %s", name);
    return path;
}

static assetd_status connect_privately(demo *demo, char **mods, assetd_client **client) {
    char pack[PATH_MAX], prefabs[PATH_MAX], cells[PATH_MAX], listen[96];
    const char *mounts[MOST_MODS + 2] = {beside_program(pack, "demo-world/content.zip")};
    for (int i = 0; mods[i]; i++)
        mounts[i + 1] = mods[i];
    const char *manifests[] = {beside_program(prefabs, "demo-world/prefabs.json"),
                               beside_program(cells, "demo-world/cells.json"), NULL};
    /* A private daemon needs no socket. This one has one so that assetctl can look inside. */
    snprintf(listen, sizeof listen, "server.socket=%s", demo->socket);
    const char *settings[] = {"memory.cap=24M", "budget.load_ms=2", listen, NULL};
    return assetd_connect(
        &(assetd_options){.mounts = mounts, .manifests = manifests, .settings = settings}, client);
}

int main(int argc, char **argv) {
    static demo demo = {.touring = true, .heading = 1};
    static char output[1 << 16];
    if (argc > MOST_MODS + 1 || (argc > 1 && *argv[1] == '-'))
        errx(2, "usage: demo [MOD]..., with at most %d folders or zips to mount", MOST_MODS);
    setvbuf(stdout, output, _IOFBF, sizeof output);
    signal(SIGINT, on_quit);
    signal(SIGTERM, on_quit);
    signal(SIGHUP, on_quit);

    /* A socket's path holds 107 bytes, which a deep checkout would pass. */
    char folder[] = "/tmp/assetd-demo-XXXXXX", assetctl[PATH_MAX];
    if (!mkdtemp(folder))
        err(1, "cannot make a folder in /tmp");
    snprintf(demo.socket, sizeof demo.socket, "%s/sock", folder);

    assetd_client *client;
    if (connect_privately(&demo, argv + 1, &client) != ASSETD_OK)
        game_fail(&demo.game, "%s", assetd_last_error(client));
    else if (!gauges_start(&demo.gauges, beside_program(assetctl, "../assetctl"), demo.socket))
        game_fail(&demo.game, "cannot start a thread");
    else
        run(&demo, client);
    assetd_disconnect(client);
    rmdir(folder);
    if (*demo.game.failure)
        errx(1, "%s", demo.game.failure);
    return 0;
}
