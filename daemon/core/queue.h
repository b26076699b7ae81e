/* Which load gets the next slice. Workers ask between slices, under the server's lock, so a large
 * asset yields to a more urgent one with no trip to another thread.
 *
 * Each client has a lane. Loads go by urgency, within a lane and across lanes, with two limits so
 * that nothing starves: a lane cannot get more than a few MiB ahead of another that has work, and
 * a lane's oldest load, once passed over for a second, gets an eighth of that lane's bytes. */
#ifndef CORE_QUEUE_H
#define CORE_QUEUE_H

#include "base/heap.h"
#include "core/allocator.h"
#include "core/tick_budget.h"

typedef struct urgency {
    bool waited; /* a caller is blocked on it, so it is outside the budget */
    int32_t priority;
    uint64_t deadline_ns; /* or NEVER_NS */
    uint32_t farness;     /* of a cell that contains no focus; it rises with the distance */
} urgency;

/* Below zero if `a` comes first. */
int urgency_compare(urgency a, urgency b);

typedef struct lane {
    heap by_urgency, by_age;
    list small; /* its runnable jobs that could fill the end of a tick */
    list in_queue;
    uint64_t served_bytes, passed_bytes;
    _Atomic bool unbudgeted; /* its client is in burst mode, for its own loads only */
} lane;

typedef enum job_state {
    JOB_OUTSIDE, /* not granted yet, or with a worker, or finished */
    JOB_RUNNABLE,
    JOB_BLOCKED /* it waits for a thread to fetch its input from the disk */
} job_state;

/* The load of one blob, or with no blob, the learning of a lease's sizes. */
typedef struct job {
    struct blob *blob;
    work_kind kind;
    range target, fresh;
    bool compares;  /* the bytes are there already, and the job checks that its own are the same */
    uint64_t place; /* among equally urgent jobs: when its lease was asked for */
    uint64_t serial, arrived_ns;
    /* For a job that works through other bytes than it makes, as a range of a compressed file does:
     * how many the next slice should take, or 0, and how many more than it made the last one took.
     */
    uint64_t next_bytes, unmade_bytes;
    bool next_makes_nothing;
    bool holds_decoder; /* which a range or an image may do long before it makes a byte */

    /* Once it is granted, these are under the lock. */
    job_state state;
    lane *lane; /* NULL once cancelled */
    urgency urgency;
    uint64_t done_bytes;
    uint64_t debt_ns; /* what making room for it cost */
    heap_node by_urgency, by_age;
    list in_paused, in_small;
} job;

static inline bool job_has_begun(const job *job) {
    return job->done_bytes > 0 || job->holds_decoder;
}

static inline bool is_unbudgeted(const lane *lane, urgency urgency) {
    return urgency.waited || lane->unbudgeted;
}

bool job_before(const heap_node *a, const heap_node *b);

typedef struct queue {
    list lanes;
    heap blocked;
    list paused; /* begun and waiting; each holds a decoder, so their number is bounded */
    size_t paused_count;
    uint64_t least_served_bytes;
    /* What budgeted loads have cost outside their slices, and is yet to come off a budget. */
    uint64_t owed_ns, owed_since_ns;
    uint64_t paid_ns; /* by the last queue_next_slice */
} queue;

void queue_init(queue *queue);
void lane_init(lane *lane);

void queue_add(queue *queue, job *job, job_state state);

/* Does nothing to a job that is outside. */
void queue_remove(queue *queue, job *job);
void queue_rerank(queue *queue, job *job, lane *lane, urgency urgency);

/* A compressed asset up to this size is one slice, if the budget has room for all of it. That saves
 * the decoder a copy, which is a seventh of its time. */
enum { WHOLE_BYTES = 8 << 20 };

typedef struct slice {
    job *job;
    work work;
    uint64_t size_bytes;
    bool budgeted;
    uint64_t left_ns; /* of the budget, for work that can stop by the clock */
} slice;

/* Takes the job that a worker should go on with. With none, `wake_ns` says when to ask again if
 * nothing else happens. `unbudgeted` sets the budget aside. */
bool queue_next_slice(queue *queue, tick_budget *tick_budget, uint64_t now_ns, bool unbudgeted,
                      slice *slice, uint64_t *wake_ns);

/* Accounts for a slice. The job stays outside. */
void queue_end_slice(queue *queue, tick_budget *tick_budget, const slice *slice,
                     uint64_t made_bytes, uint64_t cost_ns);

/* For the time of another thread: a fetch, a huge page, a large lookup. No more is ever owed than a
 * second of that budget. */
void queue_owe(queue *queue, const tick_budget *tick_budget, uint64_t now_ns, uint64_t cost_ns);

/* Takes the most urgent job that waits for the disk, or gives NULL. */
job *queue_next_blocked(queue *queue);

#endif
