#include "base/standard_descriptors.h"
#include "base/text.h"
#include "protocol/protocol.h"
#include "server.h"
#include "system/descriptors.h"
#include "system/log.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* A private daemon's problems are for its game to show. */
static void report(const settings *settings, const char *problems) {
    for (text_line line = {.rest = problems}; text_next_line(&line);) {
        message error = {.type = MESSAGE_ERROR,
                         .outcome.status = ASSETD_INVALID,
                         .text = line.start,
                         .text_bytes = (size_t)line.size_bytes};
        if (!settings->is_private || !message_send(CONTROL_SOCKET, &error, -1)) {
            log_text("", line.start);
            return;
        }
    }
}

static int serve(settings *settings, int argc, char **argv) {
    descriptors_raise_limit();
    if (settings->cap_bytes >= settings->cgroup_bytes)
        log_line(
            "memory.cap is %" PRIu64 ", but the cgroup allows %" PRIu64
            " bytes in all, so the kernel may kill the daemon; lower the cap, or raise that limit",
            settings->cap_bytes, settings->cgroup_bytes);
    buffer problems = {0};
    server *server = server_open(settings, argc, argv, &problems);
    report(settings, !server && problems.size_bytes == 0 ? "out of memory" : problems.data);
    buffer_free(&problems);
    if (!server)
        return EXIT_FAILURE;
    server_run(server);
    server_close(server);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    /* Under `stty tostop`, a log line would stop a daemon that is not in the foreground. */
    signal(SIGTTOU, SIG_IGN);
    /* Past `ulimit -f` a call then fails, and the error can name the limit. */
    signal(SIGXFSZ, SIG_IGN);
    settings settings;
    error error;
    int status;
    if (!settings_load(&settings, argc, argv, &error)) {
        char line[sizeof error.text];
        report(&settings, text_printable(line, sizeof line, error.text));
        status = settings.wrong_usage ? EXIT_USAGE : EXIT_FAILURE;
    } else if (settings.answer) {
        status = fputs(settings.answer, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    } else {
        status = serve(&settings, argc, argv);
    }
    settings_free(&settings);
    return status;
}
