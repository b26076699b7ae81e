/* From files to a manifest. Each file becomes a JSON tree (source.c, or content/tiled for a map);
 * the trees are read into a draft (read*.c); the draft is linked (link.c) and compiled
 * (compile.c); and only the units stay (units.h), for expand.c to walk. */
#include "content/manifest/documents.h"

#include <stdlib.h>

static bool add_file(documents *documents, const char *file) {
    source source;
    if (!documents_note_file(documents, file) ||
        !source_read(&source, file, NULL, documents->problems))
        return false;
    json_t *root = source_parse_json(&source, documents->problems);
    free(source.bytes);
    return root && documents_add(documents, file, root, false);
}

manifest *manifest_load(const char *const *files, size_t file_count, catalog *catalog,
                        buffer *problems) {
    struct problems found = {.lines = problems};
    documents documents = {.problems = &found};
    region *before = source_use_region(&documents.memory);
    for (size_t i = 0; i < file_count && !found.out_of_memory; i++)
        if (!add_file(&documents, files[i]))
            documents.incomplete = true;
    source_use_region(before);
    manifest *manifest = documents_build(&documents, catalog);
    documents_free(&documents);
    problems_finish(&found);
    return manifest;
}
