#include "settings/settings_table.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/stopwatch.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(settings, member)

const setting setting_table[SETTING_TOTAL] = {
    {"memory.cap", SETTING_BYTES, AT(cap_bytes), "1G", "64K", "1024G", .needs_restart = true,
     .summary = "The most memory that assets take, held and cached together."},
    {"memory.spare_ms", SETTING_MILLISECONDS, AT(spare_ns), "1000", "0", "86400000",
     .summary = "How long freed pages wait for reuse before they go back to the system."},
    {"memory.huge_pages", SETTING_SWITCH, AT(huge_pages), "on", .needs_restart = true,
     .summary = "Whether large loads get pages of 2 MiB, which games map much faster."},
    {"budget.tick_hz", SETTING_COUNT, AT(tick_hz), "60", "1", "10000",
     .summary = "Ticks per second. Each tick renews the budgets."},
    {"budget.load_ms", SETTING_MILLISECONDS, AT(load_ns), "5", "0.001", "1000", "off",
     .summary = "How long each worker may load in one tick."},
    {"budget.unload_ms", SETTING_MILLISECONDS, AT(unload_ns), "1", "0.001", "1000", "off",
     .summary = "How long returning pages to the system may take in one tick."},
    {"budget.workers", SETTING_COUNT, AT(workers), "auto", "1", "64", "auto", .needs_restart = true,
     .summary = "Threads that load. With auto, half of the usable cores, from 1 to 4."},
    {"budget.burst", SETTING_BURST, AT(burst), "own",
     .summary = "Whose loads a client's burst mode frees from the budget."},
    {"cache.folder", SETTING_PATH, AT(cache_folder), .needs_restart = true,
     .summary = "Where costly results are kept. By default, assetd in the user's cache folder."},
    {"cache.size", SETTING_BYTES, AT(cache_bytes), "1G", "64K", "1024G", "off",
     .needs_restart = true,
     .summary = "The most disk space for them. The least recently used go first."},
    {"content.mount", SETTING_PATHS, AT(mounts),
     .summary = "A directory or zip, as PATH or PATH::PREFIX. A later one overrides an earlier."},
    {"content.manifest", SETTING_PATHS, AT(manifests),
     .summary = "A JSON manifest, a Tiled map or a Tiled world. Several merge."},
    {"content.client_root", SETTING_PATHS, AT(client_roots),
     .summary = "A folder under which clients may add their own mounts and manifests."},
    {"content.watch", SETTING_SWITCH, AT(watch), "off", .needs_restart = true,
     .summary = "Reloads what changes on disk, and tells the games."},
    {"content.ignore_case", SETTING_SWITCH, AT(ignore_case), "off", .needs_restart = true,
     .summary = "Finds assets whatever the case of their paths, for content made on Windows."},
    {"content.follow_links", SETTING_SWITCH, AT(follow_links), "off", .needs_restart = true,
     .summary = "Lets a symbolic link lead out of its mount."},
    {"content.code_page", SETTING_CODE_PAGE, AT(code_page), "cp437", .needs_restart = true,
     .summary = "How to read the names in a zip that are not UTF-8."},
    {"server.socket", SETTING_PATH, AT(socket), .needs_restart = true,
     .summary = "Where to listen, unless systemd hands over a socket."},
    {"server.group", SETTING_NAME, AT(group), .needs_restart = true,
     .summary = "A group whose members may connect, besides the daemon's own user and root."},
    {"server.idle_exit_s", SETTING_SECONDS, AT(idle_exit_ns), "off", "0.001", "31536000", "off",
     .summary = "Ends the daemon once it has had no client for this long."},
    {"limits.clients", SETTING_COUNT, AT(max_clients), "1024", "1", "65536",
     .summary = "The most clients at one time."},
    {"limits.namespaces", SETTING_COUNT, AT(max_namespaces), "256", "1", "4096",
     .summary = "The most different sets of own mounts and kept versions that clients have."},
    {"limits.client_mounts", SETTING_COUNT, AT(max_client_mounts), "64", "1", "1024",
     .summary = "The most folders and zips that one client of a shared daemon may mount."},
    {"limits.leases", SETTING_COUNT, AT(max_leases), "1048576", "1", "1073741824",
     .summary = "The most requests of one client, counting each asset of a group, prefab or cell."},
    {"limits.client_bytes", SETTING_BYTES, AT(client_bytes), "off", "1K", "1024G", "off",
     .summary = "The most that one client may hold, counting identical bytes once."},
    {"limits.client_heap", SETTING_BYTES, AT(client_heap_bytes), "3G", "1M", "1024G", "off",
     .summary = "The most of the daemon's heap for one client's requests, cells and answers."},
    {"limits.heap", SETTING_BYTES, AT(heap_bytes), "6G", "1M", "1024G", "off",
     .summary = "The most of the daemon's heap for those of all clients together."},
    {"limits.build_s", SETTING_SECONDS, AT(build_ns), "20", "0.001", "86400",
     .summary = "How long a client builds derived data before the next asker builds it too."},
};

