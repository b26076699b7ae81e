/* The stack of mounts, and which of them supplies each path. A later mount overrides an earlier
 * one. Paths are relative, use `/`, and cannot leave their mount. Nothing is ever written.
 *
 * A catalog is a snapshot. Only the thread that made it may change it, and only until another
 * thread sees it. From then on any number of threads look up paths in it at once. To change the
 * mounts, change a copy. */
#ifndef MOUNTS_CATALOG_H
#define MOUNTS_CATALOG_H

#include "files/entry.h"
#include "files/roots.h"
#include "index/path.h"

typedef struct catalog catalog;

typedef struct catalog_options {
    bool ignore_case;
    bool follow_links; /* lets a symbolic link lead out of its mount */
    /* A watch keeps the index of loose files current, so a known file is as it was when last
     * finished. Otherwise each lookup asks the file system. */
    bool watched;
    char code_page[32]; /* of the names in a zip that are not UTF-8. "" is code page 437 */
} catalog_options;

/* Fails for a name that is no code page. */
bool catalog_choose_code_page(catalog_options *options, const char *name, error *error);

/* These return NULL when there is no memory. A copy shares the mounts, and keeps their ids. */
catalog *catalog_create(const catalog_options *options);
catalog *catalog_copy(const catalog *from);
void catalog_destroy(catalog *catalog);

typedef struct mount_placing {
    bool below;              /* under the other mounts, and not on top */
    const catalog *previous; /* if it has this spec as a zip that is unchanged, that is shared */
    const roots *roots;      /* that confine the mount for as long as it lasts, or NULL */
    size_t most_matches;     /* of a pattern, each of which takes a descriptor. 0 is 4,096 */
} mount_placing;

/* Indexes PATH or PATH::PREFIX. A pattern adds a mount for each match, or fails and adds none.
 * `placing` and `id` may be NULL. `id` names all that was added, for an unmount, and no other mount
 * in this process has it. */
bool catalog_mount(catalog *catalog, const char *spec, const mount_placing *placing, uint32_t *id,
                   error *error);
void catalog_unmount(catalog *catalog, uint32_t id);

/* Whether a catalog that has only this spec has the zips and folders that a new mount would find.
 */
bool catalog_is_current(const catalog *catalog, const char *spec, const roots *roots);

/* Puts a mount above or below all others. */
void catalog_move(catalog *catalog, uint32_t id, bool below);

/* Adds the mounts of `from`, with their ids, above or below the others. A mount that is there
 * twice keeps only its higher place. Returns false when out of memory. */
bool catalog_stack(catalog *catalog, const struct catalog *from, bool below);

/* Each mount gives way to the mount of `from` that has its id. Returns whether any differed. */
bool catalog_take_newer(catalog *catalog, const struct catalog *from);

/* Fixes the files that the catalog has, as they are now. A loose file that is added later is not
 * found, and a loose file that changes later fails to load. `version` is the same in every daemon
 * that has these files. One thread at a time may freeze catalogs. */
bool catalog_freeze(catalog *catalog, uint64_t *version, error *error);

/* For a catalog that was just frozen: a folder that `from` has frozen with the very same files
 * shares its list of them. */
void catalog_share_frozen(catalog *catalog, const struct catalog *from);

/* One thread's state for lookups. Set the first five fields, and set the other flags to false.
 *
 * An entry's path lasts until the next call with the same lookup, or to the end of its visit. Its
 * origin lasts as long as the catalog. */
typedef struct lookup {
    const catalog *catalog;
    /* Never wait for a disk, and work for about LOOKUP_QUICK_NS at most. A call that cannot finish
     * so returns false with `gave_up` set. */
    bool quick;
    bool gives_no_hint;   /* nobody will read why it fails, so a miss looks for no near match */
    bool overtakes_watch; /* a file whose save is finished counts before the watch has come to it */
    bool with_finder_files; /* patterns match them like any other file */
    bool gave_up;
    bool unwatched;         /* an answer came from the disk, and can change with no new catalog */
    bool unwatched_pattern; /* so did the answer to a pattern */
    uint64_t work_ns;       /* an estimate for the last call */
    asset_path path;
} lookup;

enum { LOOKUP_QUICK_NS = 200000 };

/* Is false. */
static inline bool lookup_give_up(lookup *lookup, error *error) {
    lookup->gave_up = true;
    return FAIL(error, ASSETD_PENDING, "the lookup cannot be quick");
}

/* Counts work, and gives up if a quick lookup has done too much. */
static inline bool lookup_spend(lookup *lookup, uint64_t work_ns, error *error) {
    lookup->work_ns += work_ns;
    return !lookup->quick || lookup->work_ns <= LOOKUP_QUICK_NS || lookup_give_up(lookup, error);
}

/* Finds a file, even a loose one added since the mount. A miss names the near match. */
bool catalog_find(lookup *lookup, const char *path, entry *entry, error *error);

/* As catalog_find, for a folder too. */
bool catalog_stat(lookup *lookup, const char *path, entry *entry, error *error);

/* Visits what matches, once each and sorted by path. `*` stays within a folder and `**` crosses
 * folders. Without `with_folders`, the files of macOS's Finder match if no other does. The visitor
 * may look up paths. */
bool catalog_match(lookup *lookup, const char *pattern, bool with_folders, entry_visitor *visit,
                   void *user, error *error);

/* Writes the catalog as a shared index (index/format.h), from which clients answer stat and
 * listings with no message. Returns a read-only descriptor of a sealed memfd, or -1. It copies
 * every mount's tree, so keep it off the loop. */
int catalog_share(const catalog *catalog, uint64_t *size_bytes, error *error);

typedef struct mount_info {
    const char *spec;
    const char *location, *prefix; /* the spec's two halves */
    uint32_t id;
    bool is_zip;
    size_t entry_count;
    const char *left_out; /* a printable line for each name that it cannot serve, or "" */
} mount_info;

/* Mounts count from the bottom. */
size_t catalog_mount_count(const catalog *catalog);
mount_info catalog_mount_info(const catalog *catalog, size_t index);

/* This and the next may wait for the disk. */
bool catalog_mount_has(const catalog *catalog, size_t index, const char *path);

/* The asset path under which a directory mount offers a file on disk, if one does. */
bool catalog_path_of_file(const catalog *catalog, const char *file, char *path, size_t path_bytes);

#endif
