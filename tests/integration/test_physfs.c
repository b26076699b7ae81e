/* assetd_physfs.h, under the real PhysicsFS. */
#include "assetd_physfs.h"
#include "base/array.h"
#include "src/assets/state/client.h"
#include "support/client_checks.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <signal.h>
#include <stdatomic.h>

#define REQUIRE_ERROR(failed, code) (REQUIRE(failed), REQUIRE(PHYSFS_getLastErrorCode() == (code)))

static assetd_physfs assets;
static test_daemon server;

static void start(const char *arguments) {
    server = daemon_start("%s", arguments);
    assetd_physfs_init(&assets, daemon_connect(&server));
    REQUIRE(PHYSFS_init(NULL) && assetd_physfs_mount(&assets, "", "served", NULL, 1));
}

static void finish(void) {
    REQUIRE(PHYSFS_deinit());
    assetd_disconnect(assetd_physfs_lock(&assets));
    assetd_physfs_unlock(&assets);
    daemon_stop(&server);
}

static const char *text_of(const char *path) {
    char text[64] = "";
    PHYSFS_File *file = PHYSFS_openRead(path);
    REQUIRE(file && PHYSFS_readBytes(file, text, sizeof text - 1) >= 0 && PHYSFS_close(file));
    return format("%s", text);
}

static const char *names_in(const char *folder) {
    char **names = PHYSFS_enumerateFiles(folder), *text = "";
    REQUIRE(names);
    for (char **name = names; *name; name++)
        text = format("%s%s ", text, *name);
    PHYSFS_freeList(names);
    return text;
}

/* The same seeded seeks and reads, in our archive and in one of PhysicsFS's own. */
static void compare_reads(const char *path, uint64_t seed) {
    enum { MOST_BYTES = 300000 };
    static char bytes[2][MOST_BYTES];
    PHYSFS_File *ours = PHYSFS_openRead(path), *own = PHYSFS_openRead(format("own/%s", path));
    REQUIRE(ours && own && PHYSFS_fileLength(ours) == PHYSFS_fileLength(own));
    uint64_t size_bytes = (uint64_t)PHYSFS_fileLength(own);
    for (int i = 0; i < 24; i++) {
        uint64_t at =
            i == 0 ? size_bytes - size_bytes / 999 : random_next(&seed) % (size_bytes + 1);
        REQUIRE(i % 3 || (PHYSFS_seek(ours, at) && PHYSFS_seek(own, at)));
        size_t wanted = random_next(&seed) % MOST_BYTES;
        PHYSFS_sint64 count = PHYSFS_readBytes(own, bytes[0], wanted);
        REQUIRE(count >= 0 && PHYSFS_readBytes(ours, bytes[1], wanted) == count);
        REQUIRE(memcmp(bytes[0], bytes[1], (size_t)count) == 0);
        REQUIRE(PHYSFS_tell(ours) == PHYSFS_tell(own) && PHYSFS_eof(ours) == PHYSFS_eof(own));
    }
    REQUIRE_ERROR(!PHYSFS_seek(ours, size_bytes + 1), PHYSFS_ERR_PAST_EOF);
    REQUIRE(PHYSFS_close(ours) && PHYSFS_close(own));
}

