/* A core job, with the maker that does its work. What that makes goes into the arena, or is
 * compared with what is there. */
#ifndef LOAD_LOAD_H
#define LOAD_LOAD_H

#include "core/queue.h"
#include "load/arena.h"
#include "recipes/results.h"

typedef struct load {
    job job;
    const blob_source *_Atomic source; /* that it works on now */
    maker *maker;                      /* from its first slice to its last */
    uint64_t made_bytes;
    unsigned fruitless_fetches;
    job_outcome outcome;
    bool is_fresh; /* see portion */
    error *failure;
    list in_begun, in_finished;
    struct sizing *sizing; /* that it is for, if it has no blob */
    blob_source own_source;
    char path[];
} load;

static inline load *load_of(job *job) {
    return CONTAINER_OF(job, load, job);
}

/* These return NULL when out of memory. The second borrows its sources, and learns their sizes, or
 * with `facts` what is derived from them. */
load *load_create(const blob_source *source);
load *load_create_sizing(blob_source *sources, size_t count, derived_facts *facts);
void load_destroy(load *load);

/* Why it failed, or NULL. */
const error *load_failure(const load *load);

/* What one worker keeps from slice to slice. Zeroed, it is empty. */
typedef struct workbench {
    reader *spare;
    char *staging;
    size_t staging_bytes;
} workbench;

void workbench_clear(workbench *bench);

/* Gets huge pages for a slice, where it can have them, and they then do not count as fresh. Returns
 * false if a budgeted slice had to wait for them. Its tick may be over, so plan it again. */
bool load_prepare(slice *slice, const arena *arena);

typedef struct slice_figures {
    size_t made_bytes;
    uint64_t helper_ns;
} slice_figures;

reader_result load_slice(const slice *slice, bool is_urgent, arena *arena, workbench *bench,
                         slice_figures *figures);

/* After READER_BLOCKED, on a thread that may wait for the disk. */
void load_fetch(load *load);

#endif
