#include "load/loader.h"

#include "base/array.h"
#include "files/origin.h"
#include "system/log.h"

#include <stdlib.h>

/* About a tenth of a millisecond of the loop's time. */
enum { STEP_ITEMS = 256 };

#define STUCK_NS (2 * NS_PER_S)
#define WATCH_EVERY_NS (NS_PER_S / 2)

struct loader {
    const settings *settings;
    background *background;
    trace *trace;
    arena arena;
    list old_arenas;
    store store;
    workers *workers;
    uv_async_t finished;
    meter unload_meter;
    loader_figures counts;
    size_t bursting_count;
    size_t job_count;
    uint64_t watch_ns; /* when to look for stuck loads next */
    bool has_logged_stuck;
    task tidying;
    uint64_t tidy_ns; /* when to tidy the helpers next, or NEVER_NS while that runs */
    bool has_arena, has_store;
};

static job *make_job(void *user, const void *source) {
    load *load = load_create(source);
    ((loader *)user)->job_count += load != NULL;
    return load ? &load->job : NULL;
}

static void free_job(void *user, job *job) {
    const extent *extent = job->blob->extent;
    if (extent)
        huge_pages_withdraw(((loader *)user)->arena.huge, extent->offset, extent->size_bytes);
    ((loader *)user)->job_count--;
    load_destroy(load_of(job));
}

static void grant(void *user, job *job) {
    loader *loader = user;
    if (job->blob && !job->compares)
        huge_pages_offer(loader->arena.huge, &loader->store.allocator, job->fresh);
    workers_grant(loader->workers, job);
}

static void rerank(void *user, job *job, lane *lane, urgency urgency) {
    workers_rerank(((loader *)user)->workers, job, lane, urgency);
}

static bool revoke_job(void *user, job *job) {
    return workers_revoke(((loader *)user)->workers, job);
}

static bool punch(void *user, range range, bool for_load, uint64_t *cost_ns) {
    loader *loader = user;
    trace_event event = {
        .kind = "unload", .start_ns = stopwatch_now_ns(), .bytes = range.size_bytes};
    bool freed = arena_free_pages(&loader->arena, range, loader->store.now_ns);
    if (freed)
        huge_pages_punched(loader->arena.huge, &loader->store.allocator, range);
    *cost_ns = event.duration_ns = stopwatch_now_ns() - event.start_ns;
    trace_add(loader->trace, &event, for_load ? "room for a load" : "spare pages");
    if (!for_load)
        meter_add(&loader->unload_meter, loader->settings->tick_hz, &event);
    return freed;
}

static void forget_evicted(void *user, const blob *blob) {
    (void)user;
    if (blob->key.recipe.form != FORM_BYTES)
        cache_writer_forget(blob);
}

bool loader_size(loader *loader, lease *lease, sizing *sizing, blob_source *sources, size_t count) {
    if (!(sizing->load = load_create_sizing(sources, count, sizing->facts)))
        return false;
    sizing->load->sizing = sizing;
    loader->job_count++;
    lease_size(&loader->store, lease, &sizing->load->job);
    return true;
}

static void free_sizing(loader *loader, sizing *sizing) {
    loader->job_count--;
    load_destroy(sizing->load);
    sizing->load = NULL;
}

void loader_cancel_sizing(loader *loader, sizing *sizing) {
    if (sizing->load && workers_revoke(loader->workers, &sizing->load->job))
        free_sizing(loader, sizing);
}

void loader_charge(loader *loader, uint64_t cost_ns) {
    workers_charge(loader->workers, cost_ns);
}

