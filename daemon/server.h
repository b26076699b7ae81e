/* The daemon: it opens the parts, joins them, and gives each its turn in the loop's step. */
#ifndef SERVER_H
#define SERVER_H

#include "base/buffer.h"
#include "settings/settings.h"

enum { CONTROL_SOCKET = 3 };

typedef struct server server;

/* SIGHUP replaces `*settings` with what `argv` gives then. On failure it returns NULL, with a line
 * in `problems` for each cause, or none when out of memory. */
server *server_open(settings *settings, int argc, char *const *argv, buffer *problems);
void server_run(server *server);
void server_close(server *server);

#endif
