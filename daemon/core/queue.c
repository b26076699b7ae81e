#include "core/queue.h"

#include "base/array.h"

enum {
    LEAD_BYTES = 4 << 20,
    SLICE_WEIGHT_BYTES = 8192, /* what a slice costs beside its bytes, so tiny assets count too */
    AGE_NS = 1000000000,
    AGE_SHARE = 8,
    AGE_TURN_BYTES = (AGE_SHARE - 1) * SLICE_BYTES,
    MOST_PAUSED = 32,
    SMALL_BYTES = 96 << 10,
    FILLERS_TRIED = 8,
};

int urgency_compare(urgency a, urgency b) {
    if (a.waited != b.waited)
        return a.waited ? -1 : 1;
    if (a.deadline_ns != b.deadline_ns)
        return a.deadline_ns < b.deadline_ns ? -1 : 1;
    if (a.priority != b.priority)
        return a.priority > b.priority ? -1 : 1;
    return (a.farness > b.farness) - (a.farness < b.farness);
}

bool job_before(const heap_node *a, const heap_node *b) {
    const job *left = CONTAINER_OF(a, job, by_urgency), *right = CONTAINER_OF(b, job, by_urgency);
    int order = urgency_compare(left->urgency, right->urgency);
    if (order == 0 && left->place != right->place)
        return left->place < right->place;
    return order ? order < 0 : left->serial < right->serial;
}

static bool job_older(const heap_node *a, const heap_node *b) {
    return CONTAINER_OF(a, job, by_age)->serial < CONTAINER_OF(b, job, by_age)->serial;
}

void queue_init(queue *queue) {
    *queue = (struct queue){.blocked.before = job_before};
    list_init(&queue->lanes);
    list_init(&queue->paused);
}

void lane_init(lane *lane) {
    *lane = (struct lane){.by_urgency.before = job_before, .by_age.before = job_older};
    list_init(&lane->small);
}

void queue_add(queue *queue, job *job, job_state state) {
    job->state = state;
    if (job_has_begun(job)) {
        list_append(&queue->paused, &job->in_paused);
        queue->paused_count++;
    }
    if (state == JOB_BLOCKED) {
        heap_add(&queue->blocked, &job->by_urgency);
        return;
    }
    lane *lane = job->lane;
    if (!list_linked(&lane->in_queue)) {
        /* Time spent idle earns a lane no credit. */
        lane->served_bytes = MAX(lane->served_bytes, queue->least_served_bytes);
        list_append(&queue->lanes, &lane->in_queue);
    }
    heap_add(&lane->by_urgency, &job->by_urgency);
    heap_add(&lane->by_age, &job->by_age);
    if (job->target.size_bytes <= SMALL_BYTES && !job_has_begun(job))
        list_append(&lane->small, &job->in_small);
}

void queue_remove(queue *queue, job *job) {
    queue->paused_count -= list_linked(&job->in_paused);
    list_remove(&job->in_paused);
    list_remove(&job->in_small);
    if (job->state == JOB_BLOCKED)
        heap_remove(&queue->blocked, &job->by_urgency);
    if (job->state == JOB_RUNNABLE) {
        heap_remove(&job->lane->by_urgency, &job->by_urgency);
        heap_remove(&job->lane->by_age, &job->by_age);
        if (!job->lane->by_age.first)
            list_remove(&job->lane->in_queue);
    }
    job->state = JOB_OUTSIDE;
}

void queue_rerank(queue *queue, job *job, lane *lane, urgency urgency) {
    job_state state = job->state;
    queue_remove(queue, job);
    job->lane = lane;
    job->urgency = urgency;
    if (state != JOB_OUTSIDE)
        queue_add(queue, job, state);
}

static job *most_urgent(const lane *lane) {
    return CONTAINER_OF(lane->by_urgency.first, job, by_urgency);
}

static job *oldest(const lane *lane) {
    return CONTAINER_OF(lane->by_age.first, job, by_age);
}