static void finish(loader *loader, load *done) {
    job_outcome outcome = done->outcome;
    bool whole = (outcome == JOB_DONE || outcome == JOB_DIFFERS) && !done->maker &&
                 done->job.done_bytes == done->job.target.size_bytes;
    if (whole && done->job.blob && done->source->entry.origin->kind != ORIGIN_MEMORY) {
        loader->counts.loads++;
        loader->counts.loaded_bytes += done->job.done_bytes;
    }
    /* A twin's bytes lie in another blob, and a cancelled load's are about to go. */
    if (whole && done->is_fresh && done->job.blob && !done->job.compares &&
        done->job.blob->ref_counts[TIER_ANY] > 0 && result_is_worth_keeping(done->source))
        cache_writer_add(done);
    loader->counts.load_failures += outcome == JOB_FAILED;
    /* The load is freed as it finishes, and its waiters are told after that. */
    error failure;
    if (outcome == JOB_FAILED)
        failure = *load_failure(done);
    sizing *sizing = done->sizing;
    if (sizing) {
        free_sizing(loader, sizing);
        sizing->done(sizing, outcome == JOB_FAILED ? &failure : NULL);
    } else {
        leases_finish_job(&loader->store, &done->job, outcome, &failure);
    }
}

static void collect(uv_async_t *async) {
    loader *loader = async->data;
    list finished;
    list_init(&finished);
    loader->store.now_ns = stopwatch_now_ns();
    workers_collect(loader->workers, &loader->store, &finished);
    for (list *link; (link = list_take(&finished));)
        finish(loader, CONTAINER_OF(link, load, in_finished));
}

loader *loader_create(const settings *settings, background *background, trace *trace) {
    loader *made = malloc(sizeof *made);
    if (made)
        *made = (loader){.settings = settings, .background = background, .trace = trace};
    return made;
}

static huge_page_use huge_page_use_of(const settings *settings) {
    return !settings->huge_pages  ? HUGE_PAGES_OFF
           : settings->is_private ? HUGE_PAGES_IF_QUICK
                                  : HUGE_PAGES_ON;
}

bool loader_open(loader *loader, loop *loop, error *error) {
    const settings *settings = loader->settings;
    loader->has_arena = true;
    helpers_open((size_t)settings->workers);
    disk_cache_open(settings->cache_folder, settings->cache_bytes);
    list_init(&loader->old_arenas);
    store_host host = {loader, make_job,   free_job, grant,
                       rerank, revoke_job, punch,    forget_evicted};
    if (!arena_open(&loader->arena, settings->cap_bytes * ALLOCATOR_SPAN_FACTOR,
                    huge_page_use_of(settings), error) ||
        !loop_add_async(loop, &loader->finished, collect, loader, error))
        return false;
    loader->has_store = true;
    if (!store_init(&loader->store, &host, settings->cap_bytes, loader->arena.page_bytes))
        return fail_no_memory(error);
    loader->workers = workers_start((size_t)settings->workers, &loader->arena, loader->trace,
                                    &loader->finished, error);
    cache_writer_open(loader->workers, &loader->arena, settings->cgroup_bytes);
    return loader->workers != NULL;
}

void loader_stop(loader *loader, bool has_clients) {
    if (!loader->workers)
        return;
    workers_stop(loader->workers);
    collect(&loader->finished);
    cache_writer_close(has_clients && !loader->settings->is_private);
}

void loader_close(loader *loader) {
    if (loader->workers)
        workers_destroy(loader->workers);
    if (loader->has_store)
        store_free(&loader->store);
    if (loader->has_arena) {
        arena_close(&loader->arena);
        old_arenas_close(&loader->old_arenas);
        makers_close();
    }
}

void loader_destroy(loader *loader) {
    free(loader);
}

store *loader_store(loader *loader) {
    return &loader->store;
}

const arena *loader_arena(const loader *loader) {
    return &loader->arena;
}

list *loader_old_arenas(loader *loader) {
    return &loader->old_arenas;
}

void loader_configure(loader *loader) {
    const settings *settings = loader->settings;
    store_configure(&loader->store,
                    &(store_settings){.tick_hz = settings->tick_hz,
                                      .load_ns = settings->load_ns,
                                      .unload_ns = settings->unload_ns,
                                      .spare_ns = settings->spare_ns,
                                      .most_refs = settings->max_leases,
                                      .step_items = STEP_ITEMS,
                                      .client_bytes = settings->client_bytes,
                                      .client_heap_bytes = settings->client_heap_bytes,
                                      .heap_bytes = settings->heap_bytes});
    loader->store.unbudgeted = loader->bursting_count > 0 && settings_burst_frees_all(settings);
    workers_configure(loader->workers, settings->tick_hz, settings->load_ns,
                      loader->store.unbudgeted);
}

