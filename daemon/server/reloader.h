/* Owns the current snapshot, and replaces it while games run: on SIGHUP, when the watch hears of a
 * change, and when a game mounts or unmounts.
 *
 * One such operation runs at a time. A background thread builds the new snapshot whole, and the
 * loop publishes it. The operation ends once every client has been told what changed for it. */
#ifndef SERVER_RELOADER_H
#define SERVER_RELOADER_H

#include "server/snapshot.h"

typedef struct reloader reloader;
typedef struct game_mount game_mount;

typedef struct reloader_host {
    void *user;
    /* The settings may have changed too. */
    void (*published)(void *user, snapshot *snapshot);
    /* Whether the last snapshot has been compared with all that clients hold. */
    bool (*is_compared)(void *user);
    /* A reload has ended. reloader_error says how. */
    void (*reloaded)(void *user);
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

/* Waits for one mount or unmount. A failed mount is freed after `done`. */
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
