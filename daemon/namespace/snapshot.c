#include "namespace/snapshot.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct shared_manifest {
    atomic_size_t ref_count;
    manifest *manifest;
    cell_index cells;
    struct shared_manifest *base; /* if the manifest is a layer */
} shared_manifest;

static void release_manifest(shared_manifest *shared) {
    if (!shared || --shared->ref_count > 0)
        return;
    cell_index_free(&shared->cells);
    manifest_destroy(shared->manifest);
    release_manifest(shared->base);
    free(shared);
}

static void use_manifest(snapshot *snapshot, shared_manifest *shared) {
    shared->ref_count++;
    release_manifest(snapshot->shared_manifest);
    snapshot->shared_manifest = shared;
    snapshot->manifest = shared->manifest;
    snapshot->cells = &shared->cells;
}

static snapshot *create(catalog *catalog, bool watched) {
    snapshot *made = catalog ? malloc(sizeof *made) : NULL;
    if (made)
        *made = (snapshot){.catalog = catalog, .watched = watched};
    else
        catalog_destroy(catalog);
    return made;
}

snapshot *snapshot_create(const settings *settings) {
    catalog_options options = settings_catalog_options(settings);
    return create(catalog_create(&options), settings->watch);
}

void snapshot_share_manifest(snapshot *snapshot, const struct snapshot *from) {
    use_manifest(snapshot, from->shared_manifest);
}

snapshot *snapshot_copy(const snapshot *base) {
    snapshot *made = create(catalog_copy(base->catalog), base->watched);
    if (made)
        snapshot_share_manifest(made, base);
    return made;
}

bool snapshot_add_part(snapshot *snapshot, const part *added) {
    if (!array_reserve(&snapshot->parts, &snapshot->part_capacity, snapshot->part_count + 1,
                       sizeof *added))
        return false;
    part *own = &snapshot->parts[snapshot->part_count++];
    *own = *added;
    origin_retain(own->kept_list);
    own->text = strdup(added->text);
    own->mounts = added->mounts ? catalog_copy(added->mounts) : NULL;
    if (!own->text)
        return false;
    if (own->kind == PART_VERSION)
        return (snapshot->kept_base = snapshot_copy(snapshot)) != NULL;
    return !added->mounts || (own->mounts && catalog_stack(snapshot->catalog, own->mounts,
                                                           own->kind == PART_MOUNT_BELOW));
}

snapshot *snapshot_stack(const snapshot *base, const snapshot *from, const stack_change *change) {
    snapshot *made = snapshot_copy(base);
    bool removes = change && change->kind != CHANGE_ADD;
    for (size_t i = 0; made && i < from->part_count; i++) {
        const part *each = &from->parts[i];
        if (removes && (each->id ? each->id == change->part.id : i == change->index)) {
            catalog_unmount(made->catalog, each->mount_id);
        } else if (!snapshot_add_part(made, each)) {
            snapshot_destroy(made);
            return NULL;
        }
    }
    return made;
}

static bool is_same_part(const part *a, const part *b) {
    return a->kind == b->kind && a->version == b->version && strcmp(a->text, b->text) == 0;
}

const part *snapshot_find_part(const snapshot *in, const part *like) {
    for (size_t i = 0; in && i < in->part_count; i++)
        if (is_same_part(&in->parts[i], like))
            return &in->parts[i];
    return NULL;
}

bool snapshot_begins_with(const snapshot *longer, const snapshot *start) {
    size_t same = 0;
    while (same < longer->part_count && same < start->part_count &&
           is_same_part(&longer->parts[same], &start->parts[same]))
        same++;
    return same == start->part_count;
}

bool snapshot_take_newer(snapshot *snapshot, const catalog *from) {
    for (size_t i = 0; i < snapshot->part_count; i++)
        if (snapshot->parts[i].mounts)
            catalog_take_newer(snapshot->parts[i].mounts, from);
    return catalog_take_newer(snapshot->catalog, from);
}

const char *snapshot_own_manifests(const snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->part_count; i++)
        if (snapshot->parts[i].kind == PART_MANIFESTS)
            return snapshot->parts[i].text;
    return NULL;
}

void snapshot_destroy(snapshot *snapshot) {
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->part_count; i++) {
        free((char *)snapshot->parts[i].text);
        catalog_destroy(snapshot->parts[i].mounts);
        origin_release(snapshot->parts[i].kept_list);
    }
    free(snapshot->parts);
    snapshot_destroy(snapshot->kept_base);
    release_manifest(snapshot->shared_manifest);
    catalog_destroy(snapshot->catalog);
    free(snapshot);
}

