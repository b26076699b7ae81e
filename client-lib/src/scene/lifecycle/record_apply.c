
#include "src/scene/lifecycle/lifecycle.h"

#include <inttypes.h>
#include <stdlib.h>

/* About half a millisecond of work. */
enum { MAX_BYTES_AT_ONCE = 128 << 10 };

typedef struct packet {
    list link;
    bool is_change;
    wire_reader left;
    unsigned char bytes[];
} packet;

static void reset(assetd_scene *scene) {
    scene_record *record = &scene->record;
    changes_note_reset(scene);
    references_clear(scene);
    LIST_EACH (at, &scene->known_cells) {
        scene_cell *cell = CONTAINER_OF(at, scene_cell, known);
        streaming_restart(scene, cell);
        scene_cell_forget_states(scene, cell);
    }
    scene_enter(scene);
    LIST_EACH (at, &record->replicas) {
        replica *ending = CONTAINER_OF(at, replica, in_record);
        if (ending->object)
            life_doom(scene, ending->object, ASSETD_DESPAWN_RESET);
        else
            replica_free(scene, ending);
    }
    LIST_EACH (at, &record->spawned)
        life_doom(scene, CONTAINER_OF(at, instance, in_scene), ASSETD_DESPAWN_RESET);
    scene_leave(scene);
    LIST_EACH (at, &scene->known_cells)
        scene_cell_tidy(scene, CONTAINER_OF(at, scene_cell, known));
}

assetd_status assetd_record_reset(assetd_scene *scene) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    record_drop_inbox(&scene->record);
    reset(scene);
    /* A client that resets has left its match. */
    if (scene->options.role == ASSETD_ROLE_CLIENT)
        scene->record.number = 0;
    return ASSETD_OK;
}

static bool apply_destroyed(assetd_scene *scene, const wire_reference *target) {
    scene_cell *cell = scene_cell_ensure(scene, target->cell);
    mapped_state *state = cell ? scene_cell_note_destroyed(scene, cell, target->id) : NULL;
    if (!state)
        return false;
    instance *object = scene_cell_object_named(scene, cell, target->id);
    if (object)
        arrival_end(scene, object, ASSETD_DESPAWN_ASKED);
    return true;
}

/* An object that its cell's activation has yet to fill gets the stored state then. */
static instance *filled_object(const assetd_scene *scene, const scene_cell *cell, const char *id) {
    instance *object = scene_cell_object_named(scene, cell, id);
    const object_group *group = &cell->group;
    return object && (cell->mapped.filled || group->stage > ACTIVATION_FILL_MAPPED ||
                      (group->stage == ACTIVATION_FILL_MAPPED && object->node < group->index))
               ? object
               : NULL;
}

static bool apply_state(assetd_scene *scene, const wire_entry *entry) {
    scene_cell *cell = scene_cell_ensure(scene, entry->target.cell);
    if (!cell || !scene_cell_store_state(scene, cell, entry->target.id, entry->whole))
        return false;
    if (wire_take_origin(entry->values).first)
        scene_cell_find_state(scene, cell, entry->target.id)->destroyed = false;
    instance *object = filled_object(scene, cell, entry->target.id);
    if (object) {
        state_read(scene, object, entry->values, READ_SYNCED);
        life_switch_tree(scene, object);
    }
    return true;
}

static bool apply_mapped_fields(assetd_scene *scene, const wire_entry *entry, buffer *merged) {
    const char *id = entry->target.id;
    scene_cell *cell = scene_cell_ensure(scene, entry->target.cell);
    wire_entry old;
    if (cell && scene_cell_read_state(scene, cell, id, &old) &&
        !wire_take_origin(old.values).first) {
        state_merge(merged, &old, entry->values);
    } else {
        size_t begun = wire_begin_state(merged, entry->target.cell, id);
        buffer_add(merged, entry->values.at, wire_left_bytes(&entry->values));
        wire_end_entry(merged, begun);
    }
    if (!cell || merged->failed ||
        !scene_cell_store_state(scene, cell, id, wire_read(merged->data, merged->size_bytes)))
        return false;
    instance *object = filled_object(scene, cell, id);
    if (object)
        state_read(scene, object, entry->values, READ_FIELDS);
    return true;
}

