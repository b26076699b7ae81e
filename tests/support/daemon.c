#include "support/daemon.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 60, PAUSE_US = 300 };

void pump_and_pause(assetd_client *client, uint64_t since_ns, const char *file, int line,
                    const char *condition) {
    if (stopwatch_now_ns() - since_ns > PATIENCE_S * NS_PER_S)
        test_fail(file, line, "never true: %s", condition);
    if (client)
        assetd_pump(client, 0);
    usleep(PAUSE_US);
}

static bool accepts(const test_daemon *daemon) {
    if (waitpid(daemon->pid, NULL, WNOHANG) != 0)
        test_fail(__FILE__, __LINE__, "the daemon ended: %s", read_file(daemon->log, NULL));
    assetd_client *client;
    assetd_status status = assetd_connect(&(assetd_options){.socket = daemon->socket}, &client);
    assetd_disconnect(client);
    return status == ASSETD_OK;
}

void daemon_restart(test_daemon *daemon) {
    daemon->pid = fork();
    REQUIRE(daemon->pid >= 0);
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", daemon->command, (char *)NULL);
        _exit(127);
    }
    PUMP_UNTIL(NULL, accepts(daemon));
    setenv("ASSETD_SOCKET", daemon->socket, 1);
}

test_daemon daemon_start(const char *arguments, ...) {
    static int started;
    char *tail, folder[FILENAME_MAX];
    va_list values;
    va_start(values, arguments);
    REQUIRE(vasprintf(&tail, arguments, values) >= 0 && getcwd(folder, sizeof folder));
    va_end(values);
    const char *name = format("%s/daemon-%d-%d", folder, getpid(), started++);
    test_daemon daemon = {.socket = format("%s.sock", name), .log = format("%s.log", name)};
    daemon.command = format("exec '%s' --socket '%s' %s 2>>'%s'", built("assetd"), daemon.socket,
                            tail, daemon.log);
    free(tail);
    daemon_restart(&daemon);
    return daemon;
}

static int end(test_daemon *daemon, int signal) {
    int status;
    REQUIRE(kill(daemon->pid, signal) == 0 && waitpid(daemon->pid, &status, 0) == daemon->pid);
    return status;
}

void daemon_stop(test_daemon *daemon) {
    int status = end(daemon, SIGTERM);
    if (status != 0)
        test_fail(__FILE__, __LINE__, "the daemon ended with %#x: %s", (unsigned)status,
                  read_file(daemon->log, NULL));
}

void daemon_kill(test_daemon *daemon) {
    end(daemon, SIGKILL);
}

void daemon_reload(const test_daemon *daemon) {
    int64_t before = daemon_number(daemon, "reloads");
    REQUIRE(kill(daemon->pid, SIGHUP) == 0);
    PUMP_UNTIL(NULL, daemon_number(daemon, "reloads") > before);
}

void daemon_suspend(pid_t pid) {
    REQUIRE(kill(pid, SIGSTOP) == 0 &&
            waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WSTOPPED | WNOWAIT) == 0);
}

assetd_client *daemon_connect(const test_daemon *daemon) {
    assetd_client *client;
    if (assetd_connect(&(assetd_options){.socket = daemon->socket}, &client) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return client;
}

/* Tests ask thousands of times, so this is the plain assetctl. Its own tests have the sanitizers.
 */
json_t *daemon_status(const test_daemon *daemon) {
    shell_result result = shell("exec '%s' --socket '%s' status --json",
                                SOURCE_DIR "/build/assetctl", daemon->socket);
    json_t *status = json_loads(result.out, 0, NULL);
    if (result.status != 0 || !status)
        test_fail(__FILE__, __LINE__, "no status: %s%s", result.err, read_file(daemon->log, NULL));
    return status;
}

int64_t daemon_number(const test_daemon *daemon, const char *path) {
    json_t *status = daemon_status(daemon), *at = status;
    char *rest = format("%s", path);
    for (char *key; (key = strsep(&rest, "."));)
        at = json_is_array(at) ? json_array_get(at, strtoul(key, NULL, 10))
                               : json_object_get(at, key);
    if (!json_is_integer(at))
        test_fail(__FILE__, __LINE__, "the status has no number %s", path);
    int64_t number = json_integer_value(at);
    json_decref(status);
    return number;
}
