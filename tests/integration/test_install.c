#include "base/array.h"
#include "support/files.h"
#include "support/test.h"

/* Gives what the command printed. */
static const char *run(const char *command) {
    shell_result result = shell("set -e; %s", command);
    if (result.status != 0)
        test_fail(__FILE__, __LINE__, "%s\n%.1500s%.1500s", command, result.out, result.err);
    return result.out;
}

TEST(the_libraries_export_the_api_and_nothing_else) {
    enter_scratch();
    const char *headers = in_source("client-lib/include");
    /* The adapters export nothing, and their headers have no such pragma. */
    REQUIRE_TEXT(
        run(format("grep -lZ 'GCC visibility' '%s'/*.h | xargs -0 cat | cc -E -P -I'%s' - | "
                   "grep -oE 'assetd_\\w+\\(' | tr -d '(' | sort -u | tee declared",
                   headers, headers)),
        "assetd_connect\n");
    const char *const lists[] = {format("-D '%s'", built("libassetd.so")),
                                 format("'%s'", built("libassetd.a"))};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        run(format("nm -gj --defined-only %s | sort | diff declared -", lists[i]));
}

/* The rest test scripts and files, so one variant is enough. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

static const char *enter_game(void) {
    const char *scratch = enter_scratch();
    write_text("content/note", "hello");
    write_text("game.c", "#include <assetd.h>\n"
                         "#include <stdio.h>\n"
                         "int main(void) {\n"
                         "    const char *mounts[] = {\"content\", NULL};\n"
                         "    assetd_client *client;\n"
                         "    const void *data;\n"
                         "    if (assetd_connect(&(assetd_options){.mounts = mounts}, &client))\n"
                         "        return puts(assetd_last_error(client));\n"
                         "    assetd_asset note = assetd_acquire(client, \"note\", NULL);\n"
                         "    assetd_wait(client, note, -1);\n"
                         "    return assetd_view(client, note, &data, NULL) || puts(data) < 0;\n"
                         "}\n");
    /* A new PREFIX changes the library, which other tests are using, so these build in a copy. */
    run(format("mkdir -p build/obj; cp -a '%s' '%s' build/obj", built("obj/client-lib"),
               built("obj/daemon")));
    return scratch;
}

static void make(const char *arguments) {
    run(format("make -sC '%s' B=\"$PWD/build\" %s", in_source("."), arguments));
}

TEST(games_build_against_an_installed_copy_and_find_its_daemon) {
    const char *scratch = enter_game();
    write_text("CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.13)\n"
               "project(game C)\n"
               "find_package(assetd 1.0 REQUIRED)\n"
               "add_executable(game game.c)\n"
               "target_link_libraries(game assetd::assetd)\n"
               "file(GENERATE OUTPUT helper CONTENT $<TARGET_FILE:assetd::helper>)\n");
    make("install PREFIX=\"$PWD/our prefix\"");
    run("export PKG_CONFIG_PATH=\"$PWD/our prefix/lib/pkgconfig\"\n"
        "eval cc game.c -o shared \"$(pkg-config --cflags --libs assetd)\"\n"
        "cc game.c -o static -I'our prefix/include' 'our prefix/lib/libassetd.a'\n"
        "cmake -B cmake -DCMAKE_PREFIX_PATH=\"$PWD/our prefix\"; cmake --build cmake\n"
        "test -x \"$(cat cmake/helper)\"\n"
        "test -x \"$(pkg-config --variable=helper assetd)\"");
    REQUIRE_TEXT(run("readelf -d shared"), "[libassetd.so.1]");
    ck_assert_str_eq(run("for game in shared static cmake/game; do env -i ./$game; done"),
                     "hello\nhello\nhello\n");

    ck_assert_str_eq(run("grep -rIlE '@[A-Z_]+@' 'our prefix' || true"), "");
    ck_assert_str_eq(run("cd 'our prefix/share/man'; echo */*"),
                     "man1/assetctl.1 man5/assetd.conf.5 man8/assetd.8\n");
    REQUIRE_TEXT(read_file("our prefix/lib/systemd/system/assetd@.service", NULL),
                 format("\nExecStart=\"%s/our prefix/bin/assetd\" --config", scratch));
    ck_assert_str_eq(run("grep -rlx StartLimitIntervalSec=0 'our prefix' | wc -l"), "2\n");

    make("uninstall PREFIX=\"$PWD/our prefix\"");
    ck_assert_str_eq(run("find 'our prefix' ! -type d -o -name '*assetd*'"), "");
}

