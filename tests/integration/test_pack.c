/* assetctl pack and verify. */
#include "base/array.h"
#include "ctl/command.h"
#include "support/daemon.h"
#include "support/faults.h"
#include "support/mounts.h"
#include "support/refusals.h"
#include "support/zips.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Above the size from which a file is streamed, and a multiple of 128 KiB. */
enum { LARGE_BYTES = (8 << 20) + 131072 };

static void write_noise(const char *path, size_t size_bytes) {
    uint64_t *words = malloc(size_bytes), state = 1;
    for (size_t i = 0; i < size_bytes / 8; i++)
        words[i] = random_next(&state);
    write_file(path, words, size_bytes);
    free(words);
}

static void write_sources(void) {
    enter_scratch();
    write_text("d/empty", "");
    write_text("d/tiny", "x");
    write_text("d/with space/été.txt", "accents");
    write_pattern("d/block", 1, 131072);
    write_pattern("d/blocks", 2, 1 << 20);
    write_pattern("d/odd", 3, 300001);
    write_noise("d/noise", 100000);
    must_run("mkdir -p d/with d/hollow/inside d/hollow.too");
}

static codec codec_of(catalog *catalog, const char *path) {
    entry entry;
    error error;
    ck_assert(catalog_find(LOOKUP(catalog), path, &entry, &error));
    return entry.codec;
}

static const char *const originals[] = {"zip -qr a.pk3 d/odd",
                                        "zip -0qr a.pk3 d/odd",
                                        "echo '{\"version\": 1}' >a.pk3",
                                        "zip -0qr whole d/odd && head -c 1000 whole.zip >a.pk3",
                                        "touch -t 198001010000 d/odd && zip -0Xq a.pk3 d/odd",
                                        "assetctl pack a.pk3 d && zip -0q a.pk3 d/odd",
                                        "assetctl pack own d && cat /bin/true own >a.pk3"};

TEST_CASES(an_original_named_first_by_mistake_is_not_replaced, COUNT_OF(originals)) {
    write_sources();
    must_run(format("%s && zip -qr b.pk3 d/tiny && cp a.pk3 kept", originals[_i]));
    shell_result result = shell("assetctl pack *.pk3");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "a.pk3 is not a pack that assetctl wrote");
    must_run("cmp a.pk3 kept && assetctl pack --force *.pk3 && ! cmp a.pk3 kept");
}

TEST(a_pack_of_any_release_an_empty_file_or_a_source_is_replaced) {
    write_sources();
    must_run("zip -qr a.pk3 d/odd && assetctl pack a.pk3 a.pk3 d && assetctl pack a.pk3 d");
    must_run("touch new && assetctl pack new d && cmp new a.pk3");
    must_run(format("for old in $(find '%s' -name '*.pack'); do cp $old old &&"
                    " assetctl pack old d && cmp old new || exit 1; done; test -e old",
                    in_source("tests/samples")));
}

TEST(bsdtar_and_the_daemon_give_back_what_was_packed) {
    write_sources();
    write_noise("d/large noise", LARGE_BYTES);
    must_run(format("truncate -s %d d/zeros", 2 * LARGE_BYTES));
    REQUIRE_TEXT(shell("assetctl pack --level 1 a.pack d").out, "a.pack: 9 files");
    must_run("mkdir x; LC_ALL=C.UTF-8 bsdtar -xf a.pack -C x; diff -r d x");
    ck_assert_str_eq(shell("bsdtar -tf a.pack | grep /$").out,
                     "hollow.too/\nhollow/inside/\nwith/\n");
    REQUIRE_TEXT(shell("assetctl verify a.pack").out, "a.pack: ok, 9 files");

    catalog *catalog = mounted((catalog_options){0}, "a.pack");
    ck_assert(codec_of(catalog, "odd") == CODEC_ZSTD && codec_of(catalog, "zeros") == CODEC_ZSTD);
    ck_assert(codec_of(catalog, "noise") == CODEC_STORED &&
              codec_of(catalog, "large noise") == CODEC_STORED);

    test_daemon daemon = daemon_start("--mount a.pack");
    must_run("for name in empty blocks zeros noise; do assetctl get $name | cmp - d/$name; done");
    daemon_stop(&daemon);
}

