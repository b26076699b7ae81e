/* Tells a forked child from its parent, with no system call. */
#ifndef ASSETS_LAUNCH_FORKS_H
#define ASSETS_LAUNCH_FORKS_H

#include <stdbool.h>

/* How many forks lie between this process and the one that began to count. What notes it when it is
 * made belongs to another process once it differs. */
extern unsigned client_fork_depth;

/* Fails only for lack of memory. */
bool client_count_forks(void);

#endif
