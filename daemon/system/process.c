#include "system/process.h"

#include <jemalloc/jemalloc.h>
#include <sched.h>

/* Sanitizer builds leave jemalloc out. */
#pragma weak mallctl

#define QUOTED(number) #number
#define PURGE_COMMAND(arena) "arena." QUOTED(arena) ".purge"

uint64_t own_heap_bytes(const char *figure) {
    uint64_t epoch = 1;
    size_t bytes = 0, size = sizeof bytes;
    if (!mallctl)
        return 0;
    /* The figures count this thread's cache as in use. The flush fails if there is no cache. */
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    /* They are stale until the epoch is written. */
    if (mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) == 0)
        mallctl(figure, &bytes, &size, NULL, 0);
    return bytes;
}

/* An idle jemalloc returns pages only from a background thread, which would wake an idle daemon. */
void own_heap_trim(void) {
    if (mallctl)
        mallctl(PURGE_COMMAND(MALLCTL_ARENAS_ALL), NULL, NULL, NULL, 0);
}

void thread_defer_to_games(void) {
    /* An operator's own choice of policy stays. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}
