/* Routes inotify's events to those who asked for them. The kernel keeps one watch for an inode, but
 * links and mounts can give one inode many meanings, so each meaning is a subscription of its own.
 */
#ifndef MOUNTS_SUBSCRIPTIONS_H
#define MOUNTS_SUBSCRIPTIONS_H

#include "base/error.h"
#include "base/list.h"
#include "base/table.h"

typedef struct subscriptions {
    int descriptor;
    table inodes;
} subscriptions;

bool subscriptions_open(subscriptions *subscriptions, error *error);

/* Drop every subscription first. */
void subscriptions_close(subscriptions *subscriptions);

/* These add subscriptions to the list `owned`, whose events go to `owner`. The first hears of
 * everything in a folder. The second hears of whatever changes what a path leads to: a write, a
 * rename over it, its making, or a change to a folder or a link on the way. The path need not
 * exist.
 */
bool subscriptions_add_folder(subscriptions *subscriptions, list *owned, void *owner,
                              const char *folder, error *error);
bool subscriptions_add_path(subscriptions *subscriptions, list *owned, void *owner,
                            const char *path, error *error);

void subscriptions_drop(subscriptions *subscriptions, list *owned);

/* `child` is the name within a subscribed folder, or NULL when the event is about the owner itself.
 * It must not add or drop subscriptions. */
typedef void subscription_listener(void *user, void *owner, const char *child, uint32_t mask);

/* Delivers what is queued. False means that events were lost. */
bool subscriptions_read(subscriptions *subscriptions, subscription_listener *listen, void *user);

#endif
