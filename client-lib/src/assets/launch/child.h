/* The private daemon as a process. The game may reap its children, or ignore SIGCHLD. */
#ifndef ASSETS_LAUNCH_CHILD_H
#define ASSETS_LAUNCH_CHILD_H

#include "base/error.h"

#include <sys/types.h>

typedef struct client_child {
    pid_t pid; /* 0 when there is none */
    int pidfd; /* or -1 on a kernel without them. It cannot come to mean another process */
    int signal, exit_status; /* how it ended, or 0 where that is unknown */
} client_child;

/* Runs `arguments[0]` in `folder`, in a process group of its own, with default signals, and with no
 * descriptors but stderr and `control` as 3. */
bool client_child_start(client_child *child, char *const *arguments, int folder, int control,
                        error *error);

/* Tells whether it has ended, and leaves no zombie if so. It does not block. */
bool client_child_reap(client_child *child);

/* Waits for an end that was asked for, and kills it if that does not come. */
void client_child_await(client_child *child);

/* Lets go of it without waiting, as a forked copy must. */
void client_child_forget(client_child *child);

bool client_child_is_stopped(const client_child *child);

#endif
