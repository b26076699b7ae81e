#include "load/workers.h"

#include "base/array.h"
#include "files/disk.h"
#include "system/process.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FETCHERS = 4 };

/* Waking the loop costs as much as a small load, and it may take this very core. So unless it is
 * pressing, news waits until the worker rests, or has worked this long without and with a budget.
 */
#define EVENTS_EVERY_NS (2 * NS_PER_MS)
#define BUDGETED_EVENTS_EVERY_NS (8 * NS_PER_MS)
#define TIDY_AFTER_NS (250 * NS_PER_MS)
#define LOOK_AGAIN_NS (2 * NS_PER_MS)

/* On a busy machine, a helper and its worker each wait milliseconds for a core. That is no work, so
 * a helper's slice costs its CPU time, and this much for the worker. */
#define HANDOVER_NS (30 * NS_PER_US)

typedef struct worker {
    workers *workers;
    size_t index;
    pthread_t thread;
    tick_budget tick_budget;
    workbench bench;
    uint64_t tidy_ns;        /* when to give up the buffers of large slices, or 0 */
    uint64_t slice_start_ns; /* of a fetch too; NEVER_NS between them */
    const load *load;        /* of that slice */
    /* Where its CPU clock would be, had it used just what a budget has paid for. NEVER_NS after
     * work that has no budget. */
    uint64_t charged_ns;
    bool has_worked;    /* since it last slept. Waking only to pay must not add to the debt */
    uint64_t helper_ns; /* that has been used for it, which counts in that clock */
} worker;

struct workers {
    arena *arena;
    trace *trace;
    uv_async_t *events;
    worker *threads; /* the workers, then the fetchers */
    size_t count, started;
    bool needs_wake; /* the loop's alone */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work, disk, stopped;
    queue queue;
    list begun, finished;
    origin *ahead; /* to read ahead in, which one fetcher does at a time */
    bool is_reading_ahead, is_ahead_budgeted;
    meter *meters;
    size_t idle;
    bool unbudgeted, stopping;
    bool unsent;   /* the loop has yet to be woken for a load's progress or end */
    bool pressing; /* one ended that was its client's last */
    bool any_ended;
    urgency best_ended;
    uint64_t unsent_ns;
};

static void note_events(workers *workers) {
    if (!workers->unsent)
        workers->unsent_ns = stopwatch_now_ns();
    workers->unsent = true;
}

static void clear_events(workers *workers) {
    workers->unsent = workers->pressing = workers->any_ended = false;
}

static bool is_budgeted(const workers *workers, const job *job) {
    return job->lane && !workers->unbudgeted && !is_unbudgeted(job->lane, job->urgency);
}

static void owe(workers *workers, uint64_t cost_ns) {
    if (cost_ns > 0)
        queue_owe(&workers->queue, &workers->threads[0].tick_budget, stopwatch_now_ns(), cost_ns);
}

/* Where a job goes when a thread has done with it. */
static void put_back(workers *workers, load *load, reader_result result) {
    job *job = &load->job;
    origin *origin = load->source->entry.origin;
    if (!workers->ahead && disk_wants_ahead(origin)) {
        origin_retain(origin);
        workers->ahead = origin;
        workers->is_ahead_budgeted = is_budgeted(workers, job);
    }
    if (job->lane && (result == READER_MORE || result == READER_BLOCKED)) {
        queue_add(&workers->queue, job, result == READER_MORE ? JOB_RUNNABLE : JOB_BLOCKED);
        if (job->done_bytes > 0 && !list_linked(&load->in_begun))
            list_append(&workers->begun, &load->in_begun);
        if (result == READER_BLOCKED)
            pthread_cond_signal(&workers->disk);
        else if (job->done_bytes > 0)
            note_events(workers);
        return;
    }
    list_remove(&load->in_begun);
    list_append(&workers->finished, &load->in_finished);
    note_events(workers);
    workers->pressing |= !job->lane || !list_linked(&job->lane->in_queue);
    if (!workers->any_ended || urgency_compare(job->urgency, workers->best_ended) < 0)
        workers->best_ended = job->urgency;
    workers->any_ended = true;
}

