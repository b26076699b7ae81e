/* A private daemon that also listens on a socket, and crowds of clients for it. The daemon is
 * $BENCH_DAEMON if that is set, so that another release can be measured. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include "bench/probe.h"
#include "support/raw.h"

typedef struct host {
    assetd_client *owner;
    pid_t pid;
    const char *socket, *config;

    /* These clients speak the protocol themselves. They keep no record of what they hold, so the
     * benchmark's own memory and time stay small. */
    raw_client **crowd;
    size_t crowd_count;
} host;

/* `content` is the rest of a configuration file, after the line "[content]". */
host host_start(const char *content);
void host_configure(const host *host, const char *content);
void host_stop(host *host);

/* Writes a manifest whose group "all" has every numbered file, and returns the line that names it
 * in a configuration file. */
const char *group_manifest(void);

void crowd_connect(host *host, size_t count);
void crowd_close(host *host);

/* Returns once every client of the crowd holds it. */
void crowd_acquire(host *host, lease_kind kind, const char *name);

/* How many clients of the crowd have a message to read. */
size_t crowd_unread(const host *host);

/* Returns once the daemon has used less than `share` of a core for 0.3 s. */
void host_await_idle(const host *host, double share);

#endif
