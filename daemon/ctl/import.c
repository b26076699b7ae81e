/* `assetctl import`: prints the manifest for a Tiled map or world. */
#include "ctl/command.h"
#include "files/loose.h"
#include "system/json.h"
#include "world/tiled/importer.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct import {
    const char *file, *root_option;
    region memory;
    char *root; /* absolute, and without a slash at its end, so "" for the top */
    bool widened, ignore_case;
    documents documents;
} import;

/* Points `file` at its spelling on disk, which may be written in `room`. */
static bool find_file(const import *import, const char **file, char room[PATH_MAX], error *error) {
    struct stat status;
    if (stat(*file, &status) != 0) {
        const char *cause = strerror(errno);
        if (!file_respell(*file, room) || stat(room, &status) != 0)
            return FAIL(error, ASSETD_NOT_FOUND, "cannot find \"%s\": %s", *file, cause);
        if (!import->ignore_case)
            return FAIL(error, ASSETD_NOT_FOUND,
                        "cannot find \"%s\"; to take \"%s\" for it, add --ignore-case", *file,
                        room);
        *file = room;
    }
    return S_ISREG(status.st_mode) ||
           FAIL(error, ASSETD_INVALID, "\"%s\" is not a regular file", *file);
}

static bool name_file(void *user, const char *file, asset_path path, error *error) {
    import *import = user;
    char room[PATH_MAX];
    if (!find_file(import, &file, room, error))
        return false;
    const char *absolute = path_absolute(&import->memory, file), *relative;
    if (!absolute)
        return fail_no_memory(error);
    while (!(relative = path_below(import->root, absolute)) && !import->root_option) {
        *strrchr(import->root, '/') = '\0';
        import->widened = true;
    }
    /* The root and the file may be reached through different links. */
    char real_root[PATH_MAX], real_file[PATH_MAX];
    if (!relative && realpath(import->root_option, real_root) && realpath(file, real_file))
        relative = path_below(real_root, real_file);
    if (!relative)
        return FAIL(error, ASSETD_INVALID,
                    "\"%s\" is outside --root %s; name a folder that holds it", file,
                    import->root_option);
    snprintf(path, sizeof(asset_path), "%s", relative);
    return true;
}

static bool convert(import *import) {
    problems *problems = import->documents.problems;
    struct stat status;
    if (import->root_option &&
        (stat(import->root_option, &status) != 0 || !S_ISDIR(status.st_mode)))
        return PROBLEM(problems, PLACE_FILE(import->file), "--root %s is not a folder",
                       import->root_option);
    const char *start =
        import->root_option ? import->root_option : path_beside(&import->memory, import->file, ".");
    import->root = path_absolute(&import->memory, start);
    if (!import->root)
        return PROBLEM(problems, PLACE_FILE(import->file), "cannot tell its folder: %s",
                       strerror(errno));
    if (strcmp(import->root, "/") == 0)
        *import->root = '\0';
    file_tree tree = {.namer = name_file, .user = import};
    tiled_read(&import->documents, &tree, import->file);
    if (import->widened && !problems_any(problems)) {
        /* The first paths were named from a root that has since moved up. */
        documents_free(&import->documents);
        buffer_clear(problems->warnings);
        problems->warning_count = 0;
        tiled_read(&import->documents, &tree, import->file);
    }
    manifest_destroy(documents_build(&import->documents, NULL));
    return !problems_any(problems);
}

static void add_json(buffer *out, const char *before, const json_t *json) {
    buffer_printf(out, "%s", before);
    buffer_add_json(out, json, JSON_REAL_PRECISION(TILED_DIGITS));
}

/* An item a line reads well, and so does the difference between two imports. */
static void add_list(buffer *out, const json_t *cell, const char *key) {
    const json_t *list = json_object_get(cell, key);
    buffer_printf(out, ",\n      \"%s\": [", key);
    for (size_t i = 0; i < json_array_size(list); i++)
        add_json(out, i ? ",\n        " : "\n        ", json_array_get(list, i));
    buffer_printf(out, "%s]", json_array_size(list) ? "\n      " : "");
}

static void add_manifest(buffer *out, documents *documents) {
    region *before = source_use_region(&documents->memory);
    buffer_printf(out, "{\n  \"version\": 1,\n  \"cells\": {");
    for (size_t i = 0; i < documents->count; i++) {
        void *only = json_object_iter(json_object_get(documents->items[i].root, "cells"));
        const json_t *cell = json_object_iter_value(only);
        add_json(out, i ? ",\n    " : "\n    ", json_string_nocheck(json_object_iter_key(only)));
        add_json(out, ": {\n      \"min\": ", json_object_get(cell, "min"));
        add_json(out, ",\n      \"max\": ", json_object_get(cell, "max"));
        add_list(out, cell, "needs");
        add_list(out, cell, "objects");
        buffer_printf(out, "\n    }");
    }
    buffer_printf(out, "\n  }\n}\n");
    source_use_region(before);
}

static bool print(import *import) {
    problems *problems = import->documents.problems;
    const place *place = PLACE_FILE(import->file);
    buffer out = {0};
    errno = 0;
    add_manifest(&out, &import->documents);
    if (out.failed && errno == ENOMEM)
        problems_no_memory(problems);
    else if (out.failed)
        problems_add(problems, place, "a file's name is not UTF-8, which JSON needs; rename it");
    else if (fwrite(out.data, 1, out.size_bytes, stdout) != out.size_bytes || fflush(stdout) != 0)
        problems_add(problems, place, "cannot write its manifest: %s", strerror(errno));
    buffer_free(&out);
    return !problems_any(problems);
}

int command_import(command *command) {
    buffer lines = {0}, warnings = {0};
    problems problems = {.lines = &lines, .warnings = &warnings, .lists_all = true};
    struct import imported = {.file = command->operands[0],
                              .root_option = command_option(command, "root"),
                              .ignore_case = command_option(command, "ignore-case"),
                              .documents.problems = &problems};
    bool ok = convert(&imported) && print(&imported);
    if (ok && imported.widened)
        command_complain(0, "asset paths start at %s/, so mount that folder", imported.root);
    problems_finish(&problems);
    fputs(warnings.data ? warnings.data : "", stderr);
    if (!ok)
        fputs(lines.failed ? "assetctl: out of memory\n" : lines.data, stderr);
    buffer_free(&lines);
    buffer_free(&warnings);
    documents_free(&imported.documents);
    region_free(&imported.memory);
    return ok ? COMMAND_DONE : COMMAND_FAILED;
}
