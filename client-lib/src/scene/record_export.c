/* Writes the record, and keeps the server's changes. */
#include "pool.h"

#include <stdlib.h>

enum { MAX_CHANGES_BYTES = 64 << 20, CHANGES_ROOM_BYTES = 64 << 10 };

static wire_reference reference_to(const instance *target) {
    if (!target || target->state == INSTANCE_BETWEEN || !instance_is_shared(target))
        return (wire_reference){0};
    if (target->root)
        return (wire_reference){.shared_id = target->root->shared_id, .id = instance_id(target)};
    return (wire_reference){.cell = target->cell->name, .id = instance_id(target)};
}

static void put_name(buffer *out, assetd_value_kind kind, const char *name) {
    wire_put_value(out, &(wire_value){.value = {.kind = kind, .field = name}});
}

/* A field that cannot be named to another process is left out, and so gets the prefab's value. */
static void put_field(assetd_scene *scene, buffer *out, const component *component,
                      const assetd_field *field) {
    wire_value written = {0};
    assetd_value *value = &written.value;
    if (!field_load(field, component->self, value))
        return;
    value->field = field->name;
    if (value->kind == ASSETD_VALUE_OBJECT) {
        assetd_object referred;
        memcpy(&referred, (const char *)component->self + field->offset, sizeof referred);
        written.reference = reference_to(scene_instance(scene, referred));
    } else if (value->kind == ASSETD_VALUE_ASSET) {
        value->text =
            value->asset.id == 0
                ? ""
                : scene_asset_path(scene, instance_blueprint(component->owner), value->asset);
    }
    if (value->text)
        wire_put_value(out, &written);
}

static void put_spawn(assetd_scene *scene, buffer *out, const instance *root, const void *arguments,
                      uint32_t argument_bytes) {
    wire_spawn spawn = {.shared_id = root->shared_id,
                        .kind = root->kind,
                        .disabled = root->off,
                        .prefab = root->pool->name,
                        .cell = root->cell ? root->cell->name : "",
                        .parent = reference_to(root->parent),
                        .arguments = arguments,
                        .argument_bytes = argument_bytes};
    memcpy(spawn.at, root->at, sizeof spawn.at);
    size_t begun = wire_begin_spawn(out, &spawn);
    for (const instance *member = root; member; member = member->next_member) {
        if (member->state == INSTANCE_IDLE)
            continue;
        if (member != root)
            put_name(out, VALUE_NODE, instance_id(member));
        for (const component *component = member->components; component;
             component = component->next) {
            if (component->type->field_count > 0)
                put_name(out, ASSETD_VALUE_COMPONENT, component->type->name);
            for (size_t i = 0; i < component->type->field_count; i++)
                put_field(scene, out, component, &component->type->fields[i]);
        }
    }
    wire_end_entry(out, begun);
    for (const instance *member = root; member; member = member->next_member)
        if (member->state == INSTANCE_IDLE)
            wire_put_despawn(out, root->shared_id, instance_id(member), ASSETD_DESPAWN_ASKED);
}

/* Changes */

void record_check_changes(scene_record *record) {
    bool failed = record->changes.failed || record->arguments.failed;
    if (!failed && record->changes.size_bytes + record->arguments.size_bytes <= MAX_CHANGES_BYTES)
        return;
    record->keeps_changes = false;
    record->loss = failed ? ASSETD_NO_MEMORY : ASSETD_LIMIT;
    buffer_free(&record->changes);
    buffer_free(&record->arguments);
}

void record_note_arguments(assetd_scene *scene, uint64_t shared_id, const void *arguments,
                           size_t size_bytes) {
    buffer *kept = &scene->record.arguments;
    wire_put_number(kept, shared_id, 8);
    wire_put_number(kept, size_bytes, 4);
    buffer_add(kept, arguments, size_bytes);
    record_check_changes(&scene->record);
}

