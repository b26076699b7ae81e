/* Loads the manifests, and tells when they must be loaded again. */
#ifndef WORLD_MANIFEST_H
#define WORLD_MANIFEST_H

#include "base/buffer.h"
#include "world/manifest/contents.h"

/* Reads JSON manifests, Tiled maps and Tiled worlds; there may be none. On failure it gives NULL,
 * with a printable line in `problems` for each thing that is wrong.
 *
 * The files from `first_own` on are a client's: they, and all that they name on disk, must be
 * inside `roots`. `left_roots` says whether one was not.
 *
 * `base` may be NULL. Otherwise it was made from the files before `first_own`, and the result is a
 * layer on it wherever that means the same as reading them again. */
manifest *manifest_load_within(const char *const *files, size_t file_count, size_t first_own,
                               const manifest *base, const roots *roots, const catalog *catalog,
                               buffer *problems, bool *left_roots);

/* A printable line for each thing that is odd in the files, or "". */
const char *manifest_warnings(const manifest *manifest);

/* As manifest_load_within with no roots, but it lists far more, and it lists the warnings on
 * failure too. */
manifest *manifest_check(const char *const *files, size_t file_count, const catalog *catalog,
                         buffer *problems, buffer *warnings);

/* Adds a warning for each asset with needs, group, prefab and cell that is too large to load. */
void manifest_check_sizes(const manifest *manifest, const catalog *catalog, uint64_t most_bytes,
                          buffer *warnings);

/* Whether the files that were read from the disk for a client's own manifests have the same bytes
 * now. It reads them again. */
bool manifest_is_as_on_disk(const manifest *manifest, const roots *roots);

/* Whether a file that was read from the mounts differs in `catalog`, or a map has come or gone in
 * the folder of a world that finds its maps by a pattern. It may wait for the disk. */
bool manifest_is_stale(const manifest *manifest, const catalog *catalog);

#endif
