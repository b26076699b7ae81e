/* The stack of mounts, and which of them supplies each path. A later mount overrides an earlier
 * one. Paths are relative, use `/`, and cannot leave their mount. Nothing is ever written.
 *
 * One thread uses a catalog. An entry that it gives is borrowed: the path and the origin last until
 * the next mount, unmount, catalog_tidy or watch_apply. */
#ifndef CONTENT_CATALOG_H
#define CONTENT_CATALOG_H

#include "content/entry.h"

typedef struct catalog catalog;

typedef struct catalog_options {
    bool ignore_case;
    bool follow_links; /* lets a symbolic link lead out of its mount */
    /* A watch keeps the index of loose files current, so a known file is as it was when last
     * finished. Otherwise each lookup asks the file system. */
    bool watched;
} catalog_options;

catalog *catalog_create(const catalog_options *options);
void catalog_destroy(catalog *catalog);

/* Indexes PATH or PATH::PREFIX, and puts it on top. `id` names it for an unmount. */
bool catalog_mount(catalog *catalog, const char *spec, uint32_t *id, error *error);
void catalog_unmount(catalog *catalog, uint32_t id);

/* Forgets loose files that have gone. It costs next to nothing unless many have. */
void catalog_tidy(catalog *catalog);

/* Finds a file, even a loose one added since the mount. A miss names the near match. */
bool catalog_find(catalog *catalog, const char *path, entry *entry, error *error);

/* As catalog_find, for a folder too. */
bool catalog_stat(catalog *catalog, const char *path, entry *entry, error *error);

/* Visits what matches, once each and sorted by path. `*` stays within a folder and `**` crosses
 * folders. The visitor may look up paths. */
bool catalog_match(catalog *catalog, const char *pattern, bool with_folders, entry_visitor *visit,
                   void *user, error *error);

typedef struct mount_info {
    const char *spec;
    bool is_zip;
    size_t entry_count;
    const char *left_out; /* a printable line for each name that it cannot serve, or "" */
} mount_info;

/* Mounts count from the bottom. */
size_t catalog_mount_count(const catalog *catalog);
mount_info catalog_mount_info(const catalog *catalog, size_t index);
bool catalog_mount_has(catalog *catalog, size_t index, const char *path);

/* The asset path under which a directory mount offers a file on disk, if one does. */
bool catalog_path_of_file(catalog *catalog, const char *file, char *path, size_t path_bytes);

#endif
