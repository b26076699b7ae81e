#include "namespace/overlays.h"

#include "base/table.h"
#include "mounts/kept_list.h"
#include "socket/refusals.h"
#include "system/descriptors.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static uint32_t mount_id_of(const part *part) {
    return part->mounts && !part->version ? catalog_mount_info(part->mounts, 0).id : 0;
}

/* One spec stands for two mounts if its zip was replaced between them, until the next reload. */
static bool has_same_parts(const snapshot *a, const snapshot *b) {
    bool is_same = a->part_count == b->part_count && snapshot_begins_with(a, b);
    for (size_t i = 0; is_same && i < a->part_count; i++)
        is_same = mount_id_of(&a->parts[i]) == mount_id_of(&b->parts[i]);
    return is_same;
}

/* The same goes for a manifest that was edited. A kept one is told apart by its version. */
static bool has_current_manifests(const restacking *job, const snapshot *known) {
    roots roots = settings_client_roots(job->settings);
    return known->kept_base || !snapshot_own_manifests(known) ||
           (!manifest_is_stale(known->manifest, known->catalog) &&
            manifest_is_as_on_disk(known->manifest, &roots));
}

static const overlay *find_overlay(const restacking *job, const snapshot *like) {
    const overlays *overlays = job->overlays;
    for (const overlay *each = overlays->all; each < overlays->all + overlays->count; each++)
        if (has_same_parts(each->old, like) && has_current_manifests(job, each->old))
            return each;
    return NULL;
}

/* Returns an overlay that has this part as a new mount would find it, or NULL. */
static const snapshot *find_holder(const restacking *job, const part *like) {
    roots roots = settings_client_roots(job->settings);
    for (size_t i = 0; i < job->overlays->count; i++) {
        const snapshot *each = job->overlays->all[i].old;
        const part *known = snapshot_find_part(each, like);
        if (known && (known->version || catalog_is_current(known->mounts, known->text, &roots)))
            return each;
    }
    return NULL;
}

static bool fail_manifests(assetd_status status, buffer *problems, error *error) {
    error_set_lines(error, status, problems->data ? problems->data : "out of memory");
    buffer_free(problems);
    return false;
}

/* Gives the part the version of its files, unless the client has asked for another. The low bit is
 * set, since 0 means that a part has no version. */
static bool set_version(part *part, uint64_t of_files, error *error) {
    uint64_t wanted = part->version;
    part->version = of_files | 1;
    return wanted == 0 || wanted == part->version ||
           FAIL(error, ASSETD_IO,
                "%s%sthe content version %016" PRIx64 " that this client keeps is gone, since the "
                "files have changed; connect again for the new version",
                part->text, *part->text ? ": " : "", wanted);
}

/* Only a look at the files tells their version. Clients that keep the same files then share them.
 */
static bool freeze_mounts(restacking *job, catalog *mounts, part *part, uint64_t *version) {
    const overlays *overlays = job->overlays;
    if (!catalog_freeze(mounts, version, &job->error) ||
        !kept_list_settle(mounts, &part->kept_list, version, &job->error))
        return false;
    for (size_t i = overlays->following_count; i < overlays->count; i++)
        catalog_share_frozen(mounts, overlays->all[i].old->catalog);
    return true;
}

/* Sets the part's version. Returns the frozen base, or NULL. */
static snapshot *freeze(restacking *job, part *part) {
    error *error = &job->error;
    buffer problems = {0};
    uint64_t version;
    snapshot *frozen = snapshot_copy(job->base);
    if ((frozen || fail_no_memory(error)) && freeze_mounts(job, frozen->catalog, part, &version)) {
        frozen->watched = false;
        assetd_status status =
            snapshot_settle_manifests(frozen, job->base, false, job->settings, &problems);
        version = hash_number(version + frozen->manifest->disk_version);
        if (status ? fail_manifests(status, &problems, error) : set_version(part, version, error))
            return frozen;
    }
    snapshot_destroy(frozen);
    return NULL;
}

/* Equal versions share one list. */
static bool add_to(restacking *job, snapshot *fresh, part added) {
    const part *known = added.version ? snapshot_find_part(find_holder(job, &added), &added) : NULL;
    if (known)
        added.kept_list = known->kept_list;
    return snapshot_add_part(fresh, &added) || fail_no_memory(&job->error);
}

/* Returns a snapshot whose one part is a kept version, or NULL. */
static snapshot *keep_version(restacking *job) {
    part added = job->change->part;
    const snapshot *holder = find_holder(job, &added);
    fail_no_memory(&job->error);
    origin_retain(added.kept_list);
    snapshot *fresh = holder ? snapshot_copy(holder->kept_base) : freeze(job, &added);
    bool done = fresh && add_to(job, fresh, added);
    origin_release(added.kept_list);
    if (done)
        return fresh;
    snapshot_destroy(fresh);
    return NULL;
}

/* Gives the part its mounts, for the caller to destroy. */
static bool open_part(restacking *job, part *added) {
    error *error = &job->error;
    bool is_kept = job->from->kept_base != NULL;
    if (!overlays_check_spec(added->text, job->settings, error))
        return false;
    const part *known = snapshot_find_part(find_holder(job, added), added);
    if (known && (!is_kept || added->version != 0))
        return (added->mounts = catalog_copy(known->mounts)) || fail_no_memory(error);
    added->mounts =
        overlays_open_mount(added->text, known ? known->mounts : NULL, job->settings, error);
    if (!added->mounts || !is_kept)
        return added->mounts != NULL;
    uint64_t version;
    return freeze_mounts(job, added->mounts, added, &version) && set_version(added, version, error);
}

