/* Seeded play: files are rewritten, replaced and damaged, and the daemon reloads and restarts,
 * while clients read in every way. Each result is an error or one whole version that is not too
 * old.
 *
 * FIRST_SEED=9 SEEDS=300 chooses other seeds. */
#include "assetd_physfs.h"
#include "assetd_stream.h"
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/zips.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { LOOSE_FILES = 3, FILES = 6, STEPS = 150, MOST_VERSIONS = 64, READINGS = 6, QUICK_SEEDS = 4 };
enum { CLIENTS = 3, KEEPER = 2 }; /* the first is the one under PhysicsFS */
enum { SMALL_BYTES = 40 * KIB, LARGE_BYTES = 2200 * KIB, PIECE_BYTES = 600 * KIB };

typedef struct file {
    const char *path;
    buffer versions[MOST_VERSIONS];
    size_t newest, oldest; /* that a new call may give */
} file;

typedef enum way { WHOLE, RANGE, STREAM, PHYSFS, WAYS } way;

typedef struct reading {
    file *file; /* NULL while it is not in use */
    way way;
    assetd_client *client;
    uint64_t possible; /* a bit for each version that it may be of */
    bool may_fail;
    size_t at;
    assetd_asset asset;
    assetd_stream *stream;
    PHYSFS_File *opened;
} reading;

static struct {
    uint64_t seed, random;
    bool is_watched, has_large_files;
    bool is_zip_damaged, may_zip_fail; /* the zip on disk, and the one that is mounted */
    bool was_zip_touched;
    test_daemon daemon;
    assetd_client *clients[CLIENTS];
    assetd_physfs physfs;
    file files[FILES];
    reading readings[READINGS];
} play;

#define EXPECT(condition, reading, cause)                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : test_fail(__FILE__, __LINE__, "seed %lu: \"%s\", in way %d at %zu: %s", play.seed,      \
                     (reading)->file->path, (reading)->way, (reading)->at, cause))

static size_t below(size_t limit) {
    return (size_t)(random_next(&play.random) % limit);
}

static bool is_loose(const file *file) {
    return file < play.files + LOOSE_FILES;
}

/* Changing the content */

/* Most versions of a file have one size, so that the size does not give them away. */
static void add_version(file *file) {
    bool is_large = play.has_large_files && (file - play.files) % LOOSE_FILES == 0;
    size_t size_bytes = (is_large ? LARGE_BYTES : SMALL_BYTES) + (below(3) ? 0 : below(999));
    file->newest += file->versions[0].data != NULL;
    buffer *made = &file->versions[file->newest];
    *made = (buffer){.data = malloc(size_bytes), .size_bytes = size_bytes};
    fill_pattern(made->data, random_next(&play.random), size_bytes);
    if (is_loose(file))
        file->oldest = file->newest;
}

static void write_zip(const char *path) {
    static const unsigned methods[] = {AS_STORED, AS_DEFLATE, AS_ZSTD};
    zip_builder zip = {0};
    for (size_t i = LOOSE_FILES; i < FILES; i++) {
        const buffer *newest = &play.files[i].versions[play.files[i].newest];
        zip_add(&zip,
                (zip_item){play.files[i].path, .bytes = newest->data,
                           .size_bytes = newest->size_bytes, .method = methods[i - LOOSE_FILES]});
    }
    if (play.is_zip_damaged)
        zip.body.data[below(zip.body.size_bytes)] ^= 1;
    zip_write(&zip, path);
}

static void write_loose(const file *file, const char *path) {
    write_file(path, file->versions[file->newest].data, file->versions[file->newest].size_bytes);
}

static void allow_failures(void) {
    for (size_t i = 0; i < READINGS; i++)
        play.readings[i].may_fail = true;
}

/* A file that is half written is a version too, so the daemon stands still during a write in place.
 */
static void change(file *file) {
    const char *path = is_loose(file) ? format("loose/%s", file->path) : "base.zip";
    bool is_in_place = below(is_loose(file) ? 2 : 4) == 0;
    add_version(file);
    if (is_in_place)
        daemon_suspend(play.daemon.pid);
    if (is_loose(file)) {
        write_loose(file, is_in_place ? path : "next");
    } else {
        play.is_zip_damaged = below(3) == 0;
        play.may_zip_fail |= is_in_place || play.is_zip_damaged;
        play.was_zip_touched = true;
        write_zip(is_in_place ? path : "next");
    }
    REQUIRE((is_in_place ? kill(play.daemon.pid, SIGCONT) : rename("next", path)) == 0);
    allow_failures();
}

