/* Restarts the daemon, and checks that the memory of all processes does not multiply. */
#include "soak/soak.h"

#include "base/array.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Through each restart, a crowd of processes holds the same range. A copy for each process would
 * take four times the cap. The bound allows the new arena, and as much again for everything else.
 */
enum { CROWD = SANITIZED ? 2 : 32, SHARED_BYTES = CAP_BYTES / 8 };
enum { MOST_RISE_BYTES = 2 * CAP_BYTES };
enum { SETTLE_FRAMES = 3, MOST_ARENAS = 256 };

static _Noreturn void crowd_run(board *board, const char *socket) {
    assetd_client *client = connect_patiently(&(assetd_options){.socket = socket});
    const void *bytes;
    for (;; usleep(FRAME_US)) {
        assetd_asset range =
            assetd_acquire_range(client, content_path(BALLAST).text, 0, SHARED_BYTES, NULL);
        assetd_status status = assetd_wait(client, range, -1);
        if (assetd_view(client, range, &bytes, NULL) == ASSETD_OK)
            break;
        if (status != ASSETD_NO_ROOM)
            test_fail(__FILE__, __LINE__, "in the crowd: %s", assetd_last_error(client));
        assetd_release(client, range);
    }
    REQUIRE(content_is_ballast(bytes, 0, SHARED_BYTES));
    uint64_t first_daemon = board->daemon;
    board->crowd_holding++;
    for (int frames = 0; frames < SETTLE_FRAMES; usleep(FRAME_US)) {
        bool restarted = board->daemon != first_daemon;
        frames += assetd_pump(client, 0) == ASSETD_OK && restarted;
    }
    REQUIRE(content_is_ballast(bytes, 0, SHARED_BYTES));
    board->crowd_reconnected++;
    for (;; usleep(FRAME_US))
        assetd_pump(client, 0);
}

typedef struct tally {
    uint64_t bytes;
    ino_t arenas[MOST_ARENAS];
    size_t arena_count;
} tally;

/* An arena counts once, with all of its pages, whether or not a process has touched them. */
static void add_arenas(tally *tally, DIR *descriptors) {
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char target[64] = "";
        struct stat about;
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) < 0 ||
            !strstr(target, "assetd-arena") ||
            fstatat(dirfd(descriptors), entry->d_name, &about, 0) != 0)
            continue;
        size_t at = 0;
        while (at < tally->arena_count && tally->arenas[at] != about.st_ino)
            at++;
        if (at < tally->arena_count)
            continue;
        REQUIRE(at < MOST_ARENAS);
        tally->arenas[tally->arena_count++] = about.st_ino;
        tally->bytes += (uint64_t)about.st_blocks * 512;
    }
}

static void add_process(tally *tally, pid_t pid) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(text);
    snprintf(text, sizeof text, "/proc/%d/smaps_rollup", pid);
    FILE *sums = fopen(text, "re");
    REQUIRE(descriptors && sums);
    add_arenas(tally, descriptors);
    while (fgets(text, sizeof text, sums) && strncmp(text, "Pss_Anon:", strlen("Pss_Anon:")) != 0)
        continue;
    REQUIRE(!feof(sums));
    tally->bytes += strtoull(text + strlen("Pss_Anon:"), NULL, 10) << 10;
    closedir(descriptors);
    fclose(sums);
}

static uint64_t total_memory(const soak *soak, const pid_t *crowd) {
    tally tally = {0};
    add_process(&tally, soak->daemon.pid);
    REQUIRE(tally.arena_count > 0);
    add_process(&tally, getpid());
    for (size_t i = 0; i < soak->game_count; i++)
        add_process(&tally, soak->players[i].pid);
    for (size_t i = 0; i < CROWD; i++)
        add_process(&tally, crowd[i]);
    return tally.bytes;
}

/* A game that is stopped is not waited for. */
static bool all_arrived(soak *soak, const _Atomic uint32_t *crowd_count) {
    usleep(POLL_US);
    soak_watch(soak);
    for (size_t i = 0; i < soak->game_count; i++)
        if (!soak->players[i].continue_ns && soak->board->seats[i].daemon != soak->board->daemon)
            return false;
    return *crowd_count == CROWD;
}

static void replace_daemon(soak *soak, bool with_edit) {
    samples_count_cpu(soak);
    soak_kill(soak, soak->daemon.pid);
    soak->cpu_seen_ns = soak->cache_reads_seen = 0;
    if (with_edit)
        (soak->restarts % 4 == 0 ? trouble_rewrite_manifest : trouble_rewrite_file)(soak);
    usleep((useconds_t)soak_below(soak, MIN(soak->duration_ns / 32, NS_PER_S) / NS_PER_US));
    soak->board->edits_at_start = soak->board->edits;
    daemon_restart(&soak->daemon);
    soak->board->daemon++;
}

static void restart(soak *soak, bool with_edit) {
    board *board = soak->board;
    board->crowd_holding = board->crowd_reconnected = 0;
    pid_t crowd[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        if ((crowd[i] = soak_fork()) == 0)
            crowd_run(board, soak->daemon.socket);
    PUMP_UNTIL(NULL, all_arrived(soak, &board->crowd_holding));
    uint64_t before_bytes = total_memory(soak, crowd);
    replace_daemon(soak, with_edit);
    PUMP_UNTIL(NULL, all_arrived(soak, &board->crowd_reconnected));
    uint64_t after_bytes = total_memory(soak, crowd);
    if (!SANITIZED && after_bytes > before_bytes + MOST_RISE_BYTES)
        test_fail(__FILE__, __LINE__,
                  "a restart took the memory of all processes from %" PRIu64 " to %" PRIu64 " MiB",
                  before_bytes >> 20, after_bytes >> 20);
    soak->most_bytes = MAX(soak->most_bytes, after_bytes);
    soak->most_rise_bytes =
        MAX(soak->most_rise_bytes, after_bytes - MIN(before_bytes, after_bytes));
    soak->restarts++;
    for (size_t i = 0; i < CROWD; i++)
        soak_kill(soak, crowd[i]);
}

/* Sometimes content changes while no daemon is there to see it. A new manifest ends every kept
 * version. If the next daemon dies too before anything changes, the versions that it began must
 * return. */
void trouble_kill_daemon(soak *soak) {
    bool twice = soak->restarts % 4 == 0;
    if (twice) {
        soak_continue_games(soak, NEVER_NS);
        restart(soak, true);
    }
    restart(soak, !twice && soak_below(soak, 2));
}

void restarts_print(const soak *soak) {
    if (soak->restarts == 0 || SANITIZED)
        return;
    printf("\nall processes after a restart: at most %.1f MiB; the largest rise %.1f MiB, of %d "
           "allowed\n",
           (double)soak->most_bytes / (1 << 20), (double)soak->most_rise_bytes / (1 << 20),
           MOST_RISE_BYTES >> 20);
}
