#include "world/manifest/draft.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const manifest *base_of(const manifest *manifest) {
    static const struct manifest none;
    return manifest->base ? manifest->base : &none;
}

static bool list_names(manifest *manifest, const documents *documents) {
    const table *prefabs = &manifest->manifest_nodes[LEASE_PREFAB];
    const struct manifest *base = base_of(manifest);
    manifest->prefab_names =
        region_take(&manifest->memory, (base->prefab_count + prefabs->count) * sizeof(char *));
    manifest->files = region_take(&manifest->memory, documents->files.count * sizeof(char *));
    if (!manifest->prefab_names || !manifest->files)
        return false;
    for (size_t i = 0; i < base->prefab_count; i++)
        manifest->prefab_names[manifest->prefab_count++] = base->prefab_names[i];
    size_t cursor = 0;
    for (const manifest_node *prefab; (prefab = table_next(prefabs, &cursor));)
        if (!manifest_nodes_find(base, LEASE_PREFAB, prefab->name))
            manifest->prefab_names[manifest->prefab_count++] = prefab->name;
    qsort(manifest->prefab_names, manifest->prefab_count, sizeof(char *), compare_names);
    cursor = 0;
    for (const char *file; (file = table_next(&documents->files, &cursor));)
        manifest->files[manifest->file_count++] = region_text(&manifest->memory, file);
    for (const manifest_input *at = documents->inputs; at; at = at->next)
        manifest_inputs_add(&manifest->inputs, &manifest->memory, *at);
    if (manifest->memory.failed)
        return false;
    qsort(manifest->files, manifest->file_count, sizeof(char *), compare_names);
    return true;
}

static bool has_memory(draft *draft) {
    if (draft->memory.failed || draft->manifest->memory.failed)
        problems_no_memory(draft->problems);
    return !draft->problems->out_of_memory;
}

static void build(draft *draft, const documents *documents) {
    manifest *manifest = draft->manifest;
    for (size_t i = 0; i < documents->count && has_memory(draft); i++)
        draft_declare(draft, &documents->items[i]);
    const struct manifest *base = base_of(manifest);
    size_t cell_count = base->cell_count + manifest->manifest_nodes[LEASE_CELL].count;
    manifest->cells = region_take(&manifest->memory, cell_count * sizeof(manifest_cell));
    for (size_t i = 0; manifest->cells && i < base->cell_count; i++)
        manifest->cells[manifest->cell_count++] = base->cells[i];
    for (definition *at = draft->first; at && has_memory(draft); at = at->next)
        draft_read(draft, at);
    if (has_memory(draft))
        draft_link(draft);
    if (!problems_any(draft->problems) &&
        !(draft_compile(draft) && list_names(manifest, documents)))
        problems_no_memory(draft->problems);
}

manifest *documents_build(const documents *documents, const catalog *catalog) {
    draft draft = {.manifest = calloc(1, sizeof(manifest)),
                   .catalog = catalog,
                   .problems = documents->problems,
                   .incomplete = documents->incomplete,
                   .last = &draft.first};
    if (!draft.manifest) {
        problems_no_memory(draft.problems);
        return NULL;
    }
    draft.manifest->base = documents->base;
    build(&draft, documents);
    for (definition *at = draft.first; at; at = at->next)
        at->manifest_node->definition = NULL;
    region_free(&draft.memory);
    table_free(&draft.lookups);
    table_free(&draft.nodes);
    buffer_free(&draft.needs);
    buffer_free(&draft.prefabs);
    if (!problems_any(draft.problems))
        return draft.manifest;
    manifest_destroy(draft.manifest);
    return NULL;
}
