/* The daemon's settings: the defaults, then the configuration file, then the command line. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include "mounts/catalog.h"
#include "system/arguments.h"

typedef struct settings_list {
    char **items;
    size_t count, capacity;
} settings_list;

/* Whose loads a client in burst mode frees from the budget. */
enum { BURST_ALL, BURST_OWN, BURST_OFF };

typedef struct settings {
    uint64_t cap_bytes;              /* memory.cap */
    uint64_t spare_ns;               /* memory.spare_ms: how long freed pages wait for reuse */
    bool huge_pages;                 /* memory.huge_pages */
    uint64_t tick_hz;                /* budget.tick_hz */
    uint64_t load_ns, unload_ns;     /* budget.load_ms and budget.unload_ms; 0 is off */
    uint64_t workers;                /* budget.workers, never 0 */
    uint64_t burst;                  /* budget.burst */
    char *cache_folder;              /* cache.folder or its default, or NULL if there is none */
    uint64_t cache_bytes;            /* cache.size; 0 is off */
    settings_list mounts, manifests; /* content.mount and content.manifest */
    settings_list client_roots;      /* content.client_root */
    bool watch, ignore_case, follow_links; /* content.* */
    char *code_page;                       /* content.code_page */
    char *socket;                          /* server.socket, or NULL */
    char *group;                           /* server.group, or NULL */
    uint64_t idle_exit_ns;                 /* server.idle_exit_s; 0 is off */
    uint64_t max_clients;                  /* limits.clients */
    uint64_t max_namespaces;               /* limits.namespaces */
    uint64_t max_client_mounts;            /* limits.client_mounts */
    uint64_t max_leases; /* limits.leases: for one client, counting each asset of a set */
    uint64_t client_bytes, client_heap_bytes, heap_bytes; /* limits.*; 0 is off */
    uint64_t build_ns;                                    /* limits.build_s */

    uint64_t cgroup_bytes; /* the memory limit that the defaults follow, or UINT64_MAX */
    bool is_private;    /* --private: a game started it, with the control socket as descriptor 3 */
    const char *answer; /* the text for --help or --version: print it, and end */
    bool wrong_usage;   /* on failure: the command line itself is at fault */
} settings;

#define NO_CACHE_FOLDER "the disk cache has no folder; set cache.folder, XDG_CACHE_HOME or HOME"

/* The clients of a private daemon are one game. */
static inline bool settings_burst_frees_all(const settings *settings) {
    return settings->burst == BURST_ALL || (settings->burst == BURST_OWN && settings->is_private);
}

/* Reads the command line and the file that it names; a reload calls it again. Free the settings
 * after a failure too. `is_private` is right even then. */
bool settings_load(settings *settings, int argc, char *const *argv, error *error);
void settings_free(settings *settings);

/* The part of settings_load that `assetctl check` shares: fills in zeroed settings from a command
 * line that has no mistake in its form. It passes over options other than these and --socket. */
#define SETTINGS_OPTIONS                                                                           \
    VALUED("config"), VALUED("mount"), VALUED("manifest"), VALUED("set"), FLAG("private")
bool settings_read(settings *settings, arguments arguments, error *error);

/* The same, under a given memory limit in place of the process's own. */
bool settings_read_within(settings *settings, arguments arguments, uint64_t cgroup_bytes,
                          error *error);

catalog_options settings_catalog_options(const settings *settings);

static inline roots settings_client_roots(const settings *settings) {
    return (roots){settings->client_roots.items, settings->client_roots.count};
}

/* The name of a setting that differs and only takes effect at a start, or NULL. */
const char *settings_needing_restart(const settings *running, const settings *wanted);

#endif
