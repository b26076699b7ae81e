#include "server/log.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A private daemon shares stderr with its game, so O_NONBLOCK may not be set on it. A pipe or a
 * terminal is opened afresh instead; where that is not allowed, the poll has to do. */
static bool write_now(const char *line, size_t size_bytes) {
    struct stat info;
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (fstat(STDERR_FILENO, &info) != 0)
        return false;
    if (S_ISSOCK(info.st_mode))
        return send(STDERR_FILENO, line, size_bytes, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    if (poll(&room, 1, 0) != 1 || room.revents != POLLOUT)
        return false;
    int own = S_ISREG(info.st_mode)
                  ? -1
                  : open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool written = write(own >= 0 ? own : STDERR_FILENO, line, size_bytes) > 0;
    if (own >= 0)
        close(own);
    return written;
}

void log_line(const char *format, ...) {
    static atomic_ulong dropped;
    int saved_errno = errno;
    char raw[PIPE_BUF], line[PIPE_BUF];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    unsigned long missed = atomic_exchange(&dropped, 0);
    int used = 0;
    if (missed)
        used = sprintf(line, "assetd: %lu lines were dropped while stderr was full\n", missed);
    used += sprintf(line + used, "assetd: ");
    text_printable(line + used, sizeof line - (size_t)used, raw);
    size_t size_bytes = strlen(line);
    line[size_bytes++] = '\n';
    if (!write_now(line, size_bytes))
        dropped += missed + 1;
    errno = saved_errno;
}