static const char *key_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* The setting whose key is near, in any section, or begins so: "load" for "load_ms". */
static const char *name_by_key(const char *key) {
    near_match match = {.wanted = key};
    const char *name = NULL;
    for (size_t i = 0; i < SETTING_TOTAL; i++) {
        const char *known = key_of(setting_table[i].name);
        near_match_offer(&match, known);
        if (match.best == known || (!name && *key && strncmp(known, key, strlen(key)) == 0))
            name = setting_table[i].name;
    }
    return name;
}

const setting *setting_find(const char *name, error *error) {
    near_match match = {.wanted = name};
    for (size_t i = 0; i < SETTING_TOTAL; i++) {
        if (strcasecmp(name, setting_table[i].name) == 0)
            return &setting_table[i];
        near_match_offer(&match, setting_table[i].name);
    }
    const char *meant = match.best ? match.best : name_by_key(key_of(name));
    if (meant)
        error_set(error, ASSETD_INVALID, "no setting \"%.200s\"; did you mean \"%s\"?", name,
                  meant);
    else
        error_set(error, ASSETD_INVALID, "no setting \"%.200s\"; assetd --help lists them", name);
    return NULL;
}

static bool is_one_of(const char *text, const char *const *words) {
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

/* What one of a number is worth, given what follows it, or 0 if that cannot follow. */
static uint64_t unit_of(setting_kind kind, const char *suffix) {
    static const char scales[] = "KkMmGg";
    if (kind == SETTING_MILLISECONDS)
        return is_one_of(suffix, (const char *[]){"", "ms", NULL}) ? NS_PER_MS : 0;
    if (kind == SETTING_SECONDS)
        return is_one_of(suffix, (const char *[]){"", "s", NULL}) ? NS_PER_S : 0;
    if (!*suffix)
        return 1;
    const char *scale = kind == SETTING_BYTES ? strchr(scales, *suffix) : NULL;
    if (!scale || !is_one_of(suffix + 1, (const char *[]){"", "B", "iB", NULL}))
        return 0;
    return UINT64_C(1024) << (scale - scales) / 2 * 10;
}

/* In integers throughout, so 0.1 ms is exactly 100,000 ns whatever the locale. */
static bool parse_number(setting_kind kind, const char *text, uint64_t *number) {
    static const char digits[] = "0123456789";
    size_t whole_digits = strspn(text, digits);
    bool has_point = text[whole_digits] == '.' && kind != SETTING_COUNT;
    const char *fraction = text + whole_digits + has_point;
    size_t fraction_digits = strspn(fraction, digits);
    const char *suffix = fraction + fraction_digits;
    uint64_t unit = unit_of(kind, suffix + strspn(suffix, " \t"));
    if (unit == 0 || whole_digits + fraction_digits == 0)
        return false;

    uint64_t whole = 0, part = 0;
    for (size_t i = 0; i < whole_digits; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, text[i] - '0', &whole))
            return false;
    for (size_t i = fraction_digits; i-- > 0;)
        part = (part + (uint64_t)(fraction[i] - '0') * unit) / 10;
    return !__builtin_mul_overflow(whole, unit, &whole) &&
           !__builtin_add_overflow(whole, part, number);
}

static bool store_number(const setting *setting, const char *text, uint64_t *field) {
    uint64_t number = 0, least, most;
    bool is_word = setting->zero_word && strcasecmp(text, setting->zero_word) == 0;
    if (!is_word && !(parse_number(setting->kind, text, &number) &&
                      parse_number(setting->kind, setting->least, &least) && number >= least &&
                      parse_number(setting->kind, setting->most, &most) && number <= most))
        return false;
    *field = number;
    return true;
}

