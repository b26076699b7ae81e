/* A tree takes many times the memory of its text, so a file's limits are checked in one pass over
 * the text before any tree is built. The text need not be valid JSON. */
#include "content/manifest/source.h"

#include "base/array.h"
#include "content/manifest/limits.h"

#include <string.h>

/* A smaller file parses at once, and its long names are then told with their places. */
enum { LARGE_BYTES = 1 << 20 };

/* The levels of `"cells": { NAME: { "objects": [ { "id": ...`. */
enum { TOP_DEPTH = 1, NAME_DEPTH = 2, NODE_DEPTH = 5 };

typedef enum section { SECTION_OTHER, SECTION_ASSETS, SECTION_NAMED } section;

typedef struct survey {
    const source *source;
    problems *problems;
    size_t depth, values, most_objects;
    size_t objects[MANIFEST_MAX_NESTING + 1]; /* directly inside each open bracket */
    bool is_list[MANIFEST_MAX_NESTING + 1];
    section section;   /* Tiled's files have none of a manifest's */
    size_t list_depth; /* of the open "objects", or 0. Outside it, Tiled's texts may be longer */
    bool after_id;
} survey;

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

static bool check_string(survey *survey, const char *quote, size_t least_bytes, bool is_key) {
    if (is_key && survey->depth == TOP_DEPTH)
        survey->section = section_of(quote);
    bool is_path = survey->section == SECTION_ASSETS && survey->depth == NAME_DEPTH;
    bool is_name = is_key ? !is_path : survey->after_id;
    survey->after_id = is_key && survey->depth == NODE_DEPTH && survey->is_list[NODE_DEPTH - 1] &&
                       is_word(quote, "id");
    if (is_key && (survey->list_depth == 0 || survey->depth <= survey->list_depth))
        survey->list_depth = is_word(quote, "objects") ? survey->depth : 0;
    if (survey->section != SECTION_OTHER)
        return source_check_length(survey->source, quote, least_bytes, is_name, survey->problems);
    return survey->list_depth == 0 ||
           source_check_length(survey->source, quote, least_bytes, false, survey->problems);
}

/* Moves `at` from the opening quote to the closing one. An escape counts as one byte. */
static bool pass_string(survey *survey, size_t *at) {
    const source *source = survey->source;
    const char *text = source->text, *quote = text + *at;
    size_t least_bytes = 0, i = *at + 1;
    for (; i < source->size_bytes && text[i] != '"'; least_bytes++)
        i += text[i] != '\\' ? 1U : text[i + 1] == 'u' ? 6U : 2U;
    *at = i;
    if (i >= source->size_bytes)
        return true;
    const char *after = text + i + 1;
    return check_string(survey, quote, least_bytes, after[strspn(after, " \t\r\n")] == ':');
}

static bool open_bracket(survey *survey, const char *at) {
    if (survey->depth == MANIFEST_MAX_NESTING)
        return source_too_deep(survey->source, at, survey->problems);
    survey->values++;
    survey->objects[survey->depth] += *at == '{';
    survey->most_objects = MAX(survey->most_objects, survey->objects[survey->depth]);
    survey->objects[++survey->depth] = 0;
    survey->is_list[survey->depth] = *at == '[';
    return true;
}

bool source_survey_json(const source *source, problems *problems) {
    survey survey = {.source = source, .problems = problems};
    for (size_t i = 0; i < source->size_bytes; i++) {
        char c = source->text[i];
        survey.values += c == ',';
        survey.depth -= survey.depth > 0 && (c == ']' || c == '}');
        if (c == '"' && !pass_string(&survey, &i))
            return false;
        if ((c == '[' || c == '{') && !open_bracket(&survey, source->text + i))
            return false;
    }
    return source_check_counts(source, survey.values, survey.most_objects, problems);
}
