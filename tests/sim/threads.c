/* Workers and fetchers, which use the queue as daemon/load/workers.c does, and their disk. */
#include "sim/sim.h"

/* About what the codecs cost on a real machine. */
static const uint64_t ns_per_kib[WORK_KINDS] = {
    [WORK_COPY] = 250, [WORK_INFLATE] = 2200, [WORK_ZSTD] = 850, [WORK_DECODE] = 3500};
enum { FRESH_NS_PER_KIB = 1100, SLICE_NS = 8000, MOST_EVENTS_DELAY_NS = 200000 };
enum { LONGEST_DECODE_NS = 750000, DECODE_STEP_BYTES = 4096 };

static bool is_fetcher(const sim *sim, const thread *thread) {
    return thread >= sim->threads + MOST_WORKERS;
}

void threads_init(sim *sim) {
    const store_settings *settings = &sim->setup.settings;
    queue_init(&sim->queue);
    list_init(&sim->begun);
    list_init(&sim->finished);
    for (thread *each = sim->threads; each < sim->threads + COUNT_OF(sim->threads); each++) {
        each->wake_ns = NEVER_NS;
        each->budget.limit_ns = settings->load_ns;
        tick_budget_init(&each->tick_budget);
        tick_budget_configure(&each->tick_budget, settings->tick_hz, settings->load_ns);
    }
}

static void wake(thread *threads, size_t count, uint64_t when_ns) {
    for (thread *each = threads; each < threads + count; each++)
        if (!each->load)
            each->wake_ns = MIN(each->wake_ns, when_ns);
}

void threads_wake(sim *sim, uint64_t when_ns) {
    wake(sim->threads, sim->setup.workers, when_ns);
}

static void put_back(sim *sim, load *load, bool ended, job_state state) {
    job *job = &load->job;
    if (job->lane && !ended) {
        load->with_thread = false;
        queue_add(&sim->queue, job, state);
        if (job->done_bytes > 0 && !list_linked(&load->in_begun))
            list_append(&sim->begun, &load->in_begun);
        if (state == JOB_BLOCKED)
            wake(sim->threads + MOST_WORKERS, FETCHERS, sim->now_ns);
        if (!one_in(sim, 4))
            return;
    } else {
        list_remove(&load->in_begun);
        list_append(&sim->finished, &load->in_finished);
    }
    loop_wake(sim, sim->now_ns + below(sim, MOST_EVENTS_DELAY_NS));
}

static void take(sim *sim, thread *thread, job *job, uint64_t cost_ns) {
    thread->load = CONTAINER_OF(job, load, job);
    EXPECT(!thread->load->with_thread, "two threads have %s", thread->load->member.file->path);
    thread->load->with_thread = true;
    thread->cost_ns = cost_ns;
    thread->wake_ns = sim->now_ns + cost_ns;
}

static void step_fetcher(sim *sim, thread *self, load *fetched) {
    if (fetched) {
        fetched->fetched = true;
        put_back(sim, fetched, false, JOB_RUNNABLE);
        threads_wake(sim, sim->now_ns);
    }
    job *job = queue_next_blocked(&sim->queue);
    if (job)
        take(sim, self, job, below(sim, one_in(sim, 50) ? 2 * NS_PER_S : 8 * NS_PER_MS));
}

static void end_slice(sim *sim, thread *self, load *load) {
    job *job = &load->job;
    load->failed = load->member.file->damaged || one_in(sim, sim->setup.read_fault_odds);
    bool blocked = !load->failed && !load->fetched && one_in(sim, sim->setup.block_odds);
    job->unmade_bytes = MIN(load->skip_bytes, self->work_bytes);
    load->skip_bytes -= job->unmade_bytes;
    uint64_t made_bytes =
        MIN(self->work_bytes - job->unmade_bytes, job->target.size_bytes - job->done_bytes);
    if (blocked || load->failed)
        made_bytes = below(sim, MAX(made_bytes, 1)) * below(sim, 2);
    bool whole =
        !blocked && !load->failed && job->done_bytes + made_bytes == job->target.size_bytes;
    load->fetched = false;
    if (load->copy) {
        EXPECT(job->done_bytes == load->copy->written_bytes, "a load lost its place");
        memory_write(sim, load->copy, made_bytes, whole);
    }
    queue_end_slice(&sim->queue, &self->tick_budget, &self->slice, made_bytes, self->cost_ns);
    sim->counts.blocked_reads += blocked;
    sim->counts.loaded_bytes += made_bytes;
    put_back(sim, load, whole || load->failed, blocked ? JOB_BLOCKED : JOB_RUNNABLE);
}

