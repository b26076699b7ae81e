/* What the library answers without the daemon: stat, listings, and acquiring what it holds. */
#include "base/array.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/host.h"
#include "bench/inputs.h"
#include "support/client_checks.h"

#include <physfs.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { ROUNDS = 15, HELD_FILES = 3000, GROUP_ACQUIRES = 50 };

static assetd_client *client;
static const corpus *game;
static size_t packets_sent;

typedef struct folder {
    const char *path, *pattern;
} folder;

static folder *folders;
static size_t folder_count;

/* bench.mk sends the library's calls here. */
ssize_t real_sendmsg(int socket, const struct msghdr *packet, int flags) __asm__("__real_sendmsg");
ssize_t count_packet(int socket, const struct msghdr *packet, int flags) __asm__("__wrap_sendmsg");

ssize_t count_packet(int socket, const struct msghdr *packet, int flags) {
    packets_sent++;
    return real_sendmsg(socket, packet, flags);
}

/* Each lap returns a sum of its answers, on which the contestants must agree. */
typedef uint64_t lap_function(void);

static uint64_t stat_ours(void) {
    uint64_t sum = 0;
    for (size_t i = 0; i < game->count; i++) {
        assetd_entry entry;
        require_ok(client, assetd_stat(client, game->files[i].path, &entry));
        sum += entry.size_bytes;
    }
    return sum;
}

static uint64_t stat_physfs(void) {
    uint64_t sum = 0;
    for (size_t i = 0; i < game->count; i++) {
        PHYSFS_Stat entry;
        REQUIRE(PHYSFS_stat(game->files[i].path, &entry));
        sum += (uint64_t)entry.filesize;
    }
    return sum;
}

static uint64_t list_ours(void) {
    uint64_t sum = 0;
    for (size_t i = 0; i < folder_count; i++) {
        const assetd_entry *entries;
        size_t count;
        require_ok(client, assetd_list(client, folders[i].pattern, &entries, &count));
        sum += count;
    }
    return sum;
}

static uint64_t list_physfs(void) {
    uint64_t sum = 0;
    for (size_t i = 0; i < folder_count; i++) {
        char **names = PHYSFS_enumerateFiles(folders[i].path);
        REQUIRE(names);
        for (char **name = names; *name; name++)
            sum++;
        PHYSFS_freeList(names);
    }
    return sum;
}

static void find_folders(void) {
    const assetd_entry *entries;
    size_t count;
    require_ok(client, assetd_list(client, "**", &entries, &count));
    REQUIRE((folders = calloc(count + 1, sizeof *folders)));
    folders[0] = (folder){"", "*"};
    folder_count = 1;
    for (size_t i = 0; i < count; i++)
        if (entries[i].is_folder)
            folders[folder_count++] =
                (folder){format("%s", entries[i].path), format("%s/*", entries[i].path)};
}

typedef struct call_times {
    series wall_ns, cpu_ns;
} call_times;

static uint64_t time_lap(lap_function *lap, size_t calls, call_times *times) {
    uint64_t cpu_ns = process_cpu_ns(0), start_ns = stopwatch_now_ns(), sum = lap();
    series_add(&times->wall_ns, (double)(stopwatch_now_ns() - start_ns) / (double)calls);
    series_add(&times->cpu_ns, (double)(process_cpu_ns(0) - cpu_ns) / (double)calls);
    return sum;
}

static const char *times_text(call_times *times) {
    return format("%s ns a call, CPU %.4g ns", series_text(&times->wall_ns),
                  series_median(&times->cpu_ns));
}

/* The pump sends whatever the calls have only queued. */
static size_t take_packet_count(void) {
    require_ok(client, assetd_pump(client, 0));
    size_t count = packets_sent;
    packets_sent = 0;
    return count;
}

