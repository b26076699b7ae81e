/* A real daemon on a real socket, for a test that has entered its scratch directory. */
#ifndef SUPPORT_DAEMON_H
#define SUPPORT_DAEMON_H

#include "assetd.h"
#include "base/stopwatch.h"
#include "support/files.h"
#include "support/test.h"

#include <jansson.h>
#include <sys/types.h>

typedef struct test_daemon {
    pid_t pid;
    const char *socket, *log;
    const char *command;
} test_daemon;

/* Runs `assetd --socket SOCKET ARGUMENTS` through the shell, waits until it accepts, and sets
 * $ASSETD_SOCKET. The daemon dies with the test. */
test_daemon daemon_start(const char *arguments, ...) __attribute__((format(printf, 1, 2)));

/* Ends it with SIGTERM, and requires a clean exit, which under a sanitizer means no report. */
void daemon_stop(test_daemon *daemon);

/* Ends it with SIGKILL, and starts it again on the same socket. */
void daemon_kill(test_daemon *daemon);
void daemon_restart(test_daemon *daemon);

/* Sends SIGHUP, and waits until it has reloaded. */
void daemon_reload(const test_daemon *daemon);

/* Sends SIGSTOP to a child, and waits until all its threads have stopped. */
void daemon_suspend(pid_t pid);

assetd_client *daemon_connect(const test_daemon *daemon);

/* `assetctl status --json`, for the caller to free, and one number in it: "memory.cap_bytes". */
json_t *daemon_status(const test_daemon *daemon);
int64_t daemon_number(const test_daemon *daemon, const char *path);

/* Pumps the client, which may be NULL, until the condition holds. It fails the test if that never
 * happens. */
#define PUMP_UNTIL(client, condition)                                                              \
    for (uint64_t since_ns = stopwatch_now_ns(); !(condition);)                                    \
    pump_and_pause(client, since_ns, __FILE__, __LINE__, #condition)

void pump_and_pause(assetd_client *client, uint64_t since_ns, const char *file, int line,
                    const char *condition);

#endif
