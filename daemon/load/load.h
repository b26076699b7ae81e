/* A core job, with what it takes to read its entry into the arena. */
#ifndef LOAD_LOAD_H
#define LOAD_LOAD_H

#include "core/queue.h"
#include "files/range_reader.h"
#include "load/arena.h"
#include "load/forms.h"
#include "system/background.h"

typedef struct load {
    job job;
    blob_source source;
    entry *stored_pixels; /* of an image from `pack --decode`, which is read and not decoded */
    background *background;
    /* From its first slice to its last it has one of these three. */
    reader *reader;
    range_reader *range_reader;
    struct decoded_load *decoded;
    unsigned fruitless_fetches;
    bool failed;
    bool differs; /* from the bytes that its job compares it with */
    error *failure;
    list in_begun, in_finished;
    char path[];
} load;

static inline load *load_of(job *job) {
    return CONTAINER_OF(job, load, job);
}

/* A system that drops what was fetched before it is used must not stop the load for good. */
static inline bool load_may_block(const load *load) {
    enum { MOST_FRUITLESS_FETCHES = 2 };
    return load->fruitless_fetches >= MOST_FRUITLESS_FETCHES;
}

load *load_create(const blob_source *source, background *background);
void load_destroy(load *load);

/* Why it failed, or NULL. */
const error *load_failure(const load *load);

/* What one worker keeps from slice to slice. Zeroed, it is empty. */
typedef struct workbench {
    reader *spare; /* a load takes it for its first slice, and hands one back after its last */
    char *staging;
    size_t staging_bytes;
} workbench;

void workbench_clear(workbench *bench);

/* Gets huge pages for a slice, where it can have them, and they then do not count as fresh. Returns
 * false if a budgeted slice had to wait for them. Its tick may be over, so plan it again. */
bool load_prepare(slice *slice, const arena *arena);

reader_result load_slice(const slice *slice, arena *arena, workbench *bench, size_t *made_bytes);

/* After READER_BLOCKED, on a thread that may wait for the disk. */
void load_fetch(load *load);

#endif
