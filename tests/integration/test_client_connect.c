/* Finding a daemon, starting a private one, and leaving nothing behind. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/mounts.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static assetd_client *client;

static void make_content(void) {
    enter_scratch();
    write_pattern("content/wall.tga", 1, 5000);
    setenv("ASSETD_DAEMON", built("assetd"), 1);
}

static bool serves_the_wall(assetd_client *asker) {
    return views_pattern(asker, load_asset(asker, "wall.tga"), 1, 5000);
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TEN "0123456789"

TEST(a_failed_connect_says_what_to_do_and_leaves_nothing) {
    const struct {
        assetd_options options;
        assetd_status status;
        const char *cause;
    } cases[] = {
        {{0}, ASSETD_NO_DAEMON, "set $ASSETD_SOCKET"},
        {{.socket = "none.sock"}, ASSETD_NO_DAEMON, "none.sock: No such file"},
        {{.socket = ""}, ASSETD_INVALID, "empty"},
        {{.socket = TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN "12345678"},
         ASSETD_INVALID,
         "107: 0123"},
        {{.socket = "a", .config = "a.conf"}, ASSETD_INVALID, "leave out"},
        {{.mounts = LIST("content"), .keep_version = true}, ASSETD_INVALID, "a shared daemon"},
        {{.socket = "a", .manifests = LIST("a\nb")}, ASSETD_INVALID, "not one line"},
        {{.socket = "a", .reserved[6] = 1}, ASSETD_INVALID, "assetd_options.reserved"},
        {{.mounts = LIST("content"), .daemon = "none"}, ASSETD_NO_DAEMON, "assetd_options.daemon"},
        {{.mounts = LIST("content"), .daemon = "content"}, ASSETD_NO_DAEMON, "Is a directory"},
        {{.mounts = LIST("content"), .daemon = "/bin/false"},
         ASSETD_NO_DAEMON,
         "before it answered"},
        {{.settings = LIST("memory.cap=lots")}, ASSETD_INVALID, "memory.cap"},
        {{.manifests = LIST("bad.json")}, ASSETD_INVALID, "bad.json"},
        {{.mounts = LIST("nowhere")}, ASSETD_INVALID, "nowhere"},
    };
    make_content();
    write_text("bad.json", "{");
    size_t descriptors = open_descriptors();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assetd_status status = assetd_connect(&cases[i].options, &client);
        REQUIRE_TEXT(assetd_last_error(client), cases[i].cause);
        ck_assert_int_eq(status, cases[i].status);
        assetd_disconnect(client);
        ck_assert(only_child() == 0 && open_descriptors() == descriptors);
    }
}

TEST_CASES(every_call_accepts_a_failed_client_or_none, 2) {
    enter_scratch();
    if (_i == 0)
        assetd_connect(&(assetd_options){.socket = "none.sock"}, &client);
    assetd_asset asset = assetd_acquire(client, "a", NULL);
    ck_assert(!asset.id && !assetd_acquire_group(client, "a", NULL).id);
    ck_assert(!assetd_mount(client, "a").id && !assetd_acquire_blueprint(client, "a", NULL).id);
    assetd_client *same;
    assetd_world *world;
    const assetd_status statuses[] = {
        assetd_connect_same(client, &same),
        assetd_pump(client, 0),
        assetd_wait(client, asset, -1),
        assetd_view(client, asset, NULL, NULL),
        assetd_reschedule(client, asset, NULL),
        assetd_progress(client, asset, NULL, NULL),
        assetd_member(client, asset, 0, NULL, NULL),
        assetd_member_find(client, asset, "a", NULL),
        assetd_burst(client, true),
        assetd_stat(client, "a", NULL),
        assetd_list(client, "*", NULL, NULL),
        assetd_list_prefabs(client, NULL, NULL),
        assetd_blueprint_read(client, asset, &(assetd_blueprint){.name = ""}),
        assetd_report_pool(client, asset, &(assetd_pool_report){0}),
        assetd_world_create(client, NULL, &world),
        assetd_focus_set(NULL, 0, &(assetd_focus){.radius = 1}),
        assetd_level_load(NULL, "a"),
        assetd_cell_confirm(NULL, asset),
        assetd_world_status(NULL),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        ck_assert_int_gt(statuses[i], ASSETD_PENDING);
    ck_assert(!world && assetd_descriptor(client) == -1);
    ck_assert(!assetd_next_event(client, &(assetd_event){0}));
    assetd_release(client, asset);
    REQUIRE_TEXT(assetd_last_error(client), _i == 0 ? "none.sock" : "out of memory");
    assetd_world_destroy(world);
    assetd_disconnect(same);
    assetd_disconnect(client);
}

TEST(the_environment_names_the_socket_and_status_shows_the_clients_name) {
    make_content();
    test_daemon daemon = daemon_start("--mount content");
    size_t descriptors = open_descriptors();
    ck_assert_int_eq(assetd_connect(&(assetd_options){.name = "arena-7"}, &client), ASSETD_OK);
    ck_assert(serves_the_wall(client) && assetd_descriptor(client) >= 0);
    REQUIRE_TEXT(shell("assetctl status --json").out, "arena-7");
    assetd_disconnect(client);
    ck_assert_uint_eq(open_descriptors(), descriptors);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "leases") == 0);
    daemon_stop(&daemon);
}

TEST(a_private_daemon_gets_its_configuration_mounts_manifests_and_settings) {
    make_content();
    write_pattern("mod/large", 2, 3 << 20);
    write_text("game.conf", "[memory]\ncap = 2M\n");
    write_text("game.json", "{\"version\": 1, \"groups\": {\"all\": [\"*.tga\"]}}");
    assetd_options options = {.config = "game.conf",
                              .mounts = LIST("content", "mod::mod"),
                              .manifests = LIST("game.json")};
    const char *const *settings = LIST("memory.cap=8M");
    for (int raised = 0; raised < 2; raised++, options.settings = settings) {
        ck_assert_int_eq(assetd_connect(&options, &client), ASSETD_OK);
        ck_assert_int_eq(assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1),
                         ASSETD_OK);
        ck_assert_int_eq(assetd_wait(client, assetd_acquire(client, "mod/large", NULL), -1),
                         raised ? ASSETD_OK : ASSETD_NO_ROOM);
        assetd_disconnect(client);
    }
}

TEST(a_private_daemon_inherits_no_descriptor_signal_state_or_group) {
    make_content();
    write_text("spy", "#!/bin/sh\nls -l /proc/$$/fd >seen\nexec grep Sig /proc/self/status >>seen");
    shell("chmod +x spy");
    ck_assert_int_gt(dup2(open("content/wall.tga", O_RDONLY), 40), 0);
    sigset_t blocked;
    sigfillset(&blocked);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    assetd_connect(&(assetd_options){.mounts = LIST("content"), .daemon = "./spy"}, &client);
    assetd_disconnect(client);
    const char *seen = read_file("seen", NULL);
    ck_assert_ptr_null(strstr(seen, "wall.tga"));
    REQUIRE_TEXT(seen, "0 -> /dev/null");
    REQUIRE_TEXT(seen, "3 -> socket:");
    REQUIRE_TEXT(seen, "SigBlk:\t0000000000000000");
    ck_assert_uint_eq(strtoull(strstr(seen, "SigIgn:") + 7, NULL, 16) & 1 << (SIGHUP - 1), 0);

    client = connect_private();
    ck_assert_int_eq(getpgid(only_child()), only_child());
    assetd_disconnect(client);
}

static void reap_everything(int signal) {
    (void)signal;
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

/* The script adopts the socket, and refuses the greeting in the bytes that every release uses. */
TEST(a_private_daemon_of_another_protocol_is_named) {
    make_content();
    write_text("other", "#!/usr/bin/env python3\n"
                        "import os, socket, struct\n"
                        "control = socket.socket(fileno=3)\n"
                        "client = socket.recv_fds(control, 64, 1)[1][0]\n"
                        "os.write(client, struct.pack('<HHIQII8s', 65, 16, 2, 0, 6, 0, b'no'))\n"
                        "control.recv(1)\n");
    shell("chmod +x other");
    assetd_options options = {.mounts = LIST("content"), .daemon = "./other"};
    REQUIRE_FAILURE(client, assetd_connect(&options, &client), ASSETD_UNSUPPORTED,
                    "restart the older");
    REQUIRE_TEXT(assetd_last_error(client), "The daemon is ./other");
    assetd_disconnect(client);
}

