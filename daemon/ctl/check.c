/* `assetctl check`: opens what a daemon with the same options would open, reads every file of its
 * mounts, and reports all that is wrong or odd. */
#include "ctl/command.h"
#include "ctl/show.h"
#include "ctl/verify.h"
#include "settings/settings.h"
#include "system/json.h"
#include "world/manifest.h"

#include <stdlib.h>
#include <string.h>

typedef struct check {
    buffer problems, warnings; /* a printable line each */
    verify_totals totals;
    size_t prefab_count, cell_count;
    bool strict;
} check;

static void add_problem(void *check, const char *problem) {
    buffer_printf(&((struct check *)check)->problems, "%s\n", problem);
}

/* Each mount is read alone, so that files which a later mount hides are read too. */
static void check_alone(check *check, const catalog *stack, const catalog_options *options,
                        const char *spec) {
    error error;
    catalog *alone = catalog_create(options);
    if (alone ? catalog_mount(alone, spec, &(mount_placing){.previous = stack}, NULL, &error)
              : fail_no_memory(&error)) {
        buffer_printf(&check->warnings, "%s", catalog_mount_info(alone, 0).left_out);
        verify_mount(alone, &check->totals, add_problem, check);
    } else {
        add_problem(check, error.text);
    }
    catalog_destroy(alone);
}

static void check_mount(check *check, catalog *stack, const catalog_options *options,
                        const char *spec) {
    error error;
    size_t before = catalog_mount_count(stack);
    if (!catalog_mount(stack, spec, NULL, NULL, &error))
        add_problem(check, error.text);
    for (size_t i = before; i < catalog_mount_count(stack); i++)
        check_alone(check, stack, options, catalog_mount_info(stack, i).spec);
}

static void check_content(check *check, const settings *settings) {
    catalog_options options = settings_catalog_options(settings);
    options.watched = false;
    catalog *catalog = catalog_create(&options);
    if (!catalog) {
        add_problem(check, "out of memory");
        return;
    }
    for (size_t i = 0; i < settings->mounts.count; i++)
        check_mount(check, catalog, &options, settings->mounts.items[i]);
    manifest *manifest =
        manifest_check((const char *const *)settings->manifests.items, settings->manifests.count,
                       catalog, &check->problems, &check->warnings);
    check->prefab_count = manifest ? manifest_prefab_count(manifest) : 0;
    check->cell_count = manifest ? manifest_cell_count(manifest) : 0;
    manifest_destroy(manifest);
    catalog_destroy(catalog);
}

/* Takes the buffer's lines apart. Returns NULL when out of memory. */
static json_t *list_lines(buffer *lines) {
    json_t *list = lines->failed ? NULL : json_array();
    for (char *line, *rest = lines->data; (line = strsep(&rest, "\n")) && *line;)
        append_item(&list, json_string(line));
    return list;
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
        printf("%s, %s, %s, %s", ok ? "ok" : "FAILED",
               show_count(check->totals.file_count, "file").text,
               show_count((long long)check->prefab_count, "prefab").text,
               show_count((long long)check->cell_count, "cell").text);
    printf(", %s\n", show_count((long long)json_array_size(warnings), "warning").text);
}

static int report(check *check, bool as_json) {
    bool ok = check->problems.size_bytes == 0 && !(check->strict && check->warnings.size_bytes > 0);
    json_t *all =
        json_pack("{s:b, s:I, s:I, s:I, s:I, s:o, s:o}", "ok", ok, "files",
                  check->totals.file_count, "size_bytes", check->totals.size_bytes, "prefabs",
                  whole(check->prefab_count), "cells", whole(check->cell_count), "problems",
                  list_lines(&check->problems), "warnings", list_lines(&check->warnings));
    if (!all)
        return command_complain(COMMAND_FAILED, "out of memory");
    if (as_json)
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
    check check = {.strict = command_option(command, "strict")};
    settings settings = {0};
    error error;
    if (settings_read(&settings, command->arguments, &error))
        check_content(&check, &settings);
    else
        add_problem(&check, error.text);
    int status = settings.wrong_usage ? command_complain(COMMAND_MISUSED, "%s", error.text)
                                      : report(&check, command->json);
    settings_free(&settings);
    buffer_free(&check.problems);
    buffer_free(&check.warnings);
    return status;
}
