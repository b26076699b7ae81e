/* How a game's clients tell `assetctl record` what they acquire. */
#ifndef PROTOCOL_RECORDING_H
#define PROTOCOL_RECORDING_H

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Names an existing file, to which clients append a record for each acquire: its form as a digit,
 * its path, and a zero byte. The daemon could not, since it never hears of many of them. A client
 * that cannot add one makes the file read-only, which needs no room. */
#define RECORDING_VARIABLE "ASSETD_RECORD"

/* A client that cannot open the file sends a datagram here, with its name and the cause. The
 * address is abstract, so it is reached by any user and from any mount namespace. */
static inline struct sockaddr_un recording_address(const char *file) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = strrchr(file, '/');
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.100s", name ? name + 1 : file);
    return address;
}

#endif
