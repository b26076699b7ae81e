/* A client's side of the start of a connection, for the library and for assetctl. */
#ifndef PROTOCOL_GREETING_H
#define PROTOCOL_GREETING_H

#include "protocol/protocol.h"

#include <sys/un.h>

/* Long, since a daemon that systemd starts on demand indexes its mounts first. */
enum { GREETING_TIMEOUT_S = 30 };

/* The address is absolute if that fits, so that a reconnect survives a change of directory. */
bool greeting_address(const char *path, struct sockaddr_un *address, error *error);

/* Connects without blocking. A daemon with a full backlog gives ASSETD_PENDING. The caller closes
 * `*connected` after a failure too, unless it is -1. */
bool greeting_dial(const struct sockaddr_un *address, int *connected, error *error);
bool greeting_send(int socket, const char *name, error *error);

/* Reads the daemon's first packet, and fails unless that is a WELCOME. ASSETD_UNSUPPORTED
 * says that the daemon speaks another protocol. */
bool greeting_read_welcome(const void *packet, size_t packet_bytes, message *welcome, error *error);

/* packet_receive, but past the reset that can hide a peer's last words. */
ssize_t packet_receive_past_reset(int socket, void *packet, int *passed);

/* Reads the failure in a message with an `outcome`. One that names no failure is malformed. */
bool message_read_failure(const message *message, error *failure);

#endif
