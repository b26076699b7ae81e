/* `assetctl verify` reads every entry of each pack or directory just as the daemon would.
 * `assetctl check` does that for the mounts of a daemon with the same options, decodes their images
 * and sounds, opens its manifests too, and reports all that is wrong or odd. */
#include "base/array.h"
#include "ctl/show.h"
#include "files/origin.h"
#include "files/reader.h"
#include "files/stored_pixels.h"
#include "recipes/maker.h"
#include "settings/settings.h"
#include "system/json.h"
#include "world/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROOM_BYTES = 262144 };

typedef struct check {
    buffer problems, warnings; /* a printable line each */
    bool prints_at_once;       /* then problems are only counted, and not kept */
    long long printed_count, file_count, size_bytes;
    size_t prefab_count, cell_count;
    progress_bar bar;
    const settings *settings; /* NULL for `verify`, which decodes nothing */
} check;

static void add_problem(check *check, const char *problem) {
    check->printed_count += check->prints_at_once;
    show_clear_progress(&check->bar);
    if (check->prints_at_once)
        command_complain(COMMAND_FAILED, "%s", problem);
    else
        buffer_printf(&check->problems, "%s\n", problem);
}

static bool has_problems(const check *check) {
    return check->printed_count > 0 || check->problems.size_bytes > 0;
}

/* Returns NULL when out of memory. */
static json_t *list_lines(const buffer *lines) {
    json_t *list = lines->failed ? NULL : json_array();
    for (text_line line = {.rest = lines->data}; text_next_line(&line);)
        append_item(&list, json_stringn(line.start, (size_t)line.size_bytes));
    return list;
}

typedef struct reading {
    check *check;
    reader *reader;
    void *room;
    entry last;
} reading;

static bool read_through(reading *reading, const entry *entry, error *error) {
    check *check = reading->check;
    reader_result result = READER_MORE;
    reader_start(reading->reader, entry);
    for (size_t made_bytes; result == READER_MORE; check->size_bytes += (long long)made_bytes) {
        show_progress(&check->bar, (size_t)check->file_count, (uint64_t)check->size_bytes);
        result = reader_slice(reading->reader, reading->room, ROOM_BYTES, true, &made_bytes, error);
    }
    reader_stop(reading->reader);
    if (result != READER_DONE)
        add_problem(check, error->text);
    return result == READER_DONE;
}

/* The most that one request may hold. */
static uint64_t most_bytes(const settings *settings) {
    return MIN(settings->cap_bytes, settings->client_bytes ? settings->client_bytes : UINT64_MAX);
}

static void drop_piece(void *user, const void *bytes, size_t size_bytes) {
    (void)user, (void)bytes, (void)size_bytes;
}

/* A sound of any size can stream. */
static bool decodes(const check *check, blob_source *source, error *warning, error *error) {
    uint64_t most = source->recipe.form != FORM_SOUND ? most_bytes(check->settings) : UINT64_MAX;
    return make_now(source, NULL, NULL, NULL, error) &&
           (source->info.size_bytes <= most ||
            FAIL(error, ASSETD_LIMIT, "decodes to %" PRIu64 " bytes, and the most is %" PRIu64,
                 source->info.size_bytes, most)) &&
           make_now(source, drop_piece, NULL, warning, error);
}

/* It only warns, since a game may want just the file's bytes. */
static void check_decoding(check *check, blob_source *source) {
    error error, warning = {0};
    if (!decodes(check, source, &warning, &error))
        error_set(&warning, error.status, "warning: fails as %s %s: it %s",
                  source->recipe.form == FORM_IMAGE ? "an" : "a", form_name(source->recipe.form),
                  error.text);
    else if (warning.status)
        error_set(&warning, warning.status, "warning: loads only in part: it %s", warning.text);
    else
        return;
    entry_place_error(&source->entry, &warning);
    if (warning.status == ASSETD_NO_MEMORY)
        add_problem(check, warning.text);
    else
        buffer_printf(&check->warnings, "%s\n", warning.text);
}

static bool read_entry(void *user, const entry *entry, error *error) {
    static const delivery all = {.images = ASSETD_DELIVER_DECODED,
                                 .sounds = ASSETD_DELIVER_DECODED};
    reading *reading = user;
    blob_source source = {.entry = *entry};
    if (reading->check->settings)
        recipe_of_member(entry, all, &source.recipe);
    if (reading->check->settings && source.recipe.form == FORM_BYTES)
        recipe_of_member(entry, (delivery){.images = ASSETD_DELIVER_TEXTURES}, &source.recipe);
    if (read_through(reading, entry, error) && source.recipe.form != FORM_BYTES)
        check_decoding(reading->check, &source);
    reading->check->file_count++;
    reading->last = *entry;
    return true;
}

