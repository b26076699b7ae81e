#include "system/log.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINES_A_PERIOD = 5, MOST_KINDS = 32 };
#define PERIOD_NS (10 * NS_PER_S)

/* The lines that have one format. Formats past MOST_KINDS share the last kind. */
typedef struct line_kind {
    const char *format;
    uint64_t end_ns;     /* of the period */
    unsigned long count; /* in the period */
    char last[256];
} line_kind;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static line_kind kinds[MOST_KINDS];
static _Atomic uint64_t counts_due_ns = NEVER_NS;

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

static void write_line(const char *raw) {
    static atomic_ulong dropped;
    char line[PIPE_BUF];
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
}

static void end_period(line_kind *kind) {
    if (kind->count > LINES_A_PERIOD) {
        char raw[PIPE_BUF];
        snprintf(raw, sizeof raw, "%lu more lines were left out, and the last was: %s",
                 kind->count - LINES_A_PERIOD, kind->last);
        write_line(raw);
    }
    kind->count = 0;
}

static bool count_line(const char *format, const char *raw) {
    uint64_t now_ns = stopwatch_now_ns();
    pthread_mutex_lock(&lock);
    line_kind *kind = kinds;
    while (kind->format && kind->format != format && kind < kinds + MOST_KINDS - 1)
        kind++;
    kind->format = format;
    if (now_ns >= kind->end_ns) {
        end_period(kind);
        kind->end_ns = now_ns + PERIOD_NS;
    }
    bool is_shown = ++kind->count <= LINES_A_PERIOD;
    if (!is_shown) {
        snprintf(kind->last, sizeof kind->last, "%.*s", (int)sizeof kind->last - 1, raw);
        counts_due_ns = MIN(counts_due_ns, kind->end_ns);
    }
    pthread_mutex_unlock(&lock);
    return is_shown;
}

void log_line(const char *format, ...) {
    int saved_errno = errno;
    char raw[PIPE_BUF];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    if (count_line(format, raw))
        write_line(raw);
    errno = saved_errno;
}

void log_text(const char *prefix, const char *text) {
    char raw[PIPE_BUF];
    for (text_line line = {.rest = text}; text_next_line(&line);) {
        snprintf(raw, sizeof raw, "%s%.*s", prefix, line.size_bytes, line.start);
        write_line(raw);
    }
}

uint64_t log_step(uint64_t now_ns) {
    if (now_ns < counts_due_ns)
        return counts_due_ns;
    uint64_t due_ns = NEVER_NS;
    pthread_mutex_lock(&lock);
    for (line_kind *kind = kinds; kind < kinds + MOST_KINDS; kind++) {
        if (now_ns >= kind->end_ns)
            end_period(kind);
        else if (kind->count > LINES_A_PERIOD)
            due_ns = MIN(due_ns, kind->end_ns);
    }
    counts_due_ns = due_ns;
    pthread_mutex_unlock(&lock);
    return due_ns;
}
