#include "src/scene/state/cell.h"

#include <stdlib.h>

scene_cell *scene_cell_create(const char *name) {
    size_t name_bytes = strlen(name) + 1;
    scene_cell *cell = calloc(1, sizeof *cell + name_bytes);
    if (!cell)
        return NULL;
    memcpy(cell->name, name, name_bytes);
    list_init(&cell->roots);
    list_init(&cell->states);
    list_init(&cell->departed);
    list_init(&cell->replicas);
    list_init(&cell->waiting);
    group_init(&cell->group, cell);
    return cell;
}

void scene_cell_destroy(assetd_scene *scene, scene_cell *cell) {
    if (!cell)
        return;
    list_remove(&cell->known);
    group_free(&cell->group);
    scene_cell_free_mapped(cell);
    scene_cell_forget_states(scene, cell);
    for (list *page; (page = list_take(&cell->departed));)
        free(page);
    resolver_close(&cell->check.resolver);
    free(cell->failure_text);
    free(cell);
}

static bool has_name(const void *cell, const void *name) {
    return strcmp(((const scene_cell *)cell)->name, name) == 0;
}

scene_cell *scene_cell_named(const assetd_scene *scene, const char *name) {
    return table_find(&scene->cells_by_name, hash_text(name), has_name, name);
}

scene_cell *scene_cell_ensure(assetd_scene *scene, const char *name) {
    scene_cell *cell = scene_cell_named(scene, name);
    if (cell)
        return cell;
    cell = scene_cell_create(name);
    if (!cell || !table_add(&scene->cells_by_name, hash_text(name), cell)) {
        free(cell);
        return NULL;
    }
    list_append(&scene->known_cells, &cell->known);
    return cell;
}

void scene_cell_tidy(assetd_scene *scene, scene_cell *cell) {
    if (cell->state != SCENE_CELL_ABSENT || cell->failure != ASSETD_OK || cell->state_count > 0 ||
        !list_empty(&cell->replicas))
        return;
    table_remove(&scene->cells_by_name, hash_text(cell->name), cell);
    scene_cell_destroy(scene, cell);
}

scene_cell *scene_cell_with_lease(const assetd_scene *scene, assetd_asset lease) {
    return table_find(&scene->cells_by_lease, hash_number(lease.id), NULL, NULL);
}

scene_cell *scene_cell_present(const assetd_scene *scene, assetd_asset lease) {
    scene_cell *cell = scene_cell_with_lease(scene, lease);
    return cell && cell->state == SCENE_CELL_PRESENT ? cell : NULL;
}

bool scene_cell_is_open(const scene_cell *cell) {
    return cell->state == SCENE_CELL_PRESENT && cell->group.open;
}

bool scene_cell_is_active(const scene_cell *cell) {
    return cell->state == SCENE_CELL_PRESENT && !group_is_activating(&cell->group);
}

/* The area or volume of an open cell that holds the point, or 0. A border belongs to the cell that
 * starts there. */
static double size_around(const scene_cell *cell, const double at[3]) {
    const assetd_blueprint *bounds = &cell->mapped.resolver.blueprint;
    double size = scene_cell_is_open(cell) && bounds->dimensions > 0;
    for (uint32_t i = 0; i < bounds->dimensions; i++)
        size *=
            at[i] >= bounds->min[i] && at[i] < bounds->max[i] ? bounds->max[i] - bounds->min[i] : 0;
    return size;
}

scene_cell *scene_cell_at(const assetd_scene *scene, const double at[3], scene_cell *preferred) {
    if (preferred && size_around(preferred, at) > 0)
        return preferred;
    scene_cell *best = NULL;
    double best_size = 0;
    LIST_EACH (link, &scene->held_cells) {
        scene_cell *cell = CONTAINER_OF(link, scene_cell, link);
        double size = size_around(cell, at);
        if (size > 0 && (!best || size < best_size ||
                         (size == best_size && strcmp(cell->name, best->name) < 0))) {
            best = cell;
            best_size = size;
        }
    }
    return best;
}

void scene_cell_emit(assetd_scene *scene, const scene_cell *cell, assetd_scene_event_kind kind) {
    scene_emit(scene, (assetd_scene_event){.kind = kind, .cell = cell->lease, .name = cell->name});
}