/* The stored entry takes the fields too, for when the object leaves or has not come yet. */
static bool apply_fields(assetd_scene *scene, const wire_entry *entry) {
    buffer *merged = &scene->record.scratch;
    buffer_clear(merged);
    if (entry->target.cell)
        return apply_mapped_fields(scene, entry, merged);
    replica *target = replica_with_id(&scene->record, entry->target.shared_id);
    if (!target || target->ended)
        return true;
    wire_entry old;
    wire_reader gone = replica_read(target, &old);
    state_merge(merged, &old, entry->values);
    if (!buffer_add(merged, gone.at, wire_left_bytes(&gone)) ||
        !replica_store(scene, target, wire_read(merged->data, merged->size_bytes)))
        return false;
    if (target->filled)
        state_read(scene, target->object, entry->values, READ_FIELDS);
    return true;
}

static bool apply_entry(assetd_scene *scene, const wire_entry *entry, bool is_change) {
    switch (entry->kind) {
    case WIRE_DESTROYED:
        return apply_destroyed(scene, &entry->target);
    case WIRE_STATE:
        return apply_state(scene, entry);
    case WIRE_FIELDS:
        return apply_fields(scene, entry);
    case WIRE_SPAWN:
        return arrival_apply_spawn(scene, entry, is_change);
    case WIRE_DESPAWN:
        return arrival_apply_despawn(scene, entry);
    default:
        reset(scene);
        return true;
    }
}

/* Moves `left` past what it has applied. `budget` may be NULL. */
static bool apply_entries(assetd_scene *scene, wire_reader *left, bool is_change,
                          frame_budget *budget) {
    wire_reader rest = *left;
    for (wire_entry entry;
         wire_take_entry(&rest, &entry) && (!budget || frame_budget_grant(budget)); *left = rest) {
        if (!apply_entry(scene, &entry, is_change))
            return false;
        if (entry.kind != WIRE_RESET)
            changes_note_entries(scene, entry.whole);
    }
    arrival_place_all(scene);
    return true;
}

bool record_apply_inbox(assetd_scene *scene, bool within_budget) {
    LIST_EACH (at, &scene->record.inbox) {
        packet *first = CONTAINER_OF(at, packet, link);
        if (!apply_entries(scene, &first->left, first->is_change,
                           within_budget ? &scene->activating : NULL))
            return false;
        if (wire_left_bytes(&first->left) > 0)
            break;
        list_remove(at);
        free(first);
    }
    return true;
}

void record_drop_inbox(scene_record *record) {
    for (list *at; (at = list_take(&record->inbox));)
        free(CONTAINER_OF(at, packet, link));
}

static bool apply_or_queue(assetd_scene *scene, wire_reader *left, bool is_change) {
    size_t size_bytes = wire_left_bytes(left);
    if (size_bytes == 0 || (size_bytes <= MAX_BYTES_AT_ONCE && list_empty(&scene->record.inbox)))
        return apply_entries(scene, left, is_change, NULL);
    packet *queued = malloc(sizeof *queued + size_bytes);
    if (!queued)
        return false;
    queued->is_change = is_change;
    queued->left = wire_read(memcpy(queued->bytes, left->at, size_bytes), size_bytes);
    list_append(&scene->record.inbox, &queued->link);
    return true;
}

/* No activation will ever look at the share of a cell that the manifest has lost. */
static void report_lost_cells(assetd_scene *scene, wire_reader entries) {
    table seen = {0};
    const char *last = "";
    for (wire_entry entry; wire_take_entry(&entries, &entry);) {
        const char *name = entry.kind == WIRE_SPAWN ? entry.spawn.cell : entry.target.cell;
        size_t count = seen.count;
        if (!name || !*name || strcmp(name, last) == 0 || !text_set_add(&seen, last = name) ||
            seen.count == count)
            continue;
        const scene_cell *cell = scene_cell_named(scene, name);
        assetd_status status =
            cell && cell->lease.id != 0 ? ASSETD_OK : assetd_find_cell(scene->client, name);
        if (status != ASSETD_OK && status != ASSETD_NOT_FOUND && status != ASSETD_INVALID)
            break;
        if (status == ASSETD_OK)
            continue;
        error error;
        error_set(&error, ASSETD_NOT_FOUND,
                  "the saved game has cell \"%s\", and the manifest does not; was it renamed?",
                  name);
        scene_emit_problem(scene, name, &error);
    }
    table_free_with(&seen, free);
}