TEST_CASES(a_private_daemon_ends_with_its_client_whoever_reaps, 3) {
    make_content();
    signal(SIGCHLD, _i == 0 ? SIG_DFL : _i == 1 ? SIG_IGN : reap_everything);
    size_t descriptors = open_descriptors();
    client = connect_private();
    ck_assert(serves_the_wall(client));
    pid_t daemon = only_child();
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, kill(daemon, 0) != 0);
    ck_assert_uint_eq(open_descriptors(), descriptors);
}

static void *use_and_leave(void *own) {
    assetd_client *another;
    REQUIRE(assetd_connect_same(own, &another) == ASSETD_OK);
    assetd_disconnect(own);
    REQUIRE(serves_the_wall(another));
    assetd_disconnect(another);
    return NULL;
}

TEST(threads_share_one_private_daemon_which_ends_with_the_last) {
    make_content();
    client = connect_private();
    pid_t daemon = only_child();
    assetd_client *clients[4];
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        ck_assert_int_eq(assetd_connect_same(client, &clients[i]), ASSETD_OK);
    assetd_disconnect(client);
    ck_assert_int_eq(only_child(), daemon);
    for (size_t i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, use_and_leave, clients[i]) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(only_child(), 0);
}

TEST(a_forked_child_that_disconnects_disturbs_nothing) {
    make_content();
    client = connect_private();
    pid_t daemon = only_child();
    int descriptor = assetd_descriptor(client), status;
    assetd_asset wall = assetd_acquire(client, "wall.tga", NULL);
    pid_t child = fork();
    if (child == 0) {
        assetd_disconnect(client);
        _exit(0);
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    while (assetd_view(client, wall, NULL, NULL) == ASSETD_PENDING)
        ck_assert(is_readable(descriptor, 60000) && assetd_pump(client, 0) == ASSETD_OK);
    ck_assert(views_pattern(client, wall, 1, 5000) && only_child() == daemon);
    assetd_disconnect(client);
}

static bool is_refused_as_forked(assetd_status status) {
    return status == ASSETD_INVALID && strstr(assetd_last_error(client), "before a fork");
}

TEST(a_forked_childs_calls_fail_and_leave_the_parent_alone) {
    make_content();
    write_pattern("content/floor.tga", 2, 3000);
    client = connect_private();
    int descriptor = assetd_descriptor(client), status;
    assetd_asset wall = load_asset(client, "wall.tga");
    assetd_asset unsent = assetd_acquire(client, "floor.tga", NULL);
    pid_t child = fork();
    if (child == 0) {
        bool right = views_pattern(client, wall, 1, 5000) &&
                     !assetd_acquire(client, "x", NULL).id &&
                     is_refused_as_forked(assetd_last_status(client));
        assetd_release(client, wall);
        right &= is_refused_as_forked(assetd_pump(client, 0)) &&
                 is_refused_as_forked(assetd_wait(client, unsent, -1));
        assetd_client *same, *own = connect_private();
        right &= assetd_connect_same(client, &same) == ASSETD_INVALID && serves_the_wall(own);
        assetd_disconnect(own);
        _exit(!right);
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    while (assetd_view(client, unsent, NULL, NULL) == ASSETD_PENDING)
        ck_assert(is_readable(descriptor, 60000) && assetd_pump(client, 0) == ASSETD_OK);
    ck_assert(views_pattern(client, unsent, 2, 3000));
    ck_assert(views_pattern(client, wall, 1, 5000));
    assetd_disconnect(client);
}

TEST_CASES(a_forked_child_keeps_its_views_until_it_ends, 2) {
    make_content();
    for (int i = 0; i < 4; i++)
        write_pattern(format("content/%d", i), 2, 1 << 20);
    test_daemon daemon = daemon_start("--mount content --set memory.cap=2M");
    client = _i ? connect_private() : daemon_connect(&daemon);
    assetd_asset wall = load_asset(client, "wall.tga");
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(!views_pattern(client, wall, 1, 5000));
    }
    int status;
    REQUIRE(waitpid(child, &status, WUNTRACED) == child);
    assetd_disconnect(client);
    client = daemon_connect(&daemon);
    for (int i = 0; i < 4; i++)
        assetd_release(client, load_asset(client, format("%d", i)));
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "leases") == !_i);
    kill(child, SIGCONT);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "leases") == 0);
    daemon_stop(&daemon);
}

