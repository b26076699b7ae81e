#include "namespace/reloader.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "namespace/builder.h"
#include "namespace/overlays.h"
#include "system/log.h"
#include "system/notify.h"

#include <stdlib.h>
#include <string.h>

/* After an allocation failed. */
#define RETRY_NS (100 * NS_PER_MS)

typedef enum operation {
    OPERATION_NONE,
    OPERATION_RELOAD,
    OPERATION_WATCH,
    OPERATION_MOUNT,
    OPERATION_UNMOUNT,
    OPERATION_OVERLAY_WATCH,
    OPERATION_MOVE
} operation;

struct game_mount {
    added_mount added;
    bool is_mounted, is_unwanted;
    mount_waiter *waiter;
    list in_queue;
    char spec[];
};

/* A client's way from one namespace to another. */
typedef struct move {
    space *from;
    stack_change change;
    bool is_passing;
    stack_waiter *waiter; /* or NULL, once the client has gone */
    list in_queue;
    char text[];
} move;

typedef struct watch_listener {
    uv_poll_t *poll;
    bool has_heard;
} watch_listener;

struct reloader {
    reloader_host host;
    loop *loop;
    background *background;
    settings *settings;
    int argc;
    char *const *argv;
    space *space; /* the daemon's own */
    list made_spaces;
    uint64_t generation, last_space_id;
    size_t client_count;

    bool reload_is_due, base_was_watched_last;
    list mount_queue, move_queue;
    watch_listener base_watch, overlay_watch;
    uint64_t retry_ns;
    uint64_t count;
    error last_error;

    operation operation, last_operation;
    bool is_building; /* while this is set, the rest is the background thread's */
    task task;
    builder builder;
    overlays overlays;
    move *move;
    game_mount *mount;
    settings wanted;
    snapshot *built;
    buffer problems;
    error mount_error;
};

static snapshot *read_all(reloader *reloader) {
    error error;
    if (!settings_load(&reloader->wanted, reloader->argc, reloader->argv, &error)) {
        buffer_printf(&reloader->problems, "%s\n", error.text);
        return NULL;
    }
    const char *fixed = settings_needing_restart(reloader->settings, &reloader->wanted);
    if (!fixed)
        return builder_read_all(&reloader->builder, reloader->space->snapshot, &reloader->wanted,
                                &reloader->problems);
    buffer_printf(&reloader->problems, "%s changes only at a start; put it back, or restart\n",
                  fixed);
    return NULL;
}

static snapshot *build_base(reloader *reloader, const snapshot *old) {
    builder *builder = &reloader->builder;
    if (reloader->operation == OPERATION_RELOAD)
        return read_all(reloader);
    if (reloader->operation == OPERATION_WATCH)
        return builder_apply_watch(builder, old, reloader->settings, &reloader->problems);
    if (reloader->operation == OPERATION_MOUNT)
        return builder_mount(builder, old, &reloader->mount->added, &reloader->mount_error);
    return builder_unmount(builder, old, &reloader->mount->added);
}

static void build(task *task) {
    reloader *reloader = CONTAINER_OF(task, struct reloader, task);
    const snapshot *old = reloader->space->snapshot;
    bool is_reload = reloader->operation == OPERATION_RELOAD;
    if (reloader->operation == OPERATION_MOVE)
        overlays_change(&reloader->overlays, old, reloader->move->from->snapshot,
                        &reloader->move->change, reloader->settings);
    else if (reloader->operation == OPERATION_OVERLAY_WATCH)
        overlays_apply_watch(&reloader->overlays, old, reloader->settings);
    else if ((reloader->built = build_base(reloader, old)))
        overlays_rebase(&reloader->overlays, reloader->built, old, is_reload,
                        is_reload ? &reloader->wanted : reloader->settings);
}

static void set_counts(const reloader *reloader, space *space) {
    /* A client's own copies cannot be refused, so past about its limit on the heap it must ask. */
    uint64_t heap_leases = reloader->settings->client_heap_bytes / 1024;
    uint64_t most_leases =
        MIN(reloader->settings->max_leases, heap_leases ? heap_leases : UINT64_MAX);
    local_answers_set_counts(space->answers, most_leases, reloader->client_count);
}