static lane *best_lane(const queue *queue, uint64_t most_served_bytes, bool only_unbudgeted) {
    lane *best = NULL;
    LIST_EACH (link, &queue->lanes) {
        lane *each = CONTAINER_OF(link, lane, in_queue);
        if (each->served_bytes > most_served_bytes ||
            (only_unbudgeted && !is_unbudgeted(each, most_urgent(each)->urgency)))
            continue;
        int order =
            best ? urgency_compare(most_urgent(each)->urgency, most_urgent(best)->urgency) : -1;
        if (order < 0 || (order == 0 && each->served_bytes < best->served_bytes))
            best = each;
    }
    return best;
}

static job *fair_choice(queue *queue, uint64_t now_ns) {
    uint64_t least_bytes = UINT64_MAX;
    LIST_EACH (link, &queue->lanes)
        least_bytes = MIN(least_bytes, CONTAINER_OF(link, lane, in_queue)->served_bytes);
    queue->least_served_bytes = MAX(queue->least_served_bytes, least_bytes);
    lane *lane = best_lane(queue, least_bytes + LEAD_BYTES, false);
    bool aged = lane->passed_bytes >= AGE_TURN_BYTES && oldest(lane)->arrived_ns + AGE_NS <= now_ns;
    return aged ? oldest(lane) : most_urgent(lane);
}

static uint64_t left_bytes(const job *job) {
    return job->target.size_bytes - job->done_bytes;
}

/* With too many loads paused, the one nearest its end goes on in place of a new one, or none does.
 * There is more leeway for an asset of one slice, which seldom pauses, and for one that is more
 * urgent than them all. A load that is under half of what any of them has left always starts. So
 * a load waits only for others of about its own size, and each halving costs one more decoder. */
static job *within_decoders(const queue *queue, job *chosen) {
    if (job_has_begun(chosen) || queue->paused_count < MOST_PAUSED)
        return chosen;
    job *nearest = NULL;
    bool outranks = true, shortest = true;
    LIST_EACH (link, &queue->paused) {
        job *paused = CONTAINER_OF(link, job, in_paused);
        outranks &= urgency_compare(chosen->urgency, paused->urgency) < 0;
        shortest &= left_bytes(chosen) <= left_bytes(paused) / 2;
        if (paused->state == JOB_RUNNABLE && (!nearest || left_bytes(paused) < left_bytes(nearest)))
            nearest = paused;
    }
    bool has_leeway = outranks || left_bytes(chosen) <= SLICE_BYTES;
    return shortest || (has_leeway && queue->paused_count < 2 * (size_t)MOST_PAUSED) ? chosen
                                                                                     : nearest;
}

static work work_for(const job *job, uint64_t size_bytes) {
    uint64_t at = job->target.offset + job->done_bytes;
    return (work){job->kind, !job->next_makes_nothing &&
                                 at < job->fresh.offset + job->fresh.size_bytes &&
                                 job->fresh.offset < at + size_bytes};
}

static bool plan(const queue *queue, tick_budget *tick_budget, uint64_t now_ns, job *chosen,
                 bool unbudgeted, slice *slice) {
    job *job = within_decoders(queue, chosen);
    if (!job)
        return false;
    bool budgeted = !unbudgeted && !is_unbudgeted(chosen->lane, chosen->urgency);
    uint64_t size_bytes = MAX(left_bytes(job), 1);
    if (job->next_bytes)
        size_bytes = job->next_bytes;
    else if (job_has_begun(job) || job->kind == WORK_COPY || size_bytes > WHOLE_BYTES)
        size_bytes = MIN(size_bytes, SLICE_BYTES);
    if (budgeted)
        size_bytes = tick_budget_slice(tick_budget, now_ns, work_for(job, size_bytes), size_bytes);
    *slice = (struct slice){job, work_for(job, size_bytes), size_bytes, budgeted,
                            budgeted ? tick_budget_left_ns(tick_budget) : NEVER_NS};
    return slice->size_bytes > 0;
}

/* What is left of a tick may be too short for the next slice, and long enough for a small asset
 * that is as urgent. Taking that one out of turn delays nothing. */
static bool plan_filler(const queue *queue, tick_budget *tick_budget, uint64_t now_ns,
                        slice *slice) {
    const job *next = slice->job;
    size_t tried = 0;
    LIST_EACH (link, &next->lane->small) {
        job *small = CONTAINER_OF(link, job, in_small);
        if (urgency_compare(small->urgency, next->urgency) == 0 &&
            plan(queue, tick_budget, now_ns, small, false, slice) &&
            slice->size_bytes >= (small->next_bytes ? small->next_bytes : small->target.size_bytes))
            return true;
        if (++tried == FILLERS_TRIED)
            break;
    }
    return false;
}