TEST(a_zip_looks_and_reads_as_it_does_in_physfs) {
    enter_scratch();
    static const char *const paths[] = {"a/empty", "a/b/deep", "a*/star", "ab/other", "top"};
    zip_builder zip = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        zip_add(&zip,
                (zip_item){paths[i], .seed = i, .size_bytes = i * 9001, .method = AS_DEFLATE});
    zip_write(&zip, "game.zip");
    start("--mount game.zip");
    REQUIRE(PHYSFS_mount("game.zip", "own", 1));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        PHYSFS_Stat ours, own;
        REQUIRE(PHYSFS_stat(paths[i], &ours) && PHYSFS_stat(format("own/%s", paths[i]), &own));
        REQUIRE(ours.filesize == own.filesize && ours.filetype == own.filetype && ours.readonly);
        compare_reads(paths[i], i + 1);
    }
    ck_assert_str_eq(names_in("/"), "a a* ab own top ");
    ck_assert_str_eq(names_in("/a/"), "b empty ");
    ck_assert_str_eq(names_in("a*"), "star ");
    ck_assert_str_eq(names_in("none"), "");
    REQUIRE_ERROR(!PHYSFS_openRead("a/none"), PHYSFS_ERR_NOT_FOUND);
    REQUIRE(PHYSFS_unmount("game.zip"));
    REQUIRE_ERROR(!PHYSFS_openRead("a/b"), PHYSFS_ERR_NOT_A_FILE);
    REQUIRE_ERROR(!PHYSFS_openRead(format("%05000d", 0)), PHYSFS_ERR_BAD_FILENAME);
    finish();
}

TEST_CASES(a_file_that_is_large_or_past_a_limit_is_read_in_windows, 3) {
    static const char *const limits[] = {"", "--set memory.cap=3M", "--set limits.client_bytes=3M"};
    enter_scratch();
    write_pattern("content/film", 1, _i ? 5 << 20 : (16 << 20) + 1);
    start(format("--mount content %s", limits[_i]));
    REQUIRE(PHYSFS_mount("content", "own", 1));
    compare_reads("film", 7);
    PHYSFS_File *file = PHYSFS_openRead("film");
    REQUIRE(file && PHYSFS_readBytes(file, (char[1]){0}, 1) == 1);
    ck_assert_int_le(daemon_number(&server, "memory.leased_bytes"), 1 << 20);
    write_pattern("content/film", 2, 2 << 20);
    REQUIRE(PHYSFS_seek(file, 1 << 20));
    REQUIRE_ERROR(PHYSFS_readBytes(file, (char[1]){0}, 1) == -1, PHYSFS_ERR_IO);
    REQUIRE(PHYSFS_close(file));
    PUMP_UNTIL(NULL, daemon_number(&server, "memory.leased_bytes") == 0);
    finish();
}

TEST(the_search_path_and_the_write_folder_work_as_before) {
    enter_scratch();
    write_text("base/rules", "base");
    write_text("base/options", "default");
    write_text("mod/rules", "mod");
    write_text("late/rules", "late");
    write_text("late/extra", "extra");
    write_text("saves/old", "");
    zip_write_one("base/map.zip", (zip_item){"map", .bytes = "inner", .size_bytes = 5});
    start("--mount base --mount mod::mods/one");
    REQUIRE(PHYSFS_setWriteDir("saves") && PHYSFS_mount("saves", NULL, 0));
    PHYSFS_File *file = PHYSFS_openWrite("options");
    REQUIRE(file && PHYSFS_writeBytes(file, "mine", 4) == 4 && PHYSFS_close(file));
    ck_assert_str_eq(text_of("options"), "mine");

    REQUIRE(PHYSFS_mount("late", NULL, 1));
    ck_assert_str_eq(text_of("rules"), "base");
    ck_assert_str_eq(text_of("extra"), "extra");
    ck_assert_str_eq(PHYSFS_getRealDir("rules"), "served");
    for (int twice = 0; twice < 2; twice++)
        REQUIRE(assetd_physfs_mount(&assets, "mods/one", "mods/one.zip", NULL, 0));
    ck_assert_str_eq(text_of("rules"), "mod");
    ck_assert_str_eq(PHYSFS_getRealDir("rules"), "mods/one.zip");
    REQUIRE(PHYSFS_unmount("mods/one.zip"));
    ck_assert_str_eq(text_of("rules"), "base");

    REQUIRE(PHYSFS_mountHandle(PHYSFS_openRead("map.zip"), "map.zip", "maps", 1));
    ck_assert_str_eq(text_of("maps/map"), "inner");
    REQUIRE(PHYSFS_unmount("map.zip"));

    REQUIRE_ERROR(!assetd_physfs_mount(&assets, "none", "x", NULL, 0), PHYSFS_ERR_NOT_FOUND);
    REQUIRE_ERROR(!assetd_physfs_mount(&assets, "rules", "x", NULL, 0), PHYSFS_ERR_NOT_FOUND);
    write_text("fake.assetd", "a file is never a client");
    REQUIRE_ERROR(!PHYSFS_mount("fake.assetd", NULL, 0), PHYSFS_ERR_UNSUPPORTED);
    REQUIRE(PHYSFS_deinit());
    REQUIRE_ERROR(!assetd_physfs_mount(&assets, "", "x", NULL, 0), PHYSFS_ERR_NOT_INITIALIZED);
    REQUIRE(PHYSFS_init(NULL) && assetd_physfs_mount(&assets, "mods", "x", "again", 0));
    ck_assert_str_eq(text_of("again/one/rules"), "mod");
    finish();
}

