#include "system/notify.h"

#include "base/stopwatch.h"
#include "base/text.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

/* Two pings in a row may be late or skipped before systemd ends the daemon. */
enum { PINGS_PER_TIMEOUT = 3, STATE_BYTES = 512 };

static bool disabled;

/* The library brings five more with it, so it is loaded only where systemd has left its mark. */
static void *find_if_set(const char *variable, const char *function) {
    void *library = !disabled && getenv(variable) ? dlopen("libsystemd.so.0", RTLD_NOW) : NULL;
    return library ? dlsym(library, function) : NULL;
}

/* Gives 0 without that variable, as the library would. */
#define CALL_IF_SET(variable, function, ...)                                                       \
    ({                                                                                             \
        __typeof__(function) *found = find_if_set(variable, #function);                            \
        found ? found(__VA_ARGS__) : 0;                                                            \
    })

static void tell(const char *state) {
    CALL_IF_SET("NOTIFY_SOCKET", sd_notify, 0, state);
}

bool notify_inherited_socket(int *socket) {
    int count = CALL_IF_SET("LISTEN_FDS", sd_listen_fds, 0);
    *socket = count == 0 ? -1 : SD_LISTEN_FDS_START;
    return count == 0 || (count == 1 && CALL_IF_SET("LISTEN_FDS", sd_is_socket, *socket, AF_UNIX,
                                                    SOCK_SEQPACKET, 1) > 0);
}

void notify_disable(void) {
    disabled = true;
}

void notify_ready(void) {
    tell("READY=1");
}

void notify_reloading(void) {
    char state[STATE_BYTES];
    snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
             stopwatch_now_ns() / NS_PER_US);
    tell(state);
}

void notify_stopping(void) {
    tell("STOPPING=1");
}

void notify_status(const char *text) {
    char state[STATE_BYTES];
    size_t used = (size_t)sprintf(state, "STATUS=");
    text_printable(state + used, sizeof state - used, text);
    tell(state);
}

void notify_alive(void) {
    tell("WATCHDOG=1");
}

uint64_t notify_watchdog_ns(void) {
    uint64_t timeout_us;
    if (CALL_IF_SET("WATCHDOG_USEC", sd_watchdog_enabled, 0, &timeout_us) <= 0)
        return 0;
    return timeout_us / PINGS_PER_TIMEOUT * NS_PER_US;
}