static void note_ageing(const slice *slice) {
    lane *lane = slice->job->lane;
    uint64_t weight_bytes = slice->size_bytes + SLICE_WEIGHT_BYTES;
    if (slice->job == oldest(lane))
        lane->passed_bytes -= MIN(lane->passed_bytes, weight_bytes * (AGE_SHARE - 1));
    else
        lane->passed_bytes = MIN(lane->passed_bytes + weight_bytes, AGE_TURN_BYTES);
}

/* The ticks in which nothing loaded have paid too. */
static void credit_idle_ticks(queue *queue, const tick_budget *tick_budget, uint64_t now_ns) {
    uint64_t hz = tick_budget->tick_hz, tick = tick_at(hz, now_ns);
    uint64_t first_idle = tick_at(hz, queue->owed_since_ns) + !list_empty(&queue->lanes);
    uint64_t idle_ticks = MIN(tick - MIN(tick, first_idle), hz);
    queue->owed_ns -= MIN(queue->owed_ns, idle_ticks * tick_budget->limit_ns);
    queue->owed_since_ns = now_ns;
}

void queue_owe(queue *queue, const tick_budget *tick_budget, uint64_t now_ns, uint64_t cost_ns) {
    credit_idle_ticks(queue, tick_budget, now_ns);
    queue->owed_ns = MIN(queue->owed_ns + cost_ns, tick_budget->tick_hz * tick_budget->limit_ns);
}

/* A load with a deadline, as a stream's is, keeps half of each tick. */
static void pay(queue *queue, tick_budget *tick_budget, uint64_t now_ns, const job *next) {
    credit_idle_ticks(queue, tick_budget, now_ns);
    queue->paid_ns = tick_budget_pay(tick_budget, now_ns, &queue->owed_ns,
                                     next->urgency.deadline_ns == NEVER_NS ? 1 : 2);
}

bool queue_next_slice(queue *queue, tick_budget *tick_budget, uint64_t now_ns, bool unbudgeted,
                      slice *slice, uint64_t *wake_ns) {
    *wake_ns = NEVER_NS;
    queue->paid_ns = 0;
    if (list_empty(&queue->lanes))
        return false;
    *slice = (struct slice){0};
    job *chosen = fair_choice(queue, now_ns);
    if (queue->owed_ns > 0)
        pay(queue, tick_budget, now_ns, chosen);
    if (!plan(queue, tick_budget, now_ns, chosen, unbudgeted, slice) &&
        !(slice->job && plan_filler(queue, tick_budget, now_ns, slice))) {
        if (slice->job)
            *wake_ns = tick_budget_next_tick_ns(tick_budget);
        /* The budget is spent, so a load that needs none takes nothing from the others. */
        const lane *free_lane = best_lane(queue, UINT64_MAX, true);
        if (!free_lane ||
            !plan(queue, tick_budget, now_ns, most_urgent(free_lane), unbudgeted, slice))
            return false;
    }
    note_ageing(slice);
    queue_remove(queue, slice->job);
    return true;
}

void queue_end_slice(queue *queue, tick_budget *tick_budget, const slice *slice,
                     uint64_t made_bytes, uint64_t cost_ns) {
    job *job = slice->job;
    uint64_t work_bytes = made_bytes + job->unmade_bytes;
    tick_budget_learn(tick_budget, slice->work, work_bytes, cost_ns);
    if (slice->budgeted)
        tick_budget_charge(tick_budget, cost_ns + job->debt_ns);
    job->debt_ns = 0;
    job->done_bytes += made_bytes;
    if (job->lane)
        job->lane->served_bytes = MIN(job->lane->served_bytes + work_bytes + SLICE_WEIGHT_BYTES,
                                      queue->least_served_bytes + 2 * (uint64_t)LEAD_BYTES);
}

job *queue_next_blocked(queue *queue) {
    if (!queue->blocked.first)
        return NULL;
    job *first = CONTAINER_OF(queue->blocked.first, job, by_urgency);
    queue_remove(queue, first);
    return first;
}
