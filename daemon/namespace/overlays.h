/* Builds the snapshots of the namespaces that clients make. Each is an overlay: a client's parts
 * over the daemon's snapshot, which is its base.
 *
 * An overlay that follows reloads is built again whenever its base or its parts change. Overlays
 * share each mount that they have in common, and one watch follows all those mounts. An overlay
 * that keeps a version has a frozen base and frozen parts, and is never built again.
 *
 * Every call may wait for the disk, and one thread at a time makes them. */
#ifndef NAMESPACE_OVERLAYS_H
#define NAMESPACE_OVERLAYS_H

#include "mounts/watch.h"
#include "namespace/snapshot.h"

typedef struct overlay {
    struct space *space; /* for the caller */
    const snapshot *old;
    snapshot *built; /* to take its place, or NULL */
    buffer problems; /* a line for each thing that stays as it was */
} overlay;

/* The caller lists every namespace in `all` before each call. */
typedef struct overlays {
    watch *watch; /* or NULL */
    overlay *all;
    size_t count, capacity;
} overlays;

void overlays_free(overlays *overlays);

/* The daemon has a new snapshot. After a reload, the parts are read again too. */
void overlays_rebase(overlays *overlays, const snapshot *base, const snapshot *old_base,
                     bool is_reload, const settings *settings);

/* Takes in what the watch has heard, and applies the changes that are due. */
void overlays_apply_watch(overlays *overlays, const snapshot *base, const settings *settings);

/* One part more, or one less. */
typedef struct stack_change {
    part added;     /* with a version, nothing but that version will do */
    size_t removed; /* its index, if `added` has no text */
    bool may_build; /* limits.namespaces allows one more. Removing a part is never refused */

    /* The result is one of these. */
    const overlay *found;
    snapshot *built;
    error error;
} stack_change;

/* Finds or builds the overlay that is `from` with that change. It must have a part left. */
void overlays_change(overlays *overlays, const snapshot *base, const snapshot *from,
                     stack_change *change, const settings *settings);

#endif