static bool index_cells(const manifest *manifest, cell_index *index) {
    indexed_cell *cells = malloc((manifest->cell_count + 1) * sizeof *cells);
    if (!cells)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < manifest->cell_count; i++) {
        const manifest_cell *cell = &manifest->cells[i];
        if (cell->dimensions == 0)
            continue;
        cells[count].name = cell->name;
        cells[count].layer = cell->layer;
        for (unsigned axis = 0; axis < 3; axis++) {
            cells[count].box.min[axis] = axis < cell->dimensions ? cell->min[axis] : -INFINITY;
            cells[count].box.max[axis] = axis < cell->dimensions ? cell->max[axis] : INFINITY;
        }
        count++;
    }
    return cell_index_build(index, cells, count);
}

static manifest *load(const snapshot *snapshot, const manifest *base, const settings *settings,
                      buffer *problems, bool *left_roots) {
    const char *own = snapshot_own_manifests(snapshot);
    char *lines = strdup(own ? own : "");
    buffer files = {0};
    for (size_t i = 0; i < settings->manifests.count; i++)
        buffer_add(&files, &settings->manifests.items[i], sizeof(char *));
    for (char *line, *rest = lines; (line = strsep(&rest, "\n"));)
        if (*line)
            buffer_add(&files, &line, sizeof(char *));
    roots roots = settings_client_roots(settings);
    manifest *loaded = NULL;
    if (!lines || files.failed)
        buffer_printf(problems, "out of memory\n");
    else
        loaded = manifest_load_within((const char *const *)(void *)files.data,
                                      files.size_bytes / sizeof(char *), settings->manifests.count,
                                      base, &roots, snapshot->catalog, problems, left_roots);
    buffer_free(&files);
    free(lines);
    return loaded;
}

static assetd_status load_on(snapshot *snapshot, shared_manifest *base, const settings *settings,
                             buffer *problems) {
    bool left_roots = false;
    manifest *loaded =
        load(snapshot, base ? base->manifest : NULL, settings, problems, &left_roots);
    if (!loaded)
        return left_roots ? ASSETD_DENIED : ASSETD_INVALID;
    shared_manifest *shared = calloc(1, sizeof *shared);
    if (!shared || !index_cells(loaded, &shared->cells)) {
        free(shared);
        manifest_destroy(loaded);
        buffer_printf(problems, "out of memory\n");
        return ASSETD_NO_MEMORY;
    }
    shared->manifest = loaded;
    if (base && loaded->base)
        (shared->base = base)->ref_count++;
    use_manifest(snapshot, shared);
    return ASSETD_OK;
}

assetd_status snapshot_load_manifests(snapshot *snapshot, const settings *settings,
                                      buffer *problems) {
    return load_on(snapshot, NULL, settings, problems);
}

assetd_status snapshot_settle_manifests(snapshot *fresh, const snapshot *from, bool must_read,
                                        const settings *settings, buffer *problems) {
    shared_manifest *base = snapshot_own_manifests(fresh) ? fresh->shared_manifest : NULL;
    const snapshot *last = snapshot_own_manifests(from) ? from : fresh;
    bool reads = (must_read && base) || manifest_is_stale(last->manifest, fresh->catalog);
    assetd_status status = reads ? load_on(fresh, base, settings, problems) : ASSETD_OK;
    if (reads)
        fresh->manifest_behind = status != ASSETD_OK;
    if (last == from && (!reads || status != ASSETD_OK))
        snapshot_share_manifest(fresh, from);
    return status;
}

static void run_destruction(task *task) {
    snapshot_destroy(CONTAINER_OF(task, snapshot, destruction));
}

void snapshot_publish(snapshot *snapshot, uint64_t generation, background *background) {
    snapshot->generation = generation;
    snapshot->background = background;
    snapshot->ref_count = 1;
    snapshot->destruction.run = run_destruction;
}

snapshot *snapshot_retain(snapshot *snapshot) {
    snapshot->ref_count++;
    return snapshot;
}

void snapshot_release(snapshot *snapshot) {
    if (snapshot && --snapshot->ref_count == 0)
        background_post(snapshot->background, TASK_CONTENT, &snapshot->destruction);
}
