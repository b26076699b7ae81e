/* `assetctl top`: the status with rates, drawn again each second until q or a signal. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "ctl/show.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { REFRESH_MS = 1000, LINES_PER_DETAIL = 3, USUAL_ROWS = 24, BAR_COLUMNS = 30 };

static struct termios keyboard_before;
static bool has_keyboard;

static void send_codes(const char *codes) {
    if (write(STDOUT_FILENO, codes, strlen(codes)) < 0)
        return;
}

/* A screen of its own, with no cursor, where the terminal cuts long lines. */
static void take_terminal(void) {
    struct termios keys = keyboard_before;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    send_codes("\033[?1049h\033[?25l\033[?7l");
}

static void return_terminal(void) {
    send_codes("\033[?7h\033[?25h\033[?1049l");
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keyboard_before);
}

/* The work is done here, so that it also happens while a query waits for a stopped daemon. */
static void on_signal(int number) {
    if (number == SIGWINCH)
        return;
    return_terminal();
    if (number != SIGTSTP)
        _exit(COMMAND_DONE);
    raise(SIGSTOP);
    take_terminal();
}

static void add_bar(buffer *text, const char *name, double share) {
    buffer_printf(text, "%-8s [", name);
    for (int column = 0; column < BAR_COLUMNS; column++)
        buffer_add(text, column + 0.5 < share * BAR_COLUMNS ? "#" : ".", 1);
    buffer_printf(text, "] %3.0f%% ", share * 100);
}

static double per_second(const json_t *now, const json_t *before, const char *path) {
    long long elapsed_ms = answer_number(now, "uptime_ms") - answer_number(before, "uptime_ms");
    double change = (double)(answer_number(now, path) - answer_number(before, path));
    return elapsed_ms > 0 ? change * 1000 / (double)elapsed_ms : 0;
}

static void add_rates(buffer *text, const json_t *now, const json_t *before) {
    add_bar(text, "cap",
            (double)answer_number(now, "memory.committed_bytes") /
                (double)MAX(answer_number(now, "memory.cap_bytes"), 1));
    buffer_printf(text, "committed\n");

    long long limit_ns = answer_number(now, "budget.load.limit_ns");
    double allowed_ns =
        limit_ns ? (double)(limit_ns * answer_number(now, "budget.tick_hz")) : (double)NS_PER_S;
    add_bar(text, "loading",
            per_second(now, before, "budget.load.busy_ns") /
                (allowed_ns * (double)MAX(answer_number(now, "budget.workers"), 1)));
    buffer_printf(text, "of %s\n", limit_ns ? "the budget" : "the workers' time");
    buffer_printf(text, "a second %.0f loads (%s), %.0f hits, %.0f evictions\n",
                  per_second(now, before, "loads"),
                  show_bytes((long long)per_second(now, before, "loaded_bytes")).text,
                  per_second(now, before, "hits"), per_second(now, before, "evictions"));
}

static bool draw(const json_t *now, const json_t *before) {
    buffer text = {0}, screen = {0};
    status_add_totals(&text, now);
    add_rates(&text, now, before);
    status_add_clients(&text, now, LINES_PER_DETAIL);

    struct winsize size;
    int rows =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_ROWS;
    screen.failed = text.failed;
    buffer_printf(&screen, "\033[H");
    text_line line = {.rest = text.failed ? "" : text.data};
    for (; rows > 1 && text_next_line(&line); rows--)
        buffer_printf(&screen, "\033[K%.*s\n", line.size_bytes, line.start);
    buffer_printf(&screen, "\033[J%sq quits", *line.rest ? "assetctl status shows the rest; " : "");
    buffer_free(&text);
    return show_buffer(&screen) && fflush(stdout) == 0;
}

static bool wait_for_quit(void) {
    struct pollfd keys = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    char key;
    return poll(&keys, 1, REFRESH_MS) == 1 &&
           (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q');
}

static bool watch(command *command, error *error) {
    json_t *before = NULL;
    bool drawn;
    do {
        json_t *now = command_ask_quietly(command, QUERY_STATUS, NULL, error);
        drawn = now && (draw(now, before ? before : now) ||
                        FAIL(error, ASSETD_IO, "cannot draw on the terminal"));
        json_decref(before);
        before = now;
    } while (drawn && !wait_for_quit());
    json_decref(before);
    return drawn;
}

int command_top(command *command) {
    const char *terminal = getenv("TERM");
    if (command->json || !isatty(STDOUT_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return command_status(command);
    /* A daemon that cannot be reached is reported before the screen is taken. */
    if (!command_daemon_answers(command))
        return COMMAND_FAILED;

    has_keyboard = tcgetattr(STDIN_FILENO, &keyboard_before) == 0;
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
    take_terminal();
    error error;
    bool watched = watch(command, &error);
    return_terminal();
    return watched ? COMMAND_DONE : command_complain(COMMAND_FAILED, "%s", error.text);
}
