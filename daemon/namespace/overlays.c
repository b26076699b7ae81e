#include "namespace/overlays.h"

#include "base/stopwatch.h"
#include "base/table.h"
#include "system/descriptors.h"
#include "system/log.h"
#include "system/refusals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void overlays_free(overlays *overlays) {
    watch_destroy(overlays->watch);
    free(overlays->all);
}

static const snapshot *newest(const overlay *overlay) {
    return overlay->built ? overlay->built : overlay->old;
}

static bool is_same_part(const part *a, const part *b) {
    return a->kind == b->kind && a->version == b->version && strcmp(a->text, b->text) == 0;
}

static const part *find_part(const snapshot *in, const part *like) {
    for (size_t i = 0; in && i < in->part_count; i++)
        if (is_same_part(&in->parts[i], like))
            return &in->parts[i];
    return NULL;
}

/* Whether its first parts are all those of `start`. */
static bool begins_with(const snapshot *longer, const snapshot *start) {
    size_t same = 0;
    while (same < longer->part_count && same < start->part_count &&
           is_same_part(&longer->parts[same], &start->parts[same]))
        same++;
    return same == start->part_count;
}

static const overlay *find_overlay(const overlays *overlays, const snapshot *like) {
    for (const overlay *each = overlays->all; each < overlays->all + overlays->count; each++)
        if (each->old->part_count == like->part_count && begins_with(each->old, like))
            return each;
    return NULL;
}

static bool has_manifests(const snapshot *snapshot) {
    return snapshot_own_manifests(snapshot) != NULL;
}

/* It comes before the mount, so that no error tells of what lies outside the roots. */
static bool check_spec(const roots *roots, const char *spec, error *error) {
    char location[PATH_MAX];
    size_t length = strlen(spec);
    for (const char *at = spec; (at = strstr(at, "::")); at++)
        length = (size_t)(at - spec);
    snprintf(location, sizeof location, "%.*s", (int)length, spec);
    return roots_contain(roots, location) || roots_contain(roots, spec) || roots_deny(spec, error);
}

static catalog *open_mount(const char *spec, const catalog *previous, const settings *settings,
                           error *error) {
    roots roots = settings_client_roots(settings);
    catalog_options options = settings_catalog_options(settings);
    mount_placing placing = {
        .previous = previous, .roots = &roots, .most_matches = settings->max_client_mounts};
    catalog *made = catalog_create(&options);
    if ((made || fail_no_memory(error)) && check_spec(&roots, spec, error) &&
        catalog_mount(made, spec, &placing, NULL, error))
        return made;
    catalog_destroy(made);
    return NULL;
}

/* The watch */

