/* Writes each prefab and cell as a blueprint (protocol/blueprint.h): the header, then texts and
 * numbers, then nodes, values, keys and pools. The bytes depend only on what was authored. */
#include "world/manifest/draft.h"

#include "base/array.h"
#include "protocol/blueprint.h"
#include "world/manifest/intern.h"

#include <stdlib.h>
#include <string.h>

typedef struct compiler {
    const definition *definition;
    intern_pool data, values, keys;
    buffer nodes, pools;
    buffer run, id; /* of the node being written */
    bool failed;
} compiler;

static void add_to_run(compiler *compiler, const field_value *value) {
    blueprint_key key;
    key.component_at = intern_text(&compiler->data, value->component);
    key.field_at = intern_text(&compiler->data, value->field);
    blueprint_value out = {.kind = (uint16_t)value->kind, .count = (uint16_t)value->count};
    out.key = intern_bytes(&compiler->keys, &key, sizeof key, 8) / (uint32_t)sizeof key;
    if (value->kind == ASSETD_VALUE_VECTOR)
        out.data_at = intern_numbers(&compiler->data, value->numbers, value->count);
    else if (value->kind == ASSETD_VALUE_TEXT || value->kind == ASSETD_VALUE_ASSET)
        out.data_at = intern_text(&compiler->data, value->text);
    else if (value->kind == ASSETD_VALUE_FLOAT)
        out.number = value->numbers[0];
    else
        out.integer = value->integer;
    compiler->failed |= !buffer_add(&compiler->run, &out, sizeof out);
}

static void merge_into_run(compiler *compiler, const value_list *under, const value_list *over) {
    buffer_clear(&compiler->run);
    for (size_t u = 0, o = 0; u < under->count || o < over->count;) {
        int order = u == under->count  ? 1
                    : o == over->count ? -1
                                       : field_value_compare(&under->items[u], &over->items[o]);
        add_to_run(compiler, order < 0 ? &under->items[u] : &over->items[o]);
        u += order <= 0;
        o += order >= 0;
    }
}

static void add_values(compiler *compiler, blueprint_node *out, definition *prefab,
                       value_list *own) {
    static const value_list none;
    /* Instances that set nothing of their own are the common case, and are merged only once. */
    value_list *top = prefab && own->count == 0 ? &prefab->values : own;
    if (top->count == 0)
        return;
    if (top->compiled_in != compiler->definition) {
        merge_into_run(compiler, prefab && top == own ? &prefab->values : &none, top);
        if (compiler->failed)
            return;
        const buffer *run = &compiler->run;
        uint32_t at = intern_bytes(&compiler->values, run->data, run->size_bytes, 8);
        top->compiled_in = compiler->definition;
        top->first_compiled = at / (uint32_t)sizeof(blueprint_value);
        top->compiled_count = (uint32_t)(run->size_bytes / sizeof(blueprint_value));
    }
    out->first_value = top->first_compiled;
    out->value_count = top->compiled_count;
}

static uint32_t add_editor(compiler *compiler, const editor_data *editor) {
    blueprint_editor out = {.shape = editor->shape,
                            .hidden = editor->hidden,
                            .tile = editor->tile,
                            .tile_flags = editor->tile_flags,
                            .point_count = (uint32_t)editor->point_count,
                            .size = {editor->size[0], editor->size[1]},
                            .rotation_degrees = editor->rotation_degrees};
    memcpy(out.rotation, editor->rotation, sizeof out.rotation);
    memcpy(out.scale, editor->scale, sizeof out.scale);
    out.name_at = intern_text(&compiler->data, editor->name);
    out.class_at = intern_text(&compiler->data, editor->class_name);
    out.layer_at = intern_text(&compiler->data, editor->layer);
    out.text_at = intern_text(&compiler->data, editor->text);
    out.points_at = intern_numbers(&compiler->data, editor->points, 2 * editor->point_count);
    return intern_bytes(&compiler->data, &out, sizeof out, 8);
}

