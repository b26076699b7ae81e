/* The daemon's own process: its heap, which jemalloc serves, and its turn on the cores. */
#ifndef SYSTEM_PROCESS_H
#define SYSTEM_PROCESS_H

#include <stdint.h>

/* A figure such as "stats.allocated", or 0 in a build without jemalloc. */
uint64_t own_heap_bytes(const char *figure);

/* Gives free pages back to the system. */
void own_heap_trim(void);

/* A batch thread does not preempt the game whose pump woke it. A niced one would miss half its
 * ticks beside busy threads. */
void thread_defer_to_games(void);

/* cpu_quota.c: how much processor time this process's control groups allow. In a container, or
 * under a unit's CPUQuota=, the affinity often shows all of the host's cores. */

/* Returns the lowest quota of its groups and their parents, in whole cores, or UINT64_MAX. It reads
 * cgroup v1 and v2. `process` is the process's folder: /proc/self. */
uint64_t cpu_quota_cores(const char *process);

#endif