static bool store_switch(const char *text, bool *field) {
    *field = is_one_of(text, (const char *[]){"on", "yes", "true", "1", NULL});
    return *field || is_one_of(text, (const char *[]){"off", "no", "false", "0", NULL});
}

static bool store_burst(const char *text, uint64_t *field) {
    static const char *const words[] = {
        [BURST_ALL] = "all", [BURST_OWN] = "own", [BURST_OFF] = "off"};
    for (*field = 0; *field < COUNT_OF(words); ++*field)
        if (strcasecmp(text, words[*field]) == 0)
            return true;
    return false;
}

static bool store_text(const char *text, const char *folder, char **field) {
    buffer joined = {0};
    if (!buffer_printf(&joined, "%s%s", *text == '/' ? "" : folder, text))
        return false;
    free(*field);
    *field = joined.data;
    return true;
}

static bool store_item(const char *text, const char *folder, settings_list *list) {
    char *item = NULL;
    if (!array_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items) ||
        !store_text(text, folder, &item))
        return false;
    list->items[list->count++] = item;
    return true;
}

static bool refuse(const setting *setting, const char *value, error *error) {
    char range[SETTING_RANGE_BYTES];
    return FAIL(error, ASSETD_INVALID, "%s cannot be \"%.200s\"; it takes %s", setting->name, value,
                setting_range(setting, range));
}

bool setting_apply(const setting *setting, settings *settings, const char *value,
                   const char *folder, error *error) {
    void *field = (char *)settings + setting->offset;
    if (!*value)
        return refuse(setting, value, error);
    switch (setting->kind) {
    case SETTING_SWITCH:
        return store_switch(value, field) || refuse(setting, value, error);
    case SETTING_BURST:
        return store_burst(value, field) || refuse(setting, value, error);
    case SETTING_CODE_PAGE:
        if (!catalog_choose_code_page(&(catalog_options){0}, value, error))
            return FAIL(error, error->status, "%s: %s", setting->name, error->text);
        __attribute__((fallthrough));
    case SETTING_NAME:
        return store_text(value, "", field) || fail_no_memory(error);
    case SETTING_PATH:
        return store_text(value, folder, field) || fail_no_memory(error);
    case SETTING_PATHS:
        return store_item(value, folder, field) || fail_no_memory(error);
    default:
        return store_number(setting, value, field) || refuse(setting, value, error);
    }
}

const char *setting_range(const setting *setting, char out[SETTING_RANGE_BYTES]) {
    static const char *const nouns[] = {
        [SETTING_COUNT] = "a whole number",
        [SETTING_BYTES] = "a size in bytes, K, M or G",
        [SETTING_MILLISECONDS] = "milliseconds",
        [SETTING_SECONDS] = "seconds",
        [SETTING_SWITCH] = "on or off",
        [SETTING_BURST] = "all, own or off",
        [SETTING_NAME] = "a name or a number",
        [SETTING_CODE_PAGE] = "a code page, such as shift-jis, gbk or cp866",
        [SETTING_PATH] = "a path",
        [SETTING_PATHS] = "a path, and may be repeated",
    };
    if (setting->least)
        snprintf(out, SETTING_RANGE_BYTES, "%s from %s to %s%s%s", nouns[setting->kind],
                 setting->least, setting->most, setting->zero_word ? ", or " : "",
                 setting->zero_word ? setting->zero_word : "");
    else
        snprintf(out, SETTING_RANGE_BYTES, "%s", nouns[setting->kind]);
    return out;
}

static bool texts_differ(char *const *a, char *const *b) {
    return *a && *b ? strcmp(*a, *b) != 0 : *a != *b;
}

bool setting_differs(const setting *setting, const settings *a, const settings *b) {
    const void *left = (const char *)a + setting->offset;
    const void *right = (const char *)b + setting->offset;
    if (setting->kind == SETTING_NAME || setting->kind == SETTING_CODE_PAGE ||
        setting->kind == SETTING_PATH)
        return texts_differ(left, right);
    size_t size_bytes = setting->kind == SETTING_SWITCH ? sizeof(bool) : sizeof(uint64_t);
    return memcmp(left, right, size_bytes) != 0;
}
