/* The helper processes, in which all decoders run. A task takes a slot in one of them. It runs only
 * on a thread's grant, so its time is that thread's. Any thread may make these calls.
 *
 * A helper runs one task at a time, and one that was paused inside its library must go on first. So
 * a task gets a helper to itself where there are enough, and streams have helpers of their own. */
#ifndef RECIPES_HELPERS_H
#define RECIPES_HELPERS_H

#include "decode/orders.h"

enum { HELPER_MIB = 512, MOST_HELPERS = 48, ALL_HELPERS_MIB = 1024 };

/* A task that uses this much CPU time with no progress has hung. Only tests change it. */
extern uint64_t helpers_hang_ns;

/* Opens the program beside this one, since an upgrade may replace it before a helper is needed.
 * `thread_count` is how many threads run tasks. Close once no slot is taken. */
void helpers_open(size_t thread_count);
void helpers_close(void);

typedef enum helper_use {
    HELPER_FILES,
    HELPER_URGENT, /* the same, or else the helper that is kept for such tasks */
    HELPER_STREAMS,
    HELPER_ALONE /* a new one, for a task whose helper has died */
} helper_use;

/* Tasks share a helper only if these are equal. */
typedef struct helper_key {
    uint64_t mount;     /* that a client added, or 0. Its files could take over a helper */
    uint32_t extra_mib; /* for a large image, which some libraries hold whole */
    helper_use use;
} helper_key;

typedef struct slot slot;

/* Returns NULL on failure. A slot can be released at any time, and that takes no time. */
slot *slot_take(helper_key key, error *error);
void slot_release(slot *slot);
slot_memory *slot_memory_of(const slot *slot);

typedef enum slot_result {
    SLOT_BUSY, /* call again, with the same order */
    SLOT_REPORTED,
    SLOT_LOST,   /* through no fault of this task: start again in another slot */
    SLOT_BLAMED, /* its helper ended while it ran. The error says how, as in "crashed" */
    SLOT_FAILED  /* no helper can start */
} slot_result;

/* Runs the slot's task until about `until_ns`, and adds the helper's time to `cpu_ns`. */
slot_result slot_run(slot *slot, const order *order, uint64_t until_ns, report *report,
                     uint64_t *cpu_ns, error *error);

/* Lets the task go on for a millisecond with no thread waiting, if its helper is free. */
void slot_run_ahead(slot *slot, const order *order);

/* The task has got further, so it does not hang. */
void slot_note_progress(slot *slot);

/* Ends the helper, for a report that cannot be true. */
void slot_condemn(slot *slot);

typedef struct helper_figures {
    uint64_t count, resident_bytes, starts, faults;
} helper_figures;

/* Ends the helpers that have been idle, or the largest if they take too much memory, and frees
 * those that have ended. It can take long. Call it twice a second while helpers_exist. */
void helpers_tidy(void);
bool helpers_exist(void);
helper_figures helpers_read(void);

#endif
