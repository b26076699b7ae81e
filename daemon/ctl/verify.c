/* Reads every entry of each pack or directory just as the daemon would. */
#include "ctl/verify.h"

#include "content/catalog.h"
#include "content/json.h"
#include "content/origin.h"
#include "content/reader.h"
#include "content/stored_pixels.h"
#include "ctl/show.h"

#include <stdlib.h>
#include <string.h>

enum { ROOM_BYTES = 262144 };

typedef struct check {
    reader *reader;
    void *room;
    long long file_count, size_bytes, problem_count;
    entry last;
    bool json;
    json_t *problems; /* with `json`; NULL once memory has run out */
} check;

static void report(check *check, const char *problem) {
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

/* Returns the bytes that it read. */
static long long read_through(check *check, const entry *entry, error *error) {
    long long size_bytes = 0;
    reader_result result = READER_MORE;
    reader_start(check->reader, entry);
    for (size_t made_bytes; result == READER_MORE; size_bytes += (long long)made_bytes)
        result = reader_slice(check->reader, check->room, ROOM_BYTES, true, &made_bytes, error);
    reader_stop(check->reader);
    if (result != READER_DONE)
        report(check, error->text);
    return size_bytes;
}

static bool check_entry(void *user, const entry *entry, error *error) {
    check *check = user;
    check->size_bytes += read_through(check, entry, error);
    check->file_count++;
    check->last = *entry;
    return true;
}

/* They are not listed, so any other entry of the pack leads to them. */
static void check_stored_pixels(check *check, error *error) {
    const origin *origin = check->last.origin;
    for (size_t i = 0; origin && i < stored_pixels_count(origin); i++) {
        char path[sizeof(asset_path) + sizeof(pixels_name)] = {0};
        entry pixels;
        pixels_key_to_name(stored_pixels_at(&check->last, i, &pixels), path + origin->prefix_bytes);
        pixels.path = path;
        read_through(check, &pixels, error);
    }
}

static void check_path(check *check, const char *path) {
    error error;
    catalog *catalog = catalog_create(NULL);
    bool done = catalog ? catalog_mount(catalog, path, NULL, NULL, &error) : fail_no_memory(&error);
    if (done) {
        report_left_out(check, catalog_mount_info(catalog, 0).left_out);
        done =
            catalog_match(&(lookup){.catalog = catalog}, "**", false, check_entry, check, &error);
    }
    if (done)
        check_stored_pixels(check, &error);
    else
        report(check, error.text);
    catalog_destroy(catalog);
}

static void print_summary(const check *check, const char *path) {
    if (check->problem_count == 0)
        printf("%s: ok, %s, %s\n", show_text(path).text, show_count(check->file_count, "file").text,
               show_bytes(check->size_bytes).text);
    else
        printf("%s: FAILED, %s\n", show_text(path).text,
               show_count(check->problem_count, "problem").text);
    fflush(stdout);
}

static json_t *describe(const check *check, const char *path) {
    return json_pack("{s:o, s:b, s:I, s:I, s:o}", "path", show_string(path), "ok",
                     check->problem_count == 0, "files", check->file_count, "size_bytes",
                     check->size_bytes, "problems", check->problems);
}

static bool check_all(const check *blank, int count, char **paths) {
    json_t *packs = blank->json ? json_array() : NULL;
    bool sound = true;
    for (int i = 0; i < count; i++) {
        check check = *blank;
        check.problems = check.json ? json_array() : NULL;
        check_path(&check, paths[i]);
        sound &= check.problem_count == 0;
        if (check.json)
            append_item(&packs, describe(&check, paths[i]));
        else
            print_summary(&check, paths[i]);
    }
    if (!blank->json)
        return sound;
    return show_json(json_pack("{s:b, s:o}", "ok", sound, "packs", packs)) && sound;
}

int command_verify(int argc, char **argv, bool json) {
    int count = 0;
    bool literal = false;
    for (int i = 0; i < argc; i++) {
        if (literal || argv[i][0] != '-')
            argv[count++] = argv[i];
        else if (strcmp(argv[i], "--") == 0)
            literal = true;
        else
            return command_complain(COMMAND_MISUSED, "verify has no option \"%s\"", argv[i]);
    }
    if (count == 0)
        return command_complain(COMMAND_MISUSED, "verify needs the path of a pack");
    check blank = {.reader = reader_create(), .room = malloc(ROOM_BYTES), .json = json};
    int status = COMMAND_FAILED;
    if (!blank.reader || !blank.room)
        command_complain(status, "out of memory");
    else if (check_all(&blank, count, argv))
        status = COMMAND_DONE;
    reader_destroy(blank.reader);
    free(blank.room);
    return status;
}
