/* From files to a manifest. Each file becomes a JSON tree (source.c, or content/tiled for a map);
 * the trees are read into a draft (read*.c); the draft is linked (link.c) and compiled
 * (compile.c); and only the manifest nodes stay (nodes.h), for expand.c to walk.
 *
 * This is the only file that knows both folders: tiled/ includes manifest/, and never the reverse.
 */
#include "content/manifest.h"

#include "content/manifest/documents.h"
#include "content/manifest/nodes.h"
#include "content/tiled/paths.h"
#include "content/tiled/tiled.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool name_by_mount(void *catalog, const char *file, char *path, size_t path_bytes,
                          error *error) {
    errno = 0;
    if (catalog_path_of_file(catalog, file, path, path_bytes))
        return true;
    if (errno == ENOMEM)
        return fail_no_memory(error);
    if (access(file, F_OK) != 0)
        return FAIL(error, ASSETD_NOT_FOUND, "cannot find \"%s\": %s", file, strerror(errno));
    int folder_bytes = (int)(path_last_part(file) - file);
    return FAIL(error, ASSETD_NOT_FOUND,
                "\"%s\" is outside every mounted folder; add --mount %.*s, or a folder above it",
                file, folder_bytes ? folder_bytes : 1, folder_bytes ? file : ".");
}

static bool add_file(documents *documents, const char *file, const catalog *catalog) {
    if (tiled_has_extension(file))
        return tiled_read(documents, file, name_by_mount, (void *)catalog);
    source source;
    if (!documents_note_file(documents, file) ||
        !source_read(&source, file, NULL, documents->problems))
        return false;
    json_t *root = source_parse_json(&source, documents->problems);
    free(source.bytes);
    if (tiled_is_json(root))
        return tiled_read(documents, file, name_by_mount, (void *)catalog);
    return root && documents_add(documents, file, root, false);
}

manifest *manifest_load(const char *const *files, size_t file_count, const catalog *catalog,
                        buffer *problems) {
    struct problems found = {.lines = problems};
    documents documents = {.problems = &found};
    region *before = source_use_region(&documents.memory);
    for (size_t i = 0; i < file_count && !found.out_of_memory; i++)
        if (!add_file(&documents, files[i], catalog))
            documents.incomplete = true;
    source_use_region(before);
    manifest *manifest = documents_build(&documents, catalog);
    documents_free(&documents);
    problems_finish(&found);
    return manifest;
}

bool manifest_maps_changed(const manifest *manifest) {
    for (const map_folder *at = manifest->map_folders; at; at = at->next)
        if (tiled_folder_version(at->path) != at->version)
            return true;
    return false;
}
