/* Opening a file so that no symbolic link leads out: of a client's roots, or of a directory. */
#include "files/loose.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static void close_keeping_errno(int descriptor) {
    int code = errno;
    close(descriptor);
    errno = code;
}

static int open_unless_link(int folder, const char *name, int flags) {
    int file = openat(folder, name, flags | O_NOFOLLOW);
    struct stat status;
    /* O_PATH opens the link itself, where any other mode refuses. */
    if (file >= 0 && (flags & (O_PATH | O_DIRECTORY)) == O_PATH && fstat(file, &status) == 0 &&
        S_ISLNK(status.st_mode)) {
        close(file);
        errno = ELOOP;
        return -1;
    }
    return file;
}

/* As openat, but a link on the way gives ELOOP or ENOTDIR. */
static int open_without_links(int root, const char *name, int flags) {
    int folder = root;
    for (;;) {
        char part[NAME_MAX + 1];
        size_t length = strcspn(name, "/");
        bool last = name[length] == '\0';
        int next = -1;
        errno = ENAMETOOLONG;
        if (length < sizeof part) {
            memcpy(part, name, length);
            part[length] = '\0';
            next = open_unless_link(folder, length ? part : ".",
                                    last ? flags : O_PATH | O_DIRECTORY | O_CLOEXEC);
        }
        if (folder != root)
            close_keeping_errno(folder);
        if (last || next < 0)
            return next;
        folder = next;
        name += length + 1;
    }
}

const char *path_below(const char *top, const char *real_path) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(real_path, top, length) != 0)
        return NULL;
    const char *rest = real_path + length;
    return *rest == '/' ? rest + 1 : *rest == '\0' ? rest : NULL;
}

roots *roots_copy(const roots *from) {
    size_t size_bytes = sizeof *from;
    for (size_t i = 0; i < from->count; i++)
        size_bytes += sizeof(char *) + strlen(from->folders[i]) + 1;
    roots *copy = malloc(size_bytes);
    if (!copy)
        return NULL;
    char **folders = (char **)(void *)(copy + 1), *next = (char *)(folders + from->count);
    for (size_t i = 0; i < from->count; i++)
        next = stpcpy(folders[i] = next, from->folders[i]) + 1;
    *copy = (roots){folders, from->count};
    return copy;
}

/* Returns the part of a real path below a root, and writes that root's real path. */
static const char *find_root(const roots *roots, const char *real, char root[PATH_MAX]) {
    const char *below = NULL;
    for (size_t i = 0; !below && i < roots->count; i++)
        below = realpath(roots->folders[i], root) ? path_below(root, real) : NULL;
    return below;
}

bool roots_contain(const roots *roots, const char *path) {
    char head[PATH_MAX], real[PATH_MAX];
    if (snprintf(head, sizeof head, "%s", path) >= PATH_MAX)
        return false;
    for (char *slash; !realpath(head, real); *slash = '\0')
        if (!(slash = strrchr(head, '/')))
            return false;
    return find_root(roots, real, head) != NULL;
}

/* The resolved path is opened with no link allowed, so swapping one in meanwhile gains nothing. */
int roots_open(const roots *roots, const char *path, int flags) {
    flags |= O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
    if (!roots)
        return open(path, flags);
    char real[PATH_MAX], root[PATH_MAX];
    if (!realpath(path, real)) {
        int code = errno;
        errno = roots_contain(roots, path) ? code : EXDEV;
        return -1;
    }
    const char *below = find_root(roots, real, root);
    errno = EXDEV;
    int folder = below ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return -1;
    int file = open_without_links(folder, below, flags);
    close_keeping_errno(folder);
    return file;
}

bool roots_deny(const char *path, error *error) {
    return FAIL(error, ASSETD_DENIED, "%s%sit leads outside every content.client_root",
                path ? path : "", path ? ": " : "");
}

/* The resolved name is opened with no link allowed, so swapping one in meanwhile gains nothing. */
static int open_resolved(const origin *origin, const char *name, int flags) {
    char joined[PATH_MAX];
    char real[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(joined, sizeof joined, "%s/%s", origin->real_path->text, name) >= PATH_MAX ||
        !realpath(joined, real))
        return -1;
    const char *inside = path_below(origin->real_path->text, real);
    if (!inside && origin->follow_links)
        return roots_open(origin->roots, real, flags);
    errno = EXDEV;
    return inside ? open_without_links(origin->descriptor, inside, flags) : -1;
}

static bool follows_any_link(const origin *origin) {
    return origin->follow_links && !origin->roots;
}

