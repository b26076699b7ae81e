/* The JSON trees that a manifest is built from: one for each manifest file, and one for each map.
 */
#ifndef WORLD_MANIFEST_DOCUMENTS_H
#define WORLD_MANIFEST_DOCUMENTS_H

#include "base/table.h"
#include "world/manifest/contents.h"
#include "world/manifest/source.h"

typedef struct document {
    place file;
    json_t *root;
    bool is_map; /* converted, so its places are told as the map's editor knows them */
    /* A map's compiled layers, if it has an origin, and as keys the assets in their values. */
    entry tilemap;
    json_t *tilemap_needs;
    const error *tilemap_failure; /* why no game may have them, or NULL */
} document;

/* Something that was read, and that no watch on a file would follow: a file in the mounts, or a
 * folder in which a world looks for maps. */
typedef struct manifest_input {
    struct manifest_input *next;
    const char *path;
    uint64_t version;
    bool is_folder, in_mounts;
} manifest_input;

typedef struct documents {
    problems *problems;
    const manifest *base; /* that they add to, or NULL */
    region memory;        /* holds the trees */
    document *items;
    size_t count, capacity;
    table files; /* the name of each file that was read from the disk */
    manifest_input *inputs;
    bool incomplete; /* one could not be parsed, so an unknown name may be defined after all */
} documents;

void documents_free(documents *documents);

/* `root` must be in the documents' own region. The result lasts until the next call. */
document *documents_add(documents *documents, const char *file, json_t *root, bool is_map);

/* Notes that the manifest depends on a file, before it is read. */
bool documents_note_file(documents *documents, const file_tree *tree, const char *file);

/* Puts a copy at the front of a list, in `memory`, which remembers a failure. */
void manifest_inputs_add(manifest_input **list, region *memory, manifest_input input);

/* Merges, checks and compiles them. It gives NULL if there is any problem, even an earlier one.
 * With no catalog, every path is taken on trust. */
manifest *documents_build(const documents *documents, const catalog *catalog);

/* The manifest's words for what a map editor draws. Each list ends in NULL. */

/* In the order of assetd_shape, from ASSETD_SHAPE_RECTANGLE. */
extern const char *const SHAPE_WORDS[];

/* The top four bits of a tile id, from the highest. */
extern const char *const TILE_FLAG_WORDS[];
#define TILE_FLAG(index) (UINT32_C(0x80000000) >> (index))
#define TILE_ID_MASK UINT32_C(0x0fffffff)

/* A list of the words for the flags that are set, or NULL when out of memory. */
json_t *tile_flag_words(uint32_t flags);

#endif