/* The mount of a kept version's lost files has no spec, and does not count. */
static bool check_mount_count(const snapshot *fresh, const settings *settings, error *error) {
    size_t count = 0;
    for (const part *at = fresh->parts; at < fresh->parts + fresh->part_count; at++)
        for (size_t i = 0; at->mounts && i < catalog_mount_count(at->mounts); i++)
            count += *catalog_mount_info(at->mounts, i).spec != '\0';
    return count <= settings->max_client_mounts ||
           FAIL(error, ASSETD_LIMIT,
                "%s: this client would have %zu mounts; release some, or raise "
                "limits.client_mounts",
                fresh->parts[fresh->part_count - 1].text, count);
}

static bool add_part(restacking *job, snapshot *fresh) {
    part added = job->change->part;
    added.version = job->from->kept_base ? added.version : 0;
    added.kept_list = added.version ? origin_retain(added.kept_list) : NULL;
    bool done = (added.kind == PART_MANIFESTS || open_part(job, &added)) &&
                add_to(job, fresh, added) && check_mount_count(fresh, job->settings, &job->error);
    catalog_destroy(added.mounts);
    origin_release(added.kept_list);
    return done;
}

static bool adds(const stack_change *change, part_kind kind) {
    return change->kind == CHANGE_ADD && change->part.kind == kind;
}

/* Returns the stack with its change, but still with the manifest of its base. */
static snapshot *change_parts(restacking *job) {
    if (adds(job->change, PART_VERSION))
        return keep_version(job);
    const snapshot *base = job->from->kept_base ? job->from->kept_base : job->base;
    fail_no_memory(&job->error);
    snapshot *fresh = snapshot_stack(base, job->from, job->change);
    if (!fresh || job->change->kind != CHANGE_ADD || add_part(job, fresh))
        return fresh;
    snapshot_destroy(fresh);
    return NULL;
}

/* A client that returns with kept manifests takes them from another overlay that has them, since
 * the files may be gone from the disk. Returns whether there was one. */
static bool share_kept_manifests(const overlays *overlays, snapshot *fresh) {
    const part *last = &fresh->parts[fresh->part_count - 1];
    for (size_t i = 0; last->kind == PART_MANIFESTS && last->version && i < overlays->count; i++) {
        const snapshot *each = overlays->all[i].old;
        if (snapshot_begins_with(each, fresh) &&
            !manifest_is_stale(each->manifest, fresh->catalog)) {
            snapshot_share_manifest(fresh, each);
            return true;
        }
    }
    return false;
}

/* A client that keeps a version must not get a manifest that has changed on disk since. */
static bool check_kept_manifests(restacking *job, snapshot *fresh) {
    const manifest *old = job->from->manifest;
    uint64_t own_version = fresh->manifest->own_disk_version;
    bool has_same_base = fresh->manifest->disk_version == old->disk_version;
    if (has_same_base && adds(job->change, PART_MANIFESTS))
        return set_version(&fresh->parts[fresh->part_count - 1], own_version, &job->error);
    if (has_same_base && own_version == old->own_disk_version)
        return true;
    snapshot_share_manifest(fresh, job->from);
    return job->change->kind != CHANGE_ADD ||
           FAIL(&job->error, ASSETD_IO,
                "%s: the manifests must be read again for it, and they have changed on disk since "
                "the content version that this client keeps; reload the daemon, and connect again",
                job->change->part.text);
}

/* A removal cannot fail, so it keeps a manifest that cannot be read again. */
static bool read_manifests(restacking *job, snapshot *fresh) {
    if (adds(job->change, PART_VERSION) || share_kept_manifests(job->overlays, fresh))
        return true;
    buffer problems = {0};
    assetd_status status = snapshot_settle_manifests(
        fresh, job->from, adds(job->change, PART_MANIFESTS), job->settings, &problems);
    if (status != ASSETD_OK && job->change->kind == CHANGE_ADD)
        return fail_manifests(status, &problems, &job->error);
    buffer_free(&problems);
    return !job->from->kept_base || check_kept_manifests(job, fresh);
}

/* The new mounts are open by now, so the lowest free descriptor shows whether they took too many.
 */
static bool check_room(bool may_build, const settings *settings, error *error) {
    if (!may_build)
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

static bool admit(restacking *job, snapshot *fresh) {
    bool is_removal = job->change->kind != CHANGE_ADD;
    if (!is_removal && !check_room(job->may_build, job->settings, &job->error))
        return false;
    return !job->settings->watch || fresh->kept_base ||
           overlays_follow(job->overlays, fresh, &job->error) || is_removal;
}

/* It looks for an equal overlay twice, since new manifests have a version only once they are read.
 */
void restack(restacking *job) {
    snapshot *fresh = change_parts(job);
    if (fresh && !(job->found = find_overlay(job, fresh)) && read_manifests(job, fresh) &&
        !(job->found = find_overlay(job, fresh)) && admit(job, fresh))
        job->built = fresh;
    else
        snapshot_destroy(fresh);
}
