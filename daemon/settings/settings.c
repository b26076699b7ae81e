#include "settings/settings.h"

#include "base/array.h"
#include "base/buffer.h"
#include "settings/settings_table.h"
#include "system/process.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_AUTOMATIC_WORKERS = 4 };

#define NOT_SET UINT64_MAX

/* Options that stand for a setting. */
static const struct {
    const char *option, *setting;
} shorthands[] = {
    {"socket", "server.socket"}, {"mount", "content.mount"}, {"manifest", "content.manifest"}};

static const char usage[] =
    "Usage: assetd [--config FILE] [--socket PATH] [--mount PATH]... [--manifest FILE]...\n"
    "              [--set SECTION.KEY=VALUE]...\n"
    "\n"
    "Streams a game's assets into shared memory, within a cap and per-tick budgets.\n"
    "\n"
    "  --config FILE     read settings from an INI file; the other options go over it\n"
    "  --socket PATH     listen here (default: $ASSETD_SOCKET)\n"
    "  --mount PATH      serve a directory or zip, as PATH or PATH::PREFIX; later ones win\n"
    "  --manifest FILE   add a JSON manifest, a Tiled map or a Tiled world\n"
    "  --set NAME=VALUE  change one of the settings below\n"
    "  --help, --version\n"
    "\n"
    "Settings:\n";

static bool write_answer(settings *settings, bool is_help, error *error) {
    buffer text = {0};
    buffer_printf(&text, "%s", is_help ? usage : "assetd " ASSETD_VERSION "\n");
    for (size_t i = 0; is_help && i < SETTING_TOTAL; i++) {
        const setting *setting = &setting_table[i];
        char range[SETTING_RANGE_BYTES];
        buffer_printf(&text, "  %s%s%s (%s)\n      %s\n", setting->name,
                      setting->initial ? " = " : "", setting->initial ? setting->initial : "",
                      setting_range(setting, range), setting->summary);
    }
    if (text.failed) {
        buffer_free(&text);
        return fail_no_memory(error);
    }
    settings->answer = text.data;
    return true;
}

static bool apply_named(settings *settings, const char *name, const char *value, error *error) {
    const setting *setting = setting_find(name, error);
    return setting && setting_apply(setting, settings, value, "", error);
}

static bool apply_assignment(settings *settings, const char *assignment, error *error) {
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return FAIL(error, ASSETD_INVALID, "write SECTION.KEY=VALUE, such as memory.cap=256M");
    char name[128];
    int name_bytes = (int)(equals - assignment);
    while (name_bytes > 0 && assignment[name_bytes - 1] == ' ')
        name_bytes--;
    snprintf(name, sizeof name, "%.*s", name_bytes, assignment);
    return apply_named(settings, name, equals + 1 + strspn(equals + 1, " "), error);
}

static bool apply_option(settings *settings, const arguments *at, error *error) {
    for (size_t i = 0; i < COUNT_OF(shorthands); i++)
        if (strcmp(at->name, shorthands[i].option) == 0)
            return apply_named(settings, shorthands[i].setting, at->value, error);
    return strcmp(at->name, "set") != 0 || apply_assignment(settings, at->value, error);
}

/* Chosen once, so that a reload after the affinity has changed does not ask for a restart. */
static uint64_t automatic_workers(void) {
    static uint64_t workers;
    if (!workers) {
        cpu_set_t allowed;
        long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : sysconf(_SC_NPROCESSORS_ONLN);
        uint64_t quota = cpu_quota_cores("/proc/self"),
                 half = MIN((uint64_t)MAX(cores, 1), quota) / 2;
        workers = half < 1 ? 1 : MIN(half, MOST_AUTOMATIC_WORKERS);
    }
    return workers;
}

static void lower_default(uint64_t *bytes, uint64_t default_bytes, uint64_t most_bytes) {
    if (*bytes == NOT_SET)
        *bytes = MIN(default_bytes, MAX(most_bytes >> 20, 1) << 20);
}

/* The cgroup must hold two arenas, since games keep a dead daemon's. Of the last fifth, half is for
 * the counted heap, and half for the cache's records and all that is not counted. A private daemon
 * has one game, and leaves it half of the cgroup. A cap that was set too high is seldom reached, so
 * it does not take the last of the heap. */
static void fit_memory(settings *own, const settings *defaults) {
    uint64_t all_bytes = own->cgroup_bytes;
    lower_default(&own->cap_bytes, defaults->cap_bytes, all_bytes / 5 * 2);
    uint64_t rest_bytes = all_bytes - MIN(own->cap_bytes, all_bytes / 4 * 3);
    uint64_t heap_bytes = rest_bytes / (own->is_private ? 12 : 6);
    lower_default(&own->heap_bytes, defaults->heap_bytes, heap_bytes);
    heap_bytes = own->heap_bytes ? MAX(own->heap_bytes, heap_bytes) : UINT64_MAX;
    lower_default(&own->client_heap_bytes, defaults->client_heap_bytes,
                  heap_bytes / (own->is_private ? 1 : 2));
}

