/* Replaces the snapshots of the namespaces while games run: on SIGHUP, when a watch hears
 * of a change, and when a game mounts or unmounts.
 *
 * One such operation runs at a time. A background thread builds the new snapshots whole, and the
 * loop publishes them. The operation ends once every client has been told what changed for it. */
#ifndef NAMESPACE_RELOADER_H
#define NAMESPACE_RELOADER_H

#include "namespace/moves.h"

typedef struct reloader reloader;

typedef struct reloader_host {
    loop *loop;
    spaces *spaces;
    moves *moves;
    void *user;
    /* Whether the last snapshot has been compared with all that clients hold. */
    bool (*is_compared)(void *user);
    /* A reload has ended. reloader_error says how. */
    void (*reloaded)(void *user);
    /* The clients' own parts could not be read again. The namespace's `reload_error` says why. */
    void (*parts_failed)(void *user, space *space);
} reloader_host;

/* Reads the content, on this thread, and publishes it. SIGHUP replaces `*settings` with what `argv`
 * gives then. On failure it returns NULL, with a line in `problems` for each cause. */
reloader *reloader_open(const reloader_host *host, settings *settings, int argc, char *const *argv,
                        buffer *problems);

/* After the background has stopped. Accepts NULL. */
void reloader_close(reloader *reloader);

/* Reads the settings and all content again. Bad ones leave the old in force. */
void reloader_reload(reloader *reloader);

/* Ends an operation, and starts the next. Returns when to call it again, or NEVER_NS. */
uint64_t reloader_step(reloader *reloader, uint64_t now_ns);

/* Of the last reload. Its status is ASSETD_OK if that worked. */
const error *reloader_error(const reloader *reloader);
uint64_t reloader_count(const reloader *reloader);

#endif
