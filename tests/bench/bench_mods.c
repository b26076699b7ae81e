/* The memory that a hundred matches take on one daemon, with twenty mods and two versions.
 *
 * The first version is OpenArena's own archives. The second is one new archive of all its files,
 * with every 50th changed. Each mod changes another hundredth of the files. */
#include "base/array.h"
#include "base/table.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/daemon.h"
#include "support/zips.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MATCHES = 100, MODS = 20, MOD_STRIDE = 100, PATCH_STRIDE = 50, SHARES = 10 };

/* A file's edition. A mod's is FIRST_MOD plus its number. */
enum { ORIGINAL, PATCHED, FIRST_MOD, EDITIONS = FIRST_MOD + MODS };

typedef enum holding { HOLD_SHARE, HOLD_GROUP, HOLD_EACH, HOLDINGS } holding;

static const corpus *game;

static bool is_patched(size_t file) {
    return file % PATCH_STRIDE == 0;
}

static size_t edition_of(size_t match, size_t file) {
    if (file % MOD_STRIDE == match % MODS)
        return FIRST_MOD + match % MODS;
    return match >= MATCHES / 2 && is_patched(file) ? PATCHED : ORIGINAL;
}

/* A share is a tenth of the files, and all that the match's mod or the patch touches. */
static bool holds(holding holding, size_t match, size_t file) {
    return holding != HOLD_SHARE || file / MOD_STRIDE % SHARES == match / 5 % SHARES ||
           is_patched(file) || edition_of(match, file) != ORIGINAL;
}

/* Any edition but the original has one more byte, which is its number. */
static size_t size_of(size_t file, size_t edition) {
    return game->files[file].size_bytes + (edition != ORIGINAL);
}

static void add_file(zip_builder *zip, size_t file, size_t edition) {
    const corpus_file *from = &game->files[file];
    uint8_t *bytes = malloc(from->size_bytes + 1);
    REQUIRE(bytes);
    if (from->size_bytes > 0)
        memcpy(bytes, from->bytes, from->size_bytes);
    bytes[from->size_bytes] = (uint8_t)edition;
    zip_add(zip,
            (zip_item){.name = from->path, .bytes = bytes, .size_bytes = size_of(file, edition)});
    free(bytes);
}

/* In a child, so that the matches inherit none of this memory. */
static void make_content(void) {
    pid_t maker = fork_bound();
    if (maker != 0) {
        await_success(maker);
        return;
    }
    zip_builder zip = {0};
    for (size_t file = 0; file < game->count; file++)
        add_file(&zip, file, is_patched(file) ? PATCHED : ORIGINAL);
    zip_write(&zip, "patched.pk3");
    for (size_t mod = 0; mod < MODS; mod++) {
        for (size_t file = mod; file < game->count; file += MOD_STRIDE)
            add_file(&zip, file, FIRST_MOD + mod);
        zip_write(&zip, format("mods/%zu.pk3", mod));
    }
    write_text("all.json", "{\"version\": 1, \"groups\": {\"all\": [\"**\"]}}");
    _exit(0);
}

/* Files with equal bytes count once. */
static uint64_t distinct_bytes(holding holding) {
    table seen = {0};
    uint64_t total_bytes = 0;
    for (size_t file = 0; file < game->count; file++) {
        uint64_t hash = hash_bytes(game->files[file].bytes, game->files[file].size_bytes);
        for (size_t match = 0; match < MATCHES; match++) {
            size_t edition = edition_of(match, file);
            if (holds(holding, match, file) &&
                table_count_up(&seen, hash_number(hash + edition)) == 1)
                total_bytes += size_of(file, edition);
        }
    }
    table_free(&seen);
    return total_bytes;
}

static const uint8_t *view_file(assetd_client *client, assetd_asset asset, size_t size_bytes) {
    const void *bytes;
    size_t got_bytes;
    require_ok(client, assetd_wait(client, asset, -1));
    require_ok(client, assetd_view(client, asset, &bytes, &got_bytes));
    REQUIRE(got_bytes == size_bytes);
    return bytes;
}

/* It stops itself once it has connected, and again to be measured. It checks its bytes only then,
 * since that maps the corpus's own pages. */
