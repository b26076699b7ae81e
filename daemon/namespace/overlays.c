#include "namespace/overlays.h"

#include "base/stopwatch.h"
#include "mounts/mount.h"
#include "system/log.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void hold_some(overlays *overlays, const spaces *spaces, bool kept) {
    LIST_EACH (link, &spaces->overlays) {
        space *each = CONTAINER_OF(link, space, in_all);
        if ((each->snapshot->kept_base != NULL) == kept)
            overlays->all[overlays->count++] =
                (overlay){.space = space_retain(each), .old = each->snapshot};
    }
}

void overlays_hold(overlays *overlays, const spaces *spaces) {
    hold_some(overlays, spaces, false);
    overlays->following_count = overlays->count;
    hold_some(overlays, spaces, true);
}

void overlays_release(overlays *overlays) {
    while (overlays->count > 0) {
        overlay *each = &overlays->all[--overlays->count];
        buffer_free(&each->problems);
        space_release(each->space);
    }
}

void overlays_free(overlays *overlays) {
    overlays_release(overlays);
    watch_destroy(overlays->watch);
    free(overlays->all);
}

bool overlays_check_spec(const char *spec, const settings *settings, error *error) {
    roots roots = settings_client_roots(settings);
    char location[PATH_MAX];
    snprintf(location, sizeof location, "%.*s", (int)mount_location_bytes(spec), spec);
    return roots_contain(&roots, location) || roots_deny(spec, error);
}

/* The check comes before the mount, so that no error tells of what lies outside the roots. */
catalog *overlays_open_mount(const char *spec, const catalog *previous, const settings *settings,
                             error *error) {
    roots roots = settings_client_roots(settings);
    catalog_options options = settings_catalog_options(settings);
    mount_placing placing = {
        .previous = previous, .roots = &roots, .most_matches = settings->max_client_mounts};
    catalog *made = catalog_create(&options);
    if ((made || fail_no_memory(error)) && overlays_check_spec(spec, settings, error) &&
        catalog_mount(made, spec, &placing, NULL, error))
        return made;
    catalog_destroy(made);
    return NULL;
}

static const snapshot *newest(const overlay *overlay) {
    return overlay->built ? overlay->built : overlay->old;
}

/* Returns all the mounts that the watch follows, or NULL. `added` may be NULL. */
static catalog *gather(const overlays *overlays, const snapshot *added, buffer *files) {
    catalog *pool = catalog_create(NULL);
    bool done = pool != NULL;
    for (size_t i = 0; i <= overlays->following_count; i++) {
        const snapshot *each = i < overlays->following_count ? newest(&overlays->all[i]) : added;
        if (!each)
            continue;
        for (const part *at = each->parts; done && at < each->parts + each->part_count; at++)
            done = !at->mounts || catalog_stack(pool, at->mounts, false);
        size_t count = each->manifest->file_count;
        const char *const *names = each->manifest->files;
        if (files && count > 0 && snapshot_own_manifests(each))
            done = done && buffer_add(files, names, count * sizeof *names);
    }
    if (done)
        return pool;
    catalog_destroy(pool);
    return NULL;
}

static bool follow(overlays *overlays, snapshot *added, error *error) {
    fail_no_memory(error);
    buffer files = {0};
    catalog *pool = gather(overlays, added, &files);
    bool done = pool && (overlays->watch || (overlays->watch = watch_create(error))) &&
                watch_follow(overlays->watch, pool, (const char *const *)(void *)files.data,
                             files.size_bytes / sizeof(char *), error);
    for (size_t i = 0; pool && i <= overlays->following_count; i++) {
        snapshot *each = i < overlays->following_count ? overlays->all[i].built : added;
        if (each)
            snapshot_take_newer(each, pool);
    }
    catalog_destroy(pool);
    buffer_free(&files);
    return done;
}

static void follow_again(overlays *overlays) {
    error error;
    if (overlays->watch && !follow(overlays, NULL, &error))
        log_line("a client's mounts are not watched: %s", error.text);
}

