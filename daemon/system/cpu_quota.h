/* How much processor time this process's control groups allow. In a container, or under a unit's
 * CPUQuota=, the affinity often shows all of the host's cores. */
#ifndef SYSTEM_CPU_QUOTA_H
#define SYSTEM_CPU_QUOTA_H

#include <stdint.h>

/* Returns the lowest quota of its groups and their parents, in whole cores, or UINT64_MAX. It reads
 * cgroup v1 and v2. `process` is the process's folder: /proc/self. */
uint64_t cpu_quota_cores(const char *process);

#endif