/* They are not listed or counted, so any other entry of the pack leads to them. */
static void read_stored_pixels(reading *reading, error *error) {
    const origin *origin = reading->last.origin;
    long long listed_bytes = reading->check->size_bytes;
    for (size_t i = 0; origin && i < stored_pixels_count(origin); i++) {
        char path[sizeof(asset_path) + sizeof(pixels_name)] = {0};
        entry pixels;
        pixels_key_to_name(stored_pixels_at(&reading->last, i, &pixels),
                           path + origin->prefix_bytes);
        pixels.path = path;
        read_through(reading, &pixels, error);
        reading->check->size_bytes = listed_bytes;
    }
}

static bool count_entry(void *user, const entry *entry, error *error) {
    (void)error;
    progress_bar *bar = user;
    bar->total_count++;
    bar->total_bytes += entry->size_bytes;
    return true;
}

/* A failure shows when the mount is read. */
static void count_mount(check *check, const catalog *catalog) {
    error error;
    catalog_match(&(lookup){.catalog = catalog}, "**", false, count_entry, &check->bar, &error);
}

/* Reads every entry of a catalog's one mount. */
static void read_mount(check *check, const catalog *catalog) {
    reading reading = {check, reader_create(), malloc(ROOM_BYTES), {0}};
    error error;
    if (!reading.reader || !reading.room)
        add_problem(check, "out of memory");
    else if (catalog_match(&(lookup){.catalog = catalog, .with_finder_files = true}, "**", false,
                           read_entry, &reading, &error))
        read_stored_pixels(&reading, &error);
    else
        add_problem(check, error.text);
    reader_destroy(reading.reader);
    free(reading.room);
}

static void verify_path(check *check, const char *path) {
    error error;
    catalog *catalog = catalog_create(NULL);
    if ((catalog ? catalog_mount(catalog, path, NULL, NULL, &error) : fail_no_memory(&error)) &&
        (catalog_mount_count(catalog) == 1 ||
         FAIL(&error, ASSETD_INVALID, "%s: has several matches; let the shell expand it", path))) {
        text_line line = {.rest = catalog_mount_info(catalog, 0).left_out};
        while (text_next_line(&line)) {
            error_set(&error, ASSETD_INVALID, "%.*s", line.size_bytes, line.start);
            add_problem(check, error.text);
        }
        count_mount(check, catalog);
        read_mount(check, catalog);
        show_clear_progress(&check->bar);
    } else {
        add_problem(check, error.text);
    }
    catalog_destroy(catalog);
}

static void print_summary(const check *check, const char *path) {
    if (!has_problems(check))
        printf("%s: ok, %s, %s\n", show_text(path).text, show_count(check->file_count, "file").text,
               show_bytes(check->size_bytes).text);
    else
        printf("%s: FAILED, %s\n", show_text(path).text,
               show_count(check->printed_count, "problem").text);
    fflush(stdout);
}

static json_t *describe(const check *check, const char *path) {
    return json_pack("{s:o, s:b, s:I, s:I, s:o}", "path", show_string(path), "ok",
                     !has_problems(check), "files", check->file_count, "size_bytes",
                     check->size_bytes, "problems", list_lines(&check->problems));
}

int command_verify(command *command) {
    bool json = command->json;
    json_t *packs = json ? json_array() : NULL;
    bool sound = true;
    for (char **path = command->operands; *path; path++) {
        check check = {.prints_at_once = !json, .bar.doing = "verifying"};
        verify_path(&check, *path);
        sound &= !has_problems(&check);
        if (json)
            append_item(&packs, describe(&check, *path));
        else
            print_summary(&check, *path);
        buffer_free(&check.problems);
    }
    bool shown = !json || show_json(json_pack("{s:b, s:o}", "ok", sound, "packs", packs));
    return shown && sound ? COMMAND_DONE : COMMAND_FAILED;
}

/* Each mount is read alone, so that files which a later mount hides are read too. */
static catalog *open_alone(check *check, const catalog *stack, const catalog_options *options,
                           const char *spec) {
    error error;
    catalog *alone = catalog_create(options);
    if (alone ? catalog_mount(alone, spec, &(mount_placing){.previous = stack}, NULL, &error)
              : fail_no_memory(&error)) {
        buffer_printf(&check->warnings, "%s", catalog_mount_info(alone, 0).left_out);
        count_mount(check, alone);
        return alone;
    }
    add_problem(check, error.text);
    catalog_destroy(alone);
    return NULL;
}

