/* The JSON trees that a manifest is built from: one for each manifest file, and one for each map.
 */
#ifndef MANIFEST_DOCUMENTS_H
#define MANIFEST_DOCUMENTS_H

#include "base/table.h"
#include "content/manifest.h"
#include "content/manifest/source.h"

typedef struct document {
    place file;
    json_t *root;
    bool is_map; /* converted, so its places are told as the map's editor knows them */
} document;

/* A folder in which a world looks for maps, and the tiled_folder_version that it had. */
typedef struct map_folder {
    struct map_folder *next;
    const char *path;
    uint64_t version;
} map_folder;

typedef struct documents {
    problems *problems;
    region memory; /* holds the trees */
    document *items;
    size_t count, capacity;
    table files; /* the name of each file that was read */
    map_folder *map_folders;
    bool incomplete; /* one could not be parsed, so an unknown name may be defined after all */
} documents;

void documents_free(documents *documents);

/* `root` must be in the documents' own region. */
bool documents_add(documents *documents, const char *file, json_t *root, bool is_map);
bool documents_note_file(documents *documents, const char *file);

/* Puts a folder at the front of a list, in `memory`, which remembers a failure. */
void map_folders_add(map_folder **list, region *memory, const char *path, uint64_t version);

/* Merges, checks and compiles them. It gives NULL if there is any problem, even an earlier one.
 * With no catalog, every path is taken on trust. */
manifest *documents_build(const documents *documents, const catalog *catalog);

#endif