/* A failure gives back the inotify watches that `added` has taken, so that later mounts have room.
 */
bool overlays_follow(overlays *overlays, snapshot *added, error *error) {
    if (follow(overlays, added, error))
        return true;
    follow_again(overlays);
    return false;
}

static void end_rebuild(overlay *overlay, bool must_read, const settings *settings) {
    if (overlay->built)
        snapshot_settle_manifests(overlay->built, overlay->old,
                                  must_read || overlay->old->manifest_behind, settings,
                                  &overlay->problems);
    else
        buffer_printf(&overlay->problems, "out of memory\n");
}

/* Each mount is read once, however many overlays have it. One that fails stays as it was. */
static snapshot *reload(const overlays *overlays, overlay *own, const snapshot *base,
                        const settings *settings) {
    size_t count = own->old->part_count;
    snapshot *fresh = snapshot_copy(base);
    for (const part *at = own->old->parts; fresh && at < own->old->parts + count; at++) {
        const part *read = snapshot_find_part(fresh, at);
        for (const overlay *each = overlays->all; !read && each < own; each++)
            read = snapshot_find_part(each->built, at);
        error error;
        part next = read ? *read : *at;
        catalog *opened = NULL;
        if (at->mounts && (!read || read->is_behind)) {
            opened = overlays_open_mount(at->text, at->mounts, settings, &error);
            next.mounts = opened ? opened : next.mounts;
            next.is_behind = !opened;
            if (!opened)
                buffer_printf(&own->problems, "%s\n", error.text);
        }
        if (!snapshot_add_part(fresh, &next)) {
            snapshot_destroy(fresh);
            fresh = NULL;
        }
        catalog_destroy(opened);
    }
    return fresh;
}

void overlays_reload(overlays *overlays, const snapshot *base, const settings *settings) {
    for (overlay *each = overlays->all; each < overlays->all + overlays->following_count; each++) {
        each->built = reload(overlays, each, base, settings);
        end_rebuild(each, true, settings);
    }
    follow_again(overlays);
}

/* Returns whether the error is about one of its mounts, whose location then begins the text. */
static bool blame(overlay *overlay, const error *error) {
    const catalog *catalog = overlay->old->catalog;
    for (size_t i = 0; i < catalog_mount_count(catalog); i++) {
        const char *location = catalog_mount_info(catalog, i).location;
        size_t length = strlen(location);
        if (strncmp(error->text, location, length) == 0 && error->text[length] == ':') {
            buffer_printf(&overlay->problems, "%s\n", error->text);
            return true;
        }
    }
    return false;
}

void overlays_apply_watch(overlays *overlays, const snapshot *base, const snapshot *old_base,
                          const settings *settings) {
    uint64_t now_ns = stopwatch_now_ns();
    catalog *pool = watch_is_due(overlays->watch, now_ns) ? gather(overlays, NULL, NULL) : NULL;
    if (!pool && base == old_base)
        return;
    error error;
    watch_changes changes = {0};
    bool done = !pool || watch_apply(overlays->watch, pool, now_ns, &changes, &error);
    bool base_has_new_manifest = base->manifest != old_base->manifest;
    bool has_new_manifest = base_has_new_manifest, is_blamed = false;
    for (overlay *each = overlays->all; each < overlays->all + overlays->following_count; each++) {
        is_blamed |= !done && blame(each, &error);
        snapshot *fresh = snapshot_stack(base, each->old, NULL);
        bool has_new_mounts = fresh && pool && snapshot_take_newer(fresh, pool);
        bool must_read =
            base_has_new_manifest || (changes.files && snapshot_own_manifests(each->old));
        if (fresh && base == old_base && !has_new_mounts && !must_read) {
            snapshot_destroy(fresh);
            continue;
        }
        each->built = fresh;
        end_rebuild(each, must_read, settings);
        has_new_manifest |= fresh && fresh->manifest != each->old->manifest;
    }
    catalog_destroy(pool);
    if (!done && !is_blamed)
        log_line("not reloaded for a client: %s", error.text);
    if (has_new_manifest)
        follow_again(overlays);
}
