/* Unix sockets at a path, for tests that play a part around the daemon. */
#ifndef SUPPORT_SOCKETS_H
#define SUPPORT_SOCKETS_H

/* `type` is as for socket(2). */
int socket_bound_to(const char *path, int type);
int socket_connected_to(const char *path);

#endif
