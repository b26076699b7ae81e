#include "support/mounts.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>
#include <unistd.h>

void must_run(const char *commands) {
    shell_result result = shell("set -e; %s", commands);
    if (result.status != 0)
        test_fail(__FILE__, __LINE__, "%s: %s%s", commands, result.out, result.err);
}

void wait_for_clock_step(void) {
    for (uint64_t now_ns = stopwatch_read(CLOCK_REALTIME);
         stopwatch_read(CLOCK_REALTIME_COARSE) <= now_ns;)
        usleep(500);
}

catalog *keep_catalog(catalog *catalog) {
    static struct catalog *volatile kept[64];
    static size_t count;
    REQUIRE(catalog && count < COUNT_OF(kept));
    return kept[count++] = catalog;
}

catalog *mounted(catalog_options options, const char *specs) {
    catalog *catalog = keep_catalog(catalog_create(&options));
    error error;
    for (char *spec, *rest = format("%s", specs); (spec = strsep(&rest, " "));)
        if (*spec && !catalog_mount(catalog, spec, NULL, NULL, &error))
            test_fail(__FILE__, __LINE__, "%s", error.text);
    return catalog;
}

bool read_in_slices(reader *reader, const entry *entry, size_t room_bytes, buffer *bytes,
                    error *error) {
    reader_start(reader, entry);
    reader_result result = READER_MORE;
    bool fetched = false;
    for (uint64_t left_bytes = entry->size_bytes; result == READER_MORE;) {
        size_t size_bytes = MIN(room_bytes, left_bytes), made_bytes = 0;
        char *room = malloc(MAX(size_bytes, 1));
        result = room ? reader_slice(reader, room, room_bytes, fetched, &made_bytes, error)
                      : READER_FAILED;
        REQUIRE(made_bytes <= size_bytes);
        left_bytes -= made_bytes;
        REQUIRE(result != READER_DONE || left_bytes == 0);
        if (!room || (result != READER_FAILED && !buffer_add(bytes, room, made_bytes))) {
            fail_no_memory(error);
            result = READER_FAILED;
        }
        free(room);
        fetched = result == READER_BLOCKED;
        if (fetched) {
            reader_fetch(reader);
            result = READER_MORE;
        }
    }
    reader_stop(reader);
    return result == READER_DONE;
}

bool read_range_in_slices(range_pool *pool, const entry *entry, uint64_t offset, size_t size_bytes,
                          range_check when, size_t room_bytes, buffer *bytes, size_t *work_bytes,
                          error *error) {
    range_reader *reader = range_reader_open(pool, entry, offset, size_bytes, when);
    char *room = malloc(room_bytes);
    reader_result result = READER_MORE;
    fail_no_memory(error);
    for (*work_bytes = 0; reader && room && result != READER_DONE && result != READER_FAILED;) {
        size_t made_bytes, worked_bytes;
        result = range_reader_slice(reader, room, room_bytes, result == READER_BLOCKED, &made_bytes,
                                    &worked_bytes, error);
        *work_bytes += worked_bytes;
        if (!buffer_add(bytes, room, made_bytes))
            result = READER_FAILED;
        if (result == READER_BLOCKED)
            range_reader_fetch(reader);
    }
    free(room);
    range_reader_close(reader);
    REQUIRE(result != READER_DONE || bytes->size_bytes == size_bytes);
    return result == READER_DONE;
}

static const char *finish(buffer *text, bool done, const error *error) {
    const char *result = done ? format("%s", text->data ? text->data : "")
                              : format("%d: %s", error->status, error->text);
    buffer_free(text);
    return result;
}

const char *served(catalog *catalog, const char *path) {
    entry entry;
    error error;
    buffer text = {0};
    reader *reader = reader_create();
    REQUIRE(reader);
    lookup lookup = {.catalog = catalog};
    bool done = catalog_find(&lookup, path, &entry, &error) &&
                read_in_slices(reader, &entry, 262144, &text, &error);
    reader_destroy(reader);
    return finish(&text, done, &error);
}

static bool add_path(void *text, const entry *entry, error *error) {
    return buffer_printf(text, "%s%s ", entry->path, entry->origin ? "" : "/") ||
           fail_no_memory(error);
}

const char *listed(catalog *catalog, const char *pattern, bool with_folders) {
    error error;
    buffer text = {0};
    return finish(&text,
                  catalog_match(LOOKUP(catalog), pattern, with_folders, add_path, &text, &error),
                  &error);
}
