/* The socket that clients connect to, made here or inherited from systemd, and who may use it. */
#ifndef SOCKET_LISTENER_H
#define SOCKET_LISTENER_H

#include "settings/settings.h"
#include "socket/refusals.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct listener listener;

/* Listens on the inherited socket, else on `settings->socket`, where it replaces a stale socket
 * and refuses a live one. With neither, a private daemon listens in the user's own folder, or if it
 * cannot, gets a listener with no descriptor. */
listener *listener_open(const settings *settings, error *error);

/* Removes the socket, if it made it. */
void listener_close(listener *listener);

/* When this is readable, call listener_accept. It is -1 if there is no socket. */
int listener_descriptor(const listener *listener);

/* Gives a new client's socket, or -1 when none waits. One that may not come in, or finds no free
 * descriptor, is told why and closed. */
int listener_accept(listener *listener);

/* Tells a client why it is not served, logs and counts that, and closes its socket. */
void listener_refuse(int socket, refusal_reason reason, const error *error);

/* own_folder.c: the folder where a user's daemons listen, and where assetctl looks for them. The
 * user's systemd units have their sockets there too. */

/* Names the folder, and returns whether it exists and only this user can write to it. */
bool own_folder_find(char folder[PATH_MAX], bool make);

#endif
