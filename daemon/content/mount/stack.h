/* The inside of a catalog, for the files that make it up and for the watch. */
#ifndef MOUNT_STACK_H
#define MOUNT_STACK_H

#include "content/mount/mount.h"

struct catalog {
    catalog_options options;
    mount **mounts; /* from the bottom */
    size_t count, capacity;
    uint32_t last_id;
};

/* NULL once it is unmounted. */
mount *catalog_mount_by_id(const catalog *catalog, uint32_t id);

/* The file that a clean path which is in no mount most likely meant, or NULL. The cost has a bound,
 * however many files there are. */
const char *catalog_near_match(catalog *catalog, const char *path, bool with_folders);

/* If all that is mounted is one directory, a zip at its top, or NULL. There must be a mount. */
const char *catalog_unmounted_zip(const catalog *catalog);

#endif
