#include "namespace/reloader.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "namespace/builder.h"
#include "namespace/overlays.h"
#include "system/log.h"
#include "system/notify.h"

#include <stdlib.h>

/* After an allocation failed. */
#define RETRY_NS (100 * NS_PER_MS)

typedef enum operation {
    OPERATION_NONE,
    OPERATION_RELOAD,
    OPERATION_WATCH,
    OPERATION_MOVE
} operation;

typedef struct watch_listener {
    uv_poll_t *poll;
    bool has_heard;
} watch_listener;

struct reloader {
    reloader_host host;
    settings *settings;
    int argc;
    char *const *argv;

    bool reload_is_due;
    watch_listener own_listener, overlay_listener;
    uint64_t retry_ns;
    uint64_t count;
    error last_error;

    operation operation, last_operation;
    bool is_building; /* while this is set, the rest is the background thread's */
    task task;
    watch *watch; /* of the daemon's own snapshot, or NULL */
    overlays overlays;
    restacking restacking; /* of a move */
    settings wanted;       /* by a reload */
    const snapshot *old;   /* the daemon's own */
    snapshot *built;       /* to take its place, or NULL */
    buffer problems;
};

static snapshot *read_all(reloader *reloader) {
    error error;
    if (!settings_load(&reloader->wanted, reloader->argc, reloader->argv, &error)) {
        buffer_printf(&reloader->problems, "%s\n", error.text);
        return NULL;
    }
    const char *fixed = settings_needing_restart(reloader->settings, &reloader->wanted);
    if (!fixed)
        return builder_read_all(&reloader->watch, reloader->old, &reloader->wanted,
                                &reloader->problems);
    buffer_printf(&reloader->problems, "%s changes only at a start; put it back, or restart\n",
                  fixed);
    return NULL;
}

static void build(task *task) {
    reloader *reloader = CONTAINER_OF(task, struct reloader, task);
    const snapshot *old = reloader->old;
    restacking *job = &reloader->restacking;
    if (reloader->operation == OPERATION_RELOAD) {
        if ((reloader->built = read_all(reloader)))
            overlays_reload(&reloader->overlays, reloader->built, &reloader->wanted);
    } else if (reloader->operation == OPERATION_WATCH) {
        reloader->built =
            builder_apply_watch(reloader->watch, old, reloader->settings, &reloader->problems);
        overlays_apply_watch(&reloader->overlays, reloader->built ? reloader->built : old, old,
                             reloader->settings);
    } else if (reloader->settings->is_private) {
        reloader->built = builder_restack(reloader->watch, old, job->change, &job->error);
    } else {
        restack(job);
    }
}

static void take_built(task *task) {
    reloader *reloader = CONTAINER_OF(task, struct reloader, task);
    reloader->is_building = false;
    if (reloader->operation == OPERATION_RELOAD) {
        settings_free(reloader->built ? reloader->settings : &reloader->wanted);
        if (reloader->built)
            *reloader->settings = reloader->wanted;
    }
    spaces *spaces = reloader->host.spaces;
    if (reloader->built)
        spaces_publish(spaces, spaces->own, reloader->built);
    for (size_t i = 0; i < reloader->overlays.count; i++) {
        const overlay *each = &reloader->overlays.all[i];
        if (each->built)
            spaces_publish(spaces, each->space, each->built);
    }
}

reloader *reloader_open(const reloader_host *host, settings *settings, int argc, char *const *argv,
                        buffer *problems) {
    reloader *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (reloader){.host = *host,
                       .settings = settings,
                       .argc = argc,
                       .argv = argv,
                       .task = {.run = build, .done = take_built}};
    snapshot *first = builder_read_all(&made->watch, NULL, settings, problems);
    if (!first) {
        free(made);
        return NULL;
    }
    spaces_publish(host->spaces, host->spaces->own, first);
    return made;
}

void reloader_close(reloader *reloader) {
    if (!reloader)
        return;
    loop_unpoll(reloader->own_listener.poll);
    loop_unpoll(reloader->overlay_listener.poll);
    buffer_free(&reloader->problems);
    watch_destroy(reloader->watch);
    snapshot_destroy(reloader->restacking.built);
    overlays_free(&reloader->overlays);
    free(reloader);
}

/* Shows what went wrong to the log, to `status` and to the games. */
static void end_reload(reloader *reloader) {
    buffer *problems = &reloader->problems;
    error *error = &reloader->last_error;
    bool good = reloader->built && problems->size_bytes == 0 && !problems->failed;
    error_set_lines(error, good ? ASSETD_OK : ASSETD_INVALID,
                    good || problems->size_bytes ? problems->data : "out of memory");
    log_text("not reloaded: ", problems->data);
    buffer_free(problems);
    reloader->count += good;
    reloader->host.reloaded(reloader->host.user);
}

/* Returns a reference to the namespace that a move has led to, or NULL. */
static space *take_space(reloader *reloader) {
    spaces *spaces = reloader->host.spaces;
    overlays *overlays = &reloader->overlays;
    restacking *job = &reloader->restacking;
    if (reloader->built)
        return space_retain(spaces->own);
    if (!job->built)
        return job->found ? space_retain(job->found->space) : NULL;
    space *made = NULL;
    if (array_reserve(&overlays->all, &overlays->capacity, overlays->count + 1, sizeof(overlay)) ||
        fail_no_memory(&job->error))
        made = spaces_add(spaces, &job->error);
    if (made)
        spaces_publish(spaces, made, job->built);
    else
        snapshot_destroy(job->built);
    job->built = NULL;
    return made;
}

