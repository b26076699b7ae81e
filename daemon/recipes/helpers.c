#include "recipes/helpers.h"

#include "base/array.h"
#include "base/list.h"
#include "base/stopwatch.h"
#include "recipes/helper_process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A thread waits this long past a grant for its report, and then leaves that to a later turn. A
 * helper that uses that much CPU time for one grant has lost its timer. */
#define LATE_NS (4 * NS_PER_MS)
#define RUNAWAY_NS NS_PER_S

/* Other tasks leave a helper in which one has been silent for this long. */
#define STUCK_NS (50 * NS_PER_MS)
#define IDLE_NS (5 * NS_PER_S)

enum { STREAMS_A_HELPER = 32 }; /* beyond that, more helpers keep more threads at work */

uint64_t helpers_hang_ns = 10 * NS_PER_S;

/* Only damage is the file's doing. */
typedef struct fault {
    assetd_status status;
    const char *text;
} fault;

static const fault hung = {ASSETD_DAMAGED, "hung its decoder"},
                   crashed = {ASSETD_DAMAGED, "crashed its decoder"},
                   killed = {ASSETD_NO_MEMORY, "had its decoder killed by the system"},
                   crowded = {ASSETD_NO_MEMORY, "ran into the limit on all helpers' memory"};

struct slot {
    struct helper *helper;
    bool is_taken; /* under the pool's lock */
    atomic_bool has_task, is_abandoned;
    _Atomic uint64_t silent_ns;
    /* Under the helper's turn. */
    bool has_report;
    order order;
    report report;
};

typedef struct helper {
    helper_key key;
    helper_process process;
    atomic_bool has_ended;
    slot *_Atomic running; /* it has an order, and has yet to report */

    /* Under the pool's lock. */
    size_t taken_count;
    uint64_t used_ns;
    const slot *culprit;
    const fault *fault;
    list in_pool;

    pthread_mutex_t turn; /* guards the rest */
    bool is_ready, owes_answer;
    uint64_t cpu_ns, granted_cpu_ns;
    slot slots[HELPER_SLOTS];
} helper;

static struct {
    pthread_mutex_t lock;
    list helpers; /* the one that was used last is at the end */
    size_t thread_count;
    helper_figures figures;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .helpers = {&pool.helpers, &pool.helpers}};

static helper *helper_at(list *link) {
    return CONTAINER_OF(link, helper, in_pool);
}

/* Under the pool's lock. With a fault, it is the doing of the task that runs. */
static void end_locked(helper *helper, const fault *fault) {
    if (helper->has_ended)
        return;
    helper->culprit = fault ? helper->running : NULL;
    helper->fault = fault;
    helper->has_ended = true;
    helper_process_kill(&helper->process);
    pool.figures.count--;
    pool.figures.faults += helper->culprit != NULL;
}

static void end_helper(helper *helper, const fault *fault) {
    pthread_mutex_lock(&pool.lock);
    end_locked(helper, fault);
    pthread_mutex_unlock(&pool.lock);
}

/* Choosing a helper */

static bool is_stuck(const helper *helper) {
    const slot *running = helper->running;
    return running && running->silent_ns > STUCK_NS;
}

static slot *free_slot(helper *helper) {
    for (slot *each = helper->slots; each < helper->slots + HELPER_SLOTS; each++)
        if (!each->is_taken && !each->is_abandoned)
            return each;
    return NULL;
}

/* Returns the helper of that key with the fewest tasks, or NULL, and counts all of that key. */
static helper *least_busy(helper_key key, size_t *count) {
    helper *best = NULL;
    *count = 0;
    LIST_EACH (link, &pool.helpers) {
        helper *each = helper_at(link);
        if (each->has_ended || each->key.use != key.use || each->key.mount != key.mount ||
            each->key.extra_mib != key.extra_mib || is_stuck(each))
            continue;
        ++*count;
        if (free_slot(each) && (!best || each->taken_count <= best->taken_count))
            best = each;
    }
    return best;
}

/* Returns NULL for a new one, and then `key` is that one's. */
static helper *choose(helper_key *key) {
    if (key->use == HELPER_ALONE)
        return NULL;
    bool is_urgent = key->use == HELPER_URGENT;
    size_t count, enough_tasks = key->use == HELPER_STREAMS ? STREAMS_A_HELPER : 1;
    key->use = is_urgent ? HELPER_FILES : key->use;
    helper *best = least_busy(*key, &count);
    if (!best || best->taken_count < enough_tasks)
        return best;
    if (count < pool.thread_count + (key->use == HELPER_FILES))
        return NULL;
    key->use = is_urgent ? HELPER_URGENT : key->use;
    return is_urgent ? least_busy(*key, &count) : best;
}

/* At the limit, an idle helper makes way, or else the one that was used longest ago. */
static void make_way(void) {
    for (int with_tasks = 0; with_tasks < 2; with_tasks++)
        LIST_EACH (link, &pool.helpers)
            if (pool.figures.count == MOST_HELPERS &&
                (with_tasks || helper_at(link)->taken_count == 0))
                end_locked(helper_at(link), NULL);
}

