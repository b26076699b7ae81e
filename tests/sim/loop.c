/* The virtual clock, and the loop thread, which hosts the store as daemon/server.c does. */
#include "sim/sim.h"

#include <stdlib.h>

enum { STEP_NS = 50000, MOST_SPINS = 1000, AUDIT_EVERY = 128, MOST_SETTLING_STEPS = 2000000 };

static load *load_of(job *job) {
    return CONTAINER_OF(job, load, job);
}

static void admit(sim *sim, request *asked) {
    list_remove(&asked->in_resolving);
    for (const member *each = asked->members; each < asked->members + asked->set.count; each++) {
        bool lost = each->is_kept && member_is_lost(each);
        if (lost || (each->part == PART_DECODED && each->file->damaged && one_in(sim, 2))) {
            sim->counts.lost += lost;
            lease_fail(&sim->store, &asked->lease, ASSETD_DAMAGED, "it is gone, or has no header");
            return;
        }
    }
    quotas_admit(sim, asked);
    sim->counts.stepped += asked->lease.state == LEASE_ADMITTING;
}

static void resolve(lease *lease) {
    request *asked = CONTAINER_OF(lease, request, lease);
    sim *sim = asked->sim;
    for (size_t i = 0; i < asked->set.count; i++)
        asked->members[i] = content_find(sim, asked->client, asked->set.files[i], asked->set.part);
    asked->done_bytes = 0;
    bool probes = asked->set.part == PART_DECODED && one_in(sim, 2);
    if (!probes && !one_in(sim, sim->setup.slow_resolve_odds)) {
        admit(sim, asked);
        return;
    }
    asked->resolve_ns = sim->now_ns + 1 + below(sim, 20 * NS_PER_MS);
    list_append(&sim->resolving, &asked->in_resolving);
}

static void describe(lease *lease, size_t index, wanted *wanted) {
    const request *asked = CONTAINER_OF(lease, request, lease);
    member_describe(&asked->members[index], wanted);
}

static void call(account *account) {
    client *called = CONTAINER_OF(account, client, account);
    called->answer_ns =
        MAX(called->stopped_ns, called->sim->now_ns + 1 + below(called->sim, 20 * NS_PER_MS));
}

const lease_resolver loop_resolver = {.resolve = resolve, .describe = describe, .call = call};

static job *make_job(void *user, const void *source) {
    const member *member = source;
    load *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (load){.job.kind = member->file->kind, .member = *member};
    if (member->part == PART_DECODED)
        made->job.kind = WORK_DECODE;
    /* Only a load that makes a byte need get to the range. */
    if (member->part >= PART_RANGE && made->job.kind != WORK_COPY && member_bytes(member) > 0) {
        made->job.next_bytes = SLICE_BYTES;
        made->skip_bytes = member_offset(member) % SLICE_BYTES;
    }
    ((sim *)user)->live_loads++;
    return &made->job;
}

static void free_job(void *user, job *job) {
    load *load = load_of(job);
    EXPECT(!load->with_thread, "%s was freed while a thread has it", load->member.file->path);
    EXPECT(job->state == JOB_OUTSIDE, "%s was freed while in the queue", load->member.file->path);
    if (load->copy)
        memory_end_load(load->copy);
    ((sim *)user)->live_loads--;
    free(load);
}

static void grant(void *user, job *job) {
    sim *sim = user;
    if (job->compares)
        load_of(job)->differs = memory_differs(sim, load_of(job));
    else
        load_of(job)->copy = memory_place(sim, load_of(job));
    queue_add(&sim->queue, job, JOB_RUNNABLE);
    threads_wake(sim, sim->store.now_ns);
}

static void rerank(void *user, job *job, lane *lane, urgency urgency) {
    sim *sim = user;
    queue_rerank(&sim->queue, job, lane, urgency);
    threads_wake(sim, sim->store.now_ns);
}

static bool revoke_job(void *user, job *job) {
    sim *sim = user;
    bool ours = job->state != JOB_OUTSIDE;
    queue_remove(&sim->queue, job);
    job->lane = NULL;
    list_remove(&load_of(job)->in_begun);
    sim->counts.revoked_in_flight += !ours;
    threads_wake(sim, sim->store.now_ns);
    return ours;
}

static bool punch(void *user, range range, bool for_load, uint64_t *took_ns) {
    sim *sim = user;
    EXPECT(range.size_bytes <= SLICE_BYTES, "a punch is larger than a slice");
    bool freed = below(sim, 64) > 0;
    if (freed)
        memory_punch(sim, range);
    uint64_t cost_ns = *took_ns = 2000 + range.size_bytes * (200 + below(sim, 50)) / 1000;
    const job *first = for_load ? CONTAINER_OF(sim->store.reserved.first, job, by_urgency) : NULL;
    if (first && (sim->store.unbudgeted || is_unbudgeted(first->lane, first->urgency)))
        budget_expect_unbudgeted(sim, first);
    else
        budget_spend(sim, for_load ? &sim->room_budget : &sim->unload_budget, sim->store.now_ns,
                     cost_ns, for_load ? "making room" : "unloading");
    sim->counts.punches++;
    return freed;
}