static bool can_read_ahead(const workers *workers) {
    return workers->ahead && !workers->is_reading_ahead;
}

/* Whether to wake the loop before going on with `next`, which may be none. */
static bool take_events(worker *self, const slice *next, uint64_t now_ns) {
    workers *workers = self->workers;
    if (!workers->unsent)
        return false;
    if (next && !workers->pressing &&
        !(workers->any_ended && urgency_compare(workers->best_ended, next->job->urgency) < 0)) {
        bool budgeted = next->budgeted && self->tick_budget.limit_ns != 0;
        if (now_ns < workers->unsent_ns + (budgeted ? BUDGETED_EVENTS_EVERY_NS : EVENTS_EVERY_NS))
            return false;
    }
    clear_events(workers);
    return true;
}

/* Does a slice's work, without the lock, and describes it in `event`. */
static reader_result time_slice(worker *self, const slice *slice, bool is_urgent,
                                trace_event *event) {
    workers *workers = self->workers;
    const load *load = load_of(slice->job);
    uint64_t start_ns = stopwatch_now_ns(), cpu_ns = trace_cpu_ns(workers->trace);
    const blob_source *source = load->source;
    slice_figures figures;
    reader_result result = load_slice(slice, is_urgent, workers->arena, &self->bench, &figures);
    uint64_t end_cpu_ns = cpu_ns ? trace_cpu_ns(workers->trace) : 0;
    *event = (trace_event){.kind = "slice",
                           .start_ns = start_ns,
                           .duration_ns = stopwatch_now_ns() - start_ns,
                           .cpu_ns = end_cpu_ns ? end_cpu_ns - cpu_ns + figures.helper_ns : 0,
                           .lane = self->index,
                           .bytes = figures.made_bytes,
                           .form = form_name(source->recipe.form)};
    if (slice->work.kind == WORK_DECODE)
        event->duration_ns = MIN(event->duration_ns, figures.helper_ns + HANDOVER_NS);
    trace_add(workers->trace, event, source->entry.path);
    self->helper_ns += figures.helper_ns;
    return result;
}

/* Lets go of the lock, and first wakes the loop if its news is due. */
static void begin_slice(worker *self, const slice *slice, uint64_t now_ns) {
    bool events = take_events(self, slice, now_ns);
    self->slice_start_ns = now_ns;
    self->load = load_of(slice->job);
    if (slice->size_bytes > SLICE_BYTES || self->load->source->recipe.form != FORM_BYTES)
        self->tidy_ns = now_ns + TIDY_AFTER_NS;
    pthread_mutex_unlock(&self->workers->lock);
    if (events) {
        uv_async_send(self->workers->events);
        /* If the loop wakes on this core, it does not preempt us either. */
        sched_yield();
    }
}

static void charge_slice(worker *self, const slice *slice, const trace_event *event) {
    workers *workers = self->workers;
    meter_add(&workers->meters[self->index], self->tick_budget.tick_hz, event);
    uint64_t spent_ns = self->tick_budget.spent_ns;
    self->has_worked = true;
    queue_end_slice(&workers->queue, &self->tick_budget, slice, event->bytes, event->duration_ns);
    if (slice->left_ns == NEVER_NS)
        self->charged_ns = NEVER_NS;
    else if (self->charged_ns != NEVER_NS)
        self->charged_ns += self->tick_budget.spent_ns - MIN(spent_ns, self->tick_budget.spent_ns);
}

static void run_slice(worker *self, slice *slice, uint64_t now_ns) {
    workers *workers = self->workers;
    trace_event event;
    urgency urgency = slice->job->urgency;
    bool is_urgent = urgency.waited || urgency.deadline_ns != NEVER_NS || urgency.priority > 0;
    begin_slice(self, slice, now_ns);
    bool runs = load_prepare(slice, workers->arena);
    reader_result result = runs ? time_slice(self, slice, is_urgent, &event) : READER_MORE;
    pthread_mutex_lock(&workers->lock);
    self->slice_start_ns = NEVER_NS;
    if (runs)
        charge_slice(self, slice, &event);
    owe(workers, huge_pages_take_owed_ns(workers->arena->huge));
    put_back(workers, load_of(slice->job), result);
    /* Under a budget it waits until the worker rests, since the fetcher may take this core. */
    if (slice->left_ns == NEVER_NS && can_read_ahead(workers))
        pthread_cond_signal(&workers->disk);
}

