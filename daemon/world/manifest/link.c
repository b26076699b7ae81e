/* Lays out each blueprint by arithmetic alone, so that prefabs which would multiply past the limits
 * are refused before anything is copied. Then turns each reference into a distance. */
#include "world/manifest/draft.h"

#include "protocol/blueprint.h"
#include "world/manifest/limits.h"

#include <string.h>

#define MAX_FLAT_BYTES ((uint64_t)MANIFEST_MAX_FLAT_MIB << 20)

static uint64_t text_bytes(const char *text) {
    return text ? strlen(text) + 1 : 0;
}

/* Rotation and scale do not count, so that a manifest from before they existed still fits. */
static uint64_t editor_bytes(const editor_data *editor) {
    if (!editor)
        return 0;
    return offsetof(blueprint_editor, rotation) + text_bytes(editor->name) +
           text_bytes(editor->class_name) + text_bytes(editor->layer) + text_bytes(editor->text) +
           editor->point_count * 2 * sizeof(double);
}

static void place_node(definition *owner, draft_node *node) {
    const definition *prefab = node->prefab;
    uint64_t count = prefab ? prefab->flat_count : 1;
    node->flat_index = owner->flat_count;
    owner->flat_count += count;
    owner->flat_bytes += (prefab ? prefab->flat_bytes : sizeof(blueprint_node)) +
                         count * text_bytes(node->id) + node->values.flat_bytes +
                         editor_bytes(node->editor);
    if (prefab && prefab->depth >= owner->depth)
        owner->depth = prefab->depth + 1;
}

static bool too_deep(draft *draft, const definition *definition) {
    return PROBLEM(draft->problems, &definition->place,
                   "prefabs nest deeper than the limit of %d here", MANIFEST_MAX_PREFAB_DEPTH);
}

static bool too_large(draft *draft, const definition *definition) {
    return PROBLEM(draft->problems, &definition->place,
                   "with every prefab copied into place, the manifests pass the limit of %d MiB",
                   MANIFEST_MAX_FLAT_MIB);
}

static bool within_limits(draft *draft, const definition *definition) {
    if (definition->manifest_node->kind == LEASE_PREFAB &&
        definition->depth >= MANIFEST_MAX_PREFAB_DEPTH)
        return too_deep(draft, definition);
    if (definition->flat_count > MANIFEST_MAX_NODES)
        return PROBLEM(
            draft->problems, &definition->place,
            "with all their children it has %llu objects, over the limit of %d; split it",
            (unsigned long long)definition->flat_count, MANIFEST_MAX_NODES);
    return definition->flat_bytes <= MAX_FLAT_BYTES || too_large(draft, definition);
}

static bool measure(draft *draft, definition *owner, unsigned level);

static bool measure_prefab_of(draft *draft, const draft_node *node, unsigned level) {
    const char *name = node->prefab->manifest_node->name;
    if (node->prefab == node->owner)
        return PROBLEM(draft->problems, &node->place, "prefab \"%s\" contains itself", name);
    if (node->prefab->state == LINK_OPEN)
        return PROBLEM(draft->problems, &node->place,
                       "prefab \"%s\" contains itself, through \"%s\"", name,
                       node->owner->manifest_node->name);
    if (level >= MANIFEST_MAX_PREFAB_DEPTH)
        return too_deep(draft, node->owner);
    return measure(draft, node->prefab, level + 1);
}

static bool measure(draft *draft, definition *owner, unsigned level) {
    if (owner->state != LINK_NEW)
        return owner->state == LINK_DONE;
    owner->state = LINK_OPEN;
    owner->flat_count = owner->manifest_node->kind == LEASE_PREFAB ? 1 : 0;
    owner->flat_bytes =
        sizeof(blueprint_node) + text_bytes(owner->manifest_node->name) + owner->values.flat_bytes;
    bool ok = true;
    for (size_t i = 0; i < owner->node_count; i++) {
        draft_node *node = &owner->nodes[i];
        if (!node->prefab || measure_prefab_of(draft, node, level))
            place_node(owner, node);
        else
            ok = false;
    }
    ok = ok && within_limits(draft, owner);
    owner->state = ok ? LINK_DONE : LINK_BROKEN;
    return ok;
}

static void report_dangling(draft *draft, const definition *scope, const char *id,
                            const place *place) {
    near_match match = {.wanted = id};
    for (size_t i = 0; i < scope->node_count && !problems_full(draft->problems); i++)
        near_match_offer(&match, scope->nodes[i].id);
    error complaint;
    error_set(&complaint, ASSETD_NOT_FOUND, "dangling reference: %s \"%s\" has no %s",
              manifest_node_kind_name(scope->manifest_node->kind), scope->manifest_node->name,
              scope->manifest_node->kind == LEASE_CELL ? "object" : "child");
    if (scope->document->is_map)
        match.best = NULL; /* any two numbers are near */
    problems_add_unknown(draft->problems, place, complaint.text, &match,
                         "point it at one that is there, or at none");
}

/* Follows "chief/axe" from one blueprint into the next, and gives the index in the first. */
static uint64_t find_target(draft *draft, const definition *scope, const char *id,
                            const place *place) {
    if (!*id && scope->manifest_node->kind == LEASE_PREFAB)
        return 0;
    for (uint64_t index = 0;;) {
        size_t part_bytes = strcspn(id, "/");
        const draft_node *node = draft_find_node(draft, scope, id, part_bytes);
        bool is_last = !id[part_bytes];
        if (!node || (!is_last && !node->prefab)) {
            if (!node || !draft->incomplete)
                report_dangling(draft, scope, id, place);
            return 0;
        }
        index += node->flat_index;
        if (is_last)
            return index;
        scope = node->prefab;
        id += part_bytes + 1;
    }
}

static void resolve(draft *draft, const definition *scope, value_list *values, uint64_t from_index,
                    const place *owner) {
    for (size_t i = 0; i < values->count; i++) {
        field_value *value = &values->items[i];
        if (value->kind != ASSETD_VALUE_OBJECT || !value->text)
            continue;
        const place *fields = *value->component
                                  ? PLACE_KEY(PLACE_KEY(owner, "components"), value->component)
                                  : PLACE_KEY(owner, "properties");
        uint64_t index = find_target(draft, scope, value->text, PLACE_KEY(fields, value->field));
        value->integer = (int64_t)(index - from_index);
    }
}

void draft_link(draft *draft) {
    const manifest *base = draft->manifest->base;
    uint64_t total_bytes = base ? base->flat_bytes : 0;
    for (definition *at = draft->first; at; at = at->next) {
        if (at->manifest_node->kind != LEASE_PREFAB && at->manifest_node->kind != LEASE_CELL)
            continue;
        if (measure(draft, at, 0) && total_bytes <= MAX_FLAT_BYTES) {
            total_bytes += at->flat_bytes;
            if (total_bytes > MAX_FLAT_BYTES)
                too_large(draft, at);
        }
        resolve(draft, at, &at->values, 0, &at->place);
        for (draft_node *node = at->nodes; node && node < at->nodes + at->node_count; node++)
            resolve(draft, at, &node->values, node->flat_index, &node->place);
    }
    draft->manifest->flat_bytes = total_bytes;
}
