/* Printable lines on stderr. A reader of stderr that has stopped never stalls the daemon, and a
 * client cannot fill the log. Any thread may log. */
#ifndef SYSTEM_LOG_H
#define SYSTEM_LOG_H

#include <stdint.h>

/* Each format gets five lines in ten seconds. Further lines are only counted. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs every line of a text, which may be NULL. It has no limit, so it is not for what a client can
 * cause. */
void log_text(const char *prefix, const char *text);

/* Logs the counts that are due by `now_ns`. Returns the time when the next is due, or NEVER_NS. */
uint64_t log_step(uint64_t now_ns);

#endif