TEST_CASES(a_range_of_a_large_entry_that_does_not_compress_is_checked, 2) {
    enter_scratch();
    size_t size_bytes = _i ? LARGE_BYTES + 8 : (2 << 20) + 8;
    must_run("mkdir d");
    write_noise("d/noise", size_bytes);
    const char *noise = read_file("d/noise", NULL);
    must_run("assetctl pack --level 1 a.zip d; bsdtar -xOf a.zip | cmp - d/noise");
    size_t pack_bytes;
    char *pack = read_file("a.zip", &pack_bytes);
    ((char *)memmem(pack, pack_bytes, noise, 64))[(1 << 20) + 5] ^= 1;
    write_file("a.zip", pack, pack_bytes);

    test_daemon daemon = daemon_start("--mount a.zip");
    assetd_client *client = daemon_connect(&daemon);
    const size_t sound[][2] = {
        {0, 1}, {7, (1 << 20) - 7}, {(1 << 20) + 131072, 300000}, {size_bytes - 3, 3}};
    for (size_t i = 0; i < sizeof sound / sizeof *sound; i++) {
        assetd_asset range = assetd_acquire_range(client, "noise", sound[i][0], sound[i][1], NULL);
        const void *data;
        ck_assert_int_eq(assetd_wait(client, range, -1), ASSETD_OK);
        assetd_view(client, range, &data, NULL);
        ck_assert(memcmp(data, noise + sound[i][0], sound[i][1]) == 0);
    }
    assetd_asset beside = assetd_acquire_range(client, "noise", (1 << 20) + 100000, 10, NULL);
    ck_assert_int_eq(assetd_wait(client, beside, -1), ASSETD_DAMAGED);
    REQUIRE_TEXT(assetd_last_error(client), "a.zip: \"noise\": is damaged");
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* Were they all of one size, one of the 32 frames would end with a block of bsdtar's input. */
TEST(bsdtar_reads_past_every_frame_wherever_the_entry_starts) {
    enter_scratch();
    write_noise("noise", 4 << 20);
    must_run("truncate -s 5M noise"); /* so that it compresses enough to be kept in frames */
    must_run("for name in a ab abc abcd abcde abcdef abcdefg abcdefgh; do rm -rf d; mkdir d;"
             "ln noise d/$name; assetctl pack --level=1 a.zip d;"
             "cat a.zip | bsdtar -b 1 -xOf - | cmp - noise || exit 1; done");
}

TEST(the_same_content_gives_the_same_bytes) {
    write_sources();
    write_pattern("d/large", 4, LARGE_BYTES);
    must_run("assetctl pack --level=1 a.zip d");
    must_run("cp -r d e; touch -d 2001-01-01 e/*; chmod 700 e/odd;"
             "taskset -c $(taskset -pc $$ | grep -o '[0-9]*$') assetctl pack --level=1 b.zip e;"
             "cmp a.zip b.zip");
    must_run("assetctl pack --level=1 b.zip b.zip; cmp a.zip b.zip");
}

TEST(a_later_source_wins_and_the_output_is_never_packed) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add_text(&zip, "a", "base");
    zip_add_text(&zip, "b", "base");
    zip_write(&zip, "base.pk3");
    write_text("d/a", "mod");
    const char *command = "assetctl pack --json d/out.zip base.pk3 d base.pk3::old";
    REQUIRE_TEXT(shell("%s", command).out, "\"files\": 4");
    must_run(command);
    catalog *catalog = mounted((catalog_options){0}, "d/out.zip");
    ck_assert_str_eq(listed(catalog, "**", false), "a b old/a old/b ");
    ck_assert_str_eq(served(catalog, "a"), "mod");
}