/* That is all of a fetcher's time, and for a worker its waking and what its slices overran. */
static void owe_the_rest(worker *self, bool is_budgeted) {
    uint64_t cpu_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID) + self->helper_ns;
    if (is_budgeted && cpu_ns > self->charged_ns)
        owe(self->workers, cpu_ns - self->charged_ns);
    self->charged_ns = cpu_ns;
}

static void sleep_until(worker *self, uint64_t wake_ns) {
    workers *workers = self->workers;
    owe_the_rest(self, self->has_worked && wake_ns != NEVER_NS);
    self->has_worked = false;
    bool idle = wake_ns == NEVER_NS;
    /* There is work that this worker has no budget for, and another may have. */
    if (!idle && workers->idle > 0)
        pthread_cond_broadcast(&workers->work);
    if (can_read_ahead(workers))
        pthread_cond_signal(&workers->disk);
    if (idle && self->tidy_ns)
        wake_ns = self->tidy_ns;
    struct timespec until = stopwatch_timespec(wake_ns);
    workers->idle += idle;
    if (wake_ns == NEVER_NS)
        pthread_cond_wait(&workers->work, &workers->lock);
    else
        pthread_cond_clockwait(&workers->work, &workers->lock, CLOCK_MONOTONIC, &until);
    workers->idle -= idle;
}

static void tidy(worker *self) {
    self->tidy_ns = 0;
    pthread_mutex_unlock(&self->workers->lock);
    workbench_clear(&self->bench);
    own_heap_trim();
    pthread_mutex_lock(&self->workers->lock);
}

/* What other threads did shows in the tick that paid for it. */
static void note_paid(worker *self, uint64_t now_ns) {
    workers *workers = self->workers;
    trace_event event = {.kind = "slice",
                         .start_ns = now_ns,
                         .duration_ns = workers->queue.paid_ns,
                         .cpu_ns = workers->queue.paid_ns,
                         .lane = self->index};
    if (event.duration_ns == 0)
        return;
    meter_add(&workers->meters[self->index], self->tick_budget.tick_hz, &event);
    trace_add(workers->trace, &event, "other threads");
}

