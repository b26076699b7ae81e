/* Keeps the snapshots of the namespaces that clients make up to date. Each is an overlay: a
 * client's parts over the daemon's snapshot, which is its base.
 *
 * An overlay that follows reloads is built again whenever its base or its parts change. Overlays
 * share each mount that they have in common, and one watch follows all those mounts. An overlay
 * that keeps a version has a frozen base and frozen parts, and is never built again. */
#ifndef NAMESPACE_OVERLAYS_H
#define NAMESPACE_OVERLAYS_H

#include "mounts/watch.h"
#include "namespace/space.h"

typedef struct overlay {
    space *space; /* for the loop's thread */
    const snapshot *old;
    snapshot *built; /* to take its place, or NULL */
    buffer problems; /* a line for each thing that stays as it was */
} overlay;

typedef struct overlays {
    watch *watch; /* or NULL */
    overlay *all; /* those that follow reloads come first */
    size_t following_count, count, capacity;
} overlays;

/* These are for the loop's thread. Holding lists the namespaces for one operation, and `all` must
 * have room for them. */
void overlays_hold(overlays *overlays, const spaces *spaces);
void overlays_release(overlays *overlays);
void overlays_free(overlays *overlays);

/* The other calls may wait for the disk, and one thread at a time makes them. */

/* Reads every part again, over the base that a reload has made. */
void overlays_reload(overlays *overlays, const snapshot *base, const settings *settings);

/* Applies the changes that are due in the watch, and moves the overlays to `base` if that is new.
 */
void overlays_apply_watch(overlays *overlays, const snapshot *base, const snapshot *old_base,
                          const settings *settings);

/* Makes the watch follow one more overlay. */
bool overlays_follow(overlays *overlays, snapshot *added, error *error);

/* Whether the mount lies under content.client_root. */
bool overlays_check_spec(const char *spec, const settings *settings, error *error);

/* Checks that, and opens the mount. It shares the unchanged zips of `previous`, which may be NULL.
 */
catalog *overlays_open_mount(const char *spec, const catalog *previous, const settings *settings,
                             error *error);

/* restack.c: finds or builds the overlay that a client of a shared daemon has after one change to
 * its parts. */

/* Fill in the first six fields, and zero the rest. */
typedef struct restacking {
    overlays *overlays;
    const settings *settings;
    const snapshot *base, *from;
    const stack_change *change; /* it must leave a part */
    bool may_build;             /* limits.namespaces allows one more overlay */

    /* The result is one of these. */
    const overlay *found;
    snapshot *built;
    error error;
} restacking;

/* May wait for the disk. A removal fails only when out of memory. */
void restack(restacking *job);

#endif
