#include "content/tiled/importer.h"

#include "content/manifest/expect.h"
#include "content/tiled/paths.h"
#include "content/tiled/xml.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void importer_free(importer *importer) {
    region_free(&importer->memory);
    table_free(&importer->files);
}

static bool has_path(const void *item, const void *path) {
    return strcmp(((const tiled_file *)item)->path, path) == 0;
}

tiled_file *importer_file(importer *importer, const char *path) {
    if (path) {
        tiled_file *file = table_find(&importer->files, hash_text(path), has_path, path);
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

json_t *importer_parse(importer *importer, region *memory, const char *path, const char *type,
                       const place *from) {
    problems *problems = importer->problems;
    source source;
    if (!documents_note_file(importer->documents, path) ||
        !source_read(&source, path, from, problems))
        return NULL;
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

const char *importer_asset(importer *importer, const char *path, const place *from) {
    tiled_file *file = importer_file(importer, path);
    if (file && !file->asset && !file->cause) {
        char asset[PATH_MAX];
        error error;
        if (importer->namer(importer->user, path, asset, sizeof asset, &error))
            file->asset = region_text(&importer->memory, asset);
        else if (error.status == ASSETD_NO_MEMORY)
            problems_no_memory(importer->problems);
        else
            file->cause = region_text(&importer->memory, error.text);
    }
    if (file && file->cause)
        problems_add(importer->problems, from, "%s", file->cause);
    return file ? file->asset : NULL;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(json_string_value(*(json_t *const *)a), json_string_value(*(json_t *const *)b));
}

json_t *importer_list_folder(importer *importer, const char *file) {
    const char *path = path_beside(&importer->memory, file, ".");
    DIR *folder = path ? opendir(*path ? path : ".") : NULL;
    if (!folder) {
        if (!path || errno == ENOMEM)
            problems_no_memory(importer->problems);
        return NULL;
    }
    region *before = source_use_region(&importer->memory);
    buffer found = {0};
    for (const struct dirent *item; (item = readdir(folder));) {
        json_t *name = item->d_type == DT_DIR ? NULL : json_string_nocheck(item->d_name);
        if (name && !buffer_add(&found, &name, sizeof(void *)))
            problems_no_memory(importer->problems);
    }
    closedir(folder);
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

const char *member_text(problems *problems, const json_t *json, const char *key, const place *in) {
    const char *text = expect_text(problems, json_object_get(json, key), PLACE_KEY(in, key));
    return text ? text : "";
}

double member_number(problems *problems, const json_t *json, const char *key, double otherwise,
                     const place *in) {
    const json_t *member = json_object_get(json, key);
    if (json_is_number(member) && fabs(json_number_value(member)) < 1e15)
        return json_number_value(member);
    if (member)
        expect_failed(problems, member, PLACE_KEY(in, key),
                      json_is_number(member) ? "a number below 1e15" : "a number");
    return otherwise;
}

uint32_t member_whole(problems *problems, const json_t *json, const char *key, const place *in) {
    uint32_t number = 0;
    expect_whole(problems, json_object_get(json, key), PLACE_KEY(in, key), UINT32_MAX, &number);
    return number;
}

bool member_flag(problems *problems, const json_t *json, const char *key, bool otherwise,
                 const place *in) {
    const json_t *member = json_object_get(json, key);
    if (json_is_boolean(member) || json_is_integer(member))
        return json_is_true(member) || json_integer_value(member) != 0;
    if (member)
        expect_failed(problems, member, PLACE_KEY(in, key), "true or false, or 1 or 0");
    return otherwise;
}

json_t *member_list(problems *problems, const json_t *json, const char *key, const place *in) {
    json_t *list = json_object_get(json, key);
    const place *place = PLACE_KEY(in, key);
    bool ok = expect_list(problems, list, place);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = expect_object(problems, json_array_get(list, i), PLACE_ITEM(place, i), NULL);
    return ok ? list : NULL;
}

double tiled_round(double number) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", TILED_DIGITS, number);
    double rounded = strtod(text, NULL);
    return isfinite(rounded) ? rounded : copysign(1.79769313486231e308, number);
}

json_t *tiled_number(double number) {
    if (number == trunc(number) && fabs(number) < 1e15)
        return json_integer((json_int_t)number);
    return json_real(tiled_round(number));
}

json_t *tiled_pair(double x, double y) {
    json_t *pair = json_array();
    json_array_append_new(pair, tiled_number(x));
    json_array_append_new(pair, tiled_number(y));
    return pair;
}
