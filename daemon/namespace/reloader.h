/* Owns the namespaces, and replaces their snapshots while games run: on SIGHUP, when a watch hears
 * of a change, and when a game mounts or unmounts.
 *
 * One such operation runs at a time. A background thread builds the new snapshots whole, and the
 * loop publishes them. The operation ends once every client has been told what changed for it. */
#ifndef NAMESPACE_RELOADER_H
#define NAMESPACE_RELOADER_H

#include "namespace/space.h"

typedef struct reloader reloader;
typedef struct game_mount game_mount;

typedef struct reloader_host {
    void *user;
    /* The namespace has a new snapshot. If it is the daemon's, the settings may have changed too.
     */
    void (*published)(void *user, space *space);
    /* Whether the last snapshot has been compared with all that clients hold. */
    bool (*is_compared)(void *user);
    /* A reload has ended. reloader_error says how. */
    void (*reloaded)(void *user);
    /* The clients' own parts could not be read again. The namespace's `reload_error` says why. */
    void (*parts_failed)(void *user, space *space);
} reloader_host;

/* Reads the content, on this thread, and publishes it. SIGHUP replaces `*settings` with what `argv`
 * gives then. On failure it returns NULL, with a line in `problems` for each cause. */
reloader *reloader_open(const reloader_host *host, loop *loop, background *background,
                        settings *settings, int argc, char *const *argv, buffer *problems);

/* After the background has stopped. Accepts NULL. */
void reloader_close(reloader *reloader);

/* Reads the settings and all content again. Bad ones leave the old in force. */
void reloader_reload(reloader *reloader);

/* Ends an operation, and starts the next. Returns when to call it again, or NEVER_NS. */
uint64_t reloader_step(reloader *reloader, uint64_t now_ns);

/* The daemon's own namespace, and the list of those that clients have made. */
space *reloader_space(const reloader *reloader);
const list *reloader_overlays(const reloader *reloader);

/* Keeps the counters of every namespace current. */
void reloader_count_clients(reloader *reloader, size_t count);

/* On a shared daemon, waits for the namespace that has one part more or one less. `to` is NULL
 * after a failure, and removing never fails. */
typedef struct stack_waiter {
    void (*done)(struct stack_waiter *waiter, space *to, const error *failure);
    struct move *move; /* while it waits */
} stack_waiter;

/* These return false when out of memory. With `is_passing` the client says that it will add more.
 */
bool reloader_add_part(reloader *reloader, space *from, const part *added, bool is_passing,
                       stack_waiter *waiter);
bool reloader_remove_part(reloader *reloader, space *from, size_t index, stack_waiter *waiter);
void reloader_cancel_move(stack_waiter *waiter);

/* On a private daemon, waits for one mount or unmount. A failed mount is freed after `done`. */
typedef struct mount_waiter {
    void (*done)(struct mount_waiter *waiter, const error *failure);
    game_mount *mount; /* while it waits */
} mount_waiter;

/* Mounting returns NULL when out of memory. Unmounting frees the mount in the end, and takes the
 * place of a mount that is still under way. Its waiter may be NULL. */
game_mount *reloader_mount(reloader *reloader, const char *spec, bool below, mount_waiter *waiter);
void reloader_unmount(reloader *reloader, game_mount *mount, mount_waiter *waiter);
void reloader_stop_waiting(mount_waiter *waiter);

/* Of the last reload. Its status is ASSETD_OK if that worked. */
const error *reloader_error(const reloader *reloader);
uint64_t reloader_count(const reloader *reloader);

#endif
