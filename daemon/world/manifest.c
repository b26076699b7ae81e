/* From files to a manifest. Each file becomes a JSON tree (source.c, or tiled/ for a map);
 * the trees are read into a draft (read*.c); the draft is linked (link.c) and compiled
 * (compile.c); and only the manifest nodes stay (nodes.h), for expand.c to walk.
 *
 * This is the only file that knows both folders: tiled/ includes manifest/, and never the reverse.
 */
#include "world/manifest.h"

#include "world/manifest/documents.h"
#include "world/manifest/nodes.h"
#include "world/tiled/tiled.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool add_file(documents *documents, const char *named, file_tree tree) {
    asset_path room;
    const char *file = file_tree_locate(&tree, named, room);
    if (tiled_has_extension(file))
        return tiled_read(documents, &tree, file);
    source source;
    if (!documents_note_file(documents, &tree, file) ||
        !source_read(&source, &tree, file, NULL, documents->problems))
        return false;
    json_t *root = source_parse_json(&source, documents->problems);
    free(source.bytes);
    if (tiled_is_json(root))
        return tiled_read(documents, &tree, file);
    return root && documents_add(documents, file, root, false);
}

/* `own` is the tree of the files from `first_own` on. */
static manifest *load(const char *const *files, size_t file_count, size_t first_own,
                      const manifest *base, file_tree own, problems *problems) {
    file_tree trusted = {.catalog = own.catalog, .reads = own.reads};
    documents documents = {.problems = problems, .base = base};
    region *before = source_use_region(&documents.memory);
    for (size_t i = base ? first_own : 0; i < file_count && !problems->out_of_memory; i++)
        if (!add_file(&documents, files[i], i < first_own ? trusted : own))
            documents.incomplete = true;
    source_use_region(before);
    manifest *manifest = documents_build(&documents, own.catalog);
    documents_free(&documents);
    problems_finish(problems);
    return manifest;
}

/* An object of the base becomes a prefab that a layer names as its class. */
static bool changes_base(const manifest *layer) {
    for (size_t i = 0; i < layer->prefab_count; i++)
        if (text_set_find(&layer->base->bare_classes, layer->prefab_names[i]))
            return true;
    return false;
}

manifest *manifest_load_within(const char *const *files, size_t file_count, size_t first_own,
                               const manifest *base, const roots *roots, const catalog *catalog,
                               buffer *problems, bool *left_roots) {
    buffer warnings = {0};
    if (base && manifest_is_stale(base, catalog))
        base = NULL;
    file_reads reads = {.version = base ? base->disk_version : 0};
    manifest *manifest = load(files, file_count, first_own, base,
                              (file_tree){.catalog = catalog, .roots = roots, .reads = &reads},
                              &(struct problems){.lines = problems, .warnings = &warnings});
    *left_roots = reads.left_roots;
    if (!manifest) {
        buffer_free(&warnings);
        buffer_free(&reads.own_files);
        return NULL;
    }
    manifest->warnings = warnings;
    manifest->disk_version = reads.version;
    manifest->own_disk_version = reads.own_version;
    manifest->own_files = reads.own_files;
    if (!base || !changes_base(manifest))
        return manifest;
    manifest_destroy(manifest);
    return manifest_load_within(files, file_count, first_own, NULL, roots, catalog, problems,
                                left_roots);
}

bool manifest_is_as_on_disk(const manifest *manifest, const roots *roots) {
    const buffer *names = &manifest->own_files;
    file_reads reads = {0};
    file_tree tree = {.roots = roots, .reads = &reads};
    for (size_t at = 0; at < names->size_bytes; at += strlen(names->data + at) + 1) {
        text_file file;
        error ignored;
        if (file_tree_read(&tree, names->data + at, &file, &ignored))
            free(file.bytes);
    }
    buffer_free(&reads.own_files);
    return reads.own_version == manifest->own_disk_version;
}

const char *manifest_warnings(const manifest *manifest) {
    return manifest->warnings.data ? manifest->warnings.data : "";
}

manifest *manifest_check(const char *const *files, size_t file_count, const catalog *catalog,
                         buffer *problems, buffer *warnings) {
    return load(files, file_count, file_count, NULL, (file_tree){.catalog = catalog},
                &(struct problems){.lines = problems, .warnings = warnings, .lists_all = true});
}

static bool add_size(void *total_bytes, const entry *entry, error *error) {
    (void)error;
    *(uint64_t *)total_bytes += entry->size_bytes;
    return true;
}

static bool fits(const manifest *manifest, const catalog *catalog, const manifest_node *node,
                 uint64_t most_bytes, error *error) {
    uint64_t total_bytes = 0;
    return manifest_expand(manifest, &(lookup){.catalog = catalog}, node->kind, node->name,
                           add_size, &total_bytes, error) &&
           (total_bytes <= most_bytes ||
            FAIL(error, ASSETD_NO_ROOM, "it needs %" PRIu64 " bytes, and the most is %" PRIu64,
                 total_bytes, most_bytes));
}

void manifest_check_sizes(const manifest *manifest, const catalog *catalog, uint64_t most_bytes,
                          buffer *warnings) {
    for (size_t kind = LEASE_ASSET; kind <= LEASE_CELL; kind++) {
        size_t cursor = 0;
        for (const manifest_node *node;
             (node = table_next(&manifest->manifest_nodes[kind], &cursor));) {
            error error;
            if (fits(manifest, catalog, node, most_bytes, &error))
                continue;
            error_set(&error, error.status, "%s \"%s\": warning: fails to load: %s",
                      manifest_node_kind_name(node->kind), node->name, error.text);
            buffer_printf(warnings, "%s\n", error.text);
        }
    }
}

bool manifest_is_stale(const manifest *manifest, const catalog *catalog) {
    for (const manifest_input *at = manifest->inputs; at; at = at->next) {
        file_tree tree = {.catalog = catalog, .in_mounts = at->in_mounts};
        if (at->version != (at->is_folder ? tiled_folder_version(&tree, at->path)
                                          : file_tree_version(&tree, at->path)))
            return true;
    }
    return manifest->base && manifest_is_stale(manifest->base, catalog);
}
