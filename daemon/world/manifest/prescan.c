/* A tree takes many times the memory of its text, so a file's limits are checked in one pass over
 * the text before any tree is built. The text need not be valid JSON. */
#include "world/manifest/source.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <string.h>

/* A smaller file parses at once, and its long names are then told with their places. */
enum { LARGE_BYTES = 1 << 20 };

/* The levels of `"cells": { NAME: { "objects": [ { "id": ...`. */
enum { TOP_DEPTH = 1, NAME_DEPTH = 2, NODE_DEPTH = 5 };

typedef enum section { SECTION_OTHER, SECTION_ASSETS, SECTION_NAMED } section;

typedef struct prescan {
    const source *source;
    problems *problems;
    size_t depth, values, most_objects;
    size_t objects[MANIFEST_MAX_NESTING + 1]; /* directly inside each open bracket */
    bool is_list[MANIFEST_MAX_NESTING + 1];
    section section;   /* Tiled's files have none of a manifest's */
    size_t list_depth; /* of the open "objects", or 0. Outside it, Tiled's texts may be longer */
    bool after_id;
} prescan;

static size_t line_of(const source *source, const char *at) {
    size_t line = 1;
    while (at > source->text)
        line += *--at == '\n';
    return line;
}

bool source_too_deep(const source *source, const char *at, problems *problems) {
    return PROBLEM(problems, PLACE_FILE(source->file),
                   "line %zu: it nests deeper than the limit of %d", line_of(source, at),
                   MANIFEST_MAX_NESTING);
}

bool source_check_counts(const source *source, size_t values, size_t objects, problems *problems) {
    bool too_many_objects = objects > MANIFEST_MAX_NODES;
    if (!too_many_objects && values <= MANIFEST_MAX_FILE_VALUES)
        return true;
    return PROBLEM(problems, PLACE_FILE(source->file),
                   "it has more than the limit of %d %s; split it",
                   too_many_objects ? MANIFEST_MAX_NODES : MANIFEST_MAX_FILE_VALUES,
                   too_many_objects ? "objects in one place" : "values");
}

bool source_check_length(const source *source, const char *at, size_t least_bytes, bool is_name,
                         problems *problems) {
    size_t most_bytes = is_name ? MANIFEST_MAX_NAME_BYTES : MANIFEST_MAX_TEXT_BYTES;
    return least_bytes <= most_bytes || source->size_bytes < LARGE_BYTES ||
           PROBLEM(problems, PLACE_FILE(source->file),
                   "line %zu: the %s that starts %.40s is longer than the limit of %zu bytes",
                   line_of(source, at), is_name ? "name" : "text", at, most_bytes);
}

static bool is_word(const char *quote, const char *word) {
    return strncmp(quote + 1, word, strlen(word)) == 0 && quote[1 + strlen(word)] == '"';
}

static section section_of(const char *quote) {
    if (is_word(quote, "groups") || is_word(quote, "prefabs") || is_word(quote, "cells") ||
        is_word(quote, "$schema"))
        return SECTION_NAMED;
    return is_word(quote, "assets") ? SECTION_ASSETS : SECTION_OTHER;
}

static bool check_string(prescan *prescan, const char *quote, size_t least_bytes, bool is_key) {
    if (is_key && prescan->depth == TOP_DEPTH)
        prescan->section = section_of(quote);
    bool is_path = prescan->section == SECTION_ASSETS && prescan->depth == NAME_DEPTH;
    bool is_name = is_key ? !is_path : prescan->after_id;
    prescan->after_id = is_key && prescan->depth == NODE_DEPTH &&
                        prescan->is_list[NODE_DEPTH - 1] && is_word(quote, "id");
    if (is_key && (prescan->list_depth == 0 || prescan->depth <= prescan->list_depth))
        prescan->list_depth = is_word(quote, "objects") ? prescan->depth : 0;
    if (prescan->section != SECTION_OTHER)
        return source_check_length(prescan->source, quote, least_bytes, is_name, prescan->problems);
    return prescan->list_depth == 0 ||
           source_check_length(prescan->source, quote, least_bytes, false, prescan->problems);
}

/* Moves `at` from the opening quote to the closing one. An escape counts as one byte. */
static bool pass_string(prescan *prescan, size_t *at) {
    const source *source = prescan->source;
    const char *text = source->text, *quote = text + *at;
    size_t least_bytes = 0, i = *at + 1;
    for (; i < source->size_bytes && text[i] != '"'; least_bytes++)
        i += text[i] != '\\' ? 1U : text[i + 1] == 'u' ? 6U : 2U;
    *at = i;
    if (i >= source->size_bytes)
        return true;
    const char *after = text + i + 1;
    return check_string(prescan, quote, least_bytes, after[strspn(after, " \t\r\n")] == ':');
}

static bool open_bracket(prescan *prescan, const char *at) {
    if (prescan->depth == MANIFEST_MAX_NESTING)
        return source_too_deep(prescan->source, at, prescan->problems);
    prescan->values++;
    prescan->objects[prescan->depth] += *at == '{';
    prescan->most_objects = MAX(prescan->most_objects, prescan->objects[prescan->depth]);
    prescan->objects[++prescan->depth] = 0;
    prescan->is_list[prescan->depth] = *at == '[';
    return true;
}

bool source_prescan_json(const source *source, problems *problems) {
    prescan prescan = {.source = source, .problems = problems};
    for (size_t i = 0; i < source->size_bytes; i++) {
        char c = source->text[i];
        prescan.values += c == ',';
        prescan.depth -= prescan.depth > 0 && (c == ']' || c == '}');
        if (c == '"' && !pass_string(&prescan, &i))
            return false;
        if ((c == '[' || c == '{') && !open_bracket(&prescan, source->text + i))
            return false;
    }
    return source_check_counts(source, prescan.values, prescan.most_objects, problems);
}