TEST(more_files_than_a_plain_zip_can_count_get_zip64) {
    enter_scratch();
    zip_builder zip = {0};
    for (int i = 0; i < 65536; i++)
        zip_add_text(&zip, format("%d", i), "");
    zip_write(&zip, "many.zip");
    must_run("assetctl pack a.zip many.zip");
    size_t size_bytes;
    const char *bytes = read_file("a.zip", &size_bytes);
    ck_assert_mem_eq(bytes + size_bytes - 98, "PK\6\6", 4);
    ck_assert_str_eq(shell("bsdtar -tf a.zip | wc -l").out, "65536\n");
}

static void require_untouched(void) {
    ck_assert_str_eq(shell("ls -A out").out, "a.zip\n");
    must_run("cmp out/a.zip before");
}

static void write_old_pack(void) {
    must_run("mkdir out old; echo a >old/a; assetctl pack before old; cp before out/a.zip");
}

static const struct {
    const char *command, *cause;
} failures[] = {
    {"assetctl pack out/a.zip d nowhere", "nowhere: cannot open it"},
    {"assetctl pack out/a.zip d bad.zip", "bad.zip: \"bad\": is damaged"},
    {"ulimit -f 64; assetctl pack out/a.zip d", "out/a.zip: cannot write it"},
    {"ln -s ../bad.zip d/link; assetctl pack out/a.zip d", "--follow-links"},
    {"touch 'd/a\\b'; assetctl pack out/a.zip d", "backslash"},
    {"touch d/$(printf '\\351'); assetctl pack out/a.zip d", "\"\\xe9\" is not UTF-8"},
    {"assetctl pack out d", "out: is a directory"},
    {"assetctl pack out/none/a.zip d", "No such file"},
};

TEST_CASES(a_pack_that_fails_says_why_and_leaves_the_old_file, COUNT_OF(failures)) {
    write_sources();
    zip_write_one("bad.zip", (zip_item){"bad", .size_bytes = 100, .crc_error = 1});
    write_old_pack();
    shell_result result = shell("%s", failures[_i].command);
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, failures[_i].cause);
    require_untouched();
}

/* The third case is a file system that cannot make a file with no name. */
TEST_CASES(progress_shows_on_a_terminal_and_a_signal_leaves_nothing, 3) {
    enter_scratch();
    write_old_pack();
    must_run("mkdir d; echo a >d/a; truncate -s 64G d/endless");
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && unlockpt(terminal) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDERR_FILENO);
        signal(SIGTERM, SIG_DFL);
        if (_i == 2)
            refuse_call(SYS_openat, 2, O_TMPFILE | O_WRONLY | O_CLOEXEC, EOPNOTSUPP);
        _exit(command_run(4, (char *[]){"assetctl", "pack", "out/a.zip", "d"}));
    }
    char shown[256] = "";
    ck_assert_int_gt(read(terminal, shown, sizeof shown - 1), 0);
    bool has_hidden_name = strstr(shell("ls -A out").out, ".pack-");
    int status, number = _i == 0 ? SIGKILL : SIGTERM;
    ck_assert(kill(child, number) == 0 && waitpid(child, &status, 0) == child);
    REQUIRE_TEXT(shown, "of 2 entries");
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == number && has_hidden_name == (_i == 2));
    require_untouched();
}

TEST_CASES(any_allocation_or_read_may_fail_while_packing, FAULT_KINDS) {
    enter_scratch();
    write_pattern("d/sub/a", 1, 5000);
    zip_write_one("b.zip", (zip_item){"b", .size_bytes = 5000, .method = AS_DEFLATE});
    must_run("mkdir out; assetctl pack good.zip d b.zip");
    size_t good_bytes, size_bytes;
    const char *good = read_file("good.zip", &good_bytes);
    ck_assert(freopen("said", "w", stdout) && freopen("complained", "w", stderr));
    uint64_t nth = 0;
    for (bool came = true; came;) {
        faults_arm(_i, ++nth);
        int status = command_run(5, (char *[]){"assetctl", "pack", "out/a.zip", "d", "b.zip"});
        came = faults_disarm(_i);
        ck_assert_int_eq(status, came);
        ck_assert(came ? rmdir("out") == 0 && mkdir("out", 0700) == 0
                       : memcmp(read_file("out/a.zip", &size_bytes), good, good_bytes) == 0);
    }
    ck_assert_uint_gt(nth, 4);
}