/* It becomes absolute, since `assetctl cache` goes where the status says. systemd separates a
 * unit's cache directories by colons. A game's service has its own, which suits its private daemon
 * too. */
static bool find_cache_folder(settings *settings, error *error) {
    static const char *const places[][2] = {
        {"CACHE_DIRECTORY", ""}, {"XDG_CACHE_HOME", "/assetd"}, {"HOME", "/.cache/assetd"}};
    char here[PATH_MAX], *given = settings->cache_folder;
    buffer path = {0};
    if (given && *given != '/' && getcwd(here, sizeof here))
        buffer_printf(&path, "%s/%s", here, given);
    for (size_t i = 0; i < COUNT_OF(places) && !given && !path.data; i++) {
        const char *top = getenv(places[i][0]);
        if (top && *top == '/')
            buffer_printf(&path, "%.*s%s", (int)strcspn(top, i ? "" : ":"), top, places[i][1]);
    }
    if (path.data) {
        free(given);
        settings->cache_folder = path.data;
    }
    return !path.failed || fail_no_memory(error);
}

bool settings_read_within(settings *settings, arguments arguments, uint64_t cgroup_bytes,
                          error *error) {
    const char *config = NULL;
    for (struct arguments at = arguments; arguments_next(&at);) {
        if (strcmp(at.name, "config") != 0)
            continue;
        settings->wrong_usage = config != NULL;
        if (settings->wrong_usage)
            return FAIL(error, ASSETD_INVALID, "give --config only once");
        config = at.value;
    }
    for (const setting *at = setting_table; at < setting_table + SETTING_TOTAL; at++)
        if (at->initial && !setting_apply(at, settings, at->initial, "", error))
            return false;
    struct settings defaults = *settings;
    settings->cap_bytes = settings->heap_bytes = settings->client_heap_bytes = NOT_SET;
    if (config && !settings_file_read(settings, config, error))
        return false;
    for (struct arguments at = arguments; arguments_next(&at);)
        if (!apply_option(settings, &at, error))
            return FAIL(error, error->status, "--%s %.200s: %s", at.name, at.value, error->text);
    if (settings->workers == 0)
        settings->workers = automatic_workers();
    settings->cgroup_bytes = cgroup_bytes;
    fit_memory(settings, &defaults);
    return find_cache_folder(settings, error);
}

/* The limit is read once, so that a reload after it has changed does not ask for a restart. */
bool settings_read(settings *settings, arguments arguments, error *error) {
    static uint64_t cgroup_bytes;
    if (!cgroup_bytes)
        cgroup_bytes = memory_limit_bytes("/proc/self");
    return settings_read_within(settings, arguments, cgroup_bytes, error);
}

static bool check_form(arguments at, error *error) {
    while (arguments_next(&at)) {
        if (at.kind == ARGUMENT_OPERAND)
            return FAIL(error, ASSETD_INVALID,
                        "\"%s\" is not an option; to serve it, put --mount before it", at.value);
        if (!arguments_check(&at, "assetd", error))
            return false;
    }
    return true;
}

bool settings_load(settings *settings, int argc, char *const *argv, error *error) {
    arguments arguments = {OPTIONS(VALUED("socket"), SETTINGS_OPTIONS), argc, .argv = argv};
    *settings = (struct settings){.is_private = arguments_find(arguments, "private"),
                                  .wrong_usage = !check_form(arguments, error)};
    if (settings->wrong_usage)
        return false;
    bool is_help = arguments_find(arguments, "help");
    return is_help || arguments_find(arguments, "version")
               ? write_answer(settings, is_help, error)
               : settings_read(settings, arguments, error);
}

static void free_list(settings_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

void settings_free(settings *settings) {
    free_list(&settings->mounts);
    free_list(&settings->manifests);
    free_list(&settings->client_roots);
    free(settings->cache_folder);
    free(settings->code_page);
    free(settings->socket);
    free(settings->group);
    free((void *)settings->answer);
    *settings =
        (struct settings){.is_private = settings->is_private, .wrong_usage = settings->wrong_usage};
}

catalog_options settings_catalog_options(const settings *settings) {
    catalog_options options = {.ignore_case = settings->ignore_case,
                               .follow_links = settings->follow_links,
                               .watched = settings->watch};
    snprintf(options.code_page, sizeof options.code_page, "%s", settings->code_page);
    return options;
}

const char *settings_needing_restart(const settings *running, const settings *wanted) {
    for (const setting *at = setting_table; at < setting_table + SETTING_TOTAL; at++)
        if (at->needs_restart && setting_differs(at, running, wanted))
            return at->name;
    return NULL;
}
