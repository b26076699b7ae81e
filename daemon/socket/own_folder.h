/* The folder where a user's daemons listen, and where assetctl looks for them. The user's systemd
 * units have their sockets there too. */
#ifndef SOCKET_OWN_FOLDER_H
#define SOCKET_OWN_FOLDER_H

#include <limits.h>
#include <stdbool.h>

/* Names the folder, and returns whether it exists and only this user can write to it. */
bool own_folder_find(char folder[PATH_MAX], bool make);

#endif
