#include "socket/listener.h"

#include "protocol/protocol.h"
#include "system/descriptors.h"
#include "system/log.h"
#include "system/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { REFUSALS_PER_CALL = 32, STARVED_PAUSE_US = 2000, MOST_PRIVATE_SOCKETS = 1024 };

struct listener {
    int socket;
    int lock;    /* held for as long as the path is ours */
    int reserve; /* given up when the table is full, to tell a client so */
    gid_t group;
    struct sockaddr_un address;
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
    bool lock_is_taken; /* by another daemon */
    bool bound;
    struct stat bound_file;
};

static bool is_at(const char *path, const struct stat *file) {
    struct stat now;
    return lstat(path, &now) == 0 && now.st_dev == file->st_dev && now.st_ino == file->st_ino;
}

static bool fail_system(const listener *listener, error *error) {
    return FAIL(error, ASSETD_IO, "cannot listen on %s: %s", listener->address.sun_path,
                errno == ENOENT ? "its folder does not exist; make it first" : strerror(errno));
}

static bool fail_taken(const listener *listener, error *error) {
    return FAIL(error, ASSETD_IO,
                "another daemon already listens on %s; stop it, or set another server.socket",
                listener->address.sun_path);
}

static bool take_lock(listener *listener, error *error) {
    for (;;) {
        int lock = open(listener->lock_path,
                        O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
        if (lock < 0)
            return fail_system(listener, error);
        struct stat file;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 || fstat(lock, &file) != 0) {
            listener->lock_is_taken = errno == EWOULDBLOCK;
            (listener->lock_is_taken ? fail_taken : fail_system)(listener, error);
            close(lock);
            return false;
        }
        /* A daemon that was ending may have removed the file since it was opened here. */
        if (is_at(listener->lock_path, &file)) {
            listener->lock = lock;
            return true;
        }
        close(lock);
    }
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The lock rules out our own kind. systemd and other programs take none, so ask the socket too. */
static bool clear_path(listener *listener, error *error) {
    const char *path = listener->address.sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return errno == ENOENT || fail_system(listener, error);
    if (!S_ISSOCK(file.st_mode))
        return FAIL(error, ASSETD_INVALID,
                    "%s exists and is not a socket; move it, or set another server.socket", path);
    int probe = new_socket();
    if (probe < 0)
        return fail_system(listener, error);
    int outcome = connect(probe, &listener->address, sizeof listener->address) == 0 ? 0 : errno;
    close(probe);
    if (outcome == 0 || outcome == EAGAIN || outcome == EPROTOTYPE)
        return fail_taken(listener, error);
    errno = outcome;
    return (outcome == ECONNREFUSED && unlink(path) == 0) || fail_system(listener, error);
}

/* Nobody can connect before the listen, so the mode is right by then. */
static bool bind_path(listener *listener, error *error) {
    const char *path = listener->address.sun_path;
    listener->socket = new_socket();
    if (listener->socket < 0 ||
        bind(listener->socket, &listener->address, sizeof listener->address) != 0 ||
        lstat(path, &listener->bound_file) != 0)
        return fail_system(listener, error);
    listener->bound = true;
    bool shared = listener->group != NO_GROUP;
    if (shared && lchown(path, (uid_t)-1, listener->group) != 0)
        return FAIL(error, ASSETD_DENIED,
                    "cannot give %s to server.group: %s; the daemon's user must be in that group",
                    path, strerror(errno));
    return (chmod(path, shared ? 0660 : 0600) == 0 && listen(listener->socket, SOMAXCONN) == 0) ||
           fail_system(listener, error);
}

static bool listen_on(listener *listener, const char *path, error *error) {
    if (strlen(path) >= sizeof listener->address.sun_path)
        return FAIL(error, ASSETD_LIMIT,
                    "a socket's path holds at most %zu bytes, and this has %zu: %s",
                    sizeof listener->address.sun_path - 1, strlen(path), path);
    listener->address.sun_family = AF_UNIX;
    memcpy(listener->address.sun_path, path, strlen(path));
    snprintf(listener->lock_path, sizeof listener->lock_path, "%s.lock", path);
    return take_lock(listener, error) && clear_path(listener, error) && bind_path(listener, error);
}

static void close_if_open(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* For assetctl to find. The game needs no socket, so a failure is no error. The lowest free number
 * takes over what a killed daemon left, so that files do not pile up. */
static void listen_in_own_folder(listener *listener) {
    char folder[PATH_MAX], path[PATH_MAX + 32];
    error error;
    if (!own_folder_find(folder, true))
        return;
    for (int number = 1; number <= MOST_PRIVATE_SOCKETS; number++) {
        snprintf(path, sizeof path, "%s/private-%d.sock", folder, number);
        listener->lock_is_taken = false;
        if (listen_on(listener, path, &error))
            return;
        if (!listener->lock_is_taken)
            break;
    }
    close_if_open(&listener->socket);
}

/* The group that a unit's SocketGroup= and SocketMode= single out, if they do. */
static gid_t group_of_unit(int socket) {
    struct sockaddr_un address = {0};
    socklen_t size_bytes = sizeof address - 1;
    struct stat file;
    bool singled_out = getsockname(socket, &address, &size_bytes) == 0 &&
                       stat(address.sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
                       (file.st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP;
    return singled_out ? file.st_gid : NO_GROUP;
}

static bool inherit(listener *listener, int socket, error *error) {
    listener->socket = socket;
    if (listener->group == NO_GROUP)
        listener->group = group_of_unit(socket);
    return fcntl(socket, F_SETFL, O_NONBLOCK) == 0 ||
           FAIL(error, ASSETD_IO, "cannot use the inherited socket: %s", strerror(errno));
}

static bool start(listener *listener, const settings *settings, error *error) {
    if (settings->group && !access_find_group(settings->group, &listener->group, error))
        return false;
    if (settings->is_private) {
        notify_disable();
        if (!settings->socket)
            listen_in_own_folder(listener);
        return !settings->socket || listen_on(listener, settings->socket, error);
    }
    int inherited;
    if (!notify_inherited_socket(&inherited))
        return FAIL(error, ASSETD_INVALID,
                    "cannot use what systemd handed over; the socket unit needs one "
                    "ListenSequentialPacket= and Accept=no");
    if (inherited >= 0)
        return inherit(listener, inherited, error);
    const char *path = settings->socket ? settings->socket : getenv("ASSETD_SOCKET");
    if (!path || !*path)
        return FAIL(error, ASSETD_INVALID,
                    "no socket to listen on; give --socket PATH, or set server.socket or "
                    "$ASSETD_SOCKET");
    return listen_on(listener, path, error);
}

static void keep_reserve(listener *listener) {
    if (listener->reserve < 0 && listener->socket >= 0)
        listener->reserve = open("/", O_PATH | O_CLOEXEC);
}

listener *listener_open(const settings *settings, error *error) {
    listener *listener = malloc(sizeof *listener);
    if (!listener) {
        fail_no_memory(error);
        return NULL;
    }
    *listener = (struct listener){.socket = -1, .lock = -1, .reserve = -1, .group = NO_GROUP};
    if (!start(listener, settings, error)) {
        listener_close(listener);
        return NULL;
    }
    keep_reserve(listener);
    return listener;
}

void listener_close(listener *listener) {
    if (!listener)
        return;
    if (listener->bound && is_at(listener->address.sun_path, &listener->bound_file))
        unlink(listener->address.sun_path);
    struct stat lock;
    if (listener->lock >= 0 && fstat(listener->lock, &lock) == 0 && S_ISREG(lock.st_mode) &&
        lock.st_size == 0 && is_at(listener->lock_path, &lock))
        unlink(listener->lock_path);
    close_if_open(&listener->socket);
    close_if_open(&listener->reserve);
    close_if_open(&listener->lock);
    free(listener);
}

int listener_descriptor(const listener *listener) {
    return listener->socket;
}

void listener_refuse(int socket, refusal_reason reason, const error *error) {
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    log_line("refused a client (pid %d): %s", peer.pid, error->text);
    refusals_count(reason);
    /* Closing over unread packets resets the peer, which would then miss the cause. */
    char unread;
    shutdown(socket, SHUT_RD);
    while (recv(socket, &unread, sizeof unread, MSG_DONTWAIT) > 0)
        continue;
    message refusal = {.type = MESSAGE_ERROR,
                       .text = error->text,
                       .text_bytes = strlen(error->text),
                       .outcome.status = error->status};
    message_send(socket, &refusal, -1);
    close(socket);
}

static int take_client(const listener *listener) {
    return accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int listener_accept(listener *listener) {
    for (int tries = 0; listener->socket >= 0 && tries < REFUSALS_PER_CALL; tries++) {
        error error;
        int client = take_client(listener);
        if (client >= 0 && access_allows(client, listener->group, &error)) {
            keep_reserve(listener);
            return client;
        }
        refusal_reason reason = client >= 0 ? REFUSED_ACCESS : REFUSED_DESCRIPTORS;
        if (client < 0 && (errno == EMFILE || errno == ENFILE)) {
            fail_no_descriptor(&error);
            close_if_open(&listener->reserve);
            client = take_client(listener);
        }
        int cause = errno;
        if (client >= 0)
            listener_refuse(client, reason, &error);
        keep_reserve(listener);
        if (client >= 0 || cause == EINTR || cause == ECONNABORTED)
            continue;
        /* With the reserve lost too, the socket stays readable and the loop comes straight back. */
        if (cause != EAGAIN)
            usleep(STARVED_PAUSE_US);
        break;
    }
    return -1;
}
