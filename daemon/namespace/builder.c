#include "namespace/builder.h"

#include "base/stopwatch.h"
#include "base/text.h"
#include "system/log.h"

static bool add_problem(buffer *problems, const error *error) {
    buffer_printf(problems, "%s\n", error->text);
    return false;
}

static bool load_manifests(snapshot *fresh, const settings *settings, buffer *problems) {
    if (snapshot_load_manifests(fresh, settings, problems) != ASSETD_OK)
        return false;
    log_text("", manifest_warnings(fresh->manifest));
    return true;
}

/* Also logs the names that the mount cannot serve. A mount with an id is a game's. */
static bool mount_one(catalog *catalog, const char *spec, mount_placing placing, uint32_t *id,
                      error *error) {
    size_t before = catalog_mount_count(catalog);
    if (!catalog_mount(catalog, spec, &placing, id, error))
        return false;
    for (size_t i = before; i < catalog_mount_count(catalog); i++) {
        const char *left_out = catalog_mount_info(catalog, placing.below ? i - before : i).left_out;
        if (!id)
            log_text("", left_out);
        for (text_line line = {.rest = left_out}; id && text_next_line(&line);)
            log_line("%.*s", line.size_bytes, line.start);
    }
    return true;
}

static bool mount_part(snapshot *fresh, part added, const snapshot *old, error *error) {
    mount_placing placing = {.below = added.kind == PART_MOUNT_BELOW, .previous = old->catalog};
    return mount_one(fresh->catalog, added.text, placing, &added.mount_id, error) &&
           (snapshot_add_part(fresh, &added) || fail_no_memory(error));
}

static bool mount_all(snapshot *fresh, const snapshot *old, const settings *settings,
                      error *error) {
    mount_placing placing = {.previous = old ? old->catalog : NULL};
    for (size_t i = 0; i < settings->mounts.count; i++)
        if (!mount_one(fresh->catalog, settings->mounts.items[i], placing, NULL, error))
            return false;
    for (size_t i = 0; old && i < old->part_count; i++)
        if (!mount_part(fresh, old->parts[i], old, error))
            return false;
    return true;
}

static bool follow(watch *watch, snapshot *fresh, error *error) {
    const manifest *manifest = fresh->manifest;
    return !watch ||
           watch_follow(watch, fresh->catalog, manifest->files, manifest->file_count, error);
}

/* The watch comes first, so that a manifest saved while it is being read is not missed. */
static bool read_manifests(watch **watch, snapshot *fresh, const settings *settings,
                           buffer *problems) {
    error error;
    if (settings->watch &&
        (!(*watch = watch_create(&error)) ||
         !watch_follow(*watch, fresh->catalog, (const char *const *)settings->manifests.items,
                       settings->manifests.count, &error)))
        return add_problem(problems, &error);
    return load_manifests(fresh, settings, problems) &&
           (follow(*watch, fresh, &error) || add_problem(problems, &error));
}

snapshot *builder_read_all(watch **watch, const snapshot *old, const settings *settings,
                           buffer *problems) {
    error error;
    fail_no_memory(&error);
    struct watch *new_watch = NULL;
    snapshot *fresh = snapshot_create(settings);
    bool mounted =
        (fresh && mount_all(fresh, old, settings, &error)) || add_problem(problems, &error);
    if (!mounted || !read_manifests(&new_watch, fresh, settings, problems)) {
        watch_destroy(new_watch);
        snapshot_destroy(fresh);
        return NULL;
    }
    watch_destroy(*watch);
    *watch = new_watch;
    return fresh;
}

static snapshot *copy_own(const snapshot *old, const stack_change *change) {
    snapshot *fresh = snapshot_stack(old, old, change);
    if (fresh)
        fresh->manifest_behind = old->manifest_behind;
    return fresh;
}

snapshot *builder_apply_watch(watch *watch, const snapshot *old, const settings *settings,
                              buffer *problems) {
    uint64_t now_ns = stopwatch_now_ns();
    snapshot *fresh = watch_is_due(watch, now_ns) ? copy_own(old, NULL) : NULL;
    if (!fresh)
        return NULL;
    error error;
    watch_changes changes;
    if (!watch_apply(watch, fresh->catalog, now_ns, &changes, &error)) {
        add_problem(problems, &error);
    } else if (!changes.content && !changes.files) {
        snapshot_destroy(fresh);
        return NULL;
    }
    /* A manifest that was refused may only have lacked an asset that has now come. */
    if (changes.files ||
        (changes.content &&
         (fresh->manifest_behind || manifest_is_stale(fresh->manifest, fresh->catalog)))) {
        fresh->manifest_behind = !load_manifests(fresh, settings, problems);
        if (!fresh->manifest_behind && !follow(watch, fresh, &error))
            add_problem(problems, &error);
    }
    return fresh;
}

/* After a restart, clients bring their mounts back in any order. The parts that were asked for
 * after the newest are placed again, as if they had come after it. */
static void order_newest_part(snapshot *fresh) {
    part *parts = fresh->parts, newest = parts[fresh->part_count - 1];
    size_t at = fresh->part_count - 1;
    for (; at > 0 && parts[at - 1].asked_ns > newest.asked_ns; at--)
        parts[at] = parts[at - 1];
    parts[at] = newest;
    while (++at < fresh->part_count)
        catalog_move(fresh->catalog, parts[at].mount_id, parts[at].kind == PART_MOUNT_BELOW);
}

snapshot *builder_restack(watch *watch, const snapshot *old, const stack_change *change,
                          error *error) {
    fail_no_memory(error);
    snapshot *fresh = copy_own(old, change);
    if (!fresh || (change->kind == CHANGE_ADD && !mount_part(fresh, change->part, old, error))) {
        snapshot_destroy(fresh);
        return NULL;
    }
    if (change->kind == CHANGE_ADD)
        order_newest_part(fresh);
    if (!follow(watch, fresh, error))
        log_line("%s", error->text);
    return fresh;
}
