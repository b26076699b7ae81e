/* Ranges and streams, through the public headers and a real daemon. */
#include "assetd_stream.h"
#include "base/array.h"
#include "support/client_checks.h"
#include "support/faults.h"
#include "support/loading.h"
#include "support/mounts.h"
#include "support/raw.h"
#include "support/zips.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The file is larger than the cap. Each word of it is its own number. */
enum { FILE_BYTES = (3 << 20) + 4000, WORDS = FILE_BYTES / 4, SMALL_BUFFER_BYTES = 65536 };
#define CAP "--set memory.cap=2M"

static uint32_t words[WORDS];
static test_daemon server;
static assetd_client *client;

enum { FOLDER, STORED_ZIP, DEFLATED_ZIP, PACK, MOUNT_KINDS };

static void write_content(int kind) {
    enter_scratch();
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i;
    write_file("content/long", words, sizeof words);
    write_text("content/empty", "");
    if (kind == PACK)
        must_run("assetctl pack --level=1 a.zip content");
    else if (kind != FOLDER)
        zip_write_one("a.zip", (zip_item){"long", .bytes = words, .size_bytes = sizeof words,
                                          .method = kind == STORED_ZIP ? AS_STORED : AS_DEFLATE});
}

static void serve(int kind, const char *more) {
    server = daemon_start(CAP " --mount %s %s", kind == FOLDER ? "content" : "a.zip", more);
    client = daemon_connect(&server);
}

static void begin(int kind) {
    write_content(kind);
    serve(kind, "");
}

