/* Builds each snapshot from the one before. It owns the watch, and the list of the mounts that
 * games have added. Every call may wait for the disk, and one thread at a time makes them. */
#ifndef NAMESPACE_BUILDER_H
#define NAMESPACE_BUILDER_H

#include "mounts/watch.h"
#include "namespace/snapshot.h"

typedef struct added_mount {
    const char *spec;
    bool below;
    uint32_t id, next_id; /* the second is for a reload that may yet fail */
    list in_builder;
} added_mount;

typedef struct builder {
    watch *watch;         /* or NULL */
    list added_mounts;    /* oldest first */
    bool manifest_behind; /* the manifest on disk was refused */
} builder;

void builder_init(builder *builder);
void builder_free(builder *builder);

/* Reads all that the settings name. `old` may be NULL. On failure it returns NULL with a line in
 * `problems` for each cause, and the builder is as it was. */
snapshot *builder_read_all(builder *builder, const snapshot *old, const settings *settings,
                           buffer *problems);

/* Takes in what the watch has heard, and applies the changes that are due. Returns NULL if there
 * were none. What could not be applied is in `problems`. */
snapshot *builder_apply_watch(builder *builder, const snapshot *old, const settings *settings,
                              buffer *problems);

/* The mount must last while it is mounted. Unmounting fails only when out of memory. */
snapshot *builder_mount(builder *builder, const snapshot *old, added_mount *mount, error *error);
snapshot *builder_unmount(builder *builder, const snapshot *old, added_mount *mount);

#endif