static void note_mounted(void) {
    for (size_t i = LOOSE_FILES; i < FILES; i++)
        play.files[i].oldest = play.files[i].newest;
    play.may_zip_fail = play.is_zip_damaged;
    allow_failures();
}

/* A watch counts as a reload too, so with one the count does not tell when this one is over. */
static void reload(void) {
    int64_t before = daemon_number(&play.daemon, "reloads");
    REQUIRE(kill(play.daemon.pid, SIGHUP) == 0);
    PUMP_UNTIL(NULL, daemon_number(&play.daemon, "reloads") > before);
    if (!play.is_watched)
        note_mounted();
}

static void restart(void) {
    daemon_kill(&play.daemon);
    daemon_restart(&play.daemon);
    for (size_t i = 0; i < CLIENTS; i++)
        assetd_pump(play.clients[i], 100);
    for (size_t i = 0; i < CLIENTS; i++)
        await_event(play.clients[i], ASSETD_EVENT_RECONNECTED);
    note_mounted();
}

/* Reading */

static void check_bytes(reading *reading, const void *bytes, size_t size_bytes, bool is_end) {
    size_t end = reading->at + size_bytes;
    for (size_t i = 0; i < MOST_VERSIONS; i++) {
        const buffer *version = &reading->file->versions[i];
        if (!version->data || (is_end ? version->size_bytes != end : version->size_bytes < end) ||
            memcmp(version->data + reading->at, bytes, size_bytes) != 0)
            reading->possible &= ~(UINT64_C(1) << i);
    }
    EXPECT(reading->possible, reading, "the bytes are of no version that it may have");
    reading->at = end;
}

static void end_reading(reading *reading) {
    if (reading->asset.id)
        assetd_release(reading->client, reading->asset);
    assetd_stream_close(reading->stream);
    REQUIRE(!reading->opened || PHYSFS_close(reading->opened));
    *reading = (struct reading){0};
}

static void fail_reading(reading *reading) {
    EXPECT(reading->may_fail, reading, assetd_last_error(reading->client));
    end_reading(reading);
}

static void begin_reading(reading *reading) {
    file *file = &play.files[below(FILES)];
    way way = (enum way)below(reading == play.readings ? WAYS : PHYSFS);
    way = reading == play.readings && below(2) ? PHYSFS : way;
    size_t index = way == PHYSFS ? 0 : 1 + below(2);
    bool is_large = file->versions[0].size_bytes >= LARGE_BYTES;
    bool may_be_lost = is_loose(file) ? file->newest > 0 : play.was_zip_touched;
    *reading = (struct reading){
        .file = file,
        .way = way == WHOLE && is_large ? RANGE : way,
        .client = play.clients[index],
        .possible = index == KEEPER ? 1 : UINT64_MAX << file->oldest,
        .may_fail = index == KEEPER
                        ? may_be_lost
                        : !is_loose(file) &&
                              (play.may_zip_fail || (play.is_watched && play.was_zip_touched))};
    assetd_stream_options options = {.buffer_bytes = is_large ? 256 * KIB : 16 * KIB};
    if (reading->way == WHOLE)
        reading->asset = assetd_acquire(reading->client, file->path, NULL);
    else if (reading->way == RANGE)
        reading->asset = assetd_acquire_range(reading->client, file->path,
                                              reading->at = below(2) * 9999, 20 * KIB, NULL);
    else if (reading->way == STREAM)
        REQUIRE(!assetd_stream_open(reading->client, file->path, &options, &reading->stream));
    else if (!(reading->opened = PHYSFS_openRead(file->path)))
        fail_reading(reading);
    assetd_pump(play.clients[index], 100);
}

/* A request stays held for a while, so that others can be answered from it. */
static void read_view(reading *reading) {
    const void *data;
    size_t size_bytes, at = reading->at;
    if (assetd_wait(reading->client, reading->asset, -1) ||
        assetd_view(reading->client, reading->asset, &data, &size_bytes)) {
        fail_reading(reading);
        return;
    }
    check_bytes(reading, data, size_bytes, reading->way == WHOLE || size_bytes < 20 * KIB);
    reading->at = at;
    if (below(4) == 0)
        end_reading(reading);
}