store_host loop_host(sim *sim) {
    return (store_host){sim, make_job, free_job, grant, rerank, revoke_job, punch, NULL};
}

static void collect(sim *sim) {
    static const error damaged = {ASSETD_DAMAGED, "the read failed"};
    LIST_EACH (link, &sim->begun) {
        const job *job = &CONTAINER_OF(link, load, in_begun)->job;
        leases_advance_job(&sim->store, job, job->done_bytes);
    }
    for (list *link; (link = list_take(&sim->finished));) {
        load *done = CONTAINER_OF(link, load, in_finished);
        done->with_thread = false;
        job_outcome outcome = done->failed ? JOB_FAILED : done->differs ? JOB_DIFFERS : JOB_DONE;
        sim->counts.comparisons += done->job.compares;
        sim->counts.collisions += outcome == JOB_DIFFERS;
        leases_finish_job(&sim->store, &done->job, outcome, &damaged);
    }
    LIST_EACH (link, &sim->resolving) {
        request *each = CONTAINER_OF(link, request, in_resolving);
        if (each->resolve_ns <= sim->now_ns)
            admit(sim, each);
    }
    leases_step(&sim->store);
}

static bool take_events(sim *sim) {
    bool any = false;
    for (lease *lease; (lease = leases_next_event(&sim->store)); any = true)
        request_notice(sim, CONTAINER_OF(lease, request, lease));
    return any;
}

void loop_wake(sim *sim, uint64_t when_ns) {
    sim->loop_wake_ns = MIN(sim->loop_wake_ns, when_ns);
}

static void loop_step(sim *sim) {
    sim->store.now_ns = sim->now_ns;
    collect(sim);
    if (sim->play_ns <= sim->now_ns)
        sim->play(sim);
    clients_answer_calls(sim);
    cells_confirm(sim);
    take_events(sim);
    uint64_t worlds_due_ns, rounds = 0;
    do {
        EXPECT(++rounds < MOST_SPINS, "the worlds never come to rest");
        worlds_due_ns = worlds_step(&sim->worlds);
    } while (take_events(sim));
    LIST_EACH (link, &sim->worlds.all) /* a step of a long review takes time */
        if (CONTAINER_OF(link, world, in_worlds)->review.pass && worlds_due_ns <= sim->now_ns)
            worlds_due_ns = sim->now_ns + STEP_NS / 10;
    uint64_t store_due_ns = store_step(&sim->store);
    sim->loop_wake_ns = MIN(worlds_due_ns, store_due_ns);
    loop_wake(sim, cells_next_confirm_ns(sim));
    loop_wake(sim, MAX(leases_due_ns(&sim->store), sim->now_ns + STEP_NS));
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        loop_wake(sim, each->answer_ns ? each->answer_ns : NEVER_NS);
    LIST_EACH (link, &sim->resolving)
        loop_wake(sim, CONTAINER_OF(link, request, in_resolving)->resolve_ns);
    sim->loop_free_ns = sim->store.now_ns;
    memory_check(sim);
    needs_check(sim);
}

/* Runs the thread that is due first, unless that is after `end_ns`. */
static bool step(sim *sim, uint64_t end_ns) {
    uint64_t due_ns = MAX(MIN(sim->loop_wake_ns, sim->play_ns), sim->loop_free_ns);
    thread *first = NULL;
    for (thread *each = sim->threads; each < sim->threads + COUNT_OF(sim->threads); each++)
        if (each->wake_ns < due_ns)
            due_ns = (first = each)->wake_ns;
    if (due_ns >= end_ns)
        return false;
    sim->spins = due_ns > sim->now_ns ? 0 : sim->spins + 1;
    EXPECT(sim->spins < MOST_SPINS, "a thread spins: it is woken for a time that has passed");
    sim->now_ns = MAX(sim->now_ns, due_ns);
    if (first)
        thread_step(sim, first);
    else
        loop_step(sim);
    if (++sim->counts.steps % AUDIT_EVERY == 0) {
        memory_audit(sim);
        quotas_check(sim);
    }
    return true;
}

void sim_run_until(sim *sim, uint64_t end_ns) {
    while (step(sim, end_ns))
        continue;
    sim->now_ns = MAX(sim->now_ns, end_ns);
}

void sim_settle(sim *sim) {
    sim->play_ns = NEVER_NS;
    sim->store.settings.client_heap_bytes = 0; /* a cell that lacks heap would wake for ever */
    loop_wake(sim, sim->now_ns);
    for (size_t steps = 0; step(sim, NEVER_NS); steps++)
        EXPECT(steps < MOST_SETTLING_STEPS, "the daemon goes on waking with nothing asked of it");
    memory_audit(sim);
    quotas_check(sim);
    memory_expect_shared(sim);
    clients_expect_answered(sim);
    EXPECT(sim->store.allocator.spare_bytes == 0, "an idle daemon keeps spare pages");
}