void loader_count_burst(loader *loader, bool on) {
    loader->bursting_count = on ? loader->bursting_count + 1 : loader->bursting_count - 1;
    loader_configure(loader);
}

void loader_wake(loader *loader) {
    workers_wake(loader->workers);
}

static stuck_loads find_stuck(loader *loader) {
    uint64_t now_ns = loader->store.now_ns;
    return workers_stuck(loader->workers, now_ns - MIN(now_ns, STUCK_NS));
}

static uint64_t watch_loads(loader *loader) {
    if (loader->job_count == 0 && !loader->has_logged_stuck)
        return NEVER_NS;
    if (loader->store.now_ns < loader->watch_ns)
        return loader->watch_ns;
    stuck_loads stuck = find_stuck(loader);
    if (stuck.count > 0 && !loader->has_logged_stuck)
        log_line("a load is stuck: %s has not been read for %d s; check that disk", stuck.oldest,
                 (int)((loader->store.now_ns - stuck.since_ns) / NS_PER_S));
    else if (stuck.count == 0 && loader->has_logged_stuck)
        log_line("no load is stuck any more");
    loader->has_logged_stuck = stuck.count > 0;
    return loader->watch_ns = loader->store.now_ns + WATCH_EVERY_NS;
}

static uint64_t free_old_pages(loader *loader) {
    store *store = &loader->store;
    trace_event event = {.kind = "unload", .start_ns = store->now_ns};
    uint64_t due_ns = old_arenas_step(&loader->old_arenas, store, loader->background, &event.bytes);
    event.duration_ns = store->now_ns - event.start_ns;
    if (event.bytes > 0) {
        trace_add(loader->trace, &event, "an old arena");
        meter_add(&loader->unload_meter, loader->settings->tick_hz, &event);
    }
    return due_ns;
}

static void run_tidying(task *task) {
    (void)task;
    makers_tidy();
}

static void end_tidying(task *task) {
    CONTAINER_OF(task, loader, tidying)->tidy_ns = stopwatch_now_ns() + WATCH_EVERY_NS;
}

/* While there are jobs, watch_loads brings the loop back here. */
static uint64_t tidy_helpers(loader *loader) {
    if (loader->store.now_ns < loader->tidy_ns)
        return loader->tidy_ns;
    if (!helpers_exist())
        return NEVER_NS;
    loader->tidying = (task){.run = run_tidying, .done = end_tidying};
    loader->tidy_ns = NEVER_NS;
    background_post(loader->background, TASK_LOOKUP, &loader->tidying);
    return NEVER_NS;
}

uint64_t loader_step(loader *loader) {
    uint64_t pages_due_ns = huge_pages_allow_punch(loader->arena.huge)
                                ? store_step(&loader->store)
                                : loader->store.now_ns + NS_PER_MS;
    uint64_t old_due_ns = free_old_pages(loader);
    uint64_t helpers_due_ns = tidy_helpers(loader);
    loader_wake(loader);
    uint64_t watch_due_ns = watch_loads(loader);
    return MIN(MIN(pages_due_ns, helpers_due_ns), MIN(old_due_ns, watch_due_ns));
}

bool loader_is_stuck(loader *loader, uint64_t since_ns) {
    return workers_stuck(loader->workers, since_ns).has_worker;
}

loader_figures loader_read(loader *loader) {
    loader_figures figures = loader->counts;
    meter_close(&loader->unload_meter, loader->store.now_ns);
    figures.is_bursting = loader->bursting_count > 0 && loader->settings->burst != BURST_OFF;
    figures.load = workers_figures(loader->workers);
    figures.unload = meters_read(&loader->unload_meter, 1);
    figures.old_bytes = old_arenas_committed_bytes(&loader->old_arenas);
    figures.helpers = helpers_read();
    figures.cache = cache_writer_read();
    figures.stuck = find_stuck(loader);
    return figures;
}
