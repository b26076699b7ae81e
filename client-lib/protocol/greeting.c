#include "protocol/greeting.h"

#include "base/standard_descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool greeting_address(const char *path, struct sockaddr_un *address, error *error) {
    char *out = address->sun_path;
    size_t room_bytes = sizeof address->sun_path, path_bytes = strlen(path);
    if (path_bytes == 0)
        return FAIL(error, ASSETD_INVALID, "the socket's path is empty");
    if (path_bytes >= room_bytes)
        return FAIL(error, ASSETD_INVALID,
                    "the socket's path is too long, at %zu bytes where the most is %zu: %s",
                    path_bytes, room_bytes - 1, path);
    if (path[0] != '/' && path_bytes + 2 < room_bytes && getcwd(out, room_bytes - path_bytes - 1)) {
        out += strlen(out);
        *out++ = '/';
    }
    memcpy(out, path, path_bytes + 1);
    address->sun_family = AF_UNIX;
    return true;
}

bool greeting_dial(const struct sockaddr_un *address, int *connected, error *error) {
    *connected = above_standard_descriptors(
        socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (*connected < 0)
        return FAIL(error, ASSETD_IO, "cannot make a socket: %m");
    if (connect(*connected, (const struct sockaddr *)address, sizeof *address) == 0)
        return true;
    const char *path = address->sun_path;
    if (errno == EACCES || errno == EPERM)
        return FAIL(error, ASSETD_DENIED,
                    "cannot connect to %s: %m; run as the daemon's user, or in its group", path);
    return FAIL(error, errno == EAGAIN ? ASSETD_PENDING : ASSETD_NO_DAEMON,
                "cannot connect to %s: %m; is assetd running with that socket?", path);
}

bool greeting_send(int socket, const char *name, error *error) {
    message hello = {.type = MESSAGE_HELLO,
                     .text = name,
                     .text_bytes = strlen(name),
                     .hello = {.magic = PROTOCOL_MAGIC, .version = PROTOCOL_VERSION}};
    /* A daemon that has closed already may have said why, which reading will find. */
    return message_send(socket, &hello, -1) || errno == EPIPE || errno == ECONNRESET ||
           FAIL(error, ASSETD_IO, "cannot greet the daemon: %m");
}

bool greeting_read_welcome(const void *packet, size_t packet_bytes, message *welcome,
                           error *error) {
    size_t cursor = 0;
    if (!message_read(packet, packet_bytes, &cursor, welcome, error))
        return false;
    if (welcome->type != MESSAGE_ERROR)
        return welcome->type == MESSAGE_WELCOME ||
               FAIL(error, ASSETD_PROTOCOL, "what answered the greeting is not assetd");
    if (!message_read_failure(welcome, error))
        return false;
    if (error->status == ASSETD_UNSUPPORTED)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "this program and the daemon are of different releases, so restart the older "
                    "one from the newer release. The daemon says: %s",
                    error->text);
    return FAIL(error, error->status, "the daemon refused this client: %s", error->text);
}

ssize_t packet_receive_past_reset(int socket, void *packet, int *passed) {
    ssize_t size = packet_receive(socket, packet, passed);
    return size < 0 && errno == ECONNRESET ? packet_receive(socket, packet, passed) : size;
}

bool message_read_failure(const message *message, error *failure) {
    uint32_t status = message->outcome.status;
    if (status <= ASSETD_PENDING || status > INT32_MAX)
        return FAIL(failure, ASSETD_PROTOCOL, "malformed packet: a failure has the status %u",
                    status);
    error_set(failure, (assetd_status)status, "%s", message->text);
    return true;
}