TEST(the_package_holds_a_working_copy) {
    enter_game();
    make("deb");
    REQUIRE_TEXT(run("dpkg-deb -f build/*.deb Depends"), "libuv1");
    REQUIRE_TEXT(run("dpkg-deb -f build/*.deb Depends"), "libseccomp2"); /* the helper's */
    ck_assert_str_eq(run("dpkg-deb -x build/*.deb root; rm -r build; lib=$(echo root/usr/lib/*-*)\n"
                         "cc game.c -Iroot/usr/include -L$lib -lassetd\n"
                         "env -i LD_LIBRARY_PATH=\"$PWD/$lib\" ./a.out"),
                     "hello\n");
    ck_assert_str_eq(run("strings root/usr/lib/*/libassetd.a | grep -x '/usr.*/bin'"),
                     "/usr/bin\n");
    ck_assert_str_eq(
        run("readelf -d root/usr/lib/*/libassetd.so | grep NEEDED | grep -o 'lib[^ ]*so'"),
        "libc.so\n");
    write_text("adapted.cpp",
               "#include <assetd_physfs.h>\n"
               "#include <assetd_sdl.h>\n"
               "int main() {\n"
               "    PHYSFS_init(0);\n"
               "    return assetd_physfs_mount(0, 0, 0, 0, 0) || assetd_sdl_open(0, 0);\n"
               "}\n");
    run("lib=$(echo root/usr/lib/*-*)\n"
        "c++ adapted.cpp -Iroot/usr/include -L$lib -lassetd $(pkg-config --cflags --libs physfs "
        "sdl2)\n"
        "LD_LIBRARY_PATH=$lib ./a.out");
}

static void build_library(const char *edit) {
    write_text("original", "enum kind { A = 1, B = 2 };\n"
                           "struct options { int a; int b; enum kind k; long reserved[4]; };\n"
                           "struct inner { int x; };\n"
                           "int f(struct options *o, struct inner *i, int z) { return i->x; }\n"
                           "int g(void) { return 0; }\n");
    run(format("mkdir -p include; sed '%s' original >edited; head -2 edited >include/api.h\n"
               "(echo '#include \"include/api.h\"'; tail -n +3 edited) >api.c\n"
               "cc -g -shared -fPIC api.c -o api.so",
               edit));
}

TEST(the_abi_check_passes_additions_and_stops_breaks) {
    static const char *const edits[] = {
        "s/int x/long y, x/; s/B = 2/&, C/; s/int g/int h() {} &/; s/reserved.4./n, reserved[3]/",
        "s/int a; int b/int b; int a/; s/reserved.4./n, reserved[3]/",
        "s/long reserved/long n, reserved/",
        "s/int b/float b/",
        "s/B = 2/B = 3/",
        "s/int z/long z/",
        "s/int g/static &/",
    };
    const char *abi = in_source("tests/abi/abi");
    enter_scratch();
    build_library("");
    run(format("'%s' describe include api.so >api.abi", abi));
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        build_library(edits[i]);
        shell_result result = shell("'%s' check include api.so api.abi", abi);
        ck_assert_msg(result.status == (i > 0), "%s: %s", edits[i], result.err);
    }
}

TEST_CASES(the_units_verify_and_score_as_hardened, 2) {
    enter_scratch();
    run(format("for kind in socket service; do sed 's|^ExecStart=assetd|ExecStart=\"%s\"|' "
               "'%s'/assetd@.$kind >assetd@game.$kind; done",
               built("assetd"), in_source(_i ? "systemd/user" : "systemd")));
    /* A key that it does not know is only a warning. */
    const char *warnings = run(format("XDG_RUNTIME_DIR=$PWD systemd-analyze %s verify --man=no "
                                      "./assetd@game.* 2>&1",
                                      _i ? "--user" : ""));
    ck_assert_msg(!strstr(warnings, "assetd@"), "%s", warnings);
    run("systemd-analyze security --offline=true --threshold=20 ./assetd@game.service");
}

#endif
