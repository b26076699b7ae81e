#include "protocol/protocol.h"
#include "socket/listener.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/sockets.h"
#include "support/test.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STRANGER = 60001, PLAYERS = 60002, OTHERS = 60003 };

static error why;

static listener *open_at(const char *path) {
    return listener_open(&(settings){.socket = (char *)path}, &why);
}

static mode_t mode_of(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0 ? file.st_mode : 0;
}

static void require_refusal(int client, assetd_status status, const char *part) {
    static char packet[PROTOCOL_PACKET_BYTES];
    ssize_t size_bytes = packet_receive(client, packet, NULL);
    message error;
    REQUIRE(size_bytes > 0 && message_read(packet, size_bytes, &(size_t){0}, &error, &why));
    ck_assert(error.type == MESSAGE_ERROR && error.outcome.status == status);
    REQUIRE_TEXT(error.text, part);
}

TEST(a_stale_socket_is_replaced_and_a_live_one_is_not) {
    enter_scratch();
    umask(0);
    close(socket_bound_to("s", SOCK_SEQPACKET));
    listener *first = open_at("s");
    ck_assert(first && mode_of("s") == (S_IFSOCK | 0600));
    ck_assert(!open_at("s"));
    REQUIRE_TEXT(why.text, "already listens on s");
    ck_assert_int_eq(listener_accept(first), -1);
    socket_connected_to("s");
    int client = listener_accept(first);
    ck_assert(client >= 0 && (fcntl(client, F_GETFL) & O_NONBLOCK) && fcntl(client, F_GETFD));
    listener_close(first);
    ck_assert_str_eq(shell("ls -A").out, "");
}

TEST(nothing_of_another_s_is_removed) {
    enter_scratch();
    write_text("file", "saved game");
    write_text("file.lock", "notes");
    close(socket_bound_to("stale", SOCK_SEQPACKET));
    REQUIRE(symlink("stale", "link") == 0 &&
            listen(socket_bound_to("stream", SOCK_STREAM), 1) == 0 &&
            listen(socket_bound_to("unlocked", SOCK_SEQPACKET), 1) == 0);
    ck_assert(!open_at("file"));
    REQUIRE_TEXT(why.text, "not a socket");
    ck_assert(!open_at("link") && !open_at("stream") && !open_at("unlocked"));

    listener *listener = open_at("replaced");
    REQUIRE(listener && unlink("replaced") == 0);
    write_text("replaced", "");
    listener_close(listener);
    ck_assert_str_eq(shell("echo *").out, "file file.lock link replaced stale stream unlocked\n");
}

TEST(a_bad_place_or_group_is_explained) {
    enter_scratch();
    listener *longest = open_at(format("%0107d", 0));
    ck_assert(longest && S_ISSOCK(mode_of(format("%0107d", 0))));
    listener_close(longest);
    ck_assert(!open_at(format("%0108d", 0)));
    REQUIRE_TEXT(why.text, "at most 107 bytes");
    ck_assert(!open_at("no/s"));
    REQUIRE_TEXT(why.text, "no/s: its folder does not exist");
    ck_assert(!listener_open(&(settings){.socket = "s", .group = "no-such-group"}, &why));
    REQUIRE_TEXT(why.text, "no group \"no-such-group\"");
    faults_arm(FAULT_ALLOCATION, 1);
    ck_assert(!open_at("s") && why.status == ASSETD_NO_MEMORY);
}

TEST(only_a_shared_daemon_takes_its_socket_from_the_environment) {
    enter_scratch();
    unsetenv("ASSETD_SOCKET");
    ck_assert(!open_at(NULL));
    REQUIRE_TEXT(why.text, "--socket");
    setenv("ASSETD_SOCKET", "shared", 1);
    listener *listener = open_at(NULL);
    ck_assert(listener && S_ISSOCK(mode_of("shared")));
    listener_close(listener);

    setenv("LISTEN_FDS", "1", 1);
    setenv("LISTEN_PID", format("%d", getpid()), 1);
    listener = listener_open(&(settings){.is_private = true}, &why);
    ck_assert(listener && listener_accept(listener) == -1);
    ck_assert(S_ISSOCK(mode_of(format("%s/assetd/private-1.sock", getenv("XDG_RUNTIME_DIR")))));
    listener_close(listener);
    listener = listener_open(&(settings){.is_private = true, .socket = "inside"}, &why);
    ck_assert(listener && S_ISSOCK(mode_of("inside")));
    listener_close(listener);
}

TEST(with_no_free_descriptor_each_client_is_told_and_none_stays_queued) {
    enter_scratch();
    listener *listener = open_at("s");
    int clients[3];
    for (int i = 0; i < 3; i++) {
        clients[i] = socket_connected_to("s");
        REQUIRE(send(clients[i], "hello", 5, 0) == 5);
    }
    struct rlimit before;
    int lowest_free = dup(0);
    REQUIRE(close(lowest_free) == 0 && getrlimit(RLIMIT_NOFILE, &before) == 0 &&
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, before.rlim_max}) == 0);
    int accepted = listener_accept(listener);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);

    ck_assert_int_eq(accepted, -1);
    ck_assert_int_eq(poll(&(struct pollfd){listener_descriptor(listener), POLLIN, 0}, 1, 0), 0);
    for (int i = 0; i < 3; i++)
        require_refusal(clients[i], ASSETD_LIMIT, "no free descriptor");
    socket_connected_to("s");
    ck_assert_int_ge(listener_accept(listener), 0);
    listener_close(listener);
}

TEST(a_group_gets_the_socket_file) {
    enter_scratch();
    listener *listener =
        listener_open(&(settings){.socket = "s", .group = format("%u", getegid())}, &why);
    ck_assert(listener && mode_of("s") == (S_IFSOCK | 0660));
    socket_connected_to("s");
    ck_assert_int_ge(listener_accept(listener), 0);
    listener_close(listener);
}

static int dial_as(gid_t group, gid_t other_group) {
    REQUIRE(setgroups(1, &other_group) == 0 && setegid(group) == 0 && seteuid(STRANGER) == 0);
    int client = socket_connected_to("s");
    REQUIRE(seteuid(0) == 0 && setegid(0) == 0);
    return client;
}

/* The file's mode is opened up, to show that the daemon does not rest on it. */
static void other_users_need_the_group(int has_group) {
    REQUIRE(chmod(enter_scratch(), 0755) == 0);
    settings settings = {.socket = "s", .group = has_group ? format("%d", PLAYERS) : NULL};
    listener *listener = listener_open(&settings, &why);
    REQUIRE(listener && chmod("s", 0666) == 0);
    int stranger = dial_as(OTHERS, OTHERS);
    ck_assert_int_eq(listener_accept(listener), -1);
    require_refusal(stranger, ASSETD_DENIED, has_group ? "group 60002" : "set server.group");
    dial_as(PLAYERS, OTHERS);
    ck_assert_int_eq(listener_accept(listener) >= 0, has_group);
    dial_as(OTHERS, PLAYERS);
    ck_assert_int_eq(listener_accept(listener) >= 0, has_group);
    dial_as(OTHERS, PLAYERS);
    faults_arm(FAULT_ALLOCATION, 1);
    ck_assert_int_eq(listener_accept(listener), -1);
    faults_disarm(FAULT_ALLOCATION);
    listener_close(listener);
}

/* Only root can be another user. */
__attribute__((constructor)) static void add_tests_for_root(void) {
    static const TTest test = {"other_users_need_the_group", other_users_need_the_group, __FILE__,
                               __LINE__};
    if (geteuid() == 0)
        test_add(&test, 2);
}