/* Its stat replaces the client's listing. */
static PHYSFS_EnumerateCallbackResult visit(void *user, const char *folder, const char *name) {
    const char **seen = user;
    *seen = format("%s%s", *seen, text_of(format("%s/%s", folder, name)));
    return *name == 'b' ? PHYSFS_ENUM_STOP : *name == 'x' ? PHYSFS_ENUM_ERROR : PHYSFS_ENUM_OK;
}

TEST(a_listings_callback_may_read_stop_and_fail) {
    enter_scratch();
    for (const char *name = "abcxy"; *name; name++)
        write_text(format("content/%d/%c", *name >= 'x', *name), format("%c", *name));
    start("--mount content");
    const char *seen = "";
    REQUIRE(PHYSFS_enumerate("0", visit, &seen));
    REQUIRE_ERROR(!PHYSFS_enumerate("1", visit, &seen), PHYSFS_ERR_APP_CALLBACK);
    ck_assert_str_eq(seen, "abx");
    finish();
}

TEST(a_damaged_file_fails_its_read_and_an_edited_file_is_read_as_it_is_now) {
    enter_scratch();
    zip_write_one("game.zip", (zip_item){"bad", .size_bytes = 99, .crc_error = 1});
    write_text("content/edited", "the longer text");
    start("--mount game.zip --mount content");
    char text[100] = "";
    PHYSFS_File *bad = PHYSFS_openRead("bad"), *edited = PHYSFS_openRead("edited");
    for (int twice = 0; twice < 2; twice++)
        REQUIRE_ERROR(PHYSFS_readBytes(bad, text, sizeof text) == -1, PHYSFS_ERR_CORRUPT);
    PHYSFS_File *measured = PHYSFS_openRead("edited");
    REQUIRE(PHYSFS_fileLength(measured) == 15);
    write_text("content/edited", "short");
    REQUIRE_ERROR(PHYSFS_readBytes(measured, text, 15) == -1, PHYSFS_ERR_IO);
    REQUIRE(PHYSFS_readBytes(edited, text, sizeof text) == 5 && PHYSFS_eof(edited));
    finish();
}

static bool reads_on(PHYSFS_File *file, const char *whole, size_t size_bytes) {
    static char bytes[1 << 20];
    const char *expected = whole + PHYSFS_tell(file);
    PHYSFS_sint64 count = PHYSFS_readBytes(file, bytes, size_bytes);
    REQUIRE(count <= 0 || memcmp(bytes, expected, (size_t)count) == 0);
    return count == (PHYSFS_sint64)size_bytes;
}

