/* A namespace at one moment: the mounts, the manifest and the index of its cells.
 *
 * A snapshot is built on a background thread, and never changes once it is published. Any thread
 * may read it then. Snapshots share the mounts and the manifest that did not change. */
#ifndef SERVER_SNAPSHOT_H
#define SERVER_SNAPSHOT_H

#include "content/manifest.h"
#include "core/cell_index.h"
#include "server/background.h"
#include "server/settings.h"

typedef struct snapshot {
    catalog *catalog;
    const manifest *manifest;
    const cell_index *cells;
    bool watched;
    uint64_t generation; /* rises with each that is published */

    struct shared_manifest *shared_manifest;
    size_t ref_count;
    background *background;
    task destruction;
} snapshot;

/* These are for the thread that builds it, and return NULL when out of memory. A new snapshot has
 * no mounts, and needs its manifests loaded. */
snapshot *snapshot_create(const settings *settings);
snapshot *snapshot_copy(const snapshot *from);
void snapshot_destroy(snapshot *snapshot);

/* On failure the snapshot keeps the manifest that it had. */
bool snapshot_load_manifests(snapshot *snapshot, const settings *settings, buffer *problems);

/* These are for the loop's thread. Publishing makes the first reference, and after the last the
 * snapshot is destroyed in the background. Releasing accepts NULL. */
void snapshot_publish(snapshot *snapshot, uint64_t generation, background *background);
snapshot *snapshot_retain(snapshot *snapshot);
void snapshot_release(snapshot *snapshot);

#endif
