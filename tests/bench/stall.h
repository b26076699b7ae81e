/* A stall is the longest wait of another client while the daemon does something large.
 *
 * That client is a process of its own. Each millisecond it acquires PING_PATH, which is resident
 * and which it does not hold, waits for it, and releases it. */
#ifndef BENCH_STALL_H
#define BENCH_STALL_H

#include "bench/host.h"

/* Starts the other client, and the measurement. */
void stall_begin(const host *host);

/* Waits until the daemon does nothing but answer the other client. */
void stall_await_idle(const host *host);

/* Ends the measurement once the daemon is idle and has made `reloads` reloads. Then it makes a
 * quiet run of the same length, and reports both. */
void stall_end(const host *host, const char *measure, uint64_t reloads);

#endif
