/* Reads every entry of each pack or directory just as the daemon would. */
#include "ctl/verify.h"

#include "ctl/show.h"
#include "files/origin.h"
#include "files/reader.h"
#include "files/stored_pixels.h"
#include "system/json.h"

#include <stdlib.h>
#include <string.h>

enum { ROOM_BYTES = 262144 };

typedef struct reading {
    reader *reader;
    void *room;
    entry last;
    verify_totals *totals;
    verify_reporter *report;
    void *user;
} reading;

/* Returns the bytes that it read. */
static long long read_through(reading *reading, const entry *entry, error *error) {
    long long size_bytes = 0;
    reader_result result = READER_MORE;
    reader_start(reading->reader, entry);
    for (size_t made_bytes; result == READER_MORE; size_bytes += (long long)made_bytes)
        result = reader_slice(reading->reader, reading->room, ROOM_BYTES, true, &made_bytes, error);
    reader_stop(reading->reader);
    if (result != READER_DONE)
        reading->report(reading->user, error->text);
    return size_bytes;
}

static bool read_entry(void *user, const entry *entry, error *error) {
    reading *reading = user;
    reading->totals->size_bytes += read_through(reading, entry, error);
    reading->totals->file_count++;
    reading->last = *entry;
    return true;
}

/* They are not listed, so any other entry of the pack leads to them. */
static void read_stored_pixels(reading *reading, error *error) {
    const origin *origin = reading->last.origin;
    for (size_t i = 0; origin && i < stored_pixels_count(origin); i++) {
        char path[sizeof(asset_path) + sizeof(pixels_name)] = {0};
        entry pixels;
        pixels_key_to_name(stored_pixels_at(&reading->last, i, &pixels),
                           path + origin->prefix_bytes);
        pixels.path = path;
        read_through(reading, &pixels, error);
    }
}

void verify_mount(const catalog *catalog, verify_totals *totals, verify_reporter *report,
                  void *user) {
    reading reading = {reader_create(), malloc(ROOM_BYTES), {0}, totals, report, user};
    error error;
    if (!reading.reader || !reading.room)
        report(user, "out of memory");
    else if (catalog_match(&(lookup){.catalog = catalog}, "**", false, read_entry, &reading,
                           &error))
        read_stored_pixels(&reading, &error);
    else
        report(user, error.text);
    reader_destroy(reading.reader);
    free(reading.room);
}

typedef struct check {
    verify_totals totals;
    long long problem_count;
    bool json;
    json_t *problems; /* with `json`; NULL once memory has run out */
} check;

static void report(void *user, const char *problem) {
    check *check = user;
    check->problem_count++;
    if (check->json)
        append_item(&check->problems, show_string(problem));
    else
        command_complain(COMMAND_FAILED, "%s", problem);
}

static void report_left_out(check *check, const char *lines) {
    for (size_t length; *lines; lines += length + 1) {
        char line[ERROR_TEXT_BYTES];
        length = strcspn(lines, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, lines);
        report(check, line);
    }
}

static void check_path(check *check, const char *path) {
    error error;
    catalog *catalog = catalog_create(NULL);
    if ((catalog ? catalog_mount(catalog, path, NULL, NULL, &error) : fail_no_memory(&error)) &&
        (catalog_mount_count(catalog) == 1 ||
         FAIL(&error, ASSETD_INVALID, "%s: has several matches; let the shell expand it", path))) {
        report_left_out(check, catalog_mount_info(catalog, 0).left_out);
        verify_mount(catalog, &check->totals, report, check);
    } else {
        report(check, error.text);
    }
    catalog_destroy(catalog);
}

static void print_summary(const check *check, const char *path) {
    if (check->problem_count == 0)
        printf("%s: ok, %s, %s\n", show_text(path).text,
               show_count(check->totals.file_count, "file").text,
               show_bytes(check->totals.size_bytes).text);
    else
        printf("%s: FAILED, %s\n", show_text(path).text,
               show_count(check->problem_count, "problem").text);
    fflush(stdout);
}

static json_t *describe(const check *check, const char *path) {
    return json_pack("{s:o, s:b, s:I, s:I, s:o}", "path", show_string(path), "ok",
                     check->problem_count == 0, "files", check->totals.file_count, "size_bytes",
                     check->totals.size_bytes, "problems", check->problems);
}

int command_verify(command *command) {
    bool json = command->json;
    json_t *packs = json ? json_array() : NULL;
    bool sound = true;
    for (char **path = command->operands; *path; path++) {
        check check = {.json = json, .problems = json ? json_array() : NULL};
        check_path(&check, *path);
        sound &= check.problem_count == 0;
        if (check.json)
            append_item(&packs, describe(&check, *path));
        else
            print_summary(&check, *path);
    }
    bool shown = !json || show_json(json_pack("{s:b, s:o}", "ok", sound, "packs", packs));
    return shown && sound ? COMMAND_DONE : COMMAND_FAILED;
}