/* Returns all the mounts that the watch follows, or NULL. `added` may be NULL. */
static catalog *gather(const overlays *overlays, const snapshot *added, buffer *files) {
    catalog *pool = catalog_create(NULL);
    bool done = pool != NULL;
    for (size_t i = 0; i <= overlays->count; i++) {
        const snapshot *each = i < overlays->count ? newest(&overlays->all[i]) : added;
        if (!each || each->kept_base)
            continue;
        for (const part *at = each->parts; done && at < each->parts + each->part_count; at++)
            done = !at->mounts || catalog_stack(pool, at->mounts, false);
        size_t count;
        const char *const *names = manifest_files(each->manifest, &count);
        if (files && count > 0 && has_manifests(each))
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
    for (size_t i = 0; pool && i <= overlays->count; i++) {
        snapshot *each = i < overlays->count ? overlays->all[i].built : added;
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

/* A mount with no watch would never change. It would also keep the watches that it got, and fail
 * again ahead of every later mount. */
static bool follow_added(overlays *overlays, snapshot *added, error *error) {
    if (follow(overlays, added, error))
        return true;
    follow_again(overlays);
    return false;
}

/* Building again */

/* Starts from the manifest of `from`, if that has a client's files in it. Reads the manifests again
 * if it must, or if a mount overrides one of their files. */
static assetd_status settle_manifests(snapshot *fresh, const snapshot *from, bool must_read,
                                      const settings *settings, buffer *problems) {
    if (has_manifests(from))
        snapshot_share_manifest(fresh, from);
    if (!(must_read && has_manifests(fresh)) && !manifest_is_stale(fresh->manifest, fresh->catalog))
        return ASSETD_OK;
    assetd_status status = snapshot_load_manifests(fresh, settings, problems);
    fresh->manifest_behind = status != ASSETD_OK;
    return status;
}

static void end_rebuild(overlay *overlay, bool must_read, const settings *settings) {
    if (overlay->built)
        settle_manifests(overlay->built, overlay->old, must_read || overlay->old->manifest_behind,
                         settings, &overlay->problems);
    else
        buffer_printf(&overlay->problems, "out of memory\n");
}

/* Each mount is read once, however many overlays have it. One that fails stays as it was. */
static snapshot *reload(const overlays *overlays, overlay *own, const snapshot *base,
                        const settings *settings) {
    size_t count = own->old->part_count;
    snapshot *fresh = snapshot_stack(base, NULL, 0);
    for (const part *at = own->old->parts; fresh && at < own->old->parts + count; at++) {
        const part *read = find_part(fresh, at);
        for (const overlay *each = overlays->all; !read && each < own; each++)
            read = find_part(each->built, at);
        error error;
        part next = read ? *read : *at;
        catalog *opened = NULL;
        if (at->mounts && (!read || read->is_behind)) {
            opened = open_mount(at->text, at->mounts, settings, &error);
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

void overlays_rebase(overlays *overlays, const snapshot *base, const snapshot *old_base,
                     bool is_reload, const settings *settings) {
    bool has_new_manifest = base->manifest != old_base->manifest;
    for (overlay *each = overlays->all; each < overlays->all + overlays->count; each++) {
        if (each->old->kept_base)
            continue;
        each->built = is_reload ? reload(overlays, each, base, settings)
                                : snapshot_stack(base, each->old->parts, each->old->part_count);
        end_rebuild(each, has_new_manifest, settings);
    }
    if (has_new_manifest)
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

void overlays_apply_watch(overlays *overlays, const snapshot *base, const settings *settings) {
    uint64_t now_ns = stopwatch_now_ns();
    watch_read(overlays->watch, now_ns);
    catalog *pool = watch_due_ns(overlays->watch) <= now_ns ? gather(overlays, NULL, NULL) : NULL;
    if (!pool)
        return;
    error error;
    watch_changes changes;
    bool done = watch_apply(overlays->watch, pool, now_ns, &changes, &error);
    bool has_new_manifest = false, is_blamed = false;
    for (overlay *each = overlays->all; each < overlays->all + overlays->count; each++) {
        if (each->old->kept_base)
            continue;
        is_blamed |= !done && blame(each, &error);
        snapshot *fresh = snapshot_stack(base, each->old->parts, each->old->part_count);
        bool must_read = changes.files && has_manifests(each->old);
        if (fresh && !snapshot_take_newer(fresh, pool) && !must_read) {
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

/* One client's change */

static bool fail_manifests(assetd_status status, buffer *problems, error *error) {
    error_set_lines(error, status, problems->data ? problems->data : "out of memory");
    buffer_free(problems);
    return false;
}

static bool check_version(const part *wanted, uint64_t version, error *error) {
    return wanted->version == 0 || wanted->version == version ||
           FAIL(error, ASSETD_IO,
                "%s%sthe content version %016" PRIx64 " that this client keeps is gone, since the "
                "files have changed; connect again for the new version",
                wanted->text, *wanted->text ? ": " : "", wanted->version);
}

/* Sets the part's version. Returns the frozen base, or NULL. */
static snapshot *freeze(const snapshot *base, part *part, const settings *settings, error *error) {
    buffer problems = {0};
    uint64_t version;
    snapshot *frozen = snapshot_copy(base);
    if ((frozen || fail_no_memory(error)) && catalog_freeze(frozen->catalog, &version, error)) {
        frozen->watched = false;
        assetd_status status = settle_manifests(frozen, base, false, settings, &problems);
        version = hash_number(version + manifest_disk_version(frozen->manifest)) | 1;
        if (status ? fail_manifests(status, &problems, error)
                   : check_version(part, version, error)) {
            part->version = version;
            return frozen;
        }
    }
    snapshot_destroy(frozen);
    return NULL;
}

/* Returns an overlay that has this part, or NULL. */
static const snapshot *find_holder(const overlays *overlays, const part *like) {
    for (size_t i = 0; i < overlays->count; i++)
        if (find_part(overlays->all[i].old, like))
            return overlays->all[i].old;
    return NULL;
}

/* Gives the part its mounts, for the caller to destroy. */
static bool open_part(const overlays *overlays, part *added, bool is_kept, const settings *settings,
                      error *error) {
    roots roots = settings_client_roots(settings);
    if (!check_spec(&roots, added->text, error))
        return false;
    const part *known = find_part(find_holder(overlays, added), added);
    if (known && (!is_kept || added->version != 0))
        return (added->mounts = catalog_copy(known->mounts)) || fail_no_memory(error);
    added->mounts = open_mount(added->text, known ? known->mounts : NULL, settings, error);
    if (!added->mounts || !is_kept)
        return added->mounts != NULL;
    uint64_t version;
    if (!catalog_freeze(added->mounts, &version, error) ||
        !check_version(added, version | 1, error))
        return false;
    added->version = version | 1;
    return true;
}

static bool check_mount_count(const snapshot *fresh, const settings *settings, error *error) {
    size_t count = 0;
    for (const part *at = fresh->parts; at < fresh->parts + fresh->part_count; at++)
        count += at->mounts ? catalog_mount_count(at->mounts) : 0;
    return count <= settings->max_client_mounts ||
           FAIL(error, ASSETD_LIMIT,
                "%s: this client would have %zu mounts; release some, or raise "
                "limits.client_mounts",
                fresh->parts[fresh->part_count - 1].text, count);
}

static snapshot *begin_keeping(const overlays *overlays, const snapshot *base, part added,
                               const settings *settings, error *error) {
    const snapshot *holder = find_holder(overlays, &added);
    snapshot *frozen = holder ? NULL : freeze(base, &added, settings, error);
    if (!holder && !frozen)
        return NULL;
    snapshot *fresh = snapshot_stack(holder ? holder->kept_base : frozen, &added, 1);
    snapshot_destroy(frozen);
    if (!fresh)
        fail_no_memory(error);
    return fresh;
}

/* Returns the stack with its change, but with the manifest of its base. */
static snapshot *restack(const overlays *overlays, const snapshot *base, const snapshot *from,
                         const stack_change *change, const settings *settings, error *error) {
    part added = change->added;
    if (added.text && added.kind == PART_VERSION)
        return begin_keeping(overlays, base, added, settings, error);
    added.version = from->kept_base ? added.version : 0;
    snapshot *fresh = snapshot_stack(from->kept_base ? from->kept_base : base, NULL, 0);
    bool done = fresh != NULL;
    for (size_t i = 0; done && i < from->part_count; i++)
        done = (!added.text && i == change->removed) || snapshot_add_part(fresh, &from->parts[i]);
    fail_no_memory(error);
    if (done && added.text)
        done = (added.kind == PART_MANIFESTS ||
                open_part(overlays, &added, from->kept_base != NULL, settings, error)) &&
               (snapshot_add_part(fresh, &added) || fail_no_memory(error)) &&
               check_mount_count(fresh, settings, error);
    catalog_destroy(added.mounts);
    if (done)
        return fresh;
    snapshot_destroy(fresh);
    return NULL;
}

/* Kept manifests may be gone from the disk, while a client that has mounted more still has them. */
static bool share_kept_manifests(const overlays *overlays, snapshot *fresh) {
    const part *last = &fresh->parts[fresh->part_count - 1];
    for (size_t i = 0; last->kind == PART_MANIFESTS && last->version && i < overlays->count; i++) {
        const snapshot *each = overlays->all[i].old;
        if (begins_with(each, fresh) && !manifest_is_stale(each->manifest, fresh->catalog)) {
            snapshot_share_manifest(fresh, each);
            return true;
        }
    }
    return false;
}

/* A kept version must not take in a manifest that has changed on disk. An unmount cannot fail, so
 * it keeps a manifest that cannot be read again. */
static bool read_manifests(snapshot *fresh, const snapshot *from, const part *added,
                           const settings *settings, error *error) {
    if (added->text && added->kind == PART_VERSION)
        return true;
    buffer problems = {0};
    bool adds_manifests = added->text && added->kind == PART_MANIFESTS;
    assetd_status status = settle_manifests(fresh, from, adds_manifests, settings, &problems);
    if (status != ASSETD_OK && added->text)
        return fail_manifests(status, &problems, error);
    buffer_free(&problems);
    if (!from->kept_base)
        return true;
    uint64_t own_version = manifest_own_disk_version(fresh->manifest);
    bool is_same = manifest_disk_version(fresh->manifest) == manifest_disk_version(from->manifest);
    if (is_same && adds_manifests) {
        fresh->parts[fresh->part_count - 1].version = own_version | 1;
        return check_version(added, own_version | 1, error);
    }
    if (is_same && own_version == manifest_own_disk_version(from->manifest))
        return true;
    snapshot_share_manifest(fresh, from);
    return !added->text ||
           FAIL(error, ASSETD_IO,
                "%s: the manifests must be read again for it, and they have changed on disk since "
                "the content version that this client keeps; reload the daemon, and connect again",
                added->text);
}

/* The new mounts are open by now, so the lowest free descriptor shows whether they took too many.
 */
static bool check_room(const stack_change *change, const settings *settings, error *error) {
    if (!change->may_build)
        return FAIL(error, ASSETD_LIMIT,
                    "the daemon's clients already have %" PRIu64 " different sets of mounts and "
                    "content versions; raise limits.namespaces",
                    settings->max_namespaces);
    int lowest = open("/", O_PATH | O_CLOEXEC);
    if (lowest >= 0)
        close(lowest);
    if (lowest >= 0 && descriptor_is_for_games(lowest))
        return true;
    refusals_count(REFUSED_DESCRIPTORS);
    return fail_no_descriptor(error);
}

/* Removing a part is never refused. */
static bool admit(overlays *overlays, snapshot *fresh, const stack_change *change,
                  const settings *settings, error *error) {
    if (change->added.text && !check_room(change, settings, error))
        return false;
    return !settings->watch || fresh->kept_base || follow_added(overlays, fresh, error) ||
           !change->added.text;
}

void overlays_change(overlays *overlays, const snapshot *base, const snapshot *from,
                     stack_change *change, const settings *settings) {
    error *error = &change->error;
    snapshot *fresh = restack(overlays, base, from, change, settings, error);
    if (!fresh)
        return;
    /* The version of new manifests is known only once they are read. */
    change->found = find_overlay(overlays, fresh);
    if (!change->found &&
        (share_kept_manifests(overlays, fresh) ||
         read_manifests(fresh, from, &change->added, settings, error)) &&
        !(change->found = find_overlay(overlays, fresh)) &&
        admit(overlays, fresh, change, settings, error))
        change->built = fresh;
    else
        snapshot_destroy(fresh);
}