static void *run_worker(void *argument) {
    worker *self = argument;
    workers *workers = self->workers;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        uint64_t now_ns = stopwatch_now_ns(), wake_ns;
        slice slice;
        bool has_slice = queue_next_slice(&workers->queue, &self->tick_budget, now_ns,
                                          workers->unbudgeted, &slice, &wake_ns);
        note_paid(self, now_ns);
        if (has_slice) {
            run_slice(self, &slice, now_ns);
        } else if (take_events(self, NULL, now_ns)) {
            pthread_mutex_unlock(&workers->lock);
            uv_async_send(workers->events);
            pthread_mutex_lock(&workers->lock);
        } else if (self->tidy_ns && now_ns >= self->tidy_ns) {
            tidy(self);
        } else {
            sleep_until(self, wake_ns);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void read_ahead(worker *self) {
    workers *workers = self->workers;
    origin *origin = workers->ahead;
    workers->is_reading_ahead = true;
    /* This thread may have been woken for a load. */
    if (workers->queue.blocked.first)
        pthread_cond_signal(&workers->disk);
    pthread_mutex_unlock(&workers->lock);
    disk_read_ahead(origin);
    origin_release(origin);
    pthread_mutex_lock(&workers->lock);
    owe_the_rest(self, workers->is_ahead_budgeted);
    workers->ahead = NULL;
    workers->is_reading_ahead = false;
}

static void *run_fetcher(void *argument) {
    worker *self = argument;
    workers *workers = self->workers;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        if (can_read_ahead(workers)) {
            read_ahead(self);
            continue;
        }
        job *job = queue_next_blocked(&workers->queue);
        if (!job) {
            pthread_cond_wait(&workers->disk, &workers->lock);
            continue;
        }
        self->slice_start_ns = stopwatch_now_ns();
        self->load = load_of(job);
        pthread_mutex_unlock(&workers->lock);
        load_fetch(load_of(job));
        pthread_mutex_lock(&workers->lock);
        self->slice_start_ns = NEVER_NS;
        owe_the_rest(self, is_budgeted(workers, job));
        put_back(workers, load_of(job), READER_MORE);
        pthread_cond_broadcast(&workers->work);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static bool start_threads(workers *workers, error *error) {
    for (; workers->started < workers->count + FETCHERS; workers->started++) {
        worker *each = &workers->threads[workers->started];
        bool fetcher = workers->started >= workers->count;
        *each = (worker){.workers = workers, .index = workers->started, .slice_start_ns = NEVER_NS};
        tick_budget_init(&each->tick_budget);
        if (!fetcher)
            workers->meters[each->index].trace = workers->trace;
        int code = pthread_create(&each->thread, NULL, fetcher ? run_fetcher : run_worker, each);
        if (code)
            return FAIL(error, ASSETD_IO, "cannot start a thread: %s; lower budget.workers",
                        strerror(code));
        pthread_setname_np(each->thread, fetcher ? "assetd-fetch" : "assetd-load");
    }
    return true;
}

workers *workers_start(size_t count, arena *arena, trace *trace, uv_async_t *events, error *error) {
    workers *made = malloc(sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (workers){.arena = arena,
                      .trace = trace,
                      .events = events,
                      .threads = calloc(count + FETCHERS, sizeof(worker)),
                      .count = count,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .work = PTHREAD_COND_INITIALIZER,
                      .disk = PTHREAD_COND_INITIALIZER,
                      .stopped = PTHREAD_COND_INITIALIZER,
                      .meters = calloc(count, sizeof(meter))};
    queue_init(&made->queue);
    list_init(&made->begun);
    list_init(&made->finished);
    if (made->threads && made->meters ? start_threads(made, error) : fail_no_memory(error))
        return made;
    workers_stop(made);
    workers_destroy(made);
    return NULL;
}

void workers_stop(workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->work);
    pthread_cond_broadcast(&workers->disk);
    pthread_cond_broadcast(&workers->stopped);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->started; i++) {
        pthread_join(workers->threads[i].thread, NULL);
        workbench_clear(&workers->threads[i].bench);
    }
    if (workers->ahead)
        origin_release(workers->ahead);
}

void workers_destroy(workers *workers) {
    free(workers->threads);
    free(workers->meters);
    free(workers);
}

void workers_configure(workers *workers, uint64_t tick_hz, uint64_t load_ns, bool unbudgeted) {
    pthread_mutex_lock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        tick_budget_configure(&workers->threads[i].tick_budget, tick_hz, load_ns);
    workers->unbudgeted = unbudgeted;
    pthread_mutex_unlock(&workers->lock);
    workers->needs_wake = true;
}

void workers_grant(workers *workers, job *job) {
    pthread_mutex_lock(&workers->lock);
    queue_add(&workers->queue, job, JOB_RUNNABLE);
    pthread_mutex_unlock(&workers->lock);
    workers->needs_wake = true;
}

void workers_rerank(workers *workers, job *job, lane *lane, urgency urgency) {
    pthread_mutex_lock(&workers->lock);
    queue_rerank(&workers->queue, job, lane, urgency);
    pthread_mutex_unlock(&workers->lock);
    workers->needs_wake = true;
}

bool workers_revoke(workers *workers, job *job) {
    load *load = load_of(job);
    pthread_mutex_lock(&workers->lock);
    bool ours = job->state != JOB_OUTSIDE;
    queue_remove(&workers->queue, job);
    job->lane = NULL;
    list_remove(&load->in_begun);
    pthread_mutex_unlock(&workers->lock);
    /* It may have been the paused load that kept others from starting. */
    workers->needs_wake = true;
    return ours;
}

void workers_charge(workers *workers, uint64_t cost_ns) {
    pthread_mutex_lock(&workers->lock);
    if (!workers->unbudgeted)
        owe(workers, cost_ns);
    pthread_mutex_unlock(&workers->lock);
}

static uint64_t leftover_due_ns(workers *workers, uint64_t now_ns, bool cannot_wait) {
    tick_budget *budget = &workers->threads[0].tick_budget;
    bool fits = tick_budget_slice(budget, now_ns, (work){.kind = WORK_LZ4}, 1) > 0;
    uint64_t next_tick_ns = tick_budget_next_tick_ns(budget);
    if (!fits || cannot_wait)
        return fits ? 0 : next_tick_ns;
    uint64_t end_ns = next_tick_ns - MIN(next_tick_ns, MAX(tick_budget_left_ns(budget), NS_PER_MS));
    bool is_busy = !list_empty(&workers->queue.lanes) || workers->idle < workers->count;
    return is_busy ? MAX(end_ns, now_ns + LOOK_AGAIN_NS) : end_ns;
}

static void charge_leftover(workers *workers, uint64_t now_ns, uint64_t used_ns) {
    tick_budget *budget = &workers->threads[0].tick_budget;
    trace_event event = {
        .kind = "slice", .start_ns = now_ns - used_ns, .duration_ns = used_ns, .cpu_ns = used_ns};
    tick_budget_charge(budget, used_ns);
    meter_add(&workers->meters[0], budget->tick_hz, &event);
    trace_add(workers->trace, &event, "the disk cache");
}

bool workers_take_leftover(workers *workers, uint64_t used_ns, bool cannot_wait) {
    pthread_mutex_lock(&workers->lock);
    uint64_t now_ns = stopwatch_now_ns();
    if (used_ns > 0)
        charge_leftover(workers, now_ns, used_ns);
    uint64_t due_ns = workers->stopping ? 0 : leftover_due_ns(workers, now_ns, cannot_wait);
    struct timespec until = stopwatch_timespec(due_ns);
    if (due_ns > now_ns)
        pthread_cond_clockwait(&workers->stopped, &workers->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&workers->lock);
    return due_ns <= now_ns;
}

void workers_wake(workers *workers) {
    if (workers->needs_wake)
        pthread_cond_broadcast(&workers->work);
    workers->needs_wake = false;
}

void workers_collect(workers *workers, store *store, list *finished) {
    pthread_mutex_lock(&workers->lock);
    LIST_EACH (link, &workers->begun) {
        const job *job = &CONTAINER_OF(link, load, in_begun)->job;
        leases_advance_job(store, job, job->done_bytes);
    }
    for (list *link; (link = list_take(&workers->finished));)
        list_append(finished, link);
    clear_events(workers);
    pthread_mutex_unlock(&workers->lock);
}

meter_figures workers_figures(workers *workers) {
    pthread_mutex_lock(&workers->lock);
    uint64_t now_ns = stopwatch_now_ns();
    for (size_t i = 0; i < workers->count; i++)
        if (workers->threads[i].slice_start_ns == NEVER_NS)
            meter_close(&workers->meters[i], now_ns);
    meter_figures figures = meters_read(workers->meters, workers->count);
    pthread_mutex_unlock(&workers->lock);
    return figures;
}

stuck_loads workers_stuck(workers *workers, uint64_t since_ns) {
    stuck_loads stuck = {.since_ns = since_ns};
    pthread_mutex_lock(&workers->lock);
    for (size_t i = 0; i < workers->count + FETCHERS; i++) {
        const worker *each = &workers->threads[i];
        stuck.count += each->slice_start_ns < since_ns;
        stuck.has_worker |= each->slice_start_ns < since_ns && i < workers->count;
        if (each->slice_start_ns >= stuck.since_ns)
            continue;
        stuck.since_ns = each->slice_start_ns;
        const entry *entry = &each->load->source->entry;
        snprintf(stuck.oldest, sizeof stuck.oldest, "\"%.400s\" in %.400s", entry->path,
                 entry->origin->name);
    }
    pthread_mutex_unlock(&workers->lock);
    return stuck;
}
