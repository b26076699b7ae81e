/* What many games, or one careless game, can do to the memory that the arena takes. */
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/raw.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GAMES = 50, FILES = 40, HELD = 9, FILE_BYTES = 100 * KIB };

static test_daemon served;

static void start(const char *arguments) {
    enter_scratch();
    write_numbered(0, FILES, FILE_BYTES);
    served = daemon_start("--mount content %s", arguments);
}

static int receive_arena(void) {
    raw_client *raw = raw_connect(served.socket);
    raw_send(raw, (message){.type = MESSAGE_HELLO, .hello = {PROTOCOL_MAGIC, PROTOCOL_VERSION}},
             NULL);
    int arena = -1;
    REQUIRE(is_readable(raw->socket, 60000) &&
            packet_receive(raw->socket, raw->packet, &arena) > 0);
    raw_close(raw);
    return arena;
}

/* Asking the daemon would wake it. */
static int64_t committed_bytes(int arena) {
    struct stat info;
    REQUIRE(fstat(arena, &info) == 0);
    return info.st_blocks * 512;
}

TEST_CASES(games_that_hold_the_same_assets_still_share_them_after_a_restart, 2) {
    start("--set memory.cap=8M");
    int arena = receive_arena();
    assetd_client *games[GAMES];
    assetd_asset held[GAMES][FILES];
    for (int game = 0; game < GAMES; game++) {
        games[game] = daemon_connect(&served);
        for (int i = 0; i < (game == 0 ? FILES : HELD); i++)
            held[game][i] = load_asset(games[game], format("%d", i));
    }
    for (int i = HELD; i < FILES; i++)
        assetd_release(games[0], held[0][i]);
    PUMP_UNTIL(games[0], daemon_number(&served, "memory.leased_bytes") == HELD * FILE_BYTES);
    (_i ? daemon_kill : daemon_stop)(&served);
    if (_i == 0)
        ck_assert_int_le(committed_bytes(arena), HELD * (FILE_BYTES + 2 * getpagesize()));
    daemon_restart(&served);
    for (int game = 0; game < GAMES; game++) {
        PUMP_UNTIL(NULL, assetd_pump(games[game], 0) == ASSETD_OK);
        const void *data;
        assetd_view(games[game], held[game][0], &data, NULL);
        REQUIRE_TEXT(mapping_line(data, ""), " r--s ");
        for (int i = 0; i < HELD; i++)
            REQUIRE(views_pattern(games[game], held[game][i], i, FILE_BYTES));
        assetd_disconnect(games[game]);
    }
    daemon_stop(&served);
}

TEST(a_game_with_few_views_keeps_little_of_an_old_arena_that_others_shared) {
    start("--set memory.cap=8M");
    assetd_client *large = daemon_connect(&served), *small = daemon_connect(&served);
    for (int i = 0; i < FILES; i++)
        load_asset(large, format("%d", i));
    assetd_asset asset = load_asset(small, "0");
    daemon_kill(&served);
    daemon_restart(&served);
    PUMP_UNTIL(small, daemon_number(&served, "memory.old_bytes") >= FILES * FILE_BYTES);
    assetd_disconnect(large);
    PUMP_UNTIL(small, daemon_number(&served, "memory.old_bytes") <= FILE_BYTES + 2 * getpagesize());
    ck_assert(views_pattern(small, asset, 0, FILE_BYTES));
    assetd_disconnect(small);
    daemon_stop(&served);
}

/* mlockall(MCL_CURRENT) does the same to the arena, and needs a privilege. */
static raw_client *read_whole_arena(void) {
    raw_client *raw = raw_greet(served.socket);
    for (size_t at = 0; at < raw->arena_bytes; at += (size_t)getpagesize())
        (void)*(const volatile char *)(raw->arena + at);
    return raw;
}

TEST_CASES(pages_that_a_game_commits_by_reading_them_are_freed, 2) {
    start("--set memory.cap=2M");
    int arena = receive_arena();
    assetd_client *game = daemon_connect(&served);
    assetd_asset held[HELD];
    for (int i = 0; i < HELD; i++)
        held[i] = load_asset(game, format("%d", i));
    int64_t before_bytes = committed_bytes(arena);
    raw_client *reader = read_whole_arena();
    if (_i == 0) {
        raw_close(reader);
        PUMP_UNTIL(NULL, committed_bytes(arena) <= 2 * MIB);
    } else {
        PUMP_UNTIL(NULL, (catch_up(game), committed_bytes(arena) <= 2 * MIB));
        raw_close(reader);
    }
    ck_assert_int_ge(committed_bytes(arena), before_bytes);
    REQUIRE_TEXT(read_file(served.log, NULL), "a game has read or locked its unused pages");
    for (int i = 0; i < HELD; i++)
        REQUIRE(views_pattern(game, held[i], i, FILE_BYTES));
    assetd_disconnect(game);
    daemon_stop(&served);
}
