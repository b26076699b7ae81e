/* A private daemon: starts it, starts it again, and ends it with its last client. The clients of
 * several threads may share one launcher.
 *
 * After assetd_fork each process has its own launcher, and all hold the same "box": a socket pair
 * with one unread packet, whose descriptor is the present daemon's control socket. Whoever finds
 * that daemon dead starts the next, under a lock on the box. The daemon ends when no process has
 * the box or the control socket, however those have ended. */
#ifndef ASSETS_LAUNCH_LAUNCHER_H
#define ASSETS_LAUNCH_LAUNCHER_H

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

typedef struct client_launcher client_launcher;

/* Copies the options and notes the working directory. It starts nothing yet. */
client_launcher *client_launcher_create(const assetd_options *options, error *error);

/* Both accept NULL. The last to leave in any process ends the daemon, and waits for that if its
 * process started it. A plain fork does not count. */
client_launcher *client_launcher_share(client_launcher *launcher);
void client_launcher_leave(client_launcher *launcher);

/* As fork. In the child, a launcher is replaced by one of its own. */
pid_t client_launcher_fork(client_launcher **launcher);

/* Gives a socket to the daemon, which it starts if none is running. It does not wait for that. */
bool client_launcher_connect(client_launcher *launcher, int *socket, error *error);

const char *client_launcher_program(const client_launcher *launcher);

/* Says why such a socket closed before its welcome. */
void client_launcher_explain(client_launcher *launcher, error *error);

/* locate.c: finds the assetd program. `named` is the caller's choice, or NULL. */
bool client_locate_daemon(const char *named, char program[PATH_MAX], error *error);

/* Whether a signal has stopped the daemon. */
bool client_launcher_is_stopped(client_launcher *launcher);

#endif
