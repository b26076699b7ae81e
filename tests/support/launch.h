/* A built program that runs beside the test, and dies with it. */
#ifndef SUPPORT_LAUNCH_H
#define SUPPORT_LAUNCH_H

#include <sys/types.h>

/* Runs a line of shell that ends by `exec`ing the program. `passed` becomes its descriptor 3,
 * unless it is -1. */
pid_t launch(const char *command, int passed);

/* Waits for it, and gives its exit status. Death by a signal fails the test. */
int launch_finish(pid_t pid);

#endif
