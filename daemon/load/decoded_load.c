#include "load/decoded_load.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "load/sound_pool.h"

#include <stdlib.h>

/* A decoder's speed depends on its file, so a slice also ends by the clock. A PNG may make a
 * whole slice in one step, so under a budget slices are small too. */
#define LONGEST_SLICE_NS (NS_PER_MS * 3 / 4)
enum { BUDGETED_SLICE_BYTES = SLICE_BYTES / 2 };

/* A decoder writes in any order, so a twin is decoded aside and compared afterwards. One that finds
 * no room there counts as different, and gets a place of its own. */
enum { MOST_ASIDE_BYTES = 256 << 20, LIGHT_ASIDE_BYTES = 4 << 20 };
static _Atomic uint64_t all_aside_bytes;

#define KEEP_DECODERS_NS (30 * NS_PER_S)
static sound_pool stream_decoders = {.lock = PTHREAD_MUTEX_INITIALIZER};
static bool expiry_is_posted;

static void expire_decoders(task *task) {
    (void)task;
    sound_pool_expire(&stream_decoders, stopwatch_now_ns() - KEEP_DECODERS_NS);
}

static void end_expiry(task *task) {
    (void)task;
    expiry_is_posted = false;
}

uint64_t decoded_loads_step(background *background, uint64_t now_ns) {
    static task expiry = {.run = expire_decoders, .done = end_expiry};
    uint64_t oldest_ns = sound_pool_oldest_ns(&stream_decoders);
    if (oldest_ns == NEVER_NS || expiry_is_posted)
        return NEVER_NS;
    if (now_ns < oldest_ns + KEEP_DECODERS_NS)
        return oldest_ns + KEEP_DECODERS_NS;
    expiry_is_posted = true;
    background_post(background, TASK_LOOKUP, &expiry);
    return NEVER_NS;
}

typedef struct decoded_load {
    task disposal;
    decoding *decoding;
    bool is_decoded;
    char *aside;
    uint64_t aside_bytes, compared_bytes;
} decoded_load;

static void dispose(task *task) {
    decoded_load *state = CONTAINER_OF(task, decoded_load, disposal);
    decoding_destroy(state->decoding);
    free(state->aside);
    all_aside_bytes -= state->aside_bytes;
    free(state);
}

void decoded_load_end(load *load) {
    decoded_load *state = load->decoded;
    load->decoded = NULL;
    if (state && state->is_decoded && load->source.range.is_set) {
        sound_pool_keep(&stream_decoders, state->decoding);
        state->decoding = NULL;
    }
    if (state && (decoding_is_heavy(state->decoding) || state->aside_bytes > LIGHT_ASIDE_BYTES))
        background_post(load->background, TASK_LOOKUP, &state->disposal);
    else if (state)
        dispose(&state->disposal);
}

static bool set_aside(decoded_load *state, uint64_t size_bytes) {
    state->aside_bytes = size_bytes;
    return atomic_fetch_add(&all_aside_bytes, size_bytes) + size_bytes <= MOST_ASIDE_BYTES &&
           (state->aside = malloc((size_t)size_bytes + 1));
}

static bool begin(load *load, const arena *arena) {
    decoded_load *state = load->decoded = calloc(1, sizeof *state);
    if (!state)
        return false;
    state->disposal.run = dispose;
    load->differs = load->job.compares && !set_aside(state, load->job.target.size_bytes);
    if (load->differs)
        return true;
    char *out = state->aside ? state->aside : arena->base + load->job.target.offset;
    const blob_source *source = &load->source;
    state->decoding =
        source->range.is_set
            ? sound_pool_take(&stream_decoders, &source->entry, &source->info,
                              source_offset_bytes(source), source_size_bytes(source), out)
            : decoding_create(&source->entry, &source->info, out);
    return state->decoding != NULL;
}

static reader_result compare(load *load, const arena *arena) {
    decoded_load *state = load->decoded;
    size_t size_bytes = (size_t)MIN(state->aside_bytes - state->compared_bytes, SLICE_BYTES);
    load->differs = !arena_has(arena, load->job.target.offset + state->compared_bytes,
                               state->aside + state->compared_bytes, size_bytes);
    state->compared_bytes += size_bytes;
    return load->differs || state->compared_bytes == state->aside_bytes ? READER_DONE : READER_MORE;
}

static reader_result decode(const slice *slice, arena *arena, error *error) {
    load *load = load_of(slice->job);
    decoded_load *state = load->decoded;
    range target = load->job.target;
    uint64_t offset = target.offset + load->job.done_bytes;
    uint64_t start_ns = stopwatch_now_ns();
    size_t size_bytes = (size_t)slice->size_bytes;
    if (slice->left_ns != NEVER_NS)
        size_bytes = MIN(size_bytes, BUDGETED_SLICE_BYTES);
    /* A twin's target is its original, whose pages may be punched once the twin is cancelled. */
    if (!state->aside) {
        if (slice->work.fresh && !arena_populate(arena, offset, size_bytes, error))
            return READER_FAILED;
        arena_reach(arena, offset, size_bytes);
    }
    uint64_t spent_ns = stopwatch_now_ns() - start_ns;
    uint64_t most_ns = MIN(slice->left_ns - MIN(slice->left_ns, spent_ns), LONGEST_SLICE_NS);
    reader_result result =
        decoding_slice(state->decoding, size_bytes, most_ns, load_may_block(load), error);
    state->is_decoded = result == READER_DONE;
    if (state->is_decoded && state->aside)
        return READER_MORE;
    if (state->is_decoded)
        arena->base[target.offset + target.size_bytes] = '\0';
    return result;
}

/* A decoder may have made every byte before it has checked its file, or compared a twin. */
static uint64_t progress_bytes(const load *load, reader_result result) {
    uint64_t size_bytes = load->job.target.size_bytes;
    if (result == READER_DONE || result == READER_FAILED)
        return result == READER_DONE ? size_bytes : 0;
    return MIN(load->decoded->decoding->task.done_bytes, MAX(size_bytes, 1) - 1);
}

reader_result decoded_load_slice(const slice *slice, arena *arena, size_t *made_bytes,
                                 error *error) {
    load *load = load_of(slice->job);
    if (!load->decoded && !begin(load, arena)) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    reader_result result = load->differs               ? READER_DONE
                           : load->decoded->is_decoded ? compare(load, arena)
                                                       : decode(slice, arena, error);
    uint64_t before_bytes = load->job.done_bytes;
    *made_bytes = (size_t)(MAX(progress_bytes(load, result), before_bytes) - before_bytes);
    return result;
}

void decoded_load_fetch(load *load) {
    decoding_fetch(load->decoded->decoding);
}