/* The new pack is renamed over the old one, or written into it. Its entry has the same time. */
TEST_CASES(a_large_file_never_joins_two_versions_of_a_pack, 2) {
    enter_scratch();
    static char film[20 << 20];
    zip_item item = {"film", .bytes = film, .size_bytes = sizeof film,
                     .method = _i ? AS_ZSTD : AS_STORED};
    film[10 << 20] = 1;
    zip_write_one("new.zip", item);
    film[10 << 20] = 2;
    zip_write_one("game.zip", item);
    wait_for_clock_step();
    start("--mount game.zip");
    PHYSFS_File *file = PHYSFS_openRead("film");
    REQUIRE(reads_on(file, film, 100));
    must_run(_i ? "cp new.zip game.zip" : "mv new.zip game.zip");
    if (_i == 0)
        daemon_reload(&server);
    REQUIRE(PHYSFS_seek(file, 10 << 20));
    REQUIRE_ERROR(!reads_on(file, film, 100), PHYSFS_ERR_IO);
    daemon_reload(&server);
    film[10 << 20] = 1;
    REQUIRE((file = PHYSFS_openRead("film")) && PHYSFS_seek(file, 10 << 20));
    REQUIRE(reads_on(file, film, 100));
    finish();
}

/* The room is taken by an open file, which has a need, or by the game itself. */
TEST_CASES(files_go_on_in_windows_when_the_quota_is_nearly_full, 2) {
    enter_scratch();
    write_pattern("content/music", 1, 7500000);
    write_pattern("content/map", 2, 2000000);
    write_text("content/lyrics", "la");
    write_text("m.json", "{\"version\": 1, \"assets\": {\"music\": {\"needs\": [\"lyrics\"]}}}");
    start("--mount content --manifest m.json --set limits.client_bytes=8MiB");
    const char *notes = read_file("content/music", NULL), *tiles = read_file("content/map", NULL);
    PHYSFS_File *music = PHYSFS_openRead("music"), *map = PHYSFS_openRead("map");
    if (_i)
        load_asset(assets.client_, "music");
    REQUIRE(reads_on(music, notes, 1000));
    for (int i = 0; i < 4; i++)
        REQUIRE(reads_on(map, tiles, 500000) && reads_on(music, notes, 1000000));
    finish();
}

/* Our files are in a folder, in a zip, in a zip that the game mounts later, or in a folder with a
 * prefix in another case. */
TEST_CASES(while_the_daemon_is_down_our_files_fail_and_the_others_do_not_wait, 4) {
    enter_scratch();
    write_text("content/data/rules", "ours");
    write_text("below/data/rules", "overridden");
    write_text("below/saves/1/game", "saved");
    must_run("mkdir none && cd content && zip -qr ../game.zip .");
    start(_i == 0   ? "--mount content"
          : _i == 1 ? "--mount game.zip"
          : _i == 3 ? "--mount content/data::DATA --set content.ignore_case=on"
                    : "--mount none --set content.client_root=.");
    REQUIRE(PHYSFS_mount("below", NULL, 1));
    if (_i == 2)
        REQUIRE(assetd_mount(assets.client_, "game.zip").id && PHYSFS_exists("data"));
    const shared_index *index = &assets.client_->index;
    PUMP_UNTIL(assets.client_, PHYSFS_exists("data") && index->has_all_mounts && index->bytes);
    daemon_kill(&server);
    PUMP_UNTIL(NULL, assetd_pump(assets.client_, 0) == ASSETD_PENDING);

    /* From here on, a call that waited with this patience would never end. */
    assets.client_->patience_ns = 3600 * NS_PER_S;
    PHYSFS_Stat stat;
    REQUIRE(PHYSFS_stat("saves/1/game", &stat) && stat.filesize == 5);
    ck_assert_str_eq(text_of("saves/1/game"), "saved");
    ck_assert_str_eq(names_in("saves"), "1 ");
    assets.client_->patience_ns = NS_PER_MS;
    REQUIRE_ERROR(!PHYSFS_stat("data/rules", &stat), PHYSFS_ERR_IO);
    assets.client_->patience_ns = 3600 * NS_PER_S;
    PHYSFS_File *file = PHYSFS_openRead("data/rules");
    REQUIRE_ERROR(PHYSFS_readBytes(file, (char[4]){0}, 4) == -1, PHYSFS_ERR_IO);
    REQUIRE_ERROR(PHYSFS_fileLength(file) == -1, PHYSFS_ERR_IO);
    REQUIRE(PHYSFS_unmount("below"));
    REQUIRE_ERROR(!PHYSFS_openRead("data/rules"), PHYSFS_ERR_IO);
    daemon_restart(&server);
    REQUIRE(reads_on(file, "ours", 4));
    finish();
}