/* Linking has bounded the depth of this recursion. */
static void add_node(compiler *compiler, draft_node *node, int32_t parent) {
    definition *prefab = node->prefab;
    buffer *id = &compiler->id;
    size_t parent_id_bytes = id->size_bytes;
    buffer_add(id, "/", parent_id_bytes ? 1 : 0);
    if (!buffer_add(id, node->id, strlen(node->id)) || compiler->nodes.failed) {
        compiler->failed = true;
        return;
    }
    blueprint_node out = {.parent = parent,
                          .descendant_count = prefab ? (uint32_t)prefab->flat_count - 1 : 0,
                          .dimensions = node->dimensions};
    memcpy(out.at, node->at, sizeof out.at);
    out.id_at =
        *id->data ? append_aligned(&compiler->data.bytes, id->data, id->size_bytes + 1, 1) : 0;
    out.prefab_at = prefab ? intern_text(&compiler->data, prefab->manifest_node->name) : 0;
    out.editor_at = node->editor ? add_editor(compiler, node->editor) : 0;
    add_values(compiler, &out, prefab, &node->values);
    int32_t index = (int32_t)(append_aligned(&compiler->nodes, &out, sizeof out, 8) / sizeof out);
    for (size_t i = 0; prefab && i < prefab->node_count; i++)
        add_node(compiler, &prefab->nodes[i], index);
    id->size_bytes = parent_id_bytes;
}

static uint32_t add_table(compiler *compiler, const buffer *items, size_t item_bytes,
                          uint32_t *count) {
    compiler->failed |= items->failed;
    *count = (uint32_t)(items->size_bytes / item_bytes);
    return append_aligned(&compiler->data.bytes, items->data, items->size_bytes, 8);
}

static void add_tables(compiler *compiler, blueprint_header *header) {
    header->values_at =
        add_table(compiler, &compiler->values.bytes, sizeof(blueprint_value), &header->value_count);
    /* An empty run starts where no other does, since equal starts promise equal values. */
    blueprint_node *nodes = (blueprint_node *)(void *)compiler->nodes.data;
    for (size_t i = 0; i < compiler->nodes.size_bytes / sizeof *nodes; i++)
        if (nodes[i].value_count == 0)
            nodes[i].first_value = header->value_count;
    header->nodes_at =
        add_table(compiler, &compiler->nodes, sizeof(blueprint_node), &header->node_count);
    header->keys_at =
        add_table(compiler, &compiler->keys.bytes, sizeof(blueprint_key), &header->key_count);
    header->pools_at = add_table(compiler, &compiler->pools, sizeof(uint32_t), &header->pool_count);
}

static bool write_blueprint(compiler *compiler, definition *definition) {
    blueprint_header header = {.pool_warm = definition->pool_warm,
                               .pool_max = definition->pool_max};
    buffer_add(&compiler->data.bytes, &header, sizeof header);
    header.name_at = intern_text(&compiler->data, definition->manifest_node->name);
    if (definition->cell) {
        header.dimensions = definition->cell->dimensions;
        memcpy(header.min, definition->cell->min, sizeof header.min);
        memcpy(header.max, definition->cell->max, sizeof header.max);
        for (size_t i = 0; i < definition->node_count; i++)
            add_node(compiler, &definition->nodes[i], -1);
    } else {
        add_node(compiler, &(draft_node){.id = "", .prefab = definition}, -1);
    }
    for (size_t i = 0; i < definition->pool_count; i++) {
        uint32_t name_at = intern_text(&compiler->data, definition->pools[i]);
        buffer_add(&compiler->pools, &name_at, sizeof name_at);
    }
    add_tables(compiler, &header);
    if (compiler->failed || compiler->data.bytes.failed)
        return false;
    memcpy(compiler->data.bytes.data, &header, sizeof header);
    return true;
}

/* The copy is of the exact size, as the manifest keeps it for as long as the daemon runs. */
static bool keep_blueprint(manifest_node *manifest_node, const buffer *written) {
    void *bytes = malloc(written->size_bytes);
    if (!bytes)
        return false;
    memcpy(bytes, written->data, written->size_bytes);
    entry entry;
    error error;
    if (!entry_from_memory(&entry, manifest_node->blueprint.path, bytes, written->size_bytes,
                           &error))
        return false;
    manifest_node->blueprint = entry;
    return true;
}

bool draft_compile(draft *draft) {
    compiler compiler = {0};
    intern_pool *interned[] = {&compiler.data, &compiler.values, &compiler.keys};
    buffer *buffers[] = {&compiler.data.bytes, &compiler.values.bytes, &compiler.keys.bytes,
                         &compiler.nodes,      &compiler.pools,        &compiler.run,
                         &compiler.id};
    bool ok = true;
    for (definition *at = draft->first; at && ok; at = at->next) {
        if (at->manifest_node->kind != LEASE_PREFAB && at->manifest_node->kind != LEASE_CELL)
            continue;
        compiler.definition = at;
        ok = write_blueprint(&compiler, at) &&
             keep_blueprint(at->manifest_node, &compiler.data.bytes);
        for (size_t i = 0; i < COUNT_OF(interned); i++)
            table_free(&interned[i]->offsets);
        for (size_t i = 0; i < COUNT_OF(buffers); i++)
            buffer_clear(buffers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    return ok;
}