static void publish(reloader *reloader, space *space, snapshot *fresh) {
    uint64_t generation = ++reloader->generation;
    snapshot_publish(fresh, generation,
                     space == reloader->space ? generation : reloader->space->snapshot->generation,
                     reloader->background);
    set_counts(reloader, space);
    /* The worlds use the old cells until the host has heard. */
    snapshot *old = space->snapshot ? snapshot_retain(space->snapshot) : NULL;
    space_use_snapshot(space, fresh);
    reloader->host.published(reloader->host.user, space);
    snapshot_release(old);
}

static void take_built(task *task) {
    reloader *reloader = CONTAINER_OF(task, struct reloader, task);
    reloader->is_building = false;
    if (reloader->operation == OPERATION_RELOAD) {
        settings_free(reloader->built ? reloader->settings : &reloader->wanted);
        if (reloader->built)
            *reloader->settings = reloader->wanted;
    }
    if (reloader->built)
        publish(reloader, reloader->space, reloader->built);
    for (size_t i = 0; i < reloader->overlays.count; i++) {
        const overlay *each = &reloader->overlays.all[i];
        if (each->built)
            publish(reloader, each->space, each->built);
        else if (reloader->built)
            set_counts(reloader, each->space);
    }
}

/* Lists the namespaces for an operation. There is always room. */
static void hold_overlays(reloader *reloader) {
    overlays *overlays = &reloader->overlays;
    LIST_EACH (link, &reloader->made_spaces) {
        space *each = space_retain(CONTAINER_OF(link, space, in_all));
        overlays->all[overlays->count++] = (overlay){.space = each, .old = each->snapshot};
    }
}

static void release_overlays(overlays *overlays) {
    while (overlays->count > 0) {
        overlay *each = &overlays->all[--overlays->count];
        buffer_free(&each->problems);
        space_release(each->space);
    }
}

static void free_move(move *move) {
    if (!move)
        return;
    snapshot_destroy(move->change.built);
    space_release(move->from);
    free(move);
}

reloader *reloader_open(const reloader_host *host, loop *loop, background *background,
                        settings *settings, int argc, char *const *argv, buffer *problems) {
    reloader *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (reloader){.host = *host,
                       .loop = loop,
                       .background = background,
                       .settings = settings,
                       .argc = argc,
                       .argv = argv,
                       .task = {.run = build, .done = take_built}};
    list_init(&made->mount_queue);
    builder_init(&made->builder);
    list_init(&made->move_queue);
    list_init(&made->made_spaces);
    error error;
    if (!(made->space = space_create(0, NULL, background, &error)))
        buffer_printf(problems, "%s\n", error.text);
    snapshot *first =
        made->space ? builder_read_all(&made->builder, NULL, settings, problems) : NULL;
    if (!first) {
        space_release(made->space);
        free(made);
        return NULL;
    }
    publish(made, made->space, first);
    return made;
}

