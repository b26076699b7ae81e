#include "content/manifest/documents.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void documents_free(documents *documents) {
    region_free(&documents->memory);
    table_free(&documents->files);
    free(documents->items);
    *documents = (struct documents){.problems = documents->problems};
}

bool documents_add(documents *documents, const char *file, json_t *root, bool is_map) {
    const char *name = region_text(&documents->memory, file);
    if (documents->memory.failed || !array_reserve(&documents->items, &documents->capacity,
                                                   documents->count + 1, sizeof(document)))
        return problems_no_memory(documents->problems);
    documents->items[documents->count++] = (document){{.key = name}, root, is_map};
    return true;
}

static bool is_file(const void *item, const void *file) {
    return strcmp(item, file) == 0;
}

bool documents_note_file(documents *documents, const char *file) {
    uint64_t hash = hash_text(file);
    if (table_find(&documents->files, hash, is_file, file))
        return true;
    char *name = region_text(&documents->memory, file);
    return (name && table_add(&documents->files, hash, name)) ||
           problems_no_memory(documents->problems);
}

void map_folders_add(map_folder **list, region *memory, const char *path, uint64_t version) {
    map_folder folder = {*list, region_text(memory, path), version};
    map_folder *copy = folder.path ? region_copy(memory, &folder, sizeof folder) : NULL;
    if (copy)
        *list = copy;
}