/* Connects through a copy of the shared library, and gives its last error. */
static const char *connect_from(const char *library_folder) {
    shell("mkdir -p %s && cp '%s' %s", library_folder, built("libassetd.so"), library_folder);
    void *library = dlopen(format("./%s/libassetd.so", library_folder), RTLD_NOW);
    REQUIRE(library);
    __typeof__(assetd_connect) *connect = dlsym(library, "assetd_connect");
    connect(&(assetd_options){.mounts = LIST("content")}, &client);
    const char *error = format("%s", assetd_last_error(client));
    assetd_disconnect(client);
    return error;
}

/* libogg is needed only by another library. */
TEST(the_program_finds_the_libraries_that_were_shipped_with_it) {
    enter_scratch();
    must_run(format("cp '%s' '%s' . && for name in libuv.so.1 libvorbisfile.so.3 libogg.so.0; do"
                    " cp $(cc -print-file-name=$name) .; done",
                    built("assetd"), built("assetd-decode")));
    const char *found = shell("ldd ./assetd ./assetd-decode").out;
    REQUIRE_TEXT(found, format("libuv.so.1 => %s/", getcwd((char[PATH_MAX]){0}, PATH_MAX)));
    REQUIRE_TEXT(found, format("libogg.so.0 => %s/", getcwd((char[PATH_MAX]){0}, PATH_MAX)));
}

TEST(the_library_finds_the_program_that_was_shipped_with_it) {
    static const char *const layouts[][2] = {{"game", "game"},
                                             {"opt/lib", "opt/bin"},
                                             {"usr/lib/x86_64-linux-gnu", "usr/bin"},
                                             {"alone", "on-path"}};
    make_content();
    unsetenv("ASSETD_DAEMON");
    setenv("PATH", "on-path:/usr/bin:/bin", 1);
    /* Where the daemon is installed on this machine, that one is found before $PATH is tried. */
    bool installed =
        access(ASSETD_BINDIR "/assetd", X_OK) == 0 || access("/usr/bin/assetd", X_OK) == 0;
    if (!installed)
        REQUIRE_TEXT(connect_from("lost"), "/lost, /");
    for (size_t i = 0; i < COUNT_OF(layouts) - installed; i++) {
        write_text(format("%s/assetd", layouts[i][1]), "#!/bin/sh\n");
        shell("chmod +x %s/assetd", layouts[i][1]);
        REQUIRE_TEXT(connect_from(layouts[i][0]), format("%s/assetd ", layouts[i][1]));
    }
}