int loose_open(const origin *origin, const char *name, int flags) {
    flags |= O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
    const char *target = *name ? name : ".";
    if (follows_any_link(origin))
        return openat(origin->descriptor, target, flags);
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    int file = (int)syscall(SYS_openat2, origin->descriptor, target, &how, sizeof how);
    if (file >= 0)
        return file;
    /* Old kernels lack openat2, and sandboxes refuse it: systemd's RestrictSUIDSGID is one. */
    if (errno == ENOSYS || errno == EPERM) {
        file = open_without_links(origin->descriptor, name, flags);
        if (file >= 0 || (errno != ELOOP && errno != ENOTDIR))
            return file;
    } else if (errno != EXDEV && errno != EAGAIN) {
        return -1;
    }
    /* RESOLVE_BENEATH also refuses an absolute link that stays inside. */
    return open_resolved(origin, name, flags);
}

/* Opens in the origin, or with none, within the roots. It tries again while another process has a
 * lease on the file. The kernel ends such a lease within 45 s. */
static int open_past_lease(const origin *origin, const roots *roots, const char *name) {
    enum { PAUSE_US = 2000, MOST_TRIES = 50 * 1000000 / PAUSE_US };
    for (unsigned tries = 0;; tries++) {
        int file = origin ? loose_open(origin, name, O_RDONLY) : roots_open(roots, name, O_RDONLY);
        if (file >= 0 || errno != EWOULDBLOCK || tries == MOST_TRIES)
            return file;
        usleep(PAUSE_US);
    }
}

int open_waiting(const roots *roots, const char *path) {
    return open_past_lease(NULL, roots, path);
}

int loose_open_waiting(const origin *origin, const char *name) {
    return open_past_lease(origin, NULL, name);
}

static bool stat_and_close(int file, struct stat *status) {
    if (file < 0)
        return false;
    bool done = fstat(file, status) == 0;
    close_keeping_errno(file);
    return done;
}

bool stat_within(const roots *roots, const char *path, struct stat *status) {
    return roots ? stat_and_close(roots_open(roots, path, O_PATH), status)
                 : stat(path, status) == 0;
}

bool loose_stat(const origin *origin, const char *name, struct stat *status) {
    return stat_and_close(loose_open(origin, name, O_PATH), status);
}

bool loose_stat_cached(const origin *origin, const char *name, struct stat *status) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_CACHED | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS |
                                      (follows_any_link(origin) ? 0 : RESOLVE_BENEATH)};
    errno = EAGAIN;
    if (!origin->is_local)
        return false;
    int file = (int)syscall(SYS_openat2, origin->descriptor, *name ? name : ".", &how, sizeof how);
    if (file < 0 && errno != ENOENT && errno != ENOTDIR)
        errno = EAGAIN;
    return stat_and_close(file, status);
}

bool loose_is_absent(int code) {
    return code == ENOENT || code == ENOTDIR || code == ELOOP || code == ENAMETOOLONG;
}

bool loose_fail(const origin *origin, const char *name, int code, error *error) {
    if (code == EXDEV && origin->roots)
        return FAIL(error, ASSETD_DENIED,
                    "%s: \"%s\": a symbolic link leads out of the mount; copy the file in",
                    origin->name, name);
    if (code == EXDEV)
        return FAIL(error, ASSETD_DENIED,
                    "%s: \"%s\": a symbolic link leads out of the mount; copy the file in, or "
                    "turn on content.follow_links",
                    origin->name, name);
    return FAIL(error, code == ENOMEM ? ASSETD_NO_MEMORY : ASSETD_IO,
                "%s: \"%s\": cannot read it: %s", origin->name, name, strerror(code));
}

/* These refuse a lease whenever their server has not granted one. */
static bool is_remote(int descriptor) {
    struct statfs system;
    if (fstatfs(descriptor, &system) != 0)
        return true;
    uint32_t type = (uint32_t)system.f_type;
    return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC;
}

writers writers_of(int descriptor) {
    if (descriptor < 0)
        return WRITERS_UNKNOWN;
    /* A read lease is refused while there is a writer. One that comes in the instant for which we
     * hold it raises a signal, so choose one that is ignored by default. */
    writers answer = WRITERS_UNKNOWN;
    if (fcntl(descriptor, F_SETSIG, SIGURG) == 0) {
        if (fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0)
            answer = WRITERS_NONE;
        else if (errno == EAGAIN && !is_remote(descriptor))
            answer = WRITERS_SOME;
    }
    close(descriptor);
    return answer;
}
