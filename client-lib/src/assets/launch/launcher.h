/* A private daemon: starts it, starts it again, and ends it with its last client. The clients of
 * several threads may share one launcher. */
#ifndef ASSETS_LAUNCH_LAUNCHER_H
#define ASSETS_LAUNCH_LAUNCHER_H

#include "base/error.h"

#include <limits.h>

typedef struct client_launcher client_launcher;

/* Copies the options and notes the working directory. It starts nothing yet. */
client_launcher *client_launcher_create(const assetd_options *options, error *error);

/* Both accept NULL. The last to leave waits for the daemon's end, unless it is a forked child. */
client_launcher *client_launcher_share(client_launcher *launcher);
void client_launcher_leave(client_launcher *launcher);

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
