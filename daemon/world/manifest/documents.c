#include "world/manifest/documents.h"

#include "base/array.h"
#include "system/json.h"

#include <stdlib.h>
#include <string.h>

void documents_free(documents *documents) {
    for (size_t i = 0; i < documents->count; i++)
        if (documents->items[i].tilemap.origin)
            origin_release(documents->items[i].tilemap.origin);
    region_free(&documents->memory);
    table_free_with(&documents->files, free);
    free(documents->items);
    *documents = (struct documents){.problems = documents->problems};
}

document *documents_add(documents *documents, const char *file, json_t *root, bool is_map) {
    const char *name = region_text(&documents->memory, file);
    if (documents->memory.failed || !array_reserve(&documents->items, &documents->capacity,
                                                   documents->count + 1, sizeof(document))) {
        problems_no_memory(documents->problems);
        return NULL;
    }
    document *added = &documents->items[documents->count++];
    *added = (document){.file = {.key = name}, .root = root, .is_map = is_map};
    return added;
}

bool documents_note_file(documents *documents, const file_tree *tree, const char *file) {
    if (tree->in_mounts) {
        manifest_input input = {
            .path = file, .version = file_tree_version(tree, file), .in_mounts = true};
        manifest_inputs_add(&documents->inputs, &documents->memory, input);
        return !documents->memory.failed || problems_no_memory(documents->problems);
    }
    return text_set_add(&documents->files, file) || problems_no_memory(documents->problems);
}

void manifest_inputs_add(manifest_input **list, region *memory, manifest_input input) {
    input.next = *list;
    input.path = region_text(memory, input.path);
    manifest_input *copy = input.path ? region_copy(memory, &input, sizeof input) : NULL;
    if (copy)
        *list = copy;
}

const char *const SHAPE_WORDS[] = {"rectangle", "ellipse", "point",   "polygon", "polyline",
                                   "tile",      "text",    "capsule", NULL};
const char *const TILE_FLAG_WORDS[] = {"flip_x", "flip_y", "flip_diagonal", "rotate_120", NULL};

json_t *tile_flag_words(uint32_t flags) {
    json_t *words = json_array();
    for (unsigned i = 0; TILE_FLAG_WORDS[i]; i++)
        if (flags & TILE_FLAG(i))
            append_item(&words, json_string(TILE_FLAG_WORDS[i]));
    return words;
}
