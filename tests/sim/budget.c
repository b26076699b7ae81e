/* The model of a budget: no work starts in a tick that is used up, and overruns are paid back. */
#include "sim/sim.h"

/* Past this, an overrun is taken for time when the thread was not running, and is forgiven. */
#define MOST_OVERRUN_NS (2 * NS_PER_MS)

uint64_t budget_tick(const sim *sim, uint64_t time_ns) {
    return (uint64_t)((unsigned __int128)time_ns * sim->setup.settings.tick_hz / NS_PER_S);
}

uint64_t budget_owed_ns(const sim *sim, budget *budget, uint64_t now_ns) {
    uint64_t tick = budget_tick(sim, now_ns);
    if (tick > budget->tick)
        budget->used_ns = 0;
    for (; budget->tick < tick && budget->owed_ns > 0; budget->tick++)
        budget->owed_ns -= MIN(budget->owed_ns, budget->limit_ns);
    budget->tick = tick;
    return budget->owed_ns;
}

void budget_owe(budget *budget, uint64_t cost_ns) {
    if (budget->limit_ns != 0)
        budget->owed_ns = MIN(budget->owed_ns + cost_ns, budget->limit_ns + MOST_OVERRUN_NS);
    budget->all_used_ns += cost_ns;
}

void budget_spend(const sim *sim, budget *budget, uint64_t now_ns, uint64_t cost_ns,
                  const char *what) {
    uint64_t limit_ns = budget->limit_ns;
    if (limit_ns == 0)
        return;
    EXPECT(budget_owed_ns(sim, budget, now_ns) < limit_ns,
           "%s goes on in a tick whose budget is spent", what);
    budget_owe(budget, cost_ns);
    budget->overruns += budget->used_ns <= limit_ns && budget->used_ns + cost_ns > limit_ns;
    budget->used_ns += cost_ns;
}

/* With many loads paused, one of those can run in the place of a client's own. */
void budget_expect_unbudgeted(const sim *sim, const job *job) {
    /* A large lease passes a new urgency on to its jobs in steps. */
    if (job->urgency.waited && leases_due_ns(&sim->store) == 0)
        return;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++) {
        if (each->burst && (!sim->setup.own_burst || job->lane == &each->account.lane ||
                            sim->queue.paused_count > REQUESTS))
            return;
        if (each->has_world && (each->world.is_waited || each->unreviewed))
            return;
        for (size_t slot = 0; slot < REQUESTS; slot++) {
            const request *asked = each->requests[slot];
            if (asked && asked->lease.urgency.waited && !asked->ready && !asked->failed)
                return;
        }
    }
    sim_fail("work is outside the budget, and no client waits or bursts");
}
