/* A namespace at one moment: the mounts, the manifest and the index of its cells.
 *
 * A snapshot is built on a background thread, and never changes once it is published. Any thread
 * may read it then. Snapshots share the mounts and the manifest that did not change. */
#ifndef NAMESPACE_SNAPSHOT_H
#define NAMESPACE_SNAPSHOT_H

#include "core/cell_index.h"
#include "settings/settings.h"
#include "system/background.h"
#include "world/manifest.h"

typedef enum part_kind { PART_VERSION, PART_MOUNT, PART_MOUNT_BELOW, PART_MANIFESTS } part_kind;

/* One thing that a client has added to the daemon's namespace. */
typedef struct part {
    part_kind kind;
    const char *text;  /* a mount's spec, or a line for each manifest */
    uint64_t version;  /* of its files if the client keeps a version, and otherwise 0 */
    catalog *mounts;   /* or NULL */
    origin *kept_list; /* of those files, or NULL. See kept_list.h */
    bool is_behind;    /* the last reload could not read it */

    /* A private daemon's parts are mounted straight into its own snapshot, and have no `mounts`. */
    uint64_t id;       /* names it in a removal. 0 in an overlay */
    uint64_t asked_ns; /* orders them, however their clients reconnect */
    uint32_t mount_id; /* in the snapshot's catalog */
} part;

typedef enum change_kind { CHANGE_ADD, CHANGE_REMOVE } change_kind;

/* What one client does to a stack of parts. */
typedef struct stack_change {
    change_kind kind;
    part part;       /* to add. If it has a version, no other will do. A removal sets only `id` */
    size_t index;    /* of the part to remove from an overlay */
    bool is_passing; /* the client says that it will add more */
} stack_change;

typedef struct snapshot {
    catalog *catalog;
    const manifest *manifest;
    const cell_index *cells;
    bool watched;
    uint64_t generation; /* rises with each that is published, in any namespace */

    part *parts; /* oldest first. A PART_VERSION can only be the first */
    size_t part_count, part_capacity;
    struct snapshot *kept_base; /* the frozen snapshot that a PART_VERSION stands for, or NULL */
    bool manifest_behind;       /* the manifests on disk were refused */

    struct shared_manifest *shared_manifest;
    size_t ref_count;
    background *background;
    task destruction;
} snapshot;

/* These are for the thread that builds it, and return NULL when out of memory. A new snapshot has
 * no mounts, and needs its manifests loaded. A copy has the mounts, but not the list of parts. */
snapshot *snapshot_create(const settings *settings);
snapshot *snapshot_copy(const snapshot *base);

/* A copy of `base`, with the parts of `from` on it, less those that `change` removes. `change` may
 * be NULL. */
snapshot *snapshot_stack(const snapshot *base, const snapshot *from, const stack_change *change);
void snapshot_destroy(snapshot *snapshot);

/* Copies the part, and adds its mounts. Returns false when out of memory. */
bool snapshot_add_part(snapshot *snapshot, const part *added);

/* Parts are the same if their kind, text and version are. `in` may be NULL. */
const part *snapshot_find_part(const snapshot *in, const part *like);

/* Whether its first parts are all those of `start`. */
bool snapshot_begins_with(const snapshot *longer, const snapshot *start);

/* As catalog_take_newer, for the parts too. */
bool snapshot_take_newer(snapshot *snapshot, const catalog *from);

/* The text of its PART_MANIFESTS, or NULL. */
const char *snapshot_own_manifests(const snapshot *snapshot);
void snapshot_share_manifest(snapshot *snapshot, const struct snapshot *from);

/* Reads the daemon's manifests and its own. On failure the snapshot keeps the manifest that it had.
 */
assetd_status snapshot_load_manifests(snapshot *snapshot, const settings *settings,
                                      buffer *problems);

/* For a copy of the daemon's snapshot. Starts from the manifest of `from`, if a client's files are
 * in that. Reads the manifests again if a mount overrides one of their files, and with `must_read`
 * reads its own again. */
assetd_status snapshot_settle_manifests(snapshot *fresh, const snapshot *from, bool must_read,
                                        const settings *settings, buffer *problems);

/* These are for the loop's thread. Publishing makes the first reference, and after the last the
 * snapshot is destroyed in the background. Releasing accepts NULL. */
void snapshot_publish(snapshot *snapshot, uint64_t generation, background *background);
snapshot *snapshot_retain(snapshot *snapshot);
void snapshot_release(snapshot *snapshot);

#endif