static void report_lost_calls(assetd_scene *scene, wire_reader entries) {
    for (wire_entry entry; wire_take_entry(&entries, &entry);) {
        wire_origin origin = wire_take_origin(entry.values);
        if (!origin.deferred)
            continue;
        error error;
        error_set(&error, ASSETD_NOT_FOUND,
                  "it had a deferred call, which a saved game cannot hold; defer it again when "
                  "`restored` is set");
        record_report(scene, entry.kind == WIRE_SPAWN ? &origin.name : &entry.target, &entry.spawn,
                      &error);
    }
}

static bool apply_whole(assetd_scene *scene, const wire_header *header, wire_reader entries) {
    scene_record *record = &scene->record;
    record_drop_inbox(record);
    reset(scene);
    wire_reader left = entries;
    bool applied = apply_or_queue(scene, &left, false);
    if (!scene_is_server(scene)) {
        record->number = applied ? header->number : 0;
        record->covered_bytes = header->covered_bytes;
    }
    if (applied && header->kind == ASSETD_RECORD_SAVE && scene->options.on_event) {
        report_lost_cells(scene, entries);
        report_lost_calls(scene, entries);
    }
    return applied;
}

/* `covered_bytes` counts what has been applied, so that a call that ran out of memory can go on. */
static bool apply_changes(assetd_scene *scene, wire_reader entries) {
    scene_record *record = &scene->record;
    wire_reader left = entries;
    for (wire_entry covered; (size_t)(left.at - entries.at) < record->covered_bytes &&
                             wire_take_entry(&left, &covered);)
        continue;
    bool applied = apply_or_queue(scene, &left, true);
    record->covered_bytes = applied ? 0 : (uint32_t)(left.at - entries.at);
    record->number += applied;
    return applied;
}

static assetd_status check_order(assetd_scene *scene, uint64_t number) {
    uint64_t expected = scene->record.number;
    if (scene->options.role != ASSETD_ROLE_CLIENT)
        return scene_fail(scene, ASSETD_DENIED, "only a scene in the client role applies changes");
    if (expected == 0)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a gap: apply the server's ASSETD_RECORD_JOIN before its changes");
    if (number < expected)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a repeat: changes %" PRIu64 " have been applied already", number);
    if (number > expected)
        return scene_fail(scene, ASSETD_OUT_OF_ORDER,
                          "a gap: these are changes %" PRIu64 ", and %" PRIu64
                          " are next; apply those, or join again",
                          number, expected);
    return ASSETD_OK;
}

assetd_status assetd_record_apply(assetd_scene *scene, const void *bytes, size_t size) {
    assetd_status status = scene_check_outside_hooks(scene, __func__);
    if (status != ASSETD_OK)
        return status;
    if (!bytes)
        return scene_fail(scene, ASSETD_INVALID, "%s: `bytes` is NULL", __func__);
    wire_header header;
    wire_reader entries;
    error error;
    if (!wire_open(bytes, size, &header, &entries, &error))
        return scene_fail(scene, error.status, "%s", error.text);
    bool whole = header.kind != ASSETD_RECORD_CHANGES;
    if (!whole && (status = check_order(scene, header.number)) != ASSETD_OK)
        return status;
    /* First, since a hook may spawn while the old objects go. */
    scene_record *record = &scene->record;
    record->last_id = MAX(record->last_id, header.last_id);
    if (whole ? apply_whole(scene, &header, entries) : apply_changes(scene, entries))
        return ASSETD_OK;
    return scene_fail(scene, ASSETD_NO_MEMORY, "out of memory; apply the same bytes again");
}
