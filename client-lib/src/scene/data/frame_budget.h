/* A frame's share of work, in time or in steps. A step starts only if it is predicted to fit, and
 * the first one always does, so work advances under any budget. */
#ifndef SCENE_DATA_FRAME_BUDGET_H
#define SCENE_DATA_FRAME_BUDGET_H

#include "base/array.h"
#include "base/stopwatch.h"

typedef struct frame_budget {
    uint64_t limit_ns;
    uint32_t limit_steps; /* above 0, the clock is not read */
    uint64_t steps, started_ns, last_ns;
    uint64_t longest_step_ns; /* the prediction: it halves with each frame */
} frame_budget;

static inline void frame_budget_renew(frame_budget *budget) {
    if (budget->steps > 0)
        budget->longest_step_ns /= 2;
    budget->steps = 0;
}

/* Asks for a step that takes at least `expected_ns`. */
static inline bool frame_budget_grant_for(frame_budget *budget, uint64_t expected_ns) {
    if (budget->limit_steps > 0)
        return budget->steps++ < budget->limit_steps;
    uint64_t now_ns = stopwatch_now_ns();
    if (budget->steps++ == 0) {
        budget->started_ns = budget->last_ns = now_ns;
        return true;
    }
    /* A thread that was put aside looks like one long step, which must not stall later frames. */
    uint64_t step_ns = MIN(now_ns - budget->last_ns, budget->limit_ns / 2);
    budget->longest_step_ns = MAX(budget->longest_step_ns, step_ns);
    budget->last_ns = now_ns;
    /* The margin is for what cannot be foreseen: a page fault, an interrupt, a growing array. */
    uint64_t margin_ns = budget->limit_ns / 5;
    uint64_t predicted_ns = MAX(budget->longest_step_ns * 2, MAX(expected_ns, margin_ns));
    return now_ns - budget->started_ns + predicted_ns <= budget->limit_ns;
}

static inline bool frame_budget_grant(frame_budget *budget) {
    return frame_budget_grant_for(budget, 0);
}

#endif
