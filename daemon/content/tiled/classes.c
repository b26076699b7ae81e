#include "content/tiled/classes.h"

#include "base/array.h"
#include "content/tiled/paths.h"

#include <string.h>
#include <unistd.h>

static void add_classes(importer *importer, json_t *classes, const tiled_file *file, json_t *list,
                        const char *members_key) {
    const place *place = PLACE_FILE(file->path);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *type = json_array_get(list, i);
        json_t *members = member_list(importer->problems, type, members_key, place);
        const char *name = member_text(importer->problems, type, "name", place);
        if (!members || !*name)
            continue;
        json_t *class = json_array();
        json_array_append(class, members);
        json_array_append_new(class, json_string_nocheck(file->path));
        json_object_set_new(classes, name, class);
    }
}

static bool add_object_types(importer *importer, json_t *classes, const char *path) {
    if (!path || access(path, F_OK) != 0)
        return false;
    const tiled_file *file = importer_read(importer, path, NULL, NULL);
    if (file) {
        json_t *list = json_object_get(file->root, "objecttypes");
        add_classes(importer, classes, file, list ? list : file->root, "properties");
    }
    return true;
}

static const tiled_file *find_project(importer *importer, const char *folder, bool *found) {
    const json_t *names = importer_list_folder(importer, folder);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        *found = strcmp(path_extension(name), ".tiled-project") == 0;
        if (*found)
            return importer_read(importer, path_beside(&importer->memory, folder, name), NULL,
                                 NULL);
    }
    return NULL;
}

/* `folder` ends in a slash. Gives NULL if it has no file that defines classes. */
static json_t *read_folder(importer *importer, const char *folder) {
    static const char *const usual[] = {"objecttypes.xml", "objecttypes.json"};
    region *memory = &importer->memory;
    json_t *classes = json_object();
    bool has_project = false, has_types = false;
    const tiled_file *project = find_project(importer, folder, &has_project);
    const place *place = PLACE_FILE(project ? project->path : folder);
    const char *named =
        project ? member_text(importer->problems, project->root, "objectTypesFile", place) : "";
    if (*named)
        has_types = add_object_types(importer, classes, path_beside(memory, folder, named));
    for (size_t i = 0; i < COUNT_OF(usual) && !has_types; i++)
        has_types = add_object_types(importer, classes, path_beside(memory, folder, usual[i]));
    if (project)
        add_classes(importer, classes, project,
                    member_list(importer->problems, project->root, "propertyTypes", place),
                    "members");
    return has_project || has_types ? classes : NULL;
}

const json_t *classes_for_map(importer *importer, const char *map_file) {
    char *path = path_absolute(&importer->memory, map_file);
    region *before = source_use_region(&importer->memory);
    const json_t *classes = NULL;
    for (char *slash; path && !classes && (slash = strrchr(path, '/')); *slash = '\0') {
        slash[1] = '\0';
        /* No file's path ends in a slash, so the importer can remember folders too. */
        tiled_file *folder = importer_file(importer, path);
        if (folder && !folder->is_read) {
            folder->is_read = true;
            folder->root = read_folder(importer, folder->path);
        }
        classes = folder ? folder->root : NULL;
    }
    source_use_region(before);
    return classes;
}

tiled_class classes_find(const json_t *classes, const char *name) {
    const json_t *class = name ? json_object_get(classes, name) : NULL;
    return (tiled_class){json_array_get(class, 0), json_string_value(json_array_get(class, 1))};
}