static helper *add_helper(helper_key key, error *error) {
    helper *made = calloc(1, sizeof *made);
    if (!(made ? helper_process_open(&made->process, error) : fail_no_memory(error))) {
        free(made);
        return NULL;
    }
    made->key = key;
    pthread_mutex_init(&made->turn, NULL);
    for (size_t i = 0; i < HELPER_SLOTS; i++)
        made->slots[i].helper = made;
    make_way();
    pool.figures.count++;
    pool.figures.starts++;
    return made;
}

slot *slot_take(helper_key key, error *error) {
    pthread_mutex_lock(&pool.lock);
    helper *chosen = choose(&key);
    if (!chosen)
        chosen = add_helper(key, error);
    slot *taken = chosen ? free_slot(chosen) : NULL;
    if (taken) {
        taken->is_taken = true;
        taken->silent_ns = 0;
        chosen->taken_count++;
        list_move(&pool.helpers, &chosen->in_pool);
    }
    pthread_mutex_unlock(&pool.lock);
    return taken;
}

/* A task that has not ended is stopped by the next thread that uses its helper. */
void slot_release(slot *slot) {
    helper *helper = slot->helper;
    pthread_mutex_lock(&pool.lock);
    slot->is_abandoned = slot->has_task;
    slot->is_taken = false;
    helper->used_ns = stopwatch_now_ns();
    if (--helper->taken_count == 0 && (helper->key.use == HELPER_ALONE || is_stuck(helper)))
        end_locked(helper, NULL);
    pthread_mutex_unlock(&pool.lock);
}

slot_memory *slot_memory_of(const slot *slot) {
    return &slot->helper->process.memory[slot - slot->helper->slots];
}

void slot_note_progress(slot *slot) {
    slot->silent_ns = 0;
}

void slot_condemn(slot *slot) {
    pthread_mutex_lock(&pool.lock);
    pool.figures.faults++;
    end_locked(slot->helper, NULL);
    pthread_mutex_unlock(&pool.lock);
}

/* Running a task */

/* A task that sleeps uses no CPU time, so a part of the wait counts too. */
static void count_time(helper *helper, uint64_t waited_ns) {
    uint64_t cpu_ns = MAX(helper_process_cpu_ns(&helper->process), helper->cpu_ns);
    slot *running = helper->running;
    if (running)
        running->silent_ns += MAX(cpu_ns - helper->cpu_ns, MIN(waited_ns, 2 * LATE_NS) / 4);
    helper->cpu_ns = cpu_ns;
    if (running && (running->silent_ns > helpers_hang_ns ||
                    cpu_ns - helper->granted_cpu_ns > MIN(RUNAWAY_NS, helpers_hang_ns)))
        end_helper(helper, &hung);
    else if (running && running->is_abandoned && is_stuck(helper))
        end_helper(helper, NULL);
}

/* Waits for the answer that the helper owes. False is a helper that cannot start. */
static bool hear(helper *helper, uint64_t until_ns, error *error) {
    uint64_t start_ns = stopwatch_now_ns();
    report report;
    hearing heard = helper_process_receive(&helper->process, until_ns + LATE_NS, &report, error);
    count_time(helper, stopwatch_now_ns() - start_ns);
    if (heard == HEARD_END || heard == HEARD_KILLED) {
        bool has_started = helper->is_ready || helper->has_ended;
        end_helper(helper, heard == HEARD_KILLED ? &killed : &crashed);
        return has_started;
    }
    helper->owes_answer = heard == HEARD_NOTHING;
    helper->is_ready |= heard == HEARD_REPORT;
    slot *running = helper->running;
    if (heard == HEARD_REPORT && running && report.kind != REPORT_PAUSED) {
        running->report = report;
        running->has_report = true;
        helper->running = NULL;
    }
    return true;
}

static void grant(helper *helper, slot *slot, uint64_t until_ns) {
    slot->order.slot = (uint64_t)(slot - helper->slots);
    slot->order.grant_ns = until_ns - MIN(until_ns, stopwatch_now_ns());
    helper_process_send(&helper->process, &slot->order);
    helper->running = slot;
    helper->owes_answer = true;
    helper->granted_cpu_ns = helper->cpu_ns;
}

/* Returns whether the slot had a report. The task counts as ended only once that is taken. */
static bool collect_report(slot *slot) {
    bool had = slot->has_report;
    slot->has_report = false;
    if (had && report_ends_task(&slot->report, &slot->order))
        slot->has_task = false;
    return had;
}

static slot *next_to_stop(helper *helper) {
    for (slot *each = helper->slots; each < helper->slots + HELPER_SLOTS; each++) {
        if (!each->is_abandoned)
            continue;
        collect_report(each);
        each->order.begins = false;
        each->order.stops = true;
        if (each->has_task)
            return each;
        each->is_abandoned = false;
    }
    return NULL;
}

