/* Time is whole nanoseconds of CLOCK_MONOTONIC, never a float: float seconds cannot measure 5 ms
 * after a day and a half of uptime. */
#ifndef BASE_STOPWATCH_H
#define BASE_STOPWATCH_H

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER_NS UINT64_MAX

static inline uint64_t stopwatch_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t stopwatch_now_ns(void) {
    return stopwatch_read(CLOCK_MONOTONIC);
}

static inline struct timespec stopwatch_timespec(uint64_t time_ns) {
    return (struct timespec){.tv_sec = (time_t)(time_ns / NS_PER_S),
                             .tv_nsec = (long)(time_ns % NS_PER_S)};
}

#endif
