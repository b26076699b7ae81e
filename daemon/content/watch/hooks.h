/* Routes inotify's events to those who asked for them. The kernel keeps one watch for an inode, but
 * links and mounts can give one inode many meanings, so each meaning is a hook of its own. */
#ifndef WATCH_HOOKS_H
#define WATCH_HOOKS_H

#include "base/error.h"
#include "base/list.h"
#include "base/table.h"

typedef struct hooks {
    int descriptor;
    table inodes;
} hooks;

bool hooks_open(hooks *hooks, error *error);

/* Drop every hook first. */
void hooks_close(hooks *hooks);

/* These add hooks to the list `owned`, whose events go to `owner`. The first hears of everything in
 * a folder. The second hears of whatever changes what a path leads to: a write, a rename over it,
 * its making, or a change to a symbolic link on the way. The path need not exist. */
bool hooks_add_folder(hooks *hooks, list *owned, void *owner, const char *folder, error *error);
bool hooks_add_path(hooks *hooks, list *owned, void *owner, const char *path, error *error);

void hooks_drop(hooks *hooks, list *owned);

/* `child` is the name within a hooked folder, or NULL when the event is about the owner itself. It
 * must not add or drop hooks. */
typedef void hook_listener(void *user, void *owner, const char *child, uint32_t mask);

/* Delivers what is queued. False means that events were lost. */
bool hooks_read(hooks *hooks, hook_listener *listen, void *user);

#endif
