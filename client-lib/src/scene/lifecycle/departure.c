#include "src/scene/lifecycle/lifecycle.h"

static bool has_references(const component_type *type) {
    return type->has_references;
}

static bool will_return(const assetd_scene *scene, const instance *object) {
    return instance_is_shared(object) &&
           (object->kind == ASSETD_SPAWN_MAPPED || !scene_forgets(scene));
}

static bool link_fields(assetd_scene *scene, const component *own, void *user) {
    (void)user;
    FIELD_EACH (field, own->type)
        if (field->kind == ASSETD_FIELD_OBJECT && own->owner->state == INSTANCE_LIVE &&
            !reference_follow_departure(scene, own->owner, component_place(own, field)))
            return false;
    return true;
}

static bool give_replica(assetd_scene *scene, instance *root) {
    changes_introduce(scene, root);
    replica *made = replica_create(scene, root->shared_id, &(wire_reference){.id = ""});
    if (!made)
        return false;
    spawned_forget(&scene->record, root);
    replica_attach(made, root);
    made->filled = true;
    return true;
}

/* A mapped object will be as its map has it, and in its home. A spawned object just ends. */
static bool forget(assetd_scene *scene, instance *object) {
    wire_reference name = name_of(object);
    scene_cell *home = name.cell ? scene_cell_named(scene, name.cell) : NULL;
    if (!home)
        return true;
    buffer *out = &scene->record.scratch;
    buffer_clear(out);
    size_t begun = wire_begin_state(out, name.cell, name.id);
    wire_put_origin(out, &(wire_origin){.first = true});
    wire_end_entry(out, begun);
    if (out->failed)
        return false;
    if (object->has_state || object->root)
        changes_note_entries(scene, wire_read(out->data, out->size_bytes));
    object->dirty = false;
    scene_cell_forget_state(scene, home, scene_cell_find_state(scene, home, name.id));
    scene_cell_tidy(scene, home);
    return true;
}

/* The clients get the same bytes, so all agree on what has left. */
static bool store(assetd_scene *scene, instance *object) {
    buffer *out = &scene->record.scratch;
    buffer_clear(out);
    if (object->root)
        state_write_spawn(scene, out, object, ASSETD_FIELD_NOT_SAVED, false);
    else if (!state_write_mapped(scene, out, object, ASSETD_FIELD_NOT_SAVED))
        return !out->failed && forget(scene, object);
    wire_reader entries = wire_read(out->data, out->size_bytes);
    if (out->failed ||
        !(object->root ? (object->replica || give_replica(scene, object)) &&
                             replica_store(scene, object->replica, entries)
                       : scene_cell_store_state(scene, object->cell, instance_id(object), entries)))
        return false;
    changes_note_entries(scene, entries);
    return true;
}

static bool depart(assetd_scene *scene, scene_cell *cell, instance *top) {
    for (instance *at = top; at && scene_is_server(scene) && !cell->discarding;
         at = instance_next(top, at))
        if ((!at->root || at->root == at) && instance_is_shared(at) && instance_is_filled(at) &&
            !(scene_forgets(scene) ? forget : store)(scene, at))
            return false;
    for (const instance *at = top; at && scene->has_references; at = instance_next(top, at))
        if (will_return(scene, at) && !references_note_departure(scene, at, &cell->departed))
            return false;
    cell->reference_sweep = (component_sweep){0};
    for (const instance *at = top; at && scene->links.count > 0; at = instance_next(top, at))
        references_forget(scene, at);
    life_end(scene, top, cell->discarding ? ASSETD_DESPAWN_RESET : ASSETD_DESPAWN_CELL_UNLOADED);
    return true;
}

static bool borrows(const component_type *type) {
    return type->has_assets || type->borrows_texts;
}

/* The new handle is to the same bytes. Returns false until it is ready. */
static bool stop_borrowing(assetd_scene *scene, const scene_cell *cell, const component *own,
                           const assetd_field *field) {
    const client_view *lease = scene_view(scene, cell->lease);
    assetd_value value;
    error error;
    field_load(field, own->self, &value);
    if (field->kind == ASSETD_FIELD_TEXT)
        return (uintptr_t)value.text - (uintptr_t)lease->data >= lease->size_bytes ||
               ((value.text = texts_keep(&scene->texts, value.text)) &&
                field_store(field, &value, own->self, &error));
    const client_view *view = scene_view(scene, value.asset);
    if (!view || view == lease || view->parent != lease->parent)
        return true;
    const char *name = asset_name(scene, own->owner, value.asset);
    if (!name || !asset_named(scene, own, field, name, &value.asset, &error))
        return name && error.status != ASSETD_NO_MEMORY;
    return assetd_view(scene->client, value.asset, NULL, NULL) != ASSETD_PENDING &&
           field_store(field, &value, own->self, &error);
}

static bool return_borrowed(assetd_scene *scene, const component *own, void *user) {
    const scene_cell *cell = user;
    if (own->owner->state != INSTANCE_LIVE)
        return true;
    FIELD_EACH (field, own->type)
        if ((field->kind == ASSETD_FIELD_ASSET || field_borrows_text(field)) &&
            !stop_borrowing(scene, cell, own, field))
            return false;
    return true;
}

bool departure_of_tree(assetd_scene *scene, instance *top) {
    return depart(scene, scene->limbo, top);
}

bool departure_advance(assetd_scene *scene, scene_cell *cell) {
    while (!list_empty(&cell->roots))
        if (!frame_budget_grant(&scene->tearing_down) ||
            !depart(scene, cell, CONTAINER_OF(cell->roots.next, instance, sibling)))
            return false;
    if (!list_empty(&cell->departed) &&
        !scene_sweep(scene, &cell->reference_sweep, has_references, link_fields, NULL))
        return false;
    while (!list_empty(&cell->departed)) {
        if (!frame_budget_grant(&scene->tearing_down))
            return false;
        references_forget_departures(scene, &cell->departed);
    }
    return !cell->mapped.nodes ||
           scene_sweep(scene, &cell->borrower_sweep, borrows, return_borrowed, cell);
}
