/* The private daemon as a process. The game may reap its children, or ignore SIGCHLD. */
#ifndef LINK_CHILD_H
#define LINK_CHILD_H

#include "base/error.h"

#include <sys/types.h>

typedef struct link_child {
    pid_t pid; /* 0 when there is none */
    int pidfd; /* or -1 on a kernel without them. It cannot come to mean another process */
    int signal, exit_status; /* how it ended, or 0 where that is unknown */
} link_child;

/* Runs `arguments[0]` in `folder`, in a process group of its own, with default signals, and with no
 * descriptors but stderr and `control` as 3. */
bool link_child_start(link_child *child, char *const *arguments, int folder, int control,
                      error *error);

/* Tells whether it has ended, and leaves no zombie if so. It does not block. */
bool link_child_reap(link_child *child);

/* Waits for an end that was asked for, and kills it if that does not come. */
void link_child_await(link_child *child);

/* Lets go of it without waiting, as a forked copy must. */
void link_child_forget(link_child *child);

#endif
