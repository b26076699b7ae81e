#include "support/manifests.h"

#include "assetd_world.h"
#include "files/origin.h"
#include "protocol/blueprint.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_FILES = 8 };

void write_json(const char *path, const char *text) {
    char *json = format("%s", text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    write_text(path, json);
}

static const char *keep(buffer *text) {
    const char *kept = format("%s", text->data ? text->data : "");
    buffer_free(text);
    return kept;
}

static size_t split(const char *files, const char **names) {
    size_t count = 0;
    for (char *rest = format("%s", files); rest && *rest && count < MOST_FILES;)
        names[count++] = strsep(&rest, " ");
    return count;
}

loaded manifests_load(const char *files, bool ignore_case) {
    loaded result = {.catalog = catalog_create(&(catalog_options){.ignore_case = ignore_case})};
    error error;
    mkdir("content", 0777);
    REQUIRE(catalog_mount(result.catalog, "content", NULL, NULL, &error));
    const char *names[MOST_FILES];
    buffer problems = {0};
    result.manifest = load_without_roots(names, split(files, names), result.catalog, &problems);
    result.problems = keep(&problems);
    REQUIRE(!result.manifest == (*result.problems != '\0'));
    return result;
}

void manifests_free(loaded *loaded) {
    manifest_destroy(loaded->manifest);
    catalog_destroy(loaded->catalog);
}

static manifest *required(const loaded *loaded) {
    if (!loaded->manifest)
        test_fail(__FILE__, __LINE__, "%s", loaded->problems);
    return loaded->manifest;
}

static bool add_path(void *paths, const entry *entry, error *error) {
    return buffer_printf(paths, "%s ", entry->path) || fail_no_memory(error);
}

const char *manifests_expand(const loaded *loaded, lease_kind kind, const char *name) {
    buffer paths = {0};
    error error;
    bool ok = manifest_expand(required(loaded), &(lookup){.catalog = loaded->catalog}, kind, name,
                              add_path, &paths, &error);
    const char *text = keep(&paths);
    return ok ? text : format("error: %s", error.text);
}

static bool keep_first(void *first, const entry *visited, error *error) {
    (void)error;
    if (!((entry *)first)->origin)
        *(entry *)first = *visited;
    return true;
}

typedef struct view {
    const char *bytes;
    size_t size_bytes;
    const blueprint_header *header;
    buffer *out;
} view;

static const void *records(const view *view, uint64_t at, uint64_t count, size_t record_bytes) {
    REQUIRE(at % 8 == 0 && at + count * record_bytes <= view->size_bytes);
    return view->bytes + at;
}

static const char *text_at(const view *view, uint64_t at) {
    REQUIRE(at < view->size_bytes && memchr(view->bytes + at, 0, view->size_bytes - at));
    return at ? view->bytes + at : "";
}

static void tell_text(const view *view, const char *label, uint64_t at) {
    if (*text_at(view, at))
        buffer_printf(view->out, " %s=%s", label, text_at(view, at));
}

static void tell_numbers(const view *view, const char *label, const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_printf(view->out, "%s%.10g", i ? "," : label, numbers[i]);
}

static void tell_editor(const view *view, const blueprint_editor *editor) {
    tell_text(view, "name", editor->name_at);
    tell_text(view, "class", editor->class_at);
    tell_text(view, "layer", editor->layer_at);
    tell_text(view, "text", editor->text_at);
    buffer_printf(view->out, " shape=%u%s", editor->shape, editor->hidden ? " hidden" : "");
    tell_numbers(view, " size=", editor->size, editor->size[0] || editor->size[1] ? 2 : 0);
    tell_numbers(view, " rotation=", &editor->rotation_degrees, editor->rotation_degrees != 0);
    tell_numbers(view, " points=", records(view, editor->points_at, editor->point_count, 16),
                 2 * editor->point_count);
    if (editor->tile)
        buffer_printf(view->out, " tile=%u flags=%x", editor->tile, editor->tile_flags);
}

static void tell_value(const view *view, const blueprint_node *node, const blueprint_value *value) {
    const blueprint_header *header = view->header;
    const blueprint_node *nodes = records(view, header->nodes_at, header->node_count, sizeof *node);
    const blueprint_key *keys = records(view, header->keys_at, header->key_count, sizeof *keys);
    REQUIRE(value->key < header->key_count);
    const blueprint_key *key = &keys[value->key];
    if (value->kind == ASSETD_VALUE_COMPONENT) {
        buffer_printf(view->out, " | %s%s", text_at(view, key->component_at),
                      text_at(view, key->field_at));
        return;
    }
    buffer_printf(view->out, " %s%s=", key->component_at ? "" : ".", text_at(view, key->field_at));
    if (value->kind == ASSETD_VALUE_INTEGER)
        buffer_printf(view->out, "%lld", (long long)value->integer);
    else if (value->kind == ASSETD_VALUE_FLOAT)
        buffer_printf(view->out, "%gf", value->number);
    else if (value->kind == ASSETD_VALUE_BOOL)
        buffer_printf(view->out, "%s", value->integer ? "true" : "false");
    else if (value->kind == ASSETD_VALUE_VECTOR)
        tell_numbers(view, "", records(view, value->data_at, value->count, 8), value->count);
    else if (value->kind != ASSETD_VALUE_OBJECT)
        buffer_printf(view->out, value->kind == ASSETD_VALUE_TEXT ? "'%s'" : "<%s>",
                      text_at(view, value->data_at));
    else if (value->integer == BLUEPRINT_NO_OBJECT)
        buffer_printf(view->out, "none");
    else {
        uint64_t target = (uint64_t)(node - nodes + value->integer);
        REQUIRE(target < header->node_count);
        buffer_printf(view->out, "#%s", text_at(view, nodes[target].id_at));
    }
}

static void tell_node(const view *view, const blueprint_node *nodes, uint32_t index) {
    const blueprint_header *header = view->header;
    const blueprint_node *node = &nodes[index];
    REQUIRE(node->parent < (int32_t)index && index + node->descendant_count < header->node_count);
    REQUIRE(node->parent < 0 ||
            index + node->descendant_count <= node->parent + nodes[node->parent].descendant_count);
    REQUIRE(node->first_value + node->value_count <= header->value_count);
    buffer_printf(view->out, "#%s", text_at(view, node->id_at));
    tell_text(view, "prefab", node->prefab_at);
    if (node->parent >= 0)
        buffer_printf(view->out, " parent=%d", node->parent);
    tell_numbers(view, " at=", node->at, node->dimensions);
    if (node->editor_at)
        tell_editor(view, records(view, node->editor_at, 1, sizeof(blueprint_editor)));
    const blueprint_value *values =
        records(view, header->values_at, header->value_count, sizeof *values);
    for (uint32_t i = 0; i < node->value_count; i++)
        tell_value(view, node, &values[node->first_value + i]);
    buffer_printf(view->out, "\n");
}

static view tell(const loaded *loaded, lease_kind kind, const char *name, buffer *out) {
    entry first = {0};
    error error;
    if (!manifest_expand(required(loaded), &(lookup){.catalog = loaded->catalog}, kind, name,
                         keep_first, &first, &error))
        test_fail(__FILE__, __LINE__, "%s", error.text);
    view view = {first.origin->bytes, first.size_bytes, NULL, out};
    const blueprint_header *header = view.header = records(&view, 0, 1, sizeof *header);
    REQUIRE(strcmp(text_at(&view, header->name_at), name) == 0);
    const blueprint_node *nodes =
        records(&view, header->nodes_at, header->node_count, sizeof *nodes);
    for (uint32_t i = 0; i < header->node_count; i++)
        tell_node(&view, nodes, i);
    const uint32_t *pools = records(&view, header->pools_at, header->pool_count, sizeof *pools);
    for (uint32_t i = 0; i < header->pool_count; i++)
        buffer_printf(out, "pool %s\n", text_at(&view, pools[i]));
    return view;
}

const char *manifests_blueprint(const loaded *loaded, lease_kind kind, const char *name,
                                size_t *size_bytes) {
    buffer out = {0};
    view view = tell(loaded, kind, name, &out);
    buffer_free(&out);
    if (size_bytes)
        *size_bytes = view.size_bytes;
    return view.bytes;
}

const char *manifests_describe(const loaded *loaded, lease_kind kind, const char *name) {
    buffer out = {0};
    tell(loaded, kind, name, &out);
    return keep(&out);
}

void manifests_check(const loaded *loaded) {
    for (size_t i = 0; i < required(loaded)->prefab_count; i++)
        manifests_blueprint(loaded, LEASE_PREFAB, loaded->manifest->prefab_names[i], NULL);
    for (size_t i = 0; i < loaded->manifest->cell_count; i++)
        manifests_blueprint(loaded, LEASE_CELL, loaded->manifest->cells[i].name, NULL);
}

void manifests_try(catalog *catalog, const char *const *files, size_t file_count) {
    buffer problems = {0};
    loaded tried = {catalog, load_without_roots(files, file_count, catalog, &problems), ""};
    REQUIRE(!tried.manifest == (problems.size_bytes > 0));
    for (size_t i = 0; i < problems.size_bytes; i++)
        REQUIRE(problems.data[i] == '\n' || (unsigned char)problems.data[i] >= ' ');
    if (tried.manifest)
        manifests_check(&tried);
    manifest_destroy(tried.manifest);
    buffer_free(&problems);
}

void manifests_require_same_cell(const loaded *a, const loaded *b, const char *cell) {
    size_t a_bytes, b_bytes;
    const char *a_data = manifests_blueprint(a, LEASE_CELL, cell, &a_bytes);
    const char *b_data = manifests_blueprint(b, LEASE_CELL, cell, &b_bytes);
    REQUIRE(a_bytes == b_bytes && memcmp(a_data, b_data, a_bytes) == 0);
    REQUIRE(strcmp(manifests_expand(a, LEASE_CELL, cell), manifests_expand(b, LEASE_CELL, cell)) ==
            0);
}
