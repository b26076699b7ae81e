/* Which files are Tiled's, and worlds: maps placed by name, or by numbers in their names. */
#include "world/tiled/map.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct world {
    importer *importer;
    place place;  /* its key is the file */
    table placed; /* the importer's tiled_file of each map so far */
    bool ok;
} world;

static bool has_extension(const char *file, const char *extension) {
    return strcasecmp(path_extension(file), extension) == 0;
}

static bool is_map_name(const char *file) {
    return has_extension(file, ".tmx") || has_extension(file, ".tmj");
}

/* A pattern is seldom anchored, and would match an editor's backup of a map too. */
static bool may_be_map(const char *name) {
    return is_map_name(name) || has_extension(name, ".json") || has_extension(name, ".xml");
}

static void add_to_version(void *version, const char *name) {
    *(uint64_t *)version += may_be_map(name) ? hash_text(name) : 0;
}

uint64_t tiled_folder_version(const file_tree *tree, const char *path) {
    uint64_t version = 1;
    return file_tree_list(tree, path, add_to_version, &version) ? version : 0;
}

bool tiled_has_extension(const char *file) {
    static const char *const others[] = {".world", ".xml", ".tsx", ".tx"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (has_extension(file, others[i]))
            return true;
    return is_map_name(file);
}

bool tiled_is_json(const json_t *root) {
    return json_object_get(root, "tiledversion") || json_object_get(root, "tilewidth");
}

/* "../north/camp.tmx" is the cell "north/camp". */
static bool add_map(importer *importer, const char *file, const char *written,
                    const double origin[2], const place *from) {
    char *name =
        path_beside(&importer->memory, "", *written == '/' ? path_last_part(written) : written);
    if (!name)
        return false;
    name[path_extension(name) - name] = '\0';
    while (strncmp(name, "../", 3) == 0)
        name += 3;
    return map_convert(importer, file, name, origin, from);
}

/* Gives false if the map has been placed already. */
static bool place_map(world *world, const char *written, const double origin[2],
                      const place *from) {
    importer *importer = world->importer;
    tiled_file *file =
        importer_file(importer, path_beside(&importer->memory, world->place.key, written));
    uint64_t hash = hash_number((uintptr_t)file);
    if (table_find(&world->placed, hash, NULL, NULL))
        return false;
    if (!file || !table_add(&world->placed, hash, file))
        world->ok = problems_no_memory(importer->problems);
    else if (!add_map(importer, file->path, written, origin, from))
        world->ok = false;
    return true;
}

static void read_named(world *world, const json_t *entry, const place *place) {
    problems *problems = world->importer->problems;
    const char *written = member_text(problems, entry, "fileName", place);
    double origin[2];
    origin[0] = member_number(problems, entry, "x", 0, place);
    origin[1] = member_number(problems, entry, "y", 0, place);
    if (!*written)
        problems_add(problems, place, "no \"fileName\"");
    else if (!place_map(world, written, origin, place))
        problems_warn(
            problems, place,
            "\"%s\" is in the world twice, and keeps its first place; copy the map to use it again",
            written);
}

static void *pattern_allocate(size_t size_bytes, void *problems) {
    void *piece = malloc(size_bytes);
    if (!piece)
        problems_no_memory(problems);
    return piece;
}

static void pattern_release(void *piece, void *problems) {
    (void)problems;
    free(piece);
}

typedef struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    double step[2], offset[2];
} pattern;

static bool compile_pattern(pattern *pattern, const char *text, const place *place,
                            problems *problems) {
    pcre2_general_context *memory =
        pcre2_general_context_create(pattern_allocate, pattern_release, problems);
    pcre2_compile_context *context = pcre2_compile_context_create(memory);
    int code = 0;
    size_t error_at = 0;
    pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                  PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &error_at, context);
    pattern->limits = pcre2_match_context_create(memory);
    pattern->match = pcre2_match_data_create(3, memory);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    if (problems->out_of_memory)
        return false;
    if (!pattern->code) {
        PCRE2_UCHAR cause[160];
        pcre2_get_error_message(code, cause, sizeof cause);
        return PROBLEM(problems, place, "bad regular expression, at character %zu: %s", error_at,
                       (const char *)cause);
    }
    pcre2_set_match_limit(pattern->limits, TILED_MAX_PATTERN_STEPS);
    pcre2_set_heap_limit(pattern->limits, 16 << 10);
    uint32_t groups = 0;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    return groups == 2 ||
           PROBLEM(problems, place, "it needs two groups in ( ), for x and y, but has %u", groups);
}