enum { FILES = 40, FILE_BYTES = 20000 };
static atomic_int readers_done;

static void *read_all(void *first) {
    for (size_t i = 0; i < FILES; i++) {
        char path[16], bytes[FILE_BYTES];
        size_t number = (i + *(size_t *)first) % FILES;
        snprintf(path, sizeof path, "files/%zu", number);
        char **names = PHYSFS_enumerateFiles("files");
        REQUIRE(names && names[FILES - 1] && !names[FILES]);
        PHYSFS_freeList(names);
        PHYSFS_File *file = PHYSFS_openRead(path);
        REQUIRE(file && PHYSFS_readBytes(file, bytes, FILE_BYTES) == FILE_BYTES);
        REQUIRE(is_pattern(bytes, number, FILE_BYTES) && PHYSFS_close(file));
    }
    readers_done++;
    return NULL;
}

/* Under the quota, the threads take each other's room. */
TEST_CASES(threads_read_while_the_game_uses_the_same_client, 2) {
    enter_scratch();
    for (size_t i = 0; i < FILES; i++)
        write_pattern(format("content/files/%zu", i), i, FILE_BYTES);
    start(_i ? "--mount content --set limits.client_bytes=64KiB" : "--mount content");
    load_asset(assets.client_, "files/7");
    size_t firsts[] = {0, 13, 26};
    pthread_t threads[COUNT_OF(firsts)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, read_all, &firsts[i]) == 0);
    do {
        assetd_client *client = assetd_physfs_lock(&assets);
        assetd_asset asset = load_asset(client, "files/7");
        REQUIRE(views_pattern(client, asset, 7, FILE_BYTES));
        assetd_release(client, asset);
        assetd_physfs_unlock(&assets);
    } while (readers_done < (int)COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    finish();
}

/* Returns NULL if the read fails. */
static void *read_four(void *io) {
    return ((PHYSFS_Io *)io)->read(io, (char[4]){0}, 4) == 4 ? io : NULL;
}

static bool is_waited_for(const PHYSFS_Io *io) {
    assetd_physfs_lock(&assets);
    bool waited = ((const assetd_physfs_file_ *)io)->waited;
    assetd_physfs_unlock(&assets);
    return waited;
}

/* Only the adapter's own file shows that the reader has begun to wait. */
TEST(a_waiting_thread_gives_up_the_lock_and_fails_if_the_daemon_never_returns) {
    enter_scratch();
    write_text("content/note", "text");
    start("--mount content");
    PHYSFS_Io *first =
        assetd_physfs_open_read_(&(assetd_physfs_file_){.assets = &assets, .path = ""}, "note");
    PHYSFS_Io *second = first->duplicate(first);
    pthread_t reader;
    daemon_suspend(server.pid);
    REQUIRE(pthread_create(&reader, NULL, read_four, first) == 0);
    PUMP_UNTIL(NULL, is_waited_for(first));
    void *result;
    REQUIRE(kill(server.pid, SIGCONT) == 0 && pthread_join(reader, &result) == 0);
    REQUIRE(result);
    first->destroy(first);

    daemon_kill(&server);
    assets.client_->patience_ns = NS_PER_MS;
    REQUIRE_ERROR(!read_four(second), PHYSFS_ERR_IO);
    daemon_restart(&server);
    assets.client_->patience_ns = 60 * NS_PER_S;
    REQUIRE(read_four(second));
    second->destroy(second);
    finish();
}