static bool take_turn(helper *helper, slot *own, const order *order, uint64_t until_ns,
                      error *error) {
    if (!helper->process.pid && !helper->has_ended) {
        helper->owes_answer = true;
        if (!helper_process_start(&helper->process, HELPER_MIB + helper->key.extra_mib, error))
            return false;
    }
    while (!own->has_report && !helper->has_ended) {
        if (!helper->owes_answer) {
            slot *next = helper->running ? helper->running : next_to_stop(helper);
            if (!next) {
                next = own;
                own->order = *order;
                own->order.begins = !atomic_exchange(&own->has_task, true);
            }
            grant(helper, next, until_ns);
        }
        if (!hear(helper, until_ns, error))
            return false;
        if (helper->owes_answer || stopwatch_now_ns() >= until_ns)
            break;
    }
    return true;
}

slot_result slot_run(slot *slot, const order *order, uint64_t until_ns, report *report,
                     uint64_t *cpu_ns, error *error) {
    helper *helper = slot->helper;
    pthread_mutex_lock(&helper->turn);
    uint64_t before_ns = helper->cpu_ns;
    bool has_started = take_turn(helper, slot, order, until_ns, error);
    *cpu_ns += helper->cpu_ns - before_ns;
    slot_result result = collect_report(slot) ? SLOT_REPORTED : SLOT_BUSY;
    *report = slot->report;
    pthread_mutex_unlock(&helper->turn);

    pthread_mutex_lock(&pool.lock);
    list_move(&pool.helpers, &helper->in_pool);
    if (!has_started) {
        end_locked(helper, NULL);
        result = SLOT_FAILED;
    } else if (result == SLOT_BUSY && helper->has_ended && helper->culprit == slot) {
        error_set(error, helper->fault->status, "%s", helper->fault->text);
        result = SLOT_BLAMED;
    } else if (result == SLOT_BUSY &&
               (helper->has_ended || (is_stuck(helper) && helper->running != slot))) {
        result = SLOT_LOST;
    }
    pthread_mutex_unlock(&pool.lock);
    return result;
}

void slot_run_ahead(slot *slot, const order *order) {
    helper *helper = slot->helper;
    if (pthread_mutex_trylock(&helper->turn) != 0)
        return;
    if (!helper->running && !helper->has_ended) {
        slot->order = *order;
        grant(helper, slot, stopwatch_now_ns() + NS_PER_MS);
    }
    pthread_mutex_unlock(&helper->turn);
}

/* The pool */

void helpers_open(size_t thread_count) {
    pool.thread_count = thread_count;
    helper_program_open();
}

static void free_all(list *helpers) {
    for (list *link; (link = list_take(helpers));) {
        helper_process_close(&helper_at(link)->process);
        free(helper_at(link));
    }
}

void helpers_close(void) {
    free_all(&pool.helpers);
    pool.figures = (helper_figures){0};
    helper_program_close();
}

/* Past the limit the idle helpers end, or if there are none, the largest. */
static void keep_to_memory(void) {
    helper *largest = NULL;
    uint64_t allowed_mib = ALL_HELPERS_MIB, largest_bytes = 0, count = pool.figures.count;
    pool.figures.resident_bytes = 0;
    LIST_EACH (link, &pool.helpers) {
        helper *each = helper_at(link);
        if (each->has_ended)
            continue;
        uint64_t bytes = helper_process_resident_bytes(&each->process);
        pool.figures.resident_bytes += bytes;
        allowed_mib += each->key.extra_mib;
        largest = bytes > largest_bytes ? each : largest;
        largest_bytes = MAX(largest_bytes, bytes);
    }
    if (!largest || pool.figures.resident_bytes <= allowed_mib << 20)
        return;
    LIST_EACH (link, &pool.helpers)
        if (helper_at(link)->taken_count == 0)
            end_locked(helper_at(link), NULL);
    if (pool.figures.count == count)
        end_locked(largest, &crowded);
}

void helpers_tidy(void) {
    list ended;
    list_init(&ended);
    pthread_mutex_lock(&pool.lock);
    uint64_t now_ns = stopwatch_now_ns();
    LIST_EACH (link, &pool.helpers) {
        helper *each = helper_at(link);
        if (each->taken_count == 0 && (each->has_ended || now_ns >= each->used_ns + IDLE_NS)) {
            end_locked(each, NULL);
            list_move(&ended, link);
        }
    }
    keep_to_memory();
    pthread_mutex_unlock(&pool.lock);
    free_all(&ended);
}

bool helpers_exist(void) {
    pthread_mutex_lock(&pool.lock);
    bool exist = !list_empty(&pool.helpers);
    pthread_mutex_unlock(&pool.lock);
    return exist;
}

helper_figures helpers_read(void) {
    pthread_mutex_lock(&pool.lock);
    helper_figures figures = pool.figures;
    pthread_mutex_unlock(&pool.lock);
    return figures;
}
