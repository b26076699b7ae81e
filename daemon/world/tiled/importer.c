#include "world/tiled/importer.h"

#include <stdlib.h>
#include <string.h>

void importer_free(importer *importer) {
    region_free(&importer->memory);
    table_free(&importer->files);
}

tiled_file *importer_file(importer *importer, const char *path) {
    if (path) {
        tiled_file *file = table_find(&importer->files, hash_text(path), table_has_name, path);
        if (file)
            return file;
        tiled_file added = {.path = region_text(&importer->memory, path)};
        file = added.path ? region_copy(&importer->memory, &added, sizeof added) : NULL;
        if (file && table_add(&importer->files, hash_text(path), file))
            return file;
    }
    problems_no_memory(importer->problems);
    return NULL;
}

/* Early versions of Tiled's JSON do not say what they are. */
static bool is_of_type(const json_t *root, const char *type, const char *path, problems *problems) {
    const char *found = json_string_value(json_object_get(root, "type"));
    bool is_map = strcmp(type, "map") == 0;
    if (found && strcmp(found, type) != 0)
        return PROBLEM(problems, PLACE_FILE(path), "expected a Tiled %s, but this is a \"%.40s\"",
                       type, found);
    if (!json_is_object(root) || (!found && is_map && !tiled_is_json(root)))
        return PROBLEM(problems, PLACE_FILE(path), "this is not a Tiled %s", type);
    return true;
}

/* Where the mounts ignore case, so does a reference to a file on disk. */
static const char *find_spelling(importer *importer, const char *path, char room[PATH_MAX]) {
    if (importer->tree->in_mounts || file_tree_has(importer->tree, path))
        return path;
    const tiled_file *file = importer_name(importer, path);
    return file && file->asset && file_respell(path, room) ? room : path;
}

json_t *importer_parse(importer *importer, region *memory, const char *path, const char *type,
                       const place *from) {
    problems *problems = importer->problems;
    char room[PATH_MAX];
    const char *spelled = find_spelling(importer, path, room);
    source source;
    if (!documents_note_file(importer->documents, importer->tree, spelled) ||
        !source_read(&source, importer->tree, spelled, from, problems))
        return NULL;
    source.last_key_wins = true;
    region *before = source_use_region(memory);
    bool is_xml = source.text[strspn(source.text, " \t\r\n")] == '<';
    json_t *root = is_xml ? xml_parse(&source, problems) : source_parse_json(&source, problems);
    source_use_region(before);
    free(source.bytes);
    if (memory->failed)
        problems_no_memory(problems);
    if (!root || memory->failed || (type && !is_of_type(root, type, path, problems)))
        return NULL;
    return root;
}

const tiled_file *importer_read(importer *importer, const char *path, const char *type,
                                const place *from) {
    tiled_file *file = importer_file(importer, path);
    if (file && !file->is_read) {
        file->is_read = true;
        file->root = importer_parse(importer, &importer->memory, path, type, from);
    }
    return file && file->root ? file : NULL;
}

tiled_file *importer_name(importer *importer, const char *path) {
    tiled_file *file = importer_file(importer, path);
    if (file && !file->asset && !file->cause) {
        asset_path asset;
        error error;
        if (file_tree_name(importer->tree, path, asset, &error))
            file->asset = region_text(&importer->memory, asset);
        else if (error.status == ASSETD_NO_MEMORY)
            problems_no_memory(importer->problems);
        else
            file->cause = region_text(&importer->memory, error.text);
    }
    return file && (file->asset || file->cause) ? file : NULL;
}

const char *importer_asset(importer *importer, const char *path, const place *from) {
    const tiled_file *file = importer_name(importer, path);
    if (file && file->cause)
        problems_add(importer->problems, from, "%s", file->cause);
    return file ? file->asset : NULL;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(json_string_value(*(json_t *const *)a), json_string_value(*(json_t *const *)b));
}

static void add_name(void *found, const char *name) {
    json_t *text = json_string_nocheck(name);
    if (text)
        buffer_add(found, &text, sizeof(void *));
}

json_t *importer_list_folder(importer *importer, const char *file) {
    const char *folder = path_beside(&importer->memory, file, ".");
    region *before = source_use_region(&importer->memory);
    buffer found = {0};
    if (!folder || !file_tree_list(importer->tree, folder, add_name, &found) || found.failed)
        problems_no_memory(importer->problems);
    json_t *list = json_array(), **names = (json_t **)(void *)found.data;
    size_t count = found.size_bytes / sizeof(void *);
    if (count > 0)
        qsort(names, count, sizeof(void *), compare_texts);
    for (size_t i = 0; i < count; i++)
        json_array_append(list, names[i]);
    buffer_free(&found);
    source_use_region(before);
    return list;
}
