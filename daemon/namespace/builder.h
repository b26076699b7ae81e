/* Builds each of the daemon's own snapshots from the one before, and keeps its watch following.
 * The watch is NULL without content.watch. Every call may wait for the disk, and one thread at a
 * time makes them. */
#ifndef NAMESPACE_BUILDER_H
#define NAMESPACE_BUILDER_H

#include "mounts/watch.h"
#include "namespace/snapshot.h"

/* Reads all that the settings name, and the parts of `old`, which may be NULL. Replaces the watch.
 * On failure it returns NULL with a line in `problems` for each cause, and the watch stays. */
snapshot *builder_read_all(watch **watch, const snapshot *old, const settings *settings,
                           buffer *problems);

/* Takes in what the watch has heard, and applies the changes that are due. Returns NULL if there
 * were none. What could not be applied is in `problems`. */
snapshot *builder_apply_watch(watch *watch, const snapshot *old, const settings *settings,
                              buffer *problems);

/* For a private daemon, whose clients all share its stack of parts. A removal fails only when out
 * of memory. */
snapshot *builder_restack(watch *watch, const snapshot *old, const stack_change *change,
                          error *error);

#endif
