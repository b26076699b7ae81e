/* One printable line on stderr. A reader of stderr that has stopped never stalls the daemon. */
#ifndef SERVER_LOG_H
#define SERVER_LOG_H

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
