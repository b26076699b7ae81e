/* Starts the soak's processes, watches them, and makes trouble for them. */
#include "soak/soak.h"

#include "base/array.h"
#include "soak/greedy.h"
#include "soak/media.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STUCK_NS (60 * NS_PER_S)

enum { GREEDY = 1, PACKED_IMAGE = FIRST_IMAGE + 2 };

/* The roles repeat, but only one game is greedy. The first LEAST_GAMES do every kind of work. */
static const role roles[] = {{.mod = ZIP_MOD, .mounts_later = true},
                             {0},
                             {.keeps_version = true},
                             {.mod = FOLDER_MOD},
                             {0},
                             {.mod = FOLDER_MOD, .keeps_version = true},
                             {.mod = ZIP_MOD},
                             {.mod = ZIP_MOD, .mounts_later = true, .keeps_version = true}};

uint64_t soak_below(soak *soak, uint64_t limit) {
    return random_next(&soak->random) % limit;
}

pid_t soak_fork(void) {
    fflush(stdout);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static void start_game(soak *soak, size_t index) {
    uint64_t seed = random_next(&soak->random);
    seat *seat = &soak->board->seats[index];
    seat->daemon = 0;
    seat->is_building = seat->has_child = false;
    pid_t pid = soak_fork();
    if (pid == 0 && index == GREEDY)
        greedy_run(soak->board, seat, soak->daemon.socket);
    if (pid == 0)
        game_run(soak->board, seat, roles[index % COUNT_OF(roles)], soak->daemon.socket, seed);
    soak->players[index] = (player){.pid = pid, .frames_seen_ns = stopwatch_now_ns()};
}

/* The board changes before the disk does. */
static uint32_t next_version(soak *soak, uint32_t source) {
    soak->board->edits++;
    return ++soak->board->written[source];
}

static void rewrite(soak *soak, const char *folder, uint32_t source, bool in_place) {
    if (source % SOURCES_PER_MOD >= FIRST_IMAGE)
        media_write_image(folder, source, next_version(soak, source));
    else
        content_write(folder, source, next_version(soak, source), in_place);
}

static void pack(const char *arguments) {
    shell_result result = shell("assetctl pack %s", arguments);
    if (result.status != 0)
        test_fail(__FILE__, __LINE__, "%s", result.err);
}

static void write_content(soak *soak) {
    for (uint32_t file = 0; file < LOOSE_FILES; file++)
        rewrite(soak, "content", file, false);
    content_write_ballast();
    media_make_images(NO_MOD);
    media_make_images(FOLDER_MOD);
    for (uint32_t file = FIRST_IMAGE; file < FIRST_IMAGE + IMAGES; file++) {
        rewrite(soak, file == PACKED_IMAGE ? "unpacked" : "content", file, false);
        rewrite(soak, "mods/folder", content_source(file, FOLDER_MOD), false);
    }
    media_write_sounds("media");
    pack("media.zip media");
    trouble_rewrite_pack(soak);
    trouble_rewrite_mods(soak);
    REQUIRE(mkdir("manifests", S_IRWXU) == 0);
    trouble_rewrite_manifest(soak);
}

void soak_write_settings(bool with_quota) {
    write_text("next", with_quota ? format("[limits]\nclient_bytes = %d\n", QUOTA_BYTES) : "");
    REQUIRE(rename("next", "soak.conf") == 0);
}

void soak_start(soak *soak) {
    enter_scratch();
    soak->board =
        mmap(NULL, sizeof(board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(soak->board != MAP_FAILED);
    write_content(soak);
    soak_write_settings(true);
    /* jemalloc counts what threads keep in their caches as allocated, and the daemon can flush only
     * its loop's. Which of several workers has an idle decoder is chance too. */
    setenv("MALLOC_CONF", "tcache:false", 1);
    soak->daemon =
        daemon_start("--config soak.conf --mount content --mount pack.zip --mount media.zip "
                     "--manifest manifests/world.json --set content.client_root=mods "
                     "--set memory.cap=%d --set memory.spare_ms=100 "
                     "--set cache.folder=cache --set cache.size=%d --set limits.build_s=1 "
                     "--set content.watch=on --set budget.workers=%d",
                     CAP_BYTES, DISK_CACHE_BYTES, soak->one_daemon ? 1 : 2);
    soak->board->daemon = 1;
    for (size_t i = 0; i < soak->game_count; i++) {
        role role = roles[i % COUNT_OF(roles)];
        soak->lasting_mounts += role.mod && !role.keeps_version;
        start_game(soak, i);
    }
    soak->start_ns = soak->play_start_ns = stopwatch_now_ns();
}

static _Noreturn void fail_dead(const soak *soak, pid_t pid, int status) {
    bool daemon = pid == soak->daemon.pid;
    test_fail(__FILE__, __LINE__, "%s ended by itself, with %s %d. The daemon's log ends:\n%s",
              daemon ? "the daemon" : "a game", WIFSIGNALED(status) ? "signal" : "status",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
              shell("tail -n 20 '%s'", soak->daemon.log).out);
}

/* A process that ended just before the kill must not pass for a victim. */
void soak_kill(const soak *soak, pid_t pid) {
    int status;
    REQUIRE(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        fail_dead(soak, pid, status);
}

void soak_stop(soak *soak) {
    soak->board->pause = UINT64_MAX;
    for (size_t i = 0; i < soak->game_count; i++)
        soak_kill(soak, soak->players[i].pid);
    PUMP_UNTIL(NULL, soak->board->children == 0);
    /* Leases end in steps after their client has left, and a reload's comparison has its own. */
    PUMP_UNTIL(NULL, daemon_number(&soak->daemon, "clients") == 0 &&
                         daemon_number(&soak->daemon, "memory.leased_bytes") == 0);
    daemon_stop(&soak->daemon);
}

void soak_continue_games(soak *soak, uint64_t until_ns) {
    for (player *each = soak->players; each < soak->players + soak->game_count; each++) {
        if (each->continue_ns == 0 || each->continue_ns > until_ns)
            continue;
        REQUIRE(kill(each->pid, SIGCONT) == 0);
        each->continue_ns = 0;
    }
}

void soak_watch(soak *soak) {
    int status;
    pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended > 0)
        fail_dead(soak, ended, status);
    uint64_t now_ns = stopwatch_now_ns();
    for (size_t i = 0; i < soak->game_count; i++) {
        player *each = &soak->players[i];
        uint64_t frames = soak->board->seats[i].frames;
        if (frames != each->frames || each->continue_ns)
            each->frames_seen_ns = now_ns;
        each->frames = frames;
        if (now_ns - each->frames_seen_ns > STUCK_NS)
            test_fail(__FILE__, __LINE__, "the game with pid %d is stuck", each->pid);
    }
    soak_continue_games(soak, now_ns);
    cache_watch(soak);
}

static void kill_game(soak *soak, size_t index) {
    soak_kill(soak, soak->players[index].pid);
    start_game(soak, index);
}

void trouble_kill_game(soak *soak) {
    kill_game(soak, VETERAN + 1 + soak_below(soak, soak->game_count - 1));
}

static void stop_game(soak *soak, player *victim) {
    REQUIRE(kill(victim->pid, SIGSTOP) == 0);
    victim->continue_ns =
        stopwatch_now_ns() + soak_below(soak, MIN(soak->duration_ns / 8, 8 * NS_PER_S));
}

void trouble_stop_game(soak *soak) {
    stop_game(soak, &soak->players[soak_below(soak, soak->game_count)]);
}

void trouble_kill_builder(soak *soak) {
    soak->builder_kills++;
}

void trouble_stop_builder(soak *soak) {
    soak->builder_stops++;
}

void trouble_kill_parent(soak *soak) {
    soak->parent_kills++;
}

void troubles_catch_games(soak *soak) {
    for (size_t i = VETERAN + 1; i < soak->game_count; i++) {
        const seat *seat = &soak->board->seats[i];
        if (soak->builder_kills > 0 && seat->is_building) {
            soak->builder_kills--;
            soak->board->done[BUILDERS_KILLED]++;
            kill_game(soak, i);
        } else if (soak->builder_stops > 0 && seat->is_building && !soak->players[i].continue_ns) {
            soak->builder_stops--;
            soak->board->done[BUILDERS_STOPPED]++;
            stop_game(soak, &soak->players[i]);
        } else if (soak->parent_kills > 0 && seat->has_child) {
            soak->parent_kills--;
            kill_game(soak, i);
        }
    }
}

void trouble_rewrite_file(soak *soak) {
    rewrite(soak, "content", (uint32_t)soak_below(soak, LOOSE_FILES), soak_below(soak, 2));
}

void trouble_rewrite_image(soak *soak) {
    uint32_t file = FIRST_IMAGE + (uint32_t)soak_below(soak, IMAGES);
    if (file == PACKED_IMAGE || soak_below(soak, 3) == 0)
        rewrite(soak, "mods/folder", content_source(file, FOLDER_MOD), false);
    else
        rewrite(soak, "content", file, false);
}

void trouble_rewrite_pack(soak *soak) {
    rewrite(soak, "unpacked", PACKED_IMAGE, false);
    for (uint32_t file = LOOSE_FILES; file < FILES; file++)
        rewrite(soak, "unpacked", file, false);
    pack("pack.zip unpacked");
}

void trouble_rewrite_mods(soak *soak) {
    for (uint32_t file = 0; file < FILES; file++) {
        if (content_source(file, ZIP_MOD) == file)
            continue;
        rewrite(soak, "mods/folder", content_source(file, FOLDER_MOD), false);
        rewrite(soak, "unpacked-mod", content_source(file, ZIP_MOD), false);
    }
    pack("mods/mod.zip unpacked-mod");
}

void trouble_rewrite_manifest(soak *soak) {
    content_write_manifest(next_version(soak, MANIFEST));
}

void trouble_hang_up(soak *soak) {
    REQUIRE(kill(soak->daemon.pid, SIGHUP) == 0);
}