void reloader_close(reloader *reloader) {
    if (!reloader)
        return;
    loop_unpoll(reloader->base_watch.poll);
    loop_unpoll(reloader->overlay_watch.poll);
    for (list *link; (link = list_take(&reloader->mount_queue));)
        free(CONTAINER_OF(link, game_mount, in_queue));
    free(reloader->mount);
    buffer_free(&reloader->problems);
    builder_free(&reloader->builder);
    free_move(reloader->move);
    release_overlays(&reloader->overlays);
    overlays_free(&reloader->overlays);
    space_release(reloader->space);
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

static void end_remount(reloader *reloader, uint64_t now_ns) {
    game_mount *mount = reloader->mount;
    reloader->mount = NULL;
    mount->is_mounted = (reloader->operation == OPERATION_MOUNT) == (reloader->built != NULL);
    if (mount->is_mounted && mount->is_unwanted) {
        reloader->retry_ns = reloader->built ? 0 : now_ns + RETRY_NS;
        list_append(&reloader->mount_queue, &mount->in_queue);
        return;
    }
    mount_waiter *waiter = mount->waiter;
    if (waiter) {
        reloader_stop_waiting(waiter);
        waiter->done(waiter,
                     mount->is_mounted || mount->is_unwanted ? NULL : &reloader->mount_error);
    }
    if (!mount->is_mounted)
        free(mount);
}

/* `to` is NULL after a failure. */
static void answer_move(move *move, space *to) {
    stack_waiter *waiter = move->waiter;
    if (waiter && to)
        to->is_passing &= move->is_passing;
    if (waiter) {
        waiter->move = NULL;
        waiter->done(waiter, to, &move->change.error);
    }
    free_move(move);
}

/* Returns a reference to the namespace that the change has led to, or NULL. */
static space *take_space(reloader *reloader, stack_change *change) {
    overlays *overlays = &reloader->overlays;
    if (!change->built)
        return change->found ? space_retain(change->found->space) : NULL;
    space *made = NULL;
    if (array_reserve(&overlays->all, &overlays->capacity, overlays->count + 1, sizeof(overlay)) ||
        fail_no_memory(&change->error))
        made = space_create(++reloader->last_space_id, &reloader->made_spaces, reloader->background,
                            &change->error);
    if (made)
        publish(reloader, made, change->built);
    else
        snapshot_destroy(change->built);
    change->built = NULL;
    return made;
}

static void end_move(reloader *reloader, uint64_t now_ns) {
    move *move = reloader->move;
    reloader->move = NULL;
    space *to = take_space(reloader, &move->change);
    if (!to && move->waiter && !move->change.added.text) {
        reloader->retry_ns = now_ns + RETRY_NS;
        list_append(&reloader->move_queue, &move->in_queue);
        return;
    }
    answer_move(move, to);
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
    } else if (ended == OPERATION_MOUNT || ended == OPERATION_UNMOUNT) {
        end_remount(reloader, now_ns);
    } else if (reloader->built) {
        end_reload(reloader);
    }
    for (size_t i = 0; i < reloader->overlays.count; i++)
        report_overlay(reloader, &reloader->overlays.all[i]);
    release_overlays(&reloader->overlays);
    reloader->operation = OPERATION_NONE;
}

static void start_operation(reloader *reloader, operation operation) {
    hold_overlays(reloader);
    reloader->built = NULL;
    reloader->operation = operation;
    reloader->is_building = true;
    background_post(reloader->background, TASK_CONTENT, &reloader->task);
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
        listener->poll =
            loop_poll(reloader->loop, watch_descriptor(watch), UV_READABLE, on_watch, listener);
    return MIN(watch_due_ns(watch), listener->poll ? NEVER_NS : now_ns + RETRY_NS);
}

/* A client that is alone in its namespace takes that with it. The namespaces that clients pass
 * through count only against twice the limit, so that all who fit can return after a restart. */
static bool may_build(const reloader *reloader, const move *move) {
    size_t all = 0, settled = 0;
    LIST_EACH (link, &reloader->made_spaces) {
        const space *each = CONTAINER_OF(link, space, in_all);
        bool stays = each != move->from || each->client_count > 1;
        all += stays;
        settled += stays && !each->is_passing;
    }
    uint64_t most = reloader->settings->max_namespaces;
    return all < 2 * most && (move->is_passing || settled < most);
}

/* A client that gives up its last part needs nothing built. */
static bool start_move(reloader *reloader) {
    for (list *link; (link = list_take(&reloader->move_queue));) {
        move *next = CONTAINER_OF(link, move, in_queue);
        stack_change *change = &next->change;
        if (change->added.text || next->from->snapshot->part_count > 1) {
            change->may_build = may_build(reloader, next);
            reloader->move = next;
            start_operation(reloader, OPERATION_MOVE);
            return true;
        }
        answer_move(next, reloader->space);
    }
    return false;
}

