#include "server/loader.h"

#include "content/origin.h"

/* About a tenth of a millisecond of the loop's time. */
enum { STEP_ITEMS = 256 };

static job *make_job(void *user, const void *source) {
    load *load = load_create(source, ((loader *)user)->background);
    return load ? &load->job : NULL;
}

static void free_job(void *user, job *job) {
    (void)user;
    load_destroy(load_of(job));
}

static void grant(void *user, job *job) {
    workers_grant(((loader *)user)->workers, job);
}

static void rerank(void *user, job *job, lane *lane, urgency urgency) {
    workers_rerank(((loader *)user)->workers, job, lane, urgency);
}

static bool revoke_job(void *user, job *job) {
    return workers_revoke(((loader *)user)->workers, job);
}

static uint64_t punch(void *user, range range, bool for_load) {
    loader *loader = user;
    trace_event event = {
        .kind = "unload", .start_ns = stopwatch_now_ns(), .bytes = range.size_bytes};
    arena_punch(&loader->arena, range.offset, range.size_bytes);
    event.duration_ns = stopwatch_now_ns() - event.start_ns;
    trace_add(loader->trace, &event, for_load ? "room for a load" : "spare pages");
    if (!for_load)
        meter_add(&loader->unload_meter, loader->settings->tick_hz, &event);
    return event.duration_ns;
}

static void finish(loader *loader, load *done) {
    job_outcome outcome = done->failed ? JOB_FAILED : done->differs ? JOB_DIFFERS : JOB_DONE;
    bool whole = !done->failed && done->job.done_bytes == done->job.target.size_bytes;
    if (whole && done->source.entry.origin->kind != ORIGIN_MEMORY) {
        loader->counts.loads++;
        loader->counts.loaded_bytes += done->job.done_bytes;
    }
    loader->counts.load_failures += done->failed;
    /* The load is freed as it finishes, and its waiters are told after that. */
    error failure;
    if (done->failed)
        failure = *load_failure(done);
    leases_finish_job(&loader->store, &done->job, outcome, &failure);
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

bool loader_open(loader *loader, const settings *settings, loop *loop, background *background,
                 trace *trace, error *error) {
    *loader = (struct loader){
        .settings = settings, .background = background, .trace = trace, .has_arena = true};
    store_host host = {loader, make_job, free_job, grant, rerank, revoke_job, punch};
    if (!arena_open(&loader->arena, settings->cap_bytes * ALLOCATOR_SPAN_FACTOR, error) ||
        !loop_add_async(loop, &loader->finished, collect, loader, error))
        return false;
    loader->has_store = true;
    if (!store_init(&loader->store, &host, settings->cap_bytes, loader->arena.page_bytes))
        return fail_no_memory(error);
    loader->workers =
        workers_start((size_t)settings->workers, &loader->arena, trace, &loader->finished, error);
    return loader->workers != NULL;
}

void loader_stop(loader *loader) {
    if (!loader->workers)
        return;
    workers_stop(loader->workers);
    collect(&loader->finished);
}

void loader_close(loader *loader) {
    if (loader->workers)
        workers_destroy(loader->workers);
    if (loader->has_store)
        store_free(&loader->store);
    if (loader->has_arena)
        arena_close(&loader->arena);
}

void loader_configure(loader *loader) {
    const settings *settings = loader->settings;
    store_configure(&loader->store, &(store_settings){.tick_hz = settings->tick_hz,
                                                      .load_ns = settings->load_ns,
                                                      .unload_ns = settings->unload_ns,
                                                      .spare_ns = settings->spare_ns,
                                                      .most_refs = settings->max_leases,
                                                      .step_items = STEP_ITEMS});
    loader->store.unbudgeted = loader->bursting_count > 0;
    workers_configure(loader->workers, settings->tick_hz, settings->load_ns,
                      loader->store.unbudgeted);
}

void loader_count_burst(loader *loader, bool on) {
    loader->bursting_count += on ? 1 : SIZE_MAX;
    loader_configure(loader);
}