static void end(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

/* Ranges */

static assetd_asset require_range(uint64_t offset, uint64_t size_bytes, size_t expected_bytes) {
    assetd_asset range = assetd_acquire_range(client, "long", offset, size_bytes, NULL);
    const void *data;
    size_t size;
    ck_assert_msg(assetd_wait(client, range, -1) == ASSETD_OK, "%s", assetd_last_error(client));
    REQUIRE(assetd_view(client, range, &data, &size) == ASSETD_OK && size == expected_bytes);
    REQUIRE((uintptr_t)data % 64 == 0 && ((const char *)data)[size] == '\0');
    REQUIRE(size == 0 || memcmp(data, (char *)words + offset, size) == 0);
    return range;
}

static assetd_status status_of_range(const char *path, uint64_t offset, uint64_t size_bytes) {
    return assetd_wait(client, assetd_acquire_range(client, path, offset, size_bytes, NULL), -1);
}

/* Where the file system allows it, the next ranges have to wait for the disk. */
static void leave_page_cache(const char *path) {
    int file = open(path, O_RDONLY);
    REQUIRE(fdatasync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    close(file);
}

TEST_CASES(a_range_of_a_file_larger_than_the_cap_is_cut_short_as_in_pread, MOUNT_KINDS) {
    begin(_i);
    leave_page_cache(_i == FOLDER ? "content/long" : "a.zip");
    require_range(2000001, 4096, 4096);
    require_range(2000001, 4095, 4095);
    require_range(0, 1, 1);
    require_range(131000, 900000, 900000);
    require_range(77, 0, 0);
    require_range(FILE_BYTES - 10, UINT64_MAX, 10);
    require_range(FILE_BYTES, 10, 0);
    require_range(UINT64_MAX, UINT64_MAX, 0);
    REQUIRE_FAILURE(client, status_of_range("long", 1, UINT64_MAX), ASSETD_NO_ROOM, "long");
    REQUIRE_FAILURE(client, status_of_range("lung", 0, 1), ASSETD_NOT_FOUND, "lung");
    end();
}

TEST(a_range_comes_without_its_files_needs_and_is_loaded_once_for_all) {
    write_content(PACK);
    write_text("m.json", "{\"version\": 1, \"assets\": {\"long\": {\"needs\": [\"empty\"]}}}");
    serve(PACK, "--manifest m.json");
    assetd_client *first = client;
    ck_assert_int_eq(assetd_member(client, require_range(5, 5, 5), 0, NULL, NULL),
                     ASSETD_NOT_FOUND);
    client = daemon_connect(&server);
    require_range(5, 5, 5);
    ck_assert_int_eq(daemon_number(&server, "loads"), 1);
    assetd_disconnect(first);
    end();
}

TEST(a_damaged_byte_in_a_pack_fails_the_ranges_of_its_frame) {
    write_content(PACK);
    size_t size_bytes;
    char *pack = read_file("a.zip", &size_bytes);
    pack[5000] ^= 1;
    write_file("a.zip", pack, size_bytes);
    serve(PACK, "");
    REQUIRE_FAILURE(client, status_of_range("long", 100, 10), ASSETD_DAMAGED,
                    "\"long\": is damaged");
    require_range(131072, 10, 10);
    end();
}

static size_t count_changes(void) {
    size_t count = 0;
    REQUIRE(assetd_stat(client, "long", NULL) == ASSETD_OK);
    for (assetd_event event; assetd_next_event(client, &event);)
        count += event.kind == ASSETD_EVENT_CHANGED;
    return count;
}

TEST(a_range_hears_of_a_changed_file_and_not_of_a_restart) {
    begin(FOLDER);
    require_range(8, 8, 8);
    daemon_kill(&server);
    daemon_restart(&server);
    require_range(16, 8, 8);
    ck_assert_uint_eq(count_changes(), 0);
    words[2] = 7;
    write_file("content/long", words, sizeof words);
    kill(server.pid, SIGHUP);
    size_t changes = 0;
    PUMP_UNTIL(client, (changes += count_changes()) == 2);
    require_range(8, 8, 8);
    end();
}

/* Streams */

static assetd_stream *open_stream(const char *path, assetd_stream_options options) {
    assetd_stream *stream;
    REQUIRE(assetd_stream_open(client, path, &options, &stream) == ASSETD_OK);
    return stream;
}

static assetd_status await_start(assetd_stream *stream, assetd_stream_info *info) {
    PUMP_UNTIL(client, assetd_stream_status(stream, NULL) != ASSETD_PENDING);
    return assetd_stream_status(stream, info);
}

/* Reads until `count`, the end or a failure, and sleeps on the descriptor while it must wait. */
static size_t read_fully(assetd_stream *stream, void *out, size_t count, size_t unit_bytes,
                         assetd_status *status) {
    size_t done = 0, copied;
    while ((*status = assetd_stream_read(stream, (char *)out + done * unit_bytes, count - done,
                                         &copied)) == ASSETD_PENDING) {
        done += copied;
        REQUIRE(is_readable(assetd_descriptor(client), 20000));
        assetd_pump(client, 0);
    }
    return done + copied;
}

static void require_next(assetd_stream *stream, size_t offset, size_t asked_bytes,
                         size_t size_bytes) {
    static char out[FILE_BYTES + 1];
    assetd_status status;
    REQUIRE(read_fully(stream, out, asked_bytes, 1, &status) == size_bytes && status == ASSETD_OK);
    REQUIRE(memcmp(out, (char *)words + offset, size_bytes) == 0);
}

#define FAST .bytes_per_s = 1 << 30

TEST_CASES(a_stream_gives_the_whole_file_through_a_restart, MOUNT_KINDS) {
    begin(_i);
    assetd_stream *stream = open_stream("long", (assetd_stream_options){FAST});
    assetd_stream_info info;
    ck_assert(await_start(stream, &info) == ASSETD_OK && info.length == FILE_BYTES);
    ck_assert(info.buffered >= 131072 && info.underruns == 0 && info.channels == 0);
    require_next(stream, 0, 1000001, 1000001);
    daemon_kill(&server);
    daemon_restart(&server);
    require_next(stream, 1000001, FILE_BYTES, FILE_BYTES - 1000001);
    require_next(stream, 0, 1, 0);
    ck_assert(assetd_stream_status(stream, &info) == ASSETD_OK && info.position == FILE_BYTES);
    ck_assert_uint_gt(info.underruns, 0);
    PUMP_UNTIL(client, daemon_number(&server, "leases") == 0);
    for (assetd_event event; assetd_next_event(client, &event);)
        ck_assert_int_eq(event.kind, ASSETD_EVENT_RECONNECTED);
    end();
}

TEST(a_stream_that_is_longer_than_the_cap_pushes_no_asset_out_of_the_cache) {
    begin(FOLDER);
    write_pattern("content/kept", 1, 300000);
    assetd_release(client, load_asset(client, "kept"));
    require_next(open_stream("long", (assetd_stream_options){FAST}), 0, FILE_BYTES, FILE_BYTES);
    ck_assert_int_gt(daemon_number(&server, "evictions"), 0);
    REQUIRE_TEXT(shell("assetctl why --json kept").out, "\"cached\"");
    end();
}

TEST(a_seek_refills_a_stream_that_nobody_reads) {
    begin(PACK);
    assetd_stream *stream =
        open_stream("long", (assetd_stream_options){.buffer_bytes = SMALL_BUFFER_BYTES, FAST});
    static const uint64_t places[] = {2000003, 5, FILE_BYTES - 3, UINT64_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        size_t at = MIN(places[i], FILE_BYTES),
               full_bytes = MIN(SMALL_BUFFER_BYTES, FILE_BYTES - at);
        assetd_stream_info info;
        REQUIRE(assetd_stream_seek(stream, places[i]) == ASSETD_OK);
        REQUIRE(assetd_stream_status(stream, NULL) == ASSETD_PENDING);
        PUMP_UNTIL(client,
                   assetd_stream_status(stream, &info) == ASSETD_OK && info.buffered == full_bytes);
        REQUIRE(info.position == at);
        require_next(stream, at, 10, MIN(10, FILE_BYTES - at));
    }
    assetd_stream_close(stream);
    end();
}

TEST_CASES(a_loop_of_any_length_joins_with_no_gap, 3) {
    static const uint64_t loops[][2] = {{16380, 16390}, {1001, 90000}, {FILE_BYTES - 50000, 0}};
    size_t start = loops[_i][0], stop = loops[_i][1] ? loops[_i][1] : FILE_BYTES;
    begin(FOLDER);
    assetd_stream *stream =
        open_stream("long", (assetd_stream_options){.loop = true,
                                                    .loop_start = start,
                                                    .loop_end = loops[_i][1],
                                                    .buffer_bytes = SMALL_BUFFER_BYTES,
                                                    FAST});
    assetd_stream_seek(stream, start - 1000);
    require_next(stream, start - 1000, 1000, 1000);
    for (size_t round = 0; round < 300000 / (stop - start); round++)
        require_next(stream, start, stop - start, stop - start);
    require_next(stream, start, 3, 3);
    assetd_stream_info info;
    ck_assert(assetd_stream_status(stream, &info) == ASSETD_OK && info.position == start + 3);
    /* The first range, up to six on the way in, and six that each round finds in the cache. */
    ck_assert_int_le(daemon_number(&server, "loads"), 13);
    end();
}

TEST(a_stream_that_cannot_start_says_why) {
    begin(FOLDER);
    assetd_stream *stream = open_stream("lung", (assetd_stream_options){0});
    REQUIRE_FAILURE(client, await_start(stream, NULL), ASSETD_NOT_FOUND, "lung");
    size_t copied;
    ck_assert_int_eq(assetd_stream_read(stream, &copied, 1, &copied), ASSETD_NOT_FOUND);
    write_text("content/lung", "here");
    REQUIRE(assetd_stream_seek(stream, 0) == ASSETD_OK);
    ck_assert_int_eq(await_start(stream, NULL), ASSETD_OK);

    stream = open_stream("long", (assetd_stream_options){.loop = true, .loop_start = FILE_BYTES});
    REQUIRE_FAILURE(client, await_start(stream, NULL), ASSETD_INVALID, "starts at 3149728");
    require_next(open_stream("empty", (assetd_stream_options){.loop = true}), 0, 5, 0);
    REQUIRE_FAILURE(
        client,
        assetd_stream_open(client, "long", &(assetd_stream_options){.buffer_bytes = 5}, &stream),
        ASSETD_INVALID, "from 16 KiB");
    ck_assert(!stream && assetd_stream_status(stream, NULL) == ASSETD_INVALID);
    end();
}

TEST_CASES(one_flipped_byte_in_an_ordinary_zip_fails_every_range_and_stream, 3) {
    write_content(FOLDER);
    /* Noise does not compress, so a flipped byte of it still decodes. */
    uint64_t seed = 1;
    for (size_t i = 0; i < WORDS / 8; i++)
        words[i] = (uint32_t)random_next(&seed);
    static const unsigned methods[] = {AS_STORED, AS_DEFLATE, AS_ZSTD};
    zip_write_one("a.zip", (zip_item){"long", .bytes = words, .size_bytes = sizeof words,
                                      .method = methods[_i]});
    size_t size_bytes;
    char *zip = read_file("a.zip", &size_bytes);
    zip[5000] ^= 1;
    write_file("a.zip", zip, size_bytes);
    serve(STORED_ZIP, "");
    assetd_stream *stream = open_stream("long", (assetd_stream_options){0});
    assetd_asset beside = assetd_acquire_range(client, "long", 2000000, 10, NULL);
    REQUIRE_FAILURE(client, status_of_range("long", 0, 9000), ASSETD_DAMAGED,
                    "a.zip: \"long\": is damaged");
    ck_assert_int_eq(assetd_wait(client, beside, -1), ASSETD_DAMAGED);
    ck_assert_int_eq(await_start(stream, NULL), ASSETD_DAMAGED);
    end();
}

/* The new file has the same size. A deflated zip is overwritten, and the others are replaced. */
TEST_CASES(a_stream_never_joins_two_versions_of_a_file, MOUNT_KINDS) {
    begin(_i);
    assetd_stream *stream =
        open_stream("long", (assetd_stream_options){.buffer_bytes = SMALL_BUFFER_BYTES, FAST});
    REQUIRE(await_start(stream, NULL) == ASSETD_OK);
    static char out[FILE_BYTES];
    memcpy(out, words, sizeof out);
    out[FILE_BYTES / 2] ^= 1;
    write_file("new", out, sizeof out);
    zip_write_one("new.zip", (zip_item){"long", .bytes = out, .size_bytes = sizeof out,
                                        .method = _i == DEFLATED_ZIP ? AS_DEFLATE : AS_STORED});
    must_run(_i == FOLDER         ? "mv new content/long"
             : _i == DEFLATED_ZIP ? "cp new.zip a.zip"
                                  : "mv new.zip a.zip");
    if (_i == STORED_ZIP || _i == PACK)
        daemon_reload(&server);
    assetd_status status;
    size_t size_bytes = read_fully(stream, out, sizeof out, 1, &status);
    ck_assert(status == ASSETD_IO && size_bytes > 0 && memcmp(out, words, size_bytes) == 0);
    REQUIRE_FAILURE(client, assetd_stream_status(stream, NULL), ASSETD_IO,
                    _i == DEFLATED_ZIP ? "overwritten" : "changed while");
    end();
}

TEST(any_allocation_may_fail_under_a_stream) {
    begin(FOLDER);
    for (uint64_t nth = 1;; nth++) {
        faults_arm(FAULT_ALLOCATION, nth);
        assetd_stream *stream;
        if (assetd_stream_open(client, "long", &(assetd_stream_options){FAST}, &stream) ==
            ASSETD_OK)
            require_next(stream, 0, 300000, 300000);
        assetd_stream_close(stream);
        if (!faults_disarm(FAULT_ALLOCATION))
            break;
    }
    end();
}

/* What a stream passes */

/* Whoever opens the file waits until this descriptor is closed. */
static int hold_up(const char *path) {
    signal(SIGIO, SIG_IGN);
    int file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(fcntl(file, F_SETLEASE, F_WRLCK) == 0);
    return file;
}

/* The song is in the client's own mount. Its next mount waits for a reload that cannot end, and
 * more messages than a socket holds wait behind that. The cap has no room for ranges that stay. */
TEST_CASES(a_stream_passes_a_mount_and_a_long_queue_but_its_first_range_does_not, 2) {
    write_content(FOLDER);
    write_text("game.conf", "[budget]\nload_ms = off\n");
    write_text("base/a", "a");
    write_text("mod/late", "late");
    server = daemon_start(CAP " --config game.conf --mount base --set content.client_root=.");
    assetd_options options = {.socket = server.socket, .mounts = (const char *[]){"content", NULL}};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    assetd_stream *song = open_stream("long", (assetd_stream_options){FAST});
    require_next(song, 0, 1000, 1000);
    if (_i) {
        daemon_kill(&server);
        daemon_restart(&server);
        await_event(client, ASSETD_EVENT_RECONNECTED);
        catch_up(client);
    }
    int config = hold_up("game.conf");
    kill(server.pid, SIGHUP);
    PUMP_UNTIL(NULL, fcntl(config, F_GETLEASE) != F_WRLCK);
    assetd_asset mount = assetd_mount(client, "mod");
    assetd_stream *late = open_stream("late", (assetd_stream_options){0});
    for (int i = 0; i < 5000; i++)
        assetd_acquire(client, "a", NULL);
    require_next(song, 1000, FILE_BYTES, FILE_BYTES - 1000);
    ck_assert_int_eq(assetd_view(client, mount, NULL, NULL), ASSETD_PENDING);
    ck_assert_int_eq(assetd_stream_status(late, NULL), ASSETD_PENDING);
    close(config);
    ck_assert_int_eq(await_start(late, NULL), ASSETD_OK);
    end();
}

/* What is waited for goes first, and here the budget leaves nothing for the rest. */
TEST(a_stream_keeps_up_while_its_client_waits_for_something_else) {
    write_content(FOLDER);
    write_text("content/slow", "slow");
    serve(FOLDER, STALLED);
    assetd_burst(client, true);
    assetd_stream *song = open_stream("long", (assetd_stream_options){FAST});
    REQUIRE(await_start(song, NULL) == ASSETD_OK);
    assetd_burst(client, false);
    int file = hold_up("content/slow");
    assetd_asset slow = assetd_acquire(client, "slow", NULL);
    static char out[FILE_BYTES];
    for (size_t done = 0, copied; done < FILE_BYTES; done += copied) {
        REQUIRE(assetd_wait(client, slow, 1) == ASSETD_PENDING);
        REQUIRE(assetd_stream_read(song, out + done, FILE_BYTES - done, &copied) <= ASSETD_PENDING);
    }
    ck_assert(memcmp(out, words, FILE_BYTES) == 0);
    close(file);
    end();
}

/* The daemon's manifest is gone by the time that the matches come back. */
TEST(matches_with_a_manifest_each_play_on_after_a_restart_and_the_base_is_read_once) {
    enum { MATCHES = 4 };
    write_content(FOLDER);
    write_text("m.json", "{\"version\": 1, \"prefabs\": {\"orc\": {\"needs\": [\"empty\"]}}}");
    serve(FOLDER, "--manifest m.json --set content.client_root=. --set memory.cap=8M");
    assetd_client *plain = client, *matches[MATCHES];
    assetd_stream *songs[MATCHES];
    for (size_t i = 0; i < MATCHES; i++) {
        const char *own[] = {format("%zu.json", i), NULL};
        write_text(*own, format("{\"version\": 1, \"prefabs\": {\"camp%zu\": "
                                "{\"children\": [{\"id\": \"a\", \"prefab\": \"orc\"}]}}}",
                                i));
        assetd_options options = {.socket = server.socket, .manifests = own, .keep_version = i % 2};
        REQUIRE(assetd_connect(&options, &matches[i]) == ASSETD_OK);
        client = matches[i];
        require_next(songs[i] = open_stream("long", (assetd_stream_options){FAST}), 0, 9, 9);
    }
    daemon_kill(&server);
    daemon_restart(&server);
    REQUIRE(unlink("m.json") == 0);
    for (size_t i = 0; i < MATCHES; i++) {
        client = matches[i];
        require_next(songs[i], 9, MIB, MIB);
        assetd_asset camp = assetd_acquire_blueprint(client, format("camp%zu", i), NULL);
        REQUIRE(assetd_wait(client, camp, -1) == ASSETD_OK);
        REQUIRE(assetd_member_find(client, camp, "empty", NULL) == ASSETD_OK);
        assetd_disconnect(client);
    }
    client = plain;
    end();
}

TEST(the_stream_socket_takes_nothing_but_streamed_ranges) {
    begin(FOLDER);
    raw_client *raw = raw_greet(server.socket);
    raw_send(raw, (message){.type = MESSAGE_WANT_STREAM_SOCKET}, NULL);
    static raw_client streams;
    for (message next = {0}; next.type != MESSAGE_STREAM_SOCKET;) {
        REQUIRE(is_readable(raw->socket, 20000));
        ssize_t size = packet_receive(raw->socket, streams.packet, &streams.socket);
        REQUIRE(message_read(streams.packet, (size_t)size, &(size_t){0}, &next, &(error){0}));
    }
    raw_send(&streams, (message){.type = MESSAGE_ACQUIRE, .acquire = {1, LEASE_MOUNT}}, "content");
    REQUIRE_TEXT(raw_expect(&streams, MESSAGE_ERROR).text, "only streamed ranges");
    close(streams.socket);
    raw_send(raw, (message){.type = MESSAGE_ACQUIRE, .acquire.id = 1}, "empty");
    raw_expect(raw, MESSAGE_READY);
    raw_close(raw);
    end();
}

/* Another thread */

enum { SEEKS = 60, SEEK_STEP_WORDS = 10000 };
static atomic_uint heard_word;

/* One read is always consecutive words, and only a seek makes a jump between two. */
static void *listen_to(void *stream) {
    for (uint32_t next = 0, out[250]; next < SEEKS * SEEK_STEP_WORDS; sched_yield()) {
        size_t copied;
        REQUIRE(assetd_stream_read(stream, out, sizeof out, &copied) <= ASSETD_PENDING);
        if (copied == 0)
            continue;
        REQUIRE(out[0] == next || out[0] % SEEK_STEP_WORDS == 0);
        REQUIRE(memcmp(out, &words[out[0]], copied) == 0);
        heard_word = next = out[0] + (uint32_t)copied / 4;
    }
    heard_word = UINT32_MAX;
    return NULL;
}

TEST(a_thread_reads_while_the_game_seeks) {
    begin(FOLDER);
    assetd_stream *stream = open_stream("long", (assetd_stream_options){.buffer_bytes = 16384});
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, listen_to, stream) == 0);
    for (uint32_t word = SEEK_STEP_WORDS; word <= SEEKS * SEEK_STEP_WORDS;
         word += SEEK_STEP_WORDS) {
        REQUIRE(assetd_stream_seek(stream, 4 * (uint64_t)word) == ASSETD_OK);
        for (; heard_word <= word; sched_yield())
            assetd_pump(client, 0);
    }
    pthread_join(thread, NULL);
    end();
}

/* The kernel kills the process at any call but exit. The sanitizers make calls of their own. */
static void forbid_system_calls(void) {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){COUNT_OF(rules), rules}) == 0);
#endif
}

TEST(a_read_makes_no_system_call_and_no_allocation) {
    begin(FOLDER);
    assetd_stream *stream = open_stream("long", (assetd_stream_options){0});
    REQUIRE(await_start(stream, NULL) == ASSETD_OK);
    pid_t child = fork();
    if (child == 0) {
        size_t copied;
        uint32_t out[1000];
        faults_arm(FAULT_ALLOCATION, 1);
        forbid_system_calls();
        while (assetd_stream_read(stream, out, sizeof out, &copied) == ASSETD_OK)
            continue;
        syscall(SYS_exit_group, faults_disarm(FAULT_ALLOCATION));
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    end();
}
