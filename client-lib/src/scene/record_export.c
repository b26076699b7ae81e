/* Writes a saved game, a join, or the server's changes. */
#include "src/scene/lifecycle/lifecycle.h"

#include <stdlib.h>

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that the same record gives the same bytes. */
static void put_destroyed(buffer *out, const scene_cell *cell) {
    const char **ids = NULL;
    size_t count = 0, capacity = 0;
    LIST_EACH (at, &cell->states) {
        const mapped_state *state = CONTAINER_OF(at, mapped_state, in_cell);
        if (state->destroyed && array_reserve(&ids, &capacity, count + 1, sizeof *ids))
            ids[count++] = state->id;
        else
            out->failed |= state->destroyed;
    }
    if (ids)
        qsort(ids, count, sizeof *ids, compare_texts);
    for (size_t i = 0; i < count; i++)
        wire_put_destroyed(out, cell->name, ids[i]);
    free(ids);
}

static void put_cell(assetd_scene *scene, buffer *out, const scene_cell *cell, uint64_t skip) {
    bool in_play = scene_is_server(scene) && cell->mapped.filled && !cell->discarding;
    put_destroyed(out, cell);
    LIST_EACH (at, &cell->states) {
        const mapped_state *state = CONTAINER_OF(at, mapped_state, in_cell);
        if (state->entry && !(in_play && scene_cell_object_named(scene, cell, state->id)))
            state_copy(scene, out, wire_read(state->entry, state->entry_bytes), skip);
    }
    for (uint32_t i = 0; in_play && i < cell->mapped.resolver.blueprint.node_count; i++) {
        instance *object = scene_cell_object(scene, &cell->mapped.nodes[i]);
        if (object)
            state_write_mapped(scene, out, object, skip);
    }
}

static void put_replica(assetd_scene *scene, buffer *out, const replica *replica, uint64_t skip) {
    if (replica->ended)
        return;
    if (replica->filled && !replica->misplaced)
        state_write_spawn(scene, out, replica->object, skip, false);
    else
        state_copy(scene, out, wire_read(replica->entries.data, replica->entries.size_bytes), skip);
}

static void put_everything(assetd_scene *scene, buffer *out, uint64_t skip) {
    LIST_EACH (at, &scene->known_cells)
        put_cell(scene, out, CONTAINER_OF(at, scene_cell, known), skip);
    LIST_EACH (at, &scene->record.replicas)
        put_replica(scene, out, CONTAINER_OF(at, replica, in_record), skip);
    LIST_EACH (at, &scene->record.spawned)
        state_write_spawn(scene, out, CONTAINER_OF(at, instance, in_scene), skip, false);
}

/* Brings the changes up to date, for a join or to send them. */
static assetd_status prepare_changes(assetd_scene *scene, assetd_record_kind kind) {
    scene_record *record = &scene->record;
    if (scene->options.role == ASSETD_ROLE_CLIENT)
        return scene_fail(scene, ASSETD_DENIED, "a client exports only ASSETD_RECORD_SAVE");
    changes_collect(scene);
    if (record->keeps_changes)
        return ASSETD_OK;
    if (kind == ASSETD_RECORD_JOIN)
        return changes_start(scene) ? ASSETD_OK : scene_no_memory(scene);
    if (record->loss == ASSETD_OK)
        return scene_fail(scene, ASSETD_INVALID,
                          "changes are kept from the first export of ASSETD_RECORD_JOIN");
    return scene_fail(scene, record->loss,
                      "the changes were lost, since %s; send each client ASSETD_RECORD_JOIN",
                      record->loss == ASSETD_LIMIT ? "64 MiB piled up" : "memory ran out");
}

assetd_status assetd_record_export(assetd_scene *scene, assetd_record_kind kind, const void **bytes,
                                   size_t *size) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    if (!bytes || !size || (unsigned)kind > ASSETD_RECORD_CHANGES)
        return scene_fail(scene, ASSETD_INVALID, "%s needs a known kind, `bytes` and `size`",
                          __func__);
    *bytes = NULL;
    *size = 0;
    /* Also for changes: a client would make objects from half of a loaded game. */
    if (!record_apply_inbox(scene, false))
        return scene_no_memory(scene);
    if (kind != ASSETD_RECORD_SAVE && (status = prepare_changes(scene, kind)) != ASSETD_OK)
        return status;
    scene_record *record = &scene->record;
    buffer *out = &record->exported;
    wire_header header = {.kind = kind, .last_id = record->last_id};
    header.number = kind == ASSETD_RECORD_SAVE ? 0 : record->number;
    header.covered_bytes = kind == ASSETD_RECORD_JOIN ? (uint32_t)record->changes.size_bytes : 0;
    buffer_clear(out);
    wire_put_header(out, &header);
    if (kind == ASSETD_RECORD_CHANGES)
        buffer_add(out, record->changes.data, record->changes.size_bytes);
    else
        put_everything(scene, out,
                       kind == ASSETD_RECORD_SAVE ? ASSETD_FIELD_NOT_SAVED
                                                  : ASSETD_FIELD_SERVER_ONLY);
    wire_seal(out);
    if (out->failed)
        return scene_no_memory(scene);
    if (out->size_bytes > WIRE_MAX_BYTES)
        return scene_fail(scene, ASSETD_LIMIT, "the record has %zu bytes, and the limit is %d",
                          out->size_bytes, WIRE_MAX_BYTES);
    if (kind == ASSETD_RECORD_CHANGES) {
        buffer_clear(&record->changes);
        record->number++;
    }
    *bytes = out->data;
    *size = out->size_bytes;
    return ASSETD_OK;
}