static void end_move(reloader *reloader, uint64_t now_ns) {
    space *to = take_space(reloader);
    if (!moves_end(reloader->host.moves, to, &reloader->restacking.error))
        reloader->retry_ns = now_ns + RETRY_NS;
    space_release(to);
}

static void report_overlay(reloader *reloader, const overlay *overlay) {
    const buffer *problems = &overlay->problems;
    error *error = &overlay->space->reload_error;
    if (problems->size_bytes > 0) {
        error_set_lines(error, ASSETD_INVALID, problems->data);
        log_line("not reloaded for a client: %s", error->text);
        reloader->host.parts_failed(reloader->host.user, overlay->space);
    } else if (overlay->built) {
        error->status = ASSETD_OK;
    }
}

static void end_operation(reloader *reloader, uint64_t now_ns) {
    operation ended = reloader->last_operation = reloader->operation;
    if (ended == OPERATION_RELOAD) {
        if (reloader->built)
            log_line("reloaded the settings and the content");
        end_reload(reloader);
        notify_ready();
    } else if (ended == OPERATION_MOVE) {
        end_move(reloader, now_ns);
    } else if (reloader->built) {
        end_reload(reloader);
    }
    for (size_t i = 0; i < reloader->overlays.count; i++)
        report_overlay(reloader, &reloader->overlays.all[i]);
    overlays_release(&reloader->overlays);
    reloader->operation = OPERATION_NONE;
}

static void start_operation(reloader *reloader, operation operation) {
    spaces *spaces = reloader->host.spaces;
    overlays_hold(&reloader->overlays, spaces);
    reloader->old = spaces->own->snapshot;
    reloader->built = NULL;
    reloader->operation = operation;
    reloader->is_building = true;
    background_post(spaces->background, TASK_CONTENT, &reloader->task);
}

static void stop_listening(watch_listener *listener) {
    loop_unpoll(listener->poll);
    listener->poll = NULL;
}

static void on_watch(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    watch_listener *listener = poll->data;
    listener->has_heard = true;
    stop_listening(listener);
}

/* Returns the time when the watch has work. */
static uint64_t listen_to(reloader *reloader, watch_listener *listener, const watch *watch,
                          uint64_t now_ns) {
    if (!watch || listener->has_heard)
        return watch ? 0 : NEVER_NS;
    if (!listener->poll)
        listener->poll = loop_poll(reloader->host.loop, watch_descriptor(watch), UV_READABLE,
                                   on_watch, listener);
    return MIN(watch_due_ns(watch), listener->poll ? NEVER_NS : now_ns + RETRY_NS);
}

/* Returns whether an operation has started. A client that gives up the last part of an overlay
 * returns to the daemon's namespace, and needs none. */
static bool start_move(reloader *reloader) {
    spaces *spaces = reloader->host.spaces;
    for (const move *next; (next = moves_start(reloader->host.moves));) {
        const space *from = next->from;
        if (next->change.kind == CHANGE_REMOVE && !next->change.part.id &&
            from->snapshot->part_count == 1) {
            moves_end(reloader->host.moves, spaces->own, NULL);
            continue;
        }
        reloader->restacking =
            (restacking){.overlays = &reloader->overlays,
                         .settings = reloader->settings,
                         .base = spaces->own->snapshot,
                         .from = from ? from->snapshot : NULL,
                         .change = &next->change,
                         .may_build = spaces_have_room(spaces, from, next->change.is_passing)};
        start_operation(reloader, OPERATION_MOVE);
        return true;
    }
    return false;
}

/* Moves and watches take turns, so that neither can starve the other. */
static uint64_t start_move_or_watch(reloader *reloader, uint64_t now_ns) {
    uint64_t own_ns = listen_to(reloader, &reloader->own_listener, reloader->watch, now_ns);
    uint64_t overlay_ns =
        listen_to(reloader, &reloader->overlay_listener, reloader->overlays.watch, now_ns);
    uint64_t due_ns = MIN(own_ns, overlay_ns);
    if ((due_ns > now_ns || reloader->last_operation != OPERATION_MOVE) && start_move(reloader))
        return NEVER_NS;
    if (due_ns > now_ns)
        return due_ns;
    reloader->own_listener.has_heard = reloader->overlay_listener.has_heard = false;
    start_operation(reloader, OPERATION_WATCH);
    return NEVER_NS;
}

uint64_t reloader_step(reloader *reloader, uint64_t now_ns) {
    if (reloader->operation != OPERATION_NONE) {
        if (reloader->is_building ||
            (reloader->built && !reloader->host.is_compared(reloader->host.user)))
            return NEVER_NS;
        end_operation(reloader, now_ns);
    }
    if (now_ns < reloader->retry_ns)
        return reloader->retry_ns;
    if (!reloader->reload_is_due)
        return start_move_or_watch(reloader, now_ns);
    reloader->reload_is_due = false;
    notify_reloading();
    /* A reload replaces the watch. */
    stop_listening(&reloader->own_listener);
    start_operation(reloader, OPERATION_RELOAD);
    return NEVER_NS;
}

void reloader_reload(reloader *reloader) {
    reloader->reload_is_due = true;
}

const error *reloader_error(const reloader *reloader) {
    return &reloader->last_error;
}

uint64_t reloader_count(const reloader *reloader) {
    return reloader->count;
}
