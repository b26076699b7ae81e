#include "files/roots.h"

#include "files/loose.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    int file = open_without_links(folder, below, flags), code = errno;
    close(folder);
    errno = code;
    return file;
}

bool roots_deny(const char *path, error *error) {
    return FAIL(error, ASSETD_DENIED, "%s%sit leads outside every content.client_root",
                path ? path : "", path ? ": " : "");
}
