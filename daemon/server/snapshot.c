#include "server/snapshot.h"

#include <math.h>
#include <stdlib.h>

typedef struct shared_manifest {
    atomic_size_t ref_count;
    manifest *manifest;
    cell_index cells;
} shared_manifest;

static void release_manifest(shared_manifest *shared) {
    if (!shared || --shared->ref_count > 0)
        return;
    cell_index_free(&shared->cells);
    manifest_destroy(shared->manifest);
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

snapshot *snapshot_copy(const snapshot *from) {
    snapshot *made = create(catalog_copy(from->catalog), from->watched);
    if (made)
        use_manifest(made, from->shared_manifest);
    return made;
}

void snapshot_destroy(snapshot *snapshot) {
    if (!snapshot)
        return;
    release_manifest(snapshot->shared_manifest);
    catalog_destroy(snapshot->catalog);
    free(snapshot);
}

static bool index_cells(const manifest *manifest, cell_index *index) {
    indexed_cell *cells = malloc((manifest_cell_count(manifest) + 1) * sizeof *cells);
    if (!cells)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < manifest_cell_count(manifest); i++) {
        const manifest_cell *cell = manifest_cell_at(manifest, i);
        if (cell->dimensions == 0)
            continue;
        cells[count].name = cell->name;
        for (unsigned axis = 0; axis < 3; axis++) {
            cells[count].box.min[axis] = axis < cell->dimensions ? cell->min[axis] : -INFINITY;
            cells[count].box.max[axis] = axis < cell->dimensions ? cell->max[axis] : INFINITY;
        }
        count++;
    }
    return cell_index_build(index, cells, count);
}

bool snapshot_load_manifests(snapshot *snapshot, const settings *settings, buffer *problems) {
    manifest *loaded = manifest_load((const char *const *)settings->manifests.items,
                                     settings->manifests.count, snapshot->catalog, problems);
    if (!loaded)
        return false;
    shared_manifest *shared = calloc(1, sizeof *shared);
    if (!shared || !index_cells(loaded, &shared->cells)) {
        free(shared);
        manifest_destroy(loaded);
        buffer_printf(problems, "out of memory\n");
        return false;
    }
    shared->manifest = loaded;
    use_manifest(snapshot, shared);
    return true;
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
