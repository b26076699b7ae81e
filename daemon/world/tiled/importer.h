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

/* classes.c: the classes that give objects, layers and properties their default members. They come
 * from the nearest folder, at or above a map, that has a .tiled-project or an objecttypes file.
 * Exported types, in any propertytypes.json on the way, add the classes that those lack. */

typedef struct tiled_class {
    json_t *members;  /* a list, written like an object's properties */
    const char *file; /* where it is defined, or NULL if there is no such class */
} tiled_class;

/* May be NULL, which has no classes. Maps in one folder get the same pointer. */
const json_t *classes_for_map(importer *importer, const char *map_file);

/* `use` is one of Tiled's words for what has the class: "object", "tile", "layer", "map",
 * "tileset" or "property". Classes for different uses may share a name. */
tiled_class classes_find(const json_t *classes, const char *name, const char *use);

/* paths.c: paths on disk, joined as Tiled joins them: by their text, without following links. Each
 * result is in the region, and is NULL if an allocation failed or an argument was NULL. */

/* Where `reference`, written in `file`, leads. A backslash in it counts as a slash. */
char *path_beside(region *region, const char *file, const char *reference);

/* Also NULL if the working directory is gone. */
char *path_absolute(region *region, const char *path);

const char *path_last_part(const char *path);

/* With its dot, or "". */
const char *path_extension(const char *path);

/* xml.c: reads Tiled's XML into the tree that its JSON would give, so that one converter serves
 * both. A property's value stays text, for its type to interpret, and so does encoded tile data. */

/* The tree is in the region in use, which the caller checks for a failed allocation. Its "type" is
 * the root element's name. */
json_t *xml_parse(const source *source, problems *problems);

/* The number that the whole of a text spells, or NULL. */
json_t *xml_number(const char *text);

#endif