const mapped_node *scene_cell_node(const scene_cell *cell, const char *id) {
    return cell ? table_find(&cell->mapped.nodes_by_id, hash_text(id), table_has_name, id) : NULL;
}

instance *scene_cell_object(const assetd_scene *scene, const mapped_node *node) {
    instance *object = node ? scene_live(scene, node->object) : NULL;
    return object && !object->root ? object : NULL;
}

instance *scene_cell_object_named(const assetd_scene *scene, const scene_cell *cell,
                                  const char *id) {
    return cell && !cell->discarding ? scene_cell_object(scene, scene_cell_node(cell, id)) : NULL;
}

void scene_cell_free_mapped(scene_cell *cell) {
    mapped_cell *mapped = &cell->mapped;
    resolver_close(&mapped->resolver);
    table_free(&mapped->nodes_by_id);
    free(mapped->nodes);
    free(mapped->pools);
    *mapped = (mapped_cell){0};
}

/* States */

static uint64_t state_hash(const wire_reference *name) {
    return hash_number((uintptr_t)name->cell) ^ hash_text(name->id);
}

/* Each cell has one copy of its name, so the pointer stands for the cell. */
static bool state_has_name(const void *item, const void *key) {
    const wire_reference *name = &((const mapped_state *)item)->name, *wanted = key;
    return name->cell == wanted->cell && strcmp(name->id, wanted->id) == 0;
}

mapped_state *scene_cell_find_state(const assetd_scene *scene, const scene_cell *cell,
                                    const char *id) {
    wire_reference name = {.cell = cell->name, .id = id};
    return cell->state_count > 0
               ? table_find(&scene->record.states, state_hash(&name), state_has_name, &name)
               : NULL;
}

bool scene_cell_read_state(const assetd_scene *scene, const scene_cell *cell, const char *id,
                           wire_entry *entry) {
    const mapped_state *state = scene_cell_find_state(scene, cell, id);
    wire_reader stored = state ? wire_read(state->entry, state->entry_bytes) : (wire_reader){0};
    return wire_take_entry(&stored, entry);
}

static mapped_state *ensure_state(assetd_scene *scene, scene_cell *cell, const char *id) {
    mapped_state *state = scene_cell_find_state(scene, cell, id);
    size_t id_bytes = strlen(id) + 1;
    if (state || !(state = malloc(sizeof *state + id_bytes)))
        return state;
    *state = (mapped_state){.name = {.cell = cell->name, .id = state->id}};
    memcpy(state->id, id, id_bytes);
    if (!table_add(&scene->record.states, state_hash(&state->name), state)) {
        free(state);
        return NULL;
    }
    list_append(&cell->states, &state->in_cell);
    cell->state_count++;
    return state;
}

bool scene_cell_store_state(assetd_scene *scene, scene_cell *cell, const char *id,
                            wire_reader entry) {
    mapped_state *state = ensure_state(scene, cell, id);
    size_t size_bytes = wire_left_bytes(&entry);
    unsigned char *bytes = state ? realloc(state->entry, size_bytes) : NULL;
    if (!bytes)
        return false;
    state->entry = memcpy(bytes, entry.at, size_bytes);
    state->entry_bytes = size_bytes;
    return true;
}

void mapped_state_drop_entry(mapped_state *state) {
    free(state->entry);
    state->entry = NULL;
    state->entry_bytes = 0;
}

mapped_state *scene_cell_note_destroyed(assetd_scene *scene, scene_cell *cell, const char *id) {
    mapped_state *state = ensure_state(scene, cell, id);
    if (state) {
        state->destroyed = true;
        mapped_state_drop_entry(state);
    }
    return state;
}

void scene_cell_forget_state(assetd_scene *scene, scene_cell *cell, mapped_state *state) {
    if (!state)
        return;
    list_remove(&state->in_cell);
    table_remove(&scene->record.states, state_hash(&state->name), state);
    free(state->entry);
    free(state);
    cell->state_count--;
}

void scene_cell_forget_states(assetd_scene *scene, scene_cell *cell) {
    LIST_EACH (at, &cell->states)
        scene_cell_forget_state(scene, cell, CONTAINER_OF(at, mapped_state, in_cell));
}