static void compare(const char *name, lap_function *ours, lap_function *peer, size_t calls) {
    if (!bench_wants(name))
        return;
    REQUIRE(ours() == peer());
    take_packet_count();
    call_times ours_times = {0}, peer_times = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        uint64_t sum = time_lap(ours, calls, &ours_times);
        REQUIRE(time_lap(peer, calls, &peer_times) == sum);
    }
    figure(format("%s: in the original archives, against PhysicsFS", name),
           series_median(&peer_times.wall_ns) / series_median(&ours_times.wall_ns), "x", AT_LEAST,
           1, "assetd %s; PhysicsFS %s", times_text(&ours_times), times_text(&peer_times));
    figure(format("%s: packets sent", name), (double)take_packet_count(), "", AT_MOST, 0,
           "in %zu calls, after a first lap", calls * ours_times.wall_ns.count);
}

static void measure_lookups(const char *title) {
    const char *stat = format("stat-%s", title), *list = format("list-%s", title), *mounts = "";
    if (!bench_wants(stat) && !bench_wants(list))
        return;
    game = corpus_open(title);
    REQUIRE(PHYSFS_init(NULL));
    PHYSFS_permitSymbolicLinks(1);
    for (const char *const *archive = game->mounts[FORM_ARCHIVES]; *archive; archive++) {
        REQUIRE(PHYSFS_mount(*archive, NULL, 0));
        mounts = format("%smount = %s\n", mounts, *archive);
    }
    host host = host_start(mounts);
    client = host.owner;
    REQUIRE(take_packet_count() > 0); /* the count works */
    find_folders();
    compare(stat, stat_ours, stat_physfs, game->count);
    compare(list, list_ours, list_physfs, folder_count);
    free(folders);
    host_stop(&host);
    REQUIRE(PHYSFS_deinit());
}

typedef struct held_row {
    const char *name, *what;
    bool loose, watched;
    bool holds_group, asks_group;
} held_row;

static const held_row held_rows[] = {
    {"held-zip", "a zip's file", .loose = false},
    {"held-member", "a group's member", .holds_group = true},
    {"held-group", "a group", .holds_group = true, .asks_group = true},
    {"held-watched", "a watched loose file", .loose = true, .watched = true},
    {"held-unwatched", "an unwatched loose file", .loose = true},
};

/* Returns whether the view was ready before the library had sent anything. */
static bool acquire_again(const held_row *row, size_t number, series *ready_ns) {
    const char *path = numbered_path(number);
    take_packet_count();
    uint64_t start_ns = stopwatch_now_ns();
    assetd_asset asset = row->asks_group ? assetd_acquire_group(client, "all", NULL)
                                         : assetd_acquire(client, path, NULL);
    bool at_once = assetd_view(client, asset, NULL, NULL) == ASSETD_OK && packets_sent == 0;
    if (!at_once)
        require_ok(client, assetd_wait(client, asset, -1));
    series_add(ready_ns, (double)(stopwatch_now_ns() - start_ns));
    assetd_release(client, asset);
    return at_once;
}

static void measure_held(const held_row *row) {
    host host = host_start(format("mount = %s\n%s\nwatch = %d",
                                  (row->loose ? input_folder : input_zip)(HELD_FILES, 0),
                                  group_manifest(), row->watched));
    client = host.owner;
    if (row->holds_group)
        require_ok(client, assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1));
    for (size_t i = 0; !row->holds_group && i < HELD_FILES; i++)
        load_asset(client, numbered_path(i));
    size_t count = row->asks_group ? GROUP_ACQUIRES : HELD_FILES, round_trips = 0;
    series ready_ns = {0};
    for (size_t i = 0; i < count; i++)
        round_trips += !acquire_again(row, i, &ready_ns);
    figure(format("%s: round trips to acquire again %s", row->name, row->what), (double)round_trips,
           "", AT_MOST, 0, "in %zu acquires, ready after %s ns", count, series_text(&ready_ns));
    host_stop(&host);
}

int main(void) {
    enter_scratch();
    measure_lookups("openarena");
    measure_lookups("warzone");
    for (size_t i = 0; i < COUNT_OF(held_rows); i++)
        if (bench_wants(held_rows[i].name))
            measure_held(&held_rows[i]);
    return 0;
}
