#include "files/doubts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool fail_to_watch(error *error) {
    return FAIL(error, ASSETD_IO, "cannot watch for changes: %s", strerror(errno));
}

bool doubts_open(doubts *doubts, error *error) {
    int ends[2] = {-1, -1};
    bool done = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0;
    *doubts = (struct doubts){ends[0], ends[1]};
    return done || fail_to_watch(error);
}

void doubts_close(doubts *doubts) {
    if (doubts->in < 0)
        return;
    close(doubts->in);
    close(doubts->out);
}

/* The directory has a descriptor of its own, since a load may outlast the watch. */
bool doubts_attach(const doubts *doubts, origin *directory, uint32_t mount_id, error *error) {
    if (directory->doubts >= 0)
        return true;
    directory->mount_id = mount_id;
    directory->doubts = fcntl(doubts->out, F_DUPFD_CLOEXEC, 0);
    return directory->doubts >= 0 || fail_to_watch(error);
}

/* If the socket is full the doubt is lost, and the next use of the file sends it again. */
void doubts_send(const origin *directory, const char *path) {
    int socket = directory->doubts;
    if (socket < 0)
        return;
    uint32_t mount_id = directory->mount_id;
    struct iovec parts[] = {{&mount_id, sizeof mount_id}, {(char *)path, strlen(path) + 1}};
    sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
}

bool doubts_take(const doubts *doubts, uint32_t *mount_id, asset_path path) {
    struct iovec parts[] = {{mount_id, sizeof *mount_id}, {path, sizeof(asset_path)}};
    return recvmsg(doubts->in, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) > 0;
}
