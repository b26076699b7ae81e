#include "system/thread.h"

void thread_defer_to_games(void) {
    /* An operator's own choice of policy stays. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

void thread_leave_cores(const cpu_set_t *taken) {
    cpu_set_t allowed, spare;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    CPU_AND(&spare, &allowed, taken);
    CPU_XOR(&spare, &allowed, &spare);
    if (CPU_COUNT(&spare) > 0 && sched_setaffinity(0, sizeof spare, &spare) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
