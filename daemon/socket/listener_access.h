/* Who may connect: the daemon's own user, root, and the members of one group. */
#ifndef SOCKET_LISTENER_ACCESS_H
#define SOCKET_LISTENER_ACCESS_H

#include "base/error.h"

#include <sys/types.h>

#define NO_GROUP ((gid_t)-1)

/* By name, else by number. */
bool access_find_group(const char *name, gid_t *group, error *error);

/* Goes by what the kernel recorded of the peer when it connected. */
bool access_allows(int socket, gid_t group, error *error);

#endif
