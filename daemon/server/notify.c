#include "server/notify.h"

#include "base/stopwatch.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

/* Two pings in a row may be late or skipped before systemd ends the daemon. */
enum { PINGS_PER_TIMEOUT = 3, STATE_BYTES = 512 };

static bool disabled;

static void tell(const char *state) {
    if (!disabled)
        sd_notify(0, state);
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
    if (disabled || sd_watchdog_enabled(0, &timeout_us) <= 0)
        return 0;
    return timeout_us / PINGS_PER_TIMEOUT * NS_PER_US;
}