/* Spawns are written late, with the fields that their hooks and their spawner gave them. */
static void write_new_spawns(assetd_scene *scene) {
    scene_record *record = &scene->record;
    const unsigned char *kept = (const unsigned char *)record->arguments.data;
    wire_reader reader = {kept, kept + record->arguments.size_bytes, false};
    uint64_t with_arguments = wire_take_number(&reader, 8);
    for (list *at = record_spawned_after(record, record->sent_id); at != &record->spawned;
         at = at->next) {
        const instance *root = CONTAINER_OF(at, instance, in_scene);
        uint32_t size_bytes = 0;
        const void *arguments = NULL;
        if (with_arguments == root->shared_id) {
            size_bytes = (uint32_t)wire_take_number(&reader, 4);
            arguments = wire_take_bytes(&reader, size_bytes);
            with_arguments = wire_take_number(&reader, 8);
        }
        put_spawn(scene, &record->changes, root, arguments, size_bytes);
    }
    record->sent_id = record->last_id;
    buffer_clear(&record->arguments);
}

void record_note_despawn(assetd_scene *scene, instance *top) {
    scene_record *record = &scene->record;
    for (const instance *at = top; at; at = instance_next(top, at)) {
        const instance *root = at->root;
        if (!root || !root->shared_id || (at != root && at != top) ||
            at->reason == ASSETD_DESPAWN_RESET ||
            (at->replica && replica_outlives_object(scene, at->replica)))
            continue;
        if (root->shared_id > record->sent_id)
            write_new_spawns(scene);
        wire_put_despawn(&record->changes, root->shared_id, instance_id(at), at->reason);
    }
    record_check_changes(record);
}

static bool make_room(buffer *kept) {
    return array_reserve(&kept->data, &kept->capacity_bytes, CHANGES_ROOM_BYTES, 1);
}

static bool start_keeping_changes(scene_record *record) {
    if (!make_room(&record->changes) || !make_room(&record->arguments))
        return false;
    record->keeps_changes = true;
    record->loss = ASSETD_OK;
    record->sent_id = record->last_id;
    /* A client from before a loss sees a gap. */
    record->number++;
    return true;
}

/* The whole record */

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that the same record gives the same bytes. */
static void put_destroyed(buffer *out, const scene_cell *cell) {
    size_t count = cell->destroyed.count, cursor = 0;
    const char **ids = count > 0 ? malloc(count * sizeof *ids) : NULL;
    if (!ids) {
        out->failed |= count > 0;
        return;
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = table_next(&cell->destroyed, &cursor);
    qsort(ids, count, sizeof *ids, compare_texts);
    for (size_t i = 0; i < count; i++)
        wire_put_destroyed(out, cell->name, ids[i]);
    free(ids);
}

static void put_replica(assetd_scene *scene, buffer *out, const replica *replica) {
    if (replica->ended)
        return;
    if (replica->object && !replica->activation) {
        put_spawn(scene, out, replica->object, NULL, 0);
    } else {
        buffer_add(out, replica->bytes.at, (size_t)(replica->bytes.end - replica->bytes.at));
        buffer_add(out, replica->gone.data, replica->gone.size_bytes);
    }
}

static void put_everything(assetd_scene *scene, buffer *out) {
    LIST_EACH (at, &scene->known_cells)
        put_destroyed(out, CONTAINER_OF(at, scene_cell, known));
    LIST_EACH (at, &scene->record.replicas)
        put_replica(scene, out, CONTAINER_OF(at, replica, in_record));
    LIST_EACH (at, &scene->record.spawned)
        put_spawn(scene, out, CONTAINER_OF(at, instance, in_scene), NULL, 0);
}

/* Brings the changes up to date, for a join or to send them. */
static assetd_status prepare_changes(assetd_scene *scene, assetd_record_kind kind) {
    scene_record *record = &scene->record;
    if (scene->options.role == ASSETD_ROLE_CLIENT)
        return scene_fail(scene, ASSETD_DENIED, "a client exports only ASSETD_RECORD_SAVE");
    if (record->keeps_changes) {
        write_new_spawns(scene);
        record_check_changes(record);
    }
    if (record->keeps_changes)
        return ASSETD_OK;
    if (kind == ASSETD_RECORD_JOIN)
        return start_keeping_changes(record) ? ASSETD_OK : scene_no_memory(scene);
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
        put_everything(scene, out);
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
