/* A frame's share of work, in time or in steps. A step starts only if it is predicted to fit, and
 * the first one always does, so work advances under any budget. */
#ifndef SCENE_ALLOWANCE_H
#define SCENE_ALLOWANCE_H

#include "base/array.h"
#include "base/stopwatch.h"

typedef struct allowance {
    uint64_t limit_ns;
    uint32_t limit_steps; /* above 0, the clock is not read */
    uint64_t steps, started_ns, last_ns;
    uint64_t longest_step_ns; /* the prediction: it halves with each frame */
} allowance;

static inline void allowance_renew(allowance *allowance) {
    if (allowance->steps > 0)
        allowance->longest_step_ns /= 2;
    allowance->steps = 0;
}

/* Asks for a step that takes at least `expected_ns`. */
static inline bool allowance_grant_for(allowance *allowance, uint64_t expected_ns) {
    if (allowance->limit_steps > 0)
        return allowance->steps++ < allowance->limit_steps;
    uint64_t now_ns = stopwatch_now_ns();
    if (allowance->steps++ == 0) {
        allowance->started_ns = allowance->last_ns = now_ns;
        return true;
    }
    /* A thread that was put aside looks like one long step, which must not stall later frames. */
    uint64_t step_ns = MIN(now_ns - allowance->last_ns, allowance->limit_ns / 2);
    allowance->longest_step_ns = MAX(allowance->longest_step_ns, step_ns);
    allowance->last_ns = now_ns;
    /* The margin is for what cannot be foreseen: a page fault, an interrupt, a growing array. */
    uint64_t margin_ns = allowance->limit_ns / 5;
    uint64_t predicted_ns = MAX(allowance->longest_step_ns * 2, MAX(expected_ns, margin_ns));
    return now_ns - allowance->started_ns + predicted_ns <= allowance->limit_ns;
}

static inline bool allowance_grant(allowance *allowance) {
    return allowance_grant_for(allowance, 0);
}

#endif