/* A decoder looks at the clock after each step, since its speed depends on the file. */
static uint64_t decoded_bytes(sim *sim, thread *self, uint64_t rate) {
    const slice *slice = &self->slice;
    uint64_t limit_ns = self->budget.limit_ns;
    EXPECT(!slice->budgeted || !limit_ns ||
               slice->left_ns <=
                   limit_ns - MIN(limit_ns, budget_owed_ns(sim, &self->budget, sim->now_ns)),
           "a decoder is given more time than its tick has left");
    uint64_t steps = 1 + MIN(slice->left_ns, LONGEST_DECODE_NS) * KIB / rate / DECODE_STEP_BYTES;
    sim->counts.cut_short += steps * DECODE_STEP_BYTES < slice->size_bytes;
    return MIN(steps * DECODE_STEP_BYTES, slice->size_bytes);
}

static void start_slice(sim *sim, thread *self) {
    const slice *slice = &self->slice;
    EXPECT(slice->size_bytes <= SLICE_BYTES ||
               (slice->size_bytes == slice->job->target.size_bytes &&
                slice->size_bytes <= WHOLE_BYTES),
           "a slice is larger than 256 KiB, and is not a whole asset of up to 8 MiB");
    uint64_t rate = ns_per_kib[slice->work.kind] + (slice->work.fresh ? FRESH_NS_PER_KIB : 0);
    const load *load = CONTAINER_OF(slice->job, struct load, job);
    bool decodes = load->member.part == PART_DECODED;
    rate *= decodes ? load->member.file->slowness : 1;
    self->work_bytes =
        decodes ? decoded_bytes(sim, self, rate)
                : MIN(slice->size_bytes, load->skip_bytes + slice->job->target.size_bytes);
    uint64_t cost_ns = SLICE_NS + self->work_bytes * rate / KIB * (90 + below(sim, 20)) / 100;
    if (one_in(sim, sim->setup.stall_odds))
        cost_ns += below(sim, 30 * NS_PER_MS);
    if (slice->budgeted) {
        budget_spend(sim, &self->budget, sim->now_ns, cost_ns, "loading");
        budget_owe(&self->budget, slice->job->debt_ns);
    } else {
        budget_expect_unbudgeted(sim, slice->job);
    }
    uint64_t tick = budget_tick(sim, sim->now_ns) - budget_tick(sim, sim->setup.start_ns);
    sim->counts.work_hash = hash_number(sim->counts.work_hash ^ (tick << 32 | slice->size_bytes));
    sim->counts.slices++;
    take(sim, self, slice->job, cost_ns);
}

static void rest(sim *sim, thread *self, uint64_t wake_ns) {
    self->wake_ns = wake_ns;
    if (wake_ns == NEVER_NS)
        return;
    EXPECT(budget_owed_ns(sim, &self->budget, sim->now_ns) > 0,
           "a worker with work to do leaves a whole tick's budget unused");
    EXPECT(budget_tick(sim, wake_ns - 1) == budget_tick(sim, sim->now_ns) &&
               budget_tick(sim, wake_ns) > budget_tick(sim, sim->now_ns),
           "a worker does not wake at the start of the next tick");
    for (thread *other = sim->threads; other < sim->threads + sim->setup.workers; other++)
        if (other->wake_ns == NEVER_NS)
            other->wake_ns = sim->now_ns;
}

void thread_step(sim *sim, thread *self) {
    load *had = self->load;
    self->load = NULL;
    self->wake_ns = NEVER_NS;
    if (is_fetcher(sim, self)) {
        step_fetcher(sim, self, had);
        return;
    }
    if (had)
        end_slice(sim, self, had);
    uint64_t wake_ns;
    if (queue_next_slice(&sim->queue, &self->tick_budget, sim->now_ns, sim->store.unbudgeted,
                         &self->slice, &wake_ns))
        start_slice(sim, self);
    else
        rest(sim, self, wake_ns);
}
