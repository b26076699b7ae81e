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

/* cgroup.c: what this process's control groups allow. In a container, or under a unit's CPUQuota=
 * or MemoryMax=, the system often shows all of the host's cores and memory. */

/* These return the lowest limit of its groups and their parents, or UINT64_MAX. They read cgroup v1
 * and v2. `process` is the process's folder: /proc/self. Cores are rounded down. */
uint64_t cpu_quota_cores(const char *process);
uint64_t memory_limit_bytes(const char *process);

#endif
