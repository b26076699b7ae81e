/* The files that maps refer to, each read or named once however many maps share it. */
#ifndef WORLD_TILED_IMPORTER_H
#define WORLD_TILED_IMPORTER_H

#include "world/tiled/members.h"
#include "world/tiled/tiled.h"

typedef struct importer {
    documents *documents;
    problems *problems;
    const file_tree *tree;
    region memory;
    table files;
} importer;

typedef struct tiled_file {
    const char *path; /* first, for table_has_name */
    json_t *root;
    bool is_read;
    const char *asset, *cause; /* once it has been named, one or the other */
    const struct compiled_tileset *compiled;
    bool is_measured;
    uint32_t image_size[2]; /* 0 if it is not known */
} tiled_file;

void importer_free(importer *importer);

/* What is known of a path, added if need be. NULL if `path` is, or memory ran out. */
tiled_file *importer_file(importer *importer, const char *path);

/* Reads either syntax into `memory`. `type` is what the file must be, or NULL for anything. */
json_t *importer_parse(importer *importer, region *memory, const char *path, const char *type,
                       const place *from);

/* As importer_parse, once. It gives NULL, and only the first time a problem, for a bad file. */
const tiled_file *importer_read(importer *importer, const char *path, const char *type,
                                const place *from);

/* The same, with its asset path or the cause that it has none. NULL as above. */
tiled_file *importer_name(importer *importer, const char *path);

/* The asset path of a file, or NULL with a problem. */
const char *importer_asset(importer *importer, const char *path, const place *from);

/* The files in the folder that holds `file`, sorted, as a list in the importer's memory. */
json_t *importer_list_folder(importer *importer, const char *file);

#endif