static double captured(const pattern *pattern, const char *name, size_t group) {
    const size_t *ends = pcre2_get_ovector_pointer(pattern->match) + 2 * group;
    char digits[16] = "";
    if (ends[0] != PCRE2_UNSET && ends[1] > ends[0])
        memcpy(digits, name + ends[0], MIN(ends[1] - ends[0], sizeof digits - 1));
    return (double)strtoll(digits, NULL, 10);
}

static void place_matches(world *world, const pattern *pattern, const json_t *names,
                          const place *place) {
    problems *problems = world->importer->problems;
    bool any = false;
    for (size_t i = 0; i < json_array_size(names) && !problems->out_of_memory; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!may_be_map(name))
            continue;
        int result = pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                                 pattern->match, pattern->limits);
        if (result == PCRE2_ERROR_NOMATCH)
            continue;
        if (result < 0) {
            problems_add(problems, place, "it passes the limit of %d steps on \"%s\"; simplify it",
                         TILED_MAX_PATTERN_STEPS, name);
            return;
        }
        double origin[2];
        for (size_t axis = 0; axis < 2; axis++)
            origin[axis] =
                captured(pattern, name, axis + 1) * pattern->step[axis] + pattern->offset[axis];
        place_map(world, name, origin, place);
        any = true;
    }
    if (!any)
        problems_warn(problems, place, "it matches no map in the world's folder");
}

static void read_pattern(world *world, const json_t *entry, const json_t *names,
                         const place *place) {
    problems *problems = world->importer->problems;
    pattern pattern = {0};
    pattern.step[0] = member_number(problems, entry, "multiplierX", 1, place);
    pattern.step[1] = member_number(problems, entry, "multiplierY", 1, place);
    pattern.offset[0] = member_number(problems, entry, "offsetX", 0, place);
    pattern.offset[1] = member_number(problems, entry, "offsetY", 0, place);
    const struct place *at = PLACE_KEY(place, "regexp");
    if (compile_pattern(&pattern, member_text(problems, entry, "regexp", place), at, problems))
        place_matches(world, &pattern, names, at);
    pcre2_code_free(pattern.code);
    pcre2_match_context_free(pattern.limits);
    pcre2_match_data_free(pattern.match);
}

/* The version comes first, so that a map which comes in between is not missed. */
static const json_t *list_maps(importer *importer, const char *file) {
    documents *documents = importer->documents;
    const char *folder = path_beside(&importer->memory, file, ".");
    if (folder)
        manifest_inputs_add(
            &documents->inputs, &documents->memory,
            (manifest_input){.path = folder,
                             .version = tiled_folder_version(importer->tree, folder),
                             .is_folder = true,
                             .in_mounts = importer->tree->in_mounts});
    return importer_list_folder(importer, file);
}

static bool read_world(importer *importer, const char *file) {
    problems *problems = importer->problems;
    const json_t *root = importer_parse(importer, &importer->memory, file, "world", NULL);
    if (!root)
        return false;
    world world = {.importer = importer, .place = {.key = file}, .ok = true};
    const json_t *maps = member_list(problems, root, "maps", &world.place);
    const json_t *patterns = member_list(problems, root, "patterns", &world.place);
    if (!json_object_get(root, "maps") && !json_object_get(root, "patterns"))
        problems_warn(problems, &world.place, "it has no \"maps\" or \"patterns\", so no cells");
    if (json_array_size(patterns) > TILED_MAX_PATTERNS)
        return PROBLEM(problems, &world.place, "it has more than the limit of %d patterns",
                       TILED_MAX_PATTERNS);
    for (size_t i = 0; i < json_array_size(maps) && !problems->out_of_memory; i++)
        read_named(&world, json_array_get(maps, i), PLACE_ITEM(PLACE_KEY(&world.place, "maps"), i));
    const json_t *names = patterns ? list_maps(importer, file) : NULL;
    if (importer->memory.failed)
        problems_no_memory(problems);
    for (size_t i = 0; i < json_array_size(patterns) && !problems->out_of_memory; i++)
        read_pattern(&world, json_array_get(patterns, i), names,
                     PLACE_ITEM(PLACE_KEY(&world.place, "patterns"), i));
    table_free(&world.placed);
    return world.ok;
}

bool tiled_read(documents *documents, const file_tree *tree, const char *file) {
    importer importer = {.documents = documents, .problems = documents->problems, .tree = tree};
    region *before = source_use_region(&documents->memory);
    bool ok = has_extension(file, ".world")
                  ? read_world(&importer, file)
                  : add_map(&importer, file, path_last_part(file), (double[2]){0}, NULL);
    source_use_region(before);
    if (importer.memory.failed || documents->memory.failed)
        ok = problems_no_memory(documents->problems);
    importer_free(&importer);
    return ok;
}
