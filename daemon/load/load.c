#include "load/load.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* A system that drops what was fetched before it is used must not stop the load for good. */
enum { MOST_FRUITLESS_FETCHES = 2 };

/* A helper's slice is short, so that more urgent work can come between. Its report takes time. */
#define LONGEST_GRANT_NS NS_PER_MS
#define REPORT_NS (70 * NS_PER_US)

static void plan(load *load) {
    job *job = &load->job;
    const maker *maker = load->maker;
    job->kind = maker->next_work;
    job->next_bytes = maker->next_bytes;
    job->next_makes_nothing = maker->next_makes_nothing;
    job->holds_decoder = maker->has_begun;
}

/* A backlog has no makers, so until its first slice a load is planned as if it only read its file.
 */
load *load_create(const blob_source *source) {
    size_t path_bytes = strlen(source->entry.path) + 1;
    load *made = malloc(sizeof *made + path_bytes);
    if (!made)
        return NULL;
    *made = (load){.job.kind = work_of_reading(&source->entry),
                   .source = &made->own_source,
                   .own_source = *source};
    entry_keep(&made->own_source.entry, made->path);
    made->job.next_makes_nothing = source->recipe.form != FORM_BYTES || source->range.is_set;
    made->job.next_bytes = made->job.next_makes_nothing;
    return made;
}

/* Its size only decides whether it may begin while many loads are paused. */
load *load_create_sizing(blob_source *sources, size_t count, derived_facts *facts) {
    load *made = malloc(sizeof *made);
    if (made)
        *made = (load){.job.target.size_bytes = SLICE_BYTES};
    if (!made || !(made->maker = facts ? derived_finder_create(sources, count, &made->source, facts)
                                       : sizer_create(sources, count, &made->source))) {
        free(made);
        return NULL;
    }
    plan(made);
    return made;
}

void load_destroy(load *load) {
    maker_end(load->maker);
    if (load->own_source.entry.origin)
        origin_release(load->own_source.entry.origin);
    free(load->failure);
    free(load);
}

const error *load_failure(const load *load) {
    static const error no_memory = {ASSETD_NO_MEMORY, "the daemon is out of memory"};
    return load->outcome != JOB_FAILED ? NULL : load->failure ? load->failure : &no_memory;
}

void workbench_clear(workbench *bench) {
    file_makers_trim();
    reader_destroy(bench->spare);
    free(bench->staging);
    *bench = (workbench){0};
}

bool load_prepare(slice *slice, const arena *arena) {
    const job *job = slice->job;
    if (job->compares || job->next_makes_nothing)
        return true;
    uint64_t made_bytes = load_of(slice->job)->made_bytes;
    uint64_t size_bytes = MIN(slice->size_bytes, job->target.size_bytes - made_bytes) + 1;
    page_kind pages = huge_pages_prepare(arena->huge, job->target.offset + made_bytes, size_bytes,
                                         slice->left_ns != NEVER_NS);
    slice->work.fresh &= pages != PAGES_HUGE;
    return pages != PAGES_WAITED;
}

/* Pages that were used before take the bytes directly. Fresh ones are cheaper to fill by a copy. */
static bool find_room(const slice *slice, const arena *arena, workbench *bench, portion *portion) {
    const load *load = load_of(slice->job);
    const job *job = slice->job;
    portion->room_bytes = (size_t)slice->size_bytes;
    if (!job->next_makes_nothing)
        portion->room_bytes =
            (size_t)MIN(slice->size_bytes, job->target.size_bytes - load->made_bytes);
    if (!job->next_makes_nothing && !job->compares && !slice->work.fresh)
        portion->room =
            arena_reach(arena, job->target.offset + load->made_bytes, portion->room_bytes);
    else if (array_reserve(&bench->staging, &bench->staging_bytes, portion->room_bytes + 1, 1))
        portion->room = bench->staging;
    return portion->room != NULL;
}

/* A twin goes on to its end after a difference, since that may be damage, which the CRC then shows.
 */
static bool put(const slice *slice, arena *arena, const portion *portion, bool is_last,
                error *error) {
    load *load = load_of(slice->job);
    uint64_t offset = load->job.target.offset + load->made_bytes;
    size_t size_bytes = portion->made_bytes;
    load->made_bytes += size_bytes;
    if (load->job.compares) {
        if (load->outcome == JOB_DONE && !arena_has(arena, offset, portion->bytes, size_bytes))
            load->outcome = JOB_DIFFERS;
        return true;
    }
    bool ends_in_room = is_last && portion->bytes == portion->room;
    if (ends_in_room)
        portion->room[size_bytes++] = '\0';
    if (size_bytes > 0 && portion->bytes != arena->base + offset) {
        if (!slice->work.fresh)
            memcpy(arena->base + offset, portion->bytes, size_bytes);
        else if (!arena_fill(arena, offset, portion->bytes, size_bytes, error))
            return false;
    }
    if (is_last && !ends_in_room)
        arena->base[offset + size_bytes] = '\0';
    return true;
}

static reader_result make(const slice *slice, arena *arena, workbench *bench, portion *portion,
                          error *error) {
    load *load = load_of(slice->job);
    bool was_planned = load->maker || !load->job.next_makes_nothing;
    if (!(load->maker || (load->maker = maker_create(load->source))) ||
        !find_room(slice, arena, bench, portion)) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    if (!was_planned)
        return READER_MORE;
    reader_result result = maker_slice(&load->maker, portion, error);
    if (portion->starts_over || portion->is_resized) {
        load->made_bytes = 0;
        load->outcome = portion->is_resized ? JOB_RESIZED : JOB_DONE;
        return result;
    }
    bool puts = result != READER_FAILED && load->job.blob;
    return !puts || put(slice, arena, portion, result == READER_DONE, error) ? result
                                                                             : READER_FAILED;
}

reader_result load_slice(const slice *slice, bool is_urgent, arena *arena, workbench *bench,
                         slice_figures *figures) {
    load *load = load_of(slice->job);
    portion portion = {.may_block = load->fruitless_fetches >= MOST_FRUITLESS_FETCHES,
                       .is_urgent = is_urgent,
                       .may_run_ahead = slice->left_ns == NEVER_NS,
                       .spare = &bench->spare};
    if (slice->work.kind == WORK_DECODE)
        portion.until_ns = stopwatch_now_ns() +
                           MIN(slice->left_ns - MIN(slice->left_ns, REPORT_NS), LONGEST_GRANT_NS);
    error error;
    reader_result result = make(slice, arena, bench, &portion, &error);
    uint64_t done_bytes = load->job.done_bytes;
    *figures = (slice_figures){(size_t)(MAX(load->made_bytes, done_bytes) - done_bytes),
                               portion.helper_ns};
    load->job.unmade_bytes = portion.work_bytes - MIN(portion.work_bytes, figures->made_bytes);
    if (portion.work_bytes > 0)
        load->fruitless_fetches = 0;
    if (result == READER_FAILED) {
        load->outcome = JOB_FAILED;
        if ((load->failure = malloc(sizeof error)))
            *load->failure = error;
    }
    if (result == READER_MORE || result == READER_BLOCKED) {
        plan(load);
    } else {
        load->is_fresh = portion.is_fresh;
        maker_end(load->maker);
        load->maker = NULL;
    }
    return result;
}

void load_fetch(load *load) {
    load->fruitless_fetches++;
    load->maker->kind->fetch(load->maker);
}
