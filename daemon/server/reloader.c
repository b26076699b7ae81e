#include "server/reloader.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "server/builder.h"
#include "server/log.h"
#include "server/notify.h"

#include <stdlib.h>
#include <string.h>

/* After an allocation failed. */
#define RETRY_NS (100 * NS_PER_MS)

typedef enum operation {
    OPERATION_NONE,
    OPERATION_RELOAD,
    OPERATION_WATCH,
    OPERATION_MOUNT,
    OPERATION_UNMOUNT
} operation;

struct game_mount {
    added_mount added;
    bool is_mounted, is_unwanted;
    mount_waiter *waiter;
    list in_queue;
    char spec[];
};

struct reloader {
    reloader_host host;
    loop *loop;
    background *background;
    settings *settings;
    int argc;
    char *const *argv;
    snapshot *current;

    bool reload_is_due, watch_has_heard;
    list mount_queue;
    uv_poll_t *watch_poll;
    uint64_t retry_ns;
    uint64_t count;
    error last_error;

    operation operation;
    bool is_building; /* while this is set, the rest is the background thread's */
    task task;
    builder builder;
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
        return builder_read_all(&reloader->builder, reloader->current, &reloader->wanted,
                                &reloader->problems);
    buffer_printf(&reloader->problems, "%s changes only at a start; put it back, or restart\n",
                  fixed);
    return NULL;
}

static void build(task *task) {
    reloader *reloader = CONTAINER_OF(task, struct reloader, task);
    builder *builder = &reloader->builder;
    const snapshot *old = reloader->current;
    if (reloader->operation == OPERATION_RELOAD)
        reloader->built = read_all(reloader);
    else if (reloader->operation == OPERATION_WATCH)
        reloader->built =
            builder_apply_watch(builder, old, reloader->settings, &reloader->problems);
    else if (reloader->operation == OPERATION_MOUNT)
        reloader->built =
            builder_mount(builder, old, &reloader->mount->added, &reloader->mount_error);
    else
        reloader->built = builder_unmount(builder, old, &reloader->mount->added);
}

static void publish(reloader *reloader, snapshot *fresh) {
    snapshot *old = reloader->current;
    snapshot_publish(fresh, old ? old->generation + 1 : 1, reloader->background);
    reloader->current = fresh;
    reloader->host.published(reloader->host.user, fresh);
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
        publish(reloader, reloader->built);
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
    snapshot *first = builder_read_all(&made->builder, NULL, settings, problems);
    if (!first) {
        free(made);
        return NULL;
    }
    publish(made, first);
    return made;
}

void reloader_close(reloader *reloader) {
    if (!reloader)
        return;
    loop_unpoll(reloader->watch_poll);
    for (list *link; (link = list_take(&reloader->mount_queue));)
        free(CONTAINER_OF(link, game_mount, in_queue));
    free(reloader->mount);
    buffer_free(&reloader->problems);
    builder_free(&reloader->builder);
    snapshot_release(reloader->current);
    free(reloader);
}

/* Shows what went wrong to the log, to `status` and to the games. */
static void end_reload(reloader *reloader) {
    buffer *problems = &reloader->problems;
    error *error = &reloader->last_error;
    bool good = reloader->built && problems->size_bytes == 0 && !problems->failed;
    error_set(error, good ? ASSETD_OK : ASSETD_INVALID, "%s",
              good || problems->size_bytes ? "" : "out of memory");
    log_text("not reloaded: ", problems->data);
    for (text_line line = {.rest = problems->data}; text_next_line(&line);)
        error_set(error, ASSETD_INVALID, "%s%s%.*s", error->text, *error->text ? "; " : "",
                  line.size_bytes, line.start);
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

static void end_operation(reloader *reloader, uint64_t now_ns) {
    if (reloader->operation == OPERATION_RELOAD) {
        if (reloader->built)
            log_line("reloaded the settings and the content");
        end_reload(reloader);
        notify_ready();
    } else if (reloader->operation != OPERATION_WATCH) {
        end_remount(reloader, now_ns);
    } else if (reloader->built) {
        end_reload(reloader);
    }
    reloader->operation = OPERATION_NONE;
}

/* The operation may replace the watch, so the loop lets go of it. */
static void start_operation(reloader *reloader, operation operation) {
    loop_unpoll(reloader->watch_poll);
    reloader->watch_poll = NULL;
    reloader->watch_has_heard = false;
    reloader->operation = operation;
    reloader->is_building = true;
    background_post(reloader->background, TASK_CONTENT, &reloader->task);
}

static void on_watch(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    ((reloader *)poll->data)->watch_has_heard = true;
}

static uint64_t wait_for_watch(reloader *reloader, uint64_t now_ns) {
    const watch *watch = reloader->builder.watch;
    if (!watch)
        return NEVER_NS;
    if (reloader->watch_has_heard || watch_due_ns(watch) <= now_ns) {
        start_operation(reloader, OPERATION_WATCH);
        return NEVER_NS;
    }
    if (!reloader->watch_poll)
        reloader->watch_poll =
            loop_poll(reloader->loop, watch_descriptor(watch), UV_READABLE, on_watch, reloader);
    return MIN(watch_due_ns(watch), reloader->watch_poll ? NEVER_NS : now_ns + RETRY_NS);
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
        start_operation(reloader, OPERATION_RELOAD);
    } else if (!list_empty(&reloader->mount_queue)) {
        reloader->mount = CONTAINER_OF(list_take(&reloader->mount_queue), game_mount, in_queue);
        start_operation(reloader,
                        reloader->mount->is_mounted ? OPERATION_UNMOUNT : OPERATION_MOUNT);
    } else {
        return wait_for_watch(reloader, now_ns);
    }
    return NEVER_NS;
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