static _Noreturn void play(const test_daemon *daemon, holding holding, size_t match) {
    assetd_client *client;
    const char *mounts[] = {format("mods/%zu.pk3", match % MODS), NULL};
    assetd_status status = assetd_connect(
        &(assetd_options){.socket = daemon->socket, .mounts = mounts, .keep_version = true},
        &client);
    require_ok(client, status);
    raise(SIGSTOP);
    assetd_asset *assets = calloc(game->count, sizeof *assets), all = {0};
    REQUIRE(assets);
    if (holding == HOLD_GROUP)
        require_ok(client,
                   assetd_wait(client, all = assetd_acquire_group(client, "all", NULL), -1));
    for (size_t file = 0; file < game->count; file++)
        if (holding == HOLD_GROUP)
            require_ok(client,
                       assetd_member_find(client, all, game->files[file].path, &assets[file]));
        else if (holds(holding, match, file))
            assets[file] = assetd_acquire(client, game->files[file].path, NULL);
    for (size_t file = 0; file < game->count; file++) {
        size_t size_bytes = size_of(file, edition_of(match, file));
        if (assets[file].id)
            touch_pages(view_file(client, assets[file], size_bytes), size_bytes);
    }
    raise(SIGSTOP);
    for (size_t file = 0; file < game->count; file++) {
        if (!holds(holding, match, file))
            continue;
        size_t edition = edition_of(match, file), size_bytes = game->files[file].size_bytes;
        const uint8_t *bytes = view_file(client, assets[file], size_of(file, edition));
        corpus_check(&game->files[file], bytes, size_bytes);
        REQUIRE(bytes[size_bytes] == edition);
    }
    _exit(0);
}

static void await_stop(pid_t match) {
    int status;
    REQUIRE(waitpid(match, &status, WUNTRACED) == match && WIFSTOPPED(status));
}

static void configure(const char *mounts) {
    write_text("game.conf",
               format("[content]\n%smanifest = all.json\nclient_root = mods\n", mounts));
}

static void apply_patch(const test_daemon *daemon) {
    configure("mount = patched.pk3\n");
    REQUIRE(kill(daemon->pid, SIGHUP) == 0);
    PUMP_UNTIL(NULL, daemon_number(daemon, "reloads") == 1);
}

static void measure(holding holding, const char *name) {
    const char *mounts = "";
    for (const char *const *archive = game->mounts[FORM_ARCHIVES]; *archive; archive++)
        mounts = format("%smount = \"%s\"\n", mounts, *archive);
    configure(mounts);
    test_daemon daemon = daemon_start("--config game.conf --set budget.load_ms=off");
    pid_t matches[MATCHES];
    for (size_t i = 0; i < MATCHES; i++) {
        if (i == MATCHES / 2)
            apply_patch(&daemon);
        if ((matches[i] = fork_bound()) == 0)
            play(&daemon, holding, i);
        await_stop(matches[i]);
    }
    /* So the first fifty load all that they hold after the patch. */
    for (size_t i = 0; i < MATCHES; i++)
        REQUIRE(kill(matches[i], SIGCONT) == 0);
    for (size_t i = 0; i < MATCHES; i++)
        await_stop(matches[i]);
    /* A worker gives up its buffers, and the arena its spare pages, a moment after the last load.
     */
    sleep(2);
    uint64_t daemon_bytes = proportional_bytes(daemon.pid, "Pss"), all_bytes = daemon_bytes;
    uint64_t heap_bytes = proportional_bytes(daemon.pid, "Pss_Anon"), own_bytes = 0;
    for (size_t i = 0; i < MATCHES; i++) {
        all_bytes += proportional_bytes(matches[i], "Pss");
        own_bytes += proportional_bytes(matches[i], "Pss_Anon");
    }
    double arena_mb = (double)daemon_number(&daemon, "memory.committed_bytes") / 1e6;
    for (size_t i = 0; i < MATCHES; i++) {
        REQUIRE(kill(matches[i], SIGCONT) == 0);
        await_success(matches[i]);
    }
    daemon_stop(&daemon);
    double distinct_mb = (double)distinct_bytes(holding) / 1e6, all_mb = (double)all_bytes / 1e6;
    figure(format("%s: PSS of the daemon and 100 games, against the distinct content", name),
           all_mb / distinct_mb, "x", AT_MOST, 1.1,
           "%.1f MB for %.1f MB: the arena alone is %.1f MB (%.3fx), the daemon's heap %.1f MB, "
           "and the games' heaps and stacks %.1f MB",
           all_mb, distinct_mb, arena_mb, arena_mb / distinct_mb, (double)heap_bytes / 1e6,
           (double)own_bytes / 1e6);
}

int main(void) {
    static const char *const names[HOLDINGS] = {"mods, each game holds a tenth of the files",
                                                "mods, each game holds all files as a group",
                                                "mods, each game holds all files one by one"};
    enter_scratch();
    game = corpus_open("openarena");
    make_content();
    for (holding holding = 0; holding < HOLDINGS; holding++)
        if (bench_wants(names[holding]))
            measure(holding, names[holding]);
    return 0;
}