/* Moves and watches take turns, so that neither can starve the other. */
static uint64_t start_move_or_watch(reloader *reloader, uint64_t now_ns) {
    uint64_t base_ns = listen_to(reloader, &reloader->base_watch, reloader->builder.watch, now_ns);
    uint64_t overlay_ns =
        listen_to(reloader, &reloader->overlay_watch, reloader->overlays.watch, now_ns);
    bool is_due = MIN(base_ns, overlay_ns) <= now_ns;
    if ((!is_due || reloader->last_operation != OPERATION_MOVE) && start_move(reloader))
        return NEVER_NS;
    if (!is_due)
        return MIN(base_ns, overlay_ns);
    bool is_base = base_ns <= now_ns && (overlay_ns > now_ns || !reloader->base_was_watched_last);
    reloader->base_was_watched_last = is_base;
    (is_base ? &reloader->base_watch : &reloader->overlay_watch)->has_heard = false;
    start_operation(reloader, is_base ? OPERATION_WATCH : OPERATION_OVERLAY_WATCH);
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
    if (reloader->reload_is_due) {
        reloader->reload_is_due = false;
        notify_reloading();
        /* A reload replaces the watch. */
        stop_listening(&reloader->base_watch);
        start_operation(reloader, OPERATION_RELOAD);
    } else if (!list_empty(&reloader->mount_queue)) {
        reloader->mount = CONTAINER_OF(list_take(&reloader->mount_queue), game_mount, in_queue);
        start_operation(reloader,
                        reloader->mount->is_mounted ? OPERATION_UNMOUNT : OPERATION_MOUNT);
    } else {
        return start_move_or_watch(reloader, now_ns);
    }
    return NEVER_NS;
}

space *reloader_space(const reloader *reloader) {
    return reloader->space;
}

const list *reloader_overlays(const reloader *reloader) {
    return &reloader->made_spaces;
}

/* A needless write would take the generation out of every client's processor cache. */
void reloader_count_clients(reloader *reloader, size_t count) {
    if (count == reloader->client_count)
        return;
    reloader->client_count = count;
    set_counts(reloader, reloader->space);
    LIST_EACH (link, &reloader->made_spaces)
        set_counts(reloader, CONTAINER_OF(link, space, in_all));
}

static move *queue_move(reloader *reloader, space *from, size_t text_bytes, stack_waiter *waiter) {
    move *made = waiter->move = calloc(1, sizeof *made + text_bytes);
    if (!made)
        return NULL;
    made->from = space_retain(from);
    made->waiter = waiter;
    list_append(&reloader->move_queue, &made->in_queue);
    return made;
}

bool reloader_add_part(reloader *reloader, space *from, const part *added, bool is_passing,
                       stack_waiter *waiter) {
    size_t text_bytes = strlen(added->text) + 1;
    move *made = queue_move(reloader, from, text_bytes, waiter);
    if (!made)
        return false;
    made->is_passing = is_passing;
    made->change.added = *added;
    made->change.added.text = memcpy(made->text, added->text, text_bytes);
    return true;
}

bool reloader_remove_part(reloader *reloader, space *from, size_t index, stack_waiter *waiter) {
    move *made = queue_move(reloader, from, 0, waiter);
    if (made)
        made->change.removed = index;
    return made != NULL;
}

void reloader_cancel_move(stack_waiter *waiter) {
    move *move = waiter->move;
    waiter->move = NULL;
    if (move && list_linked(&move->in_queue)) {
        list_remove(&move->in_queue);
        free_move(move);
    } else if (move) {
        move->waiter = NULL;
    }
}

void reloader_reload(reloader *reloader) {
    reloader->reload_is_due = true;
}

static void wait_for(game_mount *mount, mount_waiter *waiter) {
    mount->waiter = waiter;
    if (waiter)
        waiter->mount = mount;
}

void reloader_stop_waiting(mount_waiter *waiter) {
    if (waiter->mount)
        waiter->mount->waiter = NULL;
    waiter->mount = NULL;
}

game_mount *reloader_mount(reloader *reloader, const char *spec, bool below, mount_waiter *waiter) {
    size_t spec_bytes = strlen(spec) + 1;
    game_mount *made = malloc(sizeof *made + spec_bytes);
    if (!made)
        return NULL;
    *made = (game_mount){.added = {.spec = made->spec, .below = below}};
    memcpy(made->spec, spec, spec_bytes);
    wait_for(made, waiter);
    list_append(&reloader->mount_queue, &made->in_queue);
    return made;
}

void reloader_unmount(reloader *reloader, game_mount *mount, mount_waiter *waiter) {
    mount->is_unwanted = true;
    wait_for(mount, waiter);
    if (mount != reloader->mount && !list_linked(&mount->in_queue))
        list_append(&reloader->mount_queue, &mount->in_queue);
}

const error *reloader_error(const reloader *reloader) {
    return &reloader->last_error;
}

uint64_t reloader_count(const reloader *reloader) {
    return reloader->count;
}
