/* Starting a daemon, and looking at it from outside. Anything that goes wrong ends the run. */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include "assetd.h"

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

/* Zero leaves a setting at its default. */
typedef struct daemon_plan {
    const char *const *mounts;
    const char *manifest;
    const char *load_ms;
    size_t workers, cap_bytes;
    bool small_pages, no_disk_cache;
    const char *kept_cache; /* for use_disk_cache */
} daemon_plan;

/* Chooses the disk cache of the daemons that start from now on, and gives its folder. A name is for
 * one that is kept until the program ends, and NULL for a new, empty one. */
const char *use_disk_cache(const char *kept);

/* Removes those with no name, before the kernel's writing of them disturbs a later lap. */
void remove_lap_caches(void);

/* Connects to a new private daemon. */
assetd_client *launch(const daemon_plan *plan);

/* The reports below come over a connection of their own, which makes the client count as one of
 * "clients". For a client that is not from `launch` it goes to $ASSETD_SOCKET, unless this names
 * another socket. The path must last. */
void note_socket(const assetd_client *client, const char *socket);

void require_ok(assetd_client *client, assetd_status status);

/* Sleeps until a pump has work, and pumps. Unlike assetd_wait, it leaves the budget in force. */
void pump_when_ready(assetd_client *client);

/* Sleeps until the frame after the one that began at `*frame_ns`, at 60 Hz. */
void await_frame(uint64_t *frame_ns);

double in_ms(uint64_t time_ns);
double ms_since(uint64_t start_ns);

/* A number in the daemon's status, such as "memory.cap_bytes". */
uint64_t status_number(assetd_client *client, const char *path);
pid_t daemon_pid(assetd_client *client);

/* Returns once the daemon has written every result that it still has, and they are on the disk. */
void await_cache_written(assetd_client *client);

/* What happened since the last call, as an array for the caller to free. The first call starts the
 * trace. */
json_t *trace_events(assetd_client *client);

/* Over all of a process's threads. */
uint64_t process_cpu_ns(pid_t pid);
uint64_t context_switches(pid_t pid);
uint64_t proportional_bytes(pid_t pid, const char *field); /* "Pss", "Pss_Anon" and so on */

/* The same for a daemon with its helpers. The time includes those that have ended. */
uint64_t daemon_cpu_ns(pid_t pid);
uint64_t daemon_proportional_bytes(pid_t pid, const char *field);

/* A thread that samples the arena's st_blocks, thousands of times a second. */
typedef struct arena_watch {
    const char *path;
    pthread_t thread;
    atomic_bool stopping;
    uint64_t peak_bytes;
} arena_watch;

void arena_watch_start(arena_watch *watch, pid_t daemon);
uint64_t arena_watch_peak_bytes(arena_watch *watch); /* ends the watch */

/* A copy of this process that dies with it. It gives 0 in the copy. */
pid_t fork_bound(void);
void await_success(pid_t child);

/* Zeroed memory that stays shared with such copies. */
void *shared_memory(size_t size_bytes);

/* Keeps a thread to the core that is `steps` after the caller's, among those it may use. */
void pin_to_core(pthread_t thread, size_t steps);

#endif
