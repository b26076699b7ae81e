#include "settings/settings.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "settings/settings_file.h"
#include "settings/settings_table.h"
#include "system/cpu_quota.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_AUTOMATIC_WORKERS = 4 };

typedef enum option_kind {
    OPTION_CONFIG,
    OPTION_SHORTHAND,
    OPTION_SET,
    OPTION_PRIVATE, /* this and the rest take no value */
    OPTION_HELP,
    OPTION_VERSION
} option_kind;

typedef struct option {
    const char *name;
    option_kind kind;
    const char *setting; /* a shorthand's */
} option;

static const option options[] = {
    {"--config", OPTION_CONFIG, NULL},
    {"--socket", OPTION_SHORTHAND, "server.socket"},
    {"--mount", OPTION_SHORTHAND, "content.mount"},
    {"--manifest", OPTION_SHORTHAND, "content.manifest"},
    {"--set", OPTION_SET, NULL},
    {"--private", OPTION_PRIVATE, NULL},
    {"--help", OPTION_HELP, NULL},
    {"-h", OPTION_HELP, NULL},
    {"--version", OPTION_VERSION, NULL},
};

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

/* Reads the option at `*index`, as NAME VALUE or NAME=VALUE, and moves past it. */
static const option *take_option(int argc, char *const *argv, int *index, const char **value,
                                 error *error) {
    const char *word = argv[(*index)++];
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    near_match match = {.wanted = name};
    for (const option *option = options; option < options + COUNT_OF(options); option++) {
        near_match_offer(&match, option->name);
        if (strcmp(option->kind < OPTION_PRIVATE ? name : word, option->name) != 0)
            continue;
        *value = "";
        if (option->kind >= OPTION_PRIVATE)
            return option;
        *value = strchr(word, '=') ? strchr(word, '=') + 1
                 : *index < argc   ? argv[(*index)++]
                                   : NULL;
        if (*value)
            return option;
        error_set(error, ASSETD_INVALID, "%s needs a value; see assetd --help", name);
        return NULL;
    }
    if (*word != '-')
        error_set(error, ASSETD_INVALID,
                  "\"%s\" is not an option; to serve it, put --mount before it", word);
    else if (match.best)
        error_set(error, ASSETD_INVALID, "no option %s; did you mean %s?", word, match.best);
    else
        error_set(error, ASSETD_INVALID, "no option %s; see assetd --help", word);
    return NULL;
}

static bool write_answer(settings *settings, option_kind kind, error *error) {
    buffer text = {0};
    buffer_printf(&text, "%s", kind == OPTION_HELP ? usage : "assetd " ASSETD_VERSION "\n");
    for (size_t i = 0; kind == OPTION_HELP && i < SETTING_TOTAL; i++) {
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

/* Checks the command line's form, and finds what must be known before any setting is applied. It
 * reads to the end even after a mistake, for --private. */
static bool survey(settings *settings, int argc, char *const *argv, const char **config,
                   error *error) {
    const option *asked = NULL;
    struct error later;
    for (int index = 1; index < argc;) {
        struct error *first = settings->wrong_usage ? &later : error;
        const char *value;
        const option *option = take_option(argc, argv, &index, &value, first);
        if (!option) {
            settings->wrong_usage = true;
        } else if (option->kind == OPTION_CONFIG) {
            if (*config)
                settings->wrong_usage = !FAIL(first, ASSETD_INVALID, "give --config only once");
            *config = value;
        } else if (option->kind == OPTION_PRIVATE) {
            settings->is_private = true;
        } else if (option->kind > OPTION_PRIVATE) {
            asked = option;
        }
    }
    return !settings->wrong_usage && (!asked || write_answer(settings, asked->kind, error));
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

static bool apply_options(settings *settings, int argc, char *const *argv, error *error) {
    for (int index = 1; index < argc;) {
        const char *value;
        const option *option = take_option(argc, argv, &index, &value, error);
        if (!option)
            return false;
        if ((option->kind == OPTION_SET && !apply_assignment(settings, value, error)) ||
            (option->setting && !apply_named(settings, option->setting, value, error)))
            return FAIL(error, error->status, "%s %.200s: %s", option->name, value, error->text);
    }
    return true;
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

bool settings_load(settings *settings, int argc, char *const *argv, error *error) {
    *settings = (struct settings){0};
    const char *config = NULL;
    if (!survey(settings, argc, argv, &config, error))
        return false;
    if (settings->answer)
        return true;
    for (const setting *at = setting_table; at < setting_table + SETTING_TOTAL; at++)
        if (at->initial && !setting_apply(at, settings, at->initial, "", error))
            return false;
    if ((config && !settings_file_read(settings, config, error)) ||
        !apply_options(settings, argc, argv, error))
        return false;
    if (settings->workers == 0)
        settings->workers = automatic_workers();
    return true;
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
