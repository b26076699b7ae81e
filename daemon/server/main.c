#include "server/log.h"
#include "server/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };

/* A private daemon's problems are for its game to show. */
static void report(const settings *settings, const char *problem) {
    message error = {.type = MESSAGE_ERROR,
                     .outcome.status = ASSETD_INVALID,
                     .text = problem,
                     .text_bytes = strlen(problem)};
    if (!settings->is_private || !message_send(CONTROL_SOCKET, &error, -1))
        log_line("%s", problem);
}

static void allow_many_clients(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int serve(server *server) {
    allow_many_clients();
    buffer problems = {0};
    bool opened = server_open(server, &problems);
    if (opened)
        server_run(server);
    else if (problems.size_bytes == 0)
        report(&server->settings, "out of memory");
    for (char *line, *rest = problems.data; (line = strsep(&rest, "\n")) && *line;)
        report(&server->settings, line);
    buffer_free(&problems);
    server_close(server);
    return opened ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    server server = {.argc = argc, .argv = argv};
    error error;
    int status;
    if (!settings_load(&server.settings, argc, argv, &error)) {
        report(&server.settings, error.text);
        status = server.settings.wrong_usage ? EXIT_USAGE : EXIT_FAILURE;
    } else if (server.settings.answer) {
        status = fputs(server.settings.answer, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    } else {
        status = serve(&server);
    }
    settings_free(&server.settings);
    return status;
}