static void read_on(reading *reading) {
    static char bytes[PIECE_BYTES];
    size_t wanted = 1 + below(MIN(reading->file->versions[0].size_bytes / 2, sizeof bytes));
    size_t count = 0;
    bool has_failed, is_end;
    if (reading->stream) {
        assetd_status status = ASSETD_PENDING;
        for (size_t more; status == ASSETD_PENDING; count += more) {
            assetd_pump(reading->client, 1000);
            status = assetd_stream_read(reading->stream, bytes + count, wanted - count, &more);
            if (status == ASSETD_PENDING && more == 0)
                usleep(100);
        }
        has_failed = status != ASSETD_OK && assetd_stream_status(reading->stream, NULL);
        is_end = !has_failed && count < wanted;
    } else {
        PHYSFS_sint64 got = PHYSFS_readBytes(reading->opened, bytes, wanted);
        count = (size_t)MAX(got, 0);
        is_end = got >= 0 && PHYSFS_eof(reading->opened);
        has_failed = !is_end && count < wanted;
    }
    check_bytes(reading, bytes, count, is_end);
    if (has_failed)
        fail_reading(reading);
    else if (is_end)
        end_reading(reading);
}

static void step(void) {
    size_t choice = below(100);
    reading *reading = &play.readings[below(3) ? below(READINGS) : 0];
    file *file = &play.files[below(FILES)];
    if (choice < 12 && file->newest + 1 < MOST_VERSIONS)
        change(file);
    else if (choice == 12 || choice == 13)
        reload();
    else if (choice == 14)
        restart();
    else if (!reading->file)
        begin_reading(reading);
    else
        (reading->asset.id ? read_view : read_on)(reading);
}

/* The quota makes PhysicsFS read a large file in windows. */
static void set_up(uint64_t seed) {
    memset(&play, 0, sizeof play);
    play.random = play.seed = seed;
    play.is_watched = seed & 1;
    play.has_large_files = seed & 2;
    for (size_t i = 0; i < FILES; i++) {
        play.files[i].path = format("%zu", i);
        add_version(&play.files[i]);
        if (i < LOOSE_FILES)
            write_loose(&play.files[i], format("loose/%zu", i));
    }
    write_zip("base.zip");
    write_text("m.json", "{\"version\": 1, \"load_lists\": {\"small\": [\"1\", \"2\", \"4\"]}}");
    play.daemon = daemon_start(
        "--manifest m.json --mount loose --mount base.zip --set limits.client_bytes=2M --set "
        "budget.load_ms=10 --set content.watch=%s",
        play.is_watched ? "on" : "off");
    for (size_t i = 0; i < CLIENTS; i++)
        REQUIRE(!assetd_connect(&(assetd_options){.keep_version = i == KEEPER}, &play.clients[i]));
    for (size_t i = 0; i < CLIENTS; i++)
        REQUIRE(assetd_acquire_load_list(play.clients[i], "small", NULL).id);
    assetd_physfs_init(&play.physfs, play.clients[0]);
    REQUIRE(PHYSFS_init(NULL) && assetd_physfs_mount(&play.physfs, "", "served", NULL, 1));
}

static void tear_down(void) {
    for (size_t i = 0; i < READINGS; i++)
        end_reading(&play.readings[i]);
    REQUIRE(PHYSFS_deinit());
    for (size_t i = 0; i < CLIENTS; i++)
        assetd_disconnect(play.clients[i]);
    daemon_stop(&play.daemon);
    for (size_t i = 0; i < FILES; i++)
        for (size_t j = 0; j < MOST_VERSIONS; j++)
            free(play.files[i].versions[j].data);
}

static uint64_t number_in(const char *variable, uint64_t otherwise) {
    return getenv(variable) ? strtoull(getenv(variable), NULL, 10) : otherwise;
}

TEST_CASES(each_result_is_an_error_or_one_version_that_is_not_too_old,
           number_in("SEEDS", QUICK_SEEDS)) {
    enter_scratch();
    set_up(number_in("FIRST_SEED", 1) + (uint64_t)_i);
    for (int i = 0; i < STEPS; i++)
        step();
    tear_down();
}
