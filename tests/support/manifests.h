/* Manifests loaded in the test's own process, and told as text. Texts last until the process ends.
 */
#ifndef SUPPORT_MANIFESTS_H
#define SUPPORT_MANIFESTS_H

#include "world/manifest.h"

typedef struct loaded {
    catalog *catalog;
    manifest *manifest; /* NULL if there were problems */
    const char *problems;
} loaded;

/* Writes JSON in which ' stands for ". */
void write_json(const char *path, const char *text);

/* Mounts the folder "content", and loads files whose names are separated by spaces. */
loaded manifests_load(const char *files, bool ignore_case);
void manifests_free(loaded *loaded);

/* The paths that a lease would hold, each followed by a space, or "error: CAUSE". */
const char *manifests_expand(const loaded *loaded, lease_kind kind, const char *name);

/* A prefab's or a cell's bytes, once every offset in them is found to be sound. */
const char *manifests_blueprint(const loaded *loaded, lease_kind kind, const char *name,
                                size_t *size_bytes);

/* A line for each node: `ID prefab=P parent=N at=X,Y EDITOR... | component field=VALUE...`. */
const char *manifests_describe(const loaded *loaded, lease_kind kind, const char *name);

/* Requires that every blueprint is sound, and keeps nothing. */
void manifests_check(const loaded *loaded);

/* The same bytes, and the same needs. */
void manifests_require_same_cell(const loaded *a, const loaded *b, const char *cell);

/* For a fuzzer: the files give sound blueprints or a printable problem, and never both. */
void manifests_try(catalog *catalog, const char *const *files, size_t file_count);

/* Fails each allocation and each read of a load in turn. Each must be reported, or change nothing
 * in the cell. */
void manifests_load_with_faults(const char *file, const char *cell);

static inline manifest *load_without_roots(const char *const *files, size_t file_count,
                                           const catalog *catalog, buffer *problems) {
    bool left_roots;
    return manifest_load_within(files, file_count, file_count, NULL, NULL, catalog, problems,
                                &left_roots);
}

#endif
