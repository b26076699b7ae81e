/* A private daemon: starts it, starts it again, and ends it with its last client. The clients of
 * several threads may share one launcher. */
#ifndef LINK_LAUNCHER_H
#define LINK_LAUNCHER_H

#include "base/error.h"

#include <limits.h>

typedef struct link_launcher link_launcher;

/* Copies the options and notes the working directory. It starts nothing yet. */
link_launcher *link_launcher_create(const assetd_options *options, error *error);

/* Both accept NULL. The last to leave waits for the daemon's end, unless it is a forked child. */
link_launcher *link_launcher_share(link_launcher *launcher);
void link_launcher_leave(link_launcher *launcher);

/* Gives a socket to the daemon, which it starts if none is running. It does not wait for that. */
bool link_launcher_connect(link_launcher *launcher, int *socket, error *error);

/* Says why such a socket closed before its welcome. */
void link_launcher_explain(link_launcher *launcher, error *error);

/* locate.c: finds the assetd program. `named` is the caller's choice, or NULL. */
bool link_locate_daemon(const char *named, char program[PATH_MAX], error *error);

#endif
