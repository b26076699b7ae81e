#include "world/tiled/importer.h"

#include "base/array.h"
#include "system/json.h"

#include <string.h>

/* `classes` is an object of objects: by name, and then by use, a pair of members and file. The
 * first definition wins. */
static void add_class(json_t *classes, const char *name, const char *use, json_t *class) {
    json_t *uses = object_under(classes, name);
    if (use && !json_object_get(uses, use))
        json_object_set(uses, use, class);
}

/* A project calls a class's list "members", and the older object types call it "properties". */
static void add_classes(importer *importer, json_t *classes, const char *file, const json_t *list) {
    static const char *const older_uses[] = {"object", "tile", "property"};
    problems *problems = importer->problems;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *type = json_array_get(list, i), *uses = json_object_get(type, "useAs");
        const char *key = json_object_get(type, "members") ? "members" : "properties";
        json_t *members = member_list(problems, type, key, PLACE_FILE(file));
        const char *name = member_text(problems, type, "name", PLACE_FILE(file));
        if (!members || !*name)
            continue;
        json_t *class = json_pack("[Oo]", members, json_string_nocheck(file));
        for (size_t j = 0; j < json_array_size(uses); j++)
            add_class(classes, name, json_string_value(json_array_get(uses, j)), class);
        for (size_t j = 0; !uses && j < COUNT_OF(older_uses); j++)
            add_class(classes, name, older_uses[j], class);
    }
}

/* Returns whether the file exists. */
static bool add_file(importer *importer, json_t *classes, const char *folder, const char *name) {
    const char *path = *name ? path_beside(&importer->memory, folder, name) : NULL;
    if (!path || !file_tree_has(importer->tree, path))
        return false;
    const tiled_file *file = importer_read(importer, path, NULL, NULL);
    const json_t *list = file ? json_object_get(file->root, "objecttypes") : NULL;
    if (file)
        add_classes(importer, classes, file->path, list ? list : file->root);
    return true;
}

static const char *find_project(importer *importer, const char *folder) {
    const json_t *names = importer_list_folder(importer, folder);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (strcmp(path_extension(name), ".tiled-project") == 0)
            return path_beside(&importer->memory, folder, name);
    }
    return NULL;
}

/* Returns whether the search ends in this folder. */
static bool add_project(importer *importer, json_t *classes, const char *folder) {
    problems *problems = importer->problems;
    const char *path = find_project(importer, folder), *named = "";
    const tiled_file *project = path ? importer_read(importer, path, NULL, NULL) : NULL;
    if (project) {
        add_classes(importer, classes, project->path,
                    member_list(problems, project->root, "propertyTypes", PLACE_FILE(path)));
        named = member_text(problems, project->root, "objectTypesFile", PLACE_FILE(path));
    }
    return add_file(importer, classes, folder, named) ||
           add_file(importer, classes, folder, "objecttypes.xml") ||
           add_file(importer, classes, folder, "objecttypes.json") || path;
}

/* Nothing refers to this file, and it may be another tool's, so it cannot stop a map. */
static void add_exported(importer *importer, json_t *classes, const char *folder) {
    importer->problems->only_warns = true;
    add_file(importer, classes, folder, "propertytypes.json");
    importer->problems->only_warns = false;
}

/* Returns the folder above, with its slash, or NULL from the top. The top of the mounts is "". */
static const char *parent_of(region *memory, const char *folder) {
    size_t size_bytes = strlen(folder);
    if (size_bytes == 0 || strcmp(folder, "/") == 0)
        return NULL;
    const char *slash = memrchr(folder, '/', size_bytes - 1);
    return region_printf(memory, "%.*s", slash ? (int)(slash + 1 - folder) : 0, folder);
}

static void add_folders(importer *importer, json_t *classes, const char *folder) {
    if (!folder)
        return;
    if (!add_project(importer, classes, folder))
        add_folders(importer, classes, parent_of(&importer->memory, folder));
    add_exported(importer, classes, folder);
}

const json_t *classes_for_map(importer *importer, const char *map_file) {
    region *memory = &importer->memory;
    const char *path = importer->tree->in_mounts ? map_file : path_absolute(memory, map_file);
    if (!path)
        return NULL;
    /* No file's path ends in a slash, so the importer can remember folders too. */
    int folder_bytes = (int)(path_last_part(path) - path);
    tiled_file *folder = importer_file(importer, region_printf(memory, "%.*s", folder_bytes, path));
    if (folder && !folder->is_read) {
        region *before = source_use_region(memory);
        folder->is_read = true;
        folder->root = json_object();
        add_folders(importer, folder->root, folder->path);
        source_use_region(before);
    }
    return folder ? folder->root : NULL;
}

tiled_class classes_find(const json_t *classes, const char *name, const char *use) {
    const json_t *class = json_object_get(json_object_get(classes, name), use);
    return (tiled_class){json_array_get(class, 0), json_string_value(json_array_get(class, 1))};
}
