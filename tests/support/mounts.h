/* A catalog and a reader with no daemon around them. */
#ifndef SUPPORT_MOUNTS_H
#define SUPPORT_MOUNTS_H

#include "base/buffer.h"
#include "files/range_reader.h"
#include "mounts/catalog.h"

/* A lookup that lasts to the end of the block. */
#define LOOKUP(in) (&(lookup){.catalog = (in)})

/* Runs shell commands that arrange files, and fails the test if one of them fails. */
void must_run(const char *commands);

/* Returns once a change to a file would give it a later time than any change so far. */
void wait_for_clock_step(void);

/* Lets a catalog last until the process ends, and returns it. */
catalog *keep_catalog(catalog *catalog);

/* Mounts each of the specs, which spaces divide. The catalog lasts until the process ends. */
catalog *mounted(catalog_options options, const char *specs);

/* Adds the entry's bytes to `bytes`, as a worker would: not blocking, and fetching when told to.
 * Each slice has an allocation of its own, so that the sanitizer sees a step outside it. */
bool read_in_slices(reader *reader, const entry *entry, size_t room_bytes, buffer *bytes,
                    error *error);

/* The same for a range. `work_bytes` is the sum over its slices. */
bool read_range_in_slices(range_pool *pool, const entry *entry, uint64_t offset, size_t size_bytes,
                          range_check when, size_t room_bytes, buffer *bytes, size_t *work_bytes,
                          error *error);

/* An asset's text, or "STATUS: MESSAGE" for a failure. */
const char *served(catalog *catalog, const char *path);

/* What matches, with a space after each. A folder ends in a slash. */
const char *listed(catalog *catalog, const char *pattern, bool with_folders);

#endif
