/* Tells systemd how the daemon is. Outside a service, these do nothing. */
#ifndef SYSTEM_NOTIFY_H
#define SYSTEM_NOTIFY_H

#include <stdbool.h>
#include <stdint.h>

/* Silences the rest. A private daemon's environment is its game's, and so is the service. */
void notify_disable(void);

/* The socket that systemd has handed over, or -1. False if it handed over anything else. */
bool notify_inherited_socket(int *socket);

/* After the start, and again after each reload, whether or not that worked. */
void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);

/* The line in `systemctl status`. */
void notify_status(const char *text);

void notify_alive(void);

/* How often to call notify_alive, or 0 if there is no watchdog. */
uint64_t notify_watchdog_ns(void);

#endif
