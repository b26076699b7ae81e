#include "terminal.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static struct termios as_found;
static volatile sig_atomic_t taken;

static bool put(const char *text) {
    return write(STDOUT_FILENO, text, strlen(text)) >= 0;
}

static void take(void) {
    struct termios raw = as_found;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
    taken = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    put("\033[?1049h\033[?25l\033[?7l"); /* the spare screen, no cursor, no wrapping */
}

void terminal_close(void) {
    if (!taken)
        return;
    taken = false;
    put("\033[0m\033[?7h\033[?25h\033[?1049l");
    tcsetattr(STDIN_FILENO, TCSANOW, &as_found);
}

static void on_suspend(int number) {
    (void)number;
    int saved_errno = errno;
    bool was_taken = taken;
    terminal_close();
    raise(SIGSTOP);
    if (was_taken)
        take();
    errno = saved_errno;
}

static void on_crash(int number) {
    terminal_close();
    raise(number);
}

bool terminal_open(void) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGQUIT};
    const char *kind = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &as_found) != 0 ||
        (kind && strcmp(kind, "dumb") == 0))
        return false;
    struct sigaction crash = {.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &crash, NULL);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = on_suspend, .sa_flags = SA_RESTART}, NULL);
    take();
    return true;
}

static int next_byte(void) {
    unsigned char byte;
    return read(STDIN_FILENO, &byte, 1) == 1 ? byte : 0;
}

int terminal_key(void) {
    int key = next_byte();
    if (key != '\033')
        return tolower(key);
    int arrow = next_byte() ? next_byte() - 'A' : -1;
    return arrow >= 0 && arrow < 4 ? "wsda"[arrow] : 0;
}