static void check_mounts(check *check, catalog *stack, const catalog_options *options) {
    error error;
    for (size_t i = 0; i < check->settings->mounts.count; i++)
        if (!catalog_mount(stack, check->settings->mounts.items[i], NULL, NULL, &error))
            add_problem(check, error.text);
    size_t count = catalog_mount_count(stack);
    catalog **alone = calloc(count + 1, sizeof(catalog *));
    if (!alone)
        add_problem(check, "out of memory");
    for (size_t i = 0; alone && i < count; i++)
        alone[i] = open_alone(check, stack, options, catalog_mount_info(stack, i).spec);
    for (size_t i = 0; alone && i < count; i++) {
        if (alone[i])
            read_mount(check, alone[i]);
        catalog_destroy(alone[i]);
    }
    free(alone);
    show_clear_progress(&check->bar);
}

static void check_content(check *check, const settings *settings) {
    catalog_options options = settings_catalog_options(settings);
    options.watched = false;
    catalog *catalog = catalog_create(&options);
    if (!catalog) {
        add_problem(check, "out of memory");
        return;
    }
    check->settings = settings;
    check_mounts(check, catalog, &options);
    manifest *manifest =
        manifest_check((const char *const *)settings->manifests.items, settings->manifests.count,
                       catalog, &check->problems, &check->warnings);
    if (manifest)
        manifest_check_sizes(manifest, catalog, most_bytes(settings), &check->warnings);
    check->prefab_count = manifest ? manifest->prefab_count : 0;
    check->cell_count = manifest ? manifest->cell_count : 0;
    manifest_destroy(manifest);
    catalog_destroy(catalog);
}

static void print_lines(const json_t *lines) {
    for (size_t i = 0; i < json_array_size(lines); i++)
        fprintf(stderr, "%s\n", json_string_value(json_array_get(lines, i)));
}

static void print_words(const check *check, bool ok, const json_t *problems,
                        const json_t *warnings) {
    print_lines(warnings);
    print_lines(problems);
    if (json_array_size(problems) > 0)
        printf("FAILED, %s", show_count((long long)json_array_size(problems), "problem").text);
    else
        printf("%s, %s, %s, %s", ok ? "ok" : "FAILED", show_count(check->file_count, "file").text,
               show_count((long long)check->prefab_count, "prefab").text,
               show_count((long long)check->cell_count, "cell").text);
    printf(", %s\n", show_count((long long)json_array_size(warnings), "warning").text);
}

static int report(const check *check, const command *command) {
    bool strict = command_option(command, "strict");
    bool ok = !has_problems(check) && !(strict && check->warnings.size_bytes > 0);
    json_t *all = json_pack(
        "{s:b, s:I, s:I, s:I, s:I, s:o, s:o}", "ok", ok, "files", check->file_count, "size_bytes",
        check->size_bytes, "prefabs", whole(check->prefab_count), "cells", whole(check->cell_count),
        "problems", list_lines(&check->problems), "warnings", list_lines(&check->warnings));
    if (!all)
        return command_complain(COMMAND_FAILED, "out of memory");
    if (command->json)
        return show_json(all) && ok ? COMMAND_DONE : COMMAND_FAILED;
    print_words(check, ok, json_object_get(all, "problems"), json_object_get(all, "warnings"));
    json_decref(all);
    return ok ? COMMAND_DONE : COMMAND_FAILED;
}

static bool has_daemon_option(const command *command) {
    for (const struct option *at = (struct option[]){SETTINGS_OPTIONS, {0}}; at->name; at++)
        if (command_option(command, at->name))
            return true;
    return false;
}

int command_check_content(command *command) {
    if (!has_daemon_option(command))
        return command_complain(COMMAND_MISUSED,
                                "check needs the daemon's options, such as --config FILE");
    check check = {.bar.doing = "checking"};
    settings settings = {0};
    error error;
    if (settings_read(&settings, command->arguments, &error))
        check_content(&check, &settings);
    else
        add_problem(&check, error.text);
    int status = settings.wrong_usage ? command_complain(COMMAND_MISUSED, "%s", error.text)
                                      : report(&check, command);
    settings_free(&settings);
    buffer_free(&check.problems);
    buffer_free(&check.warnings);
    return status;
}
