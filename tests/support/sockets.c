#include "support/sockets.h"

#include "support/test.h"

#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un address_of(const char *path) {
    struct sockaddr_un address = {AF_UNIX, ""};
    REQUIRE(strlen(path) < sizeof address.sun_path);
    memcpy(address.sun_path, path, strlen(path));
    return address;
}

int socket_bound_to(const char *path, int type) {
    struct sockaddr_un address = address_of(path);
    int made = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    REQUIRE(bind(made, &address, sizeof address) == 0);
    return made;
}

int socket_connected_to(const char *path) {
    struct sockaddr_un address = address_of(path);
    int made = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    REQUIRE(connect(made, &address, sizeof address) == 0);
    return made;
}
