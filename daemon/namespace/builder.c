#include "namespace/builder.h"

#include "base/stopwatch.h"
#include "base/text.h"
#include "system/log.h"

void builder_init(builder *builder) {
    *builder = (struct builder){0};
    list_init(&builder->added_mounts);
}

void builder_free(builder *builder) {
    watch_destroy(builder->watch);
    builder->watch = NULL;
}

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

static bool mount_all(builder *builder, catalog *fresh, const catalog *old,
                      const settings *settings, error *error) {
    for (size_t i = 0; i < settings->mounts.count; i++)
        if (!mount_one(fresh, settings->mounts.items[i], (mount_placing){.previous = old}, NULL,
                       error))
            return false;
    LIST_EACH (link, &builder->added_mounts) {
        added_mount *added = CONTAINER_OF(link, added_mount, in_builder);
        if (!mount_one(fresh, added->spec, (mount_placing){.below = added->below, .previous = old},
                       &added->next_id, error))
            return false;
    }
    return true;
}

static bool follow(watch *watch, snapshot *fresh, error *error) {
    size_t count;
    const char *const *files = manifest_files(fresh->manifest, &count);
    return !watch || watch_follow(watch, fresh->catalog, files, count, error);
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

snapshot *builder_read_all(builder *builder, const snapshot *old, const settings *settings,
                           buffer *problems) {
    error error;
    fail_no_memory(&error);
    watch *watch = NULL;
    snapshot *fresh = snapshot_create(settings);
    bool mounted =
        fresh && mount_all(builder, fresh->catalog, old ? old->catalog : NULL, settings, &error);
    if (mounted ? !read_manifests(&watch, fresh, settings, problems)
                : !add_problem(problems, &error)) {
        watch_destroy(watch);
        snapshot_destroy(fresh);
        return NULL;
    }
    watch_destroy(builder->watch);
    builder->watch = watch;
    builder->manifest_behind = false;
    LIST_EACH (link, &builder->added_mounts) {
        added_mount *added = CONTAINER_OF(link, added_mount, in_builder);
        added->id = added->next_id;
    }
    return fresh;
}

snapshot *builder_apply_watch(builder *builder, const snapshot *old, const settings *settings,
                              buffer *problems) {
    uint64_t now_ns = stopwatch_now_ns();
    watch_read(builder->watch, now_ns);
    snapshot *fresh = watch_due_ns(builder->watch) <= now_ns ? snapshot_copy(old) : NULL;
    if (!fresh)
        return NULL;
    error error;
    watch_changes changes;
    if (!watch_apply(builder->watch, fresh->catalog, now_ns, &changes, &error)) {
        add_problem(problems, &error);
    } else if (!changes.content && !changes.files) {
        snapshot_destroy(fresh);
        return NULL;
    }
    /* A manifest that was refused may only have lacked an asset that has now come. */
    if (changes.files ||
        (changes.content &&
         (builder->manifest_behind || manifest_is_stale(fresh->manifest, fresh->catalog)))) {
        builder->manifest_behind = !load_manifests(fresh, settings, problems);
        if (!builder->manifest_behind && !follow(builder->watch, fresh, &error))
            add_problem(problems, &error);
    }
    return fresh;
}

static snapshot *end_remount(builder *builder, snapshot *fresh) {
    error error;
    if (!follow(builder->watch, fresh, &error))
        log_line("%s", error.text);
    return fresh;
}

snapshot *builder_mount(builder *builder, const snapshot *old, added_mount *mount, error *error) {
    fail_no_memory(error);
    snapshot *fresh = snapshot_copy(old);
    mount_placing placing = {.below = mount->below, .previous = old->catalog};
    if (!fresh || !mount_one(fresh->catalog, mount->spec, placing, &mount->id, error)) {
        snapshot_destroy(fresh);
        return NULL;
    }
    list_append(&builder->added_mounts, &mount->in_builder);
    return end_remount(builder, fresh);
}

snapshot *builder_unmount(builder *builder, const snapshot *old, added_mount *mount) {
    snapshot *fresh = snapshot_copy(old);
    if (!fresh)
        return NULL;
    catalog_unmount(fresh->catalog, mount->id);
    list_remove(&mount->in_builder);
    return end_remount(builder, fresh);
}