TEST(wrong_usage_is_status_2) {
    const char *lines[] = {"pack",         "pack out", "pack --level 0 a b", "pack a b --level",
                           "pack --x a b", "verify",   "verify --x a"};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_int_eq(shell("assetctl %s", lines[i]).status, 2);
}

TEST(verify_reports_every_bad_entry_of_every_pack) {
    enter_scratch();
    zip_builder zip = {0};
    zip_add(&zip, (zip_item){"crc\033[2J", .size_bytes = 100, .crc_error = 1});
    zip_add(&zip, (zip_item){"locked", .size_bytes = 100, .encrypted = true});
    zip_add_text(&zip, "../out", "");
    zip_add_text(&zip, "good", "good");
    zip_write(&zip, "bad.zip");
    zip_write_one("good.zip", (zip_item){"a", .size_bytes = 100});
    shell_result result = shell("assetctl verify bad.zip missing.zip good.zip");
    ck_assert_int_eq(result.status, 1);
    const char *causes[] = {"\"crc\\x1b[2J\": is damaged", "\"locked\": is encrypted", "\"../out\"",
                            "missing.zip: cannot open"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        REQUIRE_TEXT(result.err, causes[i]);
    REQUIRE_TEXT(result.out, "bad.zip: FAILED, 3 problems");
    REQUIRE_TEXT(result.out, "good.zip: ok");

    json_t *answer = json_loads(shell("assetctl verify --json good.zip bad.zip").out, 0, NULL);
    json_t *problems;
    int all, first, files;
    ck_assert_int_eq(json_unpack(answer, "{s:b, s:[{s:b, s:i}, {s:o}]}", "ok", &all, "packs", "ok",
                                 &first, "files", &files, "problems", &problems),
                     0);
    ck_assert(!all && first && files == 1 && json_array_size(problems) == 3);
    json_decref(answer);
}

TEST(an_override_in_another_case_is_never_lost_silently) {
    enter_scratch();
    write_text("base/meshes/a.nif", "base");
    write_text("base/own", "lower");
    write_text("base/OWN", "upper");
    write_text("mod/MESHES/A.nif", "mod");
    shell_result result = shell("assetctl pack a.pack base mod");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "\"meshes/a.nif\" in base and \"MESHES/A.nif\" in mod");
    REQUIRE_TEXT(result.err, "--ignore-case");
    REQUIRE_TEXT(shell("assetctl pack --ignore-case a.pack base mod").out, "3 files");
    catalog *catalog = mounted((catalog_options){.ignore_case = true}, "a.pack");
    ck_assert_str_eq(served(catalog, "meshes/a.nif"), "mod");
    ck_assert_str_eq(served(catalog, "own"), "lower");
    ck_assert_str_eq(served(catalog, "OWN"), "upper");
    REQUIRE_TEXT(shell("assetctl pack --keep-case b.pack base mod").out, "4 files");
}

TEST(names_in_a_code_page_are_served_and_packed_as_utf8) {
    enter_scratch();
    zip_write_one("old.zip",
                  (zip_item){"\x95\\", .bytes = "A", .size_bytes = 1, .host = FROM_WINDOWS});
    must_run("assetctl pack --code-page shift-jis a.pack old.zip");
    ck_assert_str_eq(served(mounted((catalog_options){0}, "a.pack"), "表"), "A");
    test_daemon daemon = daemon_start("--set content.code_page=shift-jis --mount old.zip");
    ck_assert_str_eq(shell("assetctl get 表").out, "A");
    daemon_stop(&daemon);
    REQUIRE_TEXT(shell("assetd --set content.code_page=klingon").err,
                 "content.code_page: \"klingon\" is not a code page");
}
