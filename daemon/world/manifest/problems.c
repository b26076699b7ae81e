#include "world/manifest/problems.h"

#include "world/manifest/limits.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PLACE_BYTES = 2 * ERROR_TEXT_BYTES };

static bool ends_a_part(const place *place) {
    return !place->parent || place->is_map_object;
}

static void write_place(char *out, const place *place) {
    if (!place->parent) {
        snprintf(out, PLACE_BYTES, "%s", place->key);
        return;
    }
    write_place(out, place->parent);
    size_t left_bytes = PLACE_BYTES - strlen(out);
    out += strlen(out);
    bool first = ends_a_part(place->parent);
    if (place->is_map_object)
        snprintf(out, left_bytes, ": object %.80s", place->key);
    else if (!place->key)
        snprintf(out, left_bytes, "%s[%zu]", first ? ": " : "", place->index);
    else if (!*place->key || strpbrk(place->key, ".[]: "))
        snprintf(out, left_bytes, "%s[\"%.300s\"]", first ? ": " : "", place->key);
    else
        snprintf(out, left_bytes, "%s%.300s", first ? ": " : ".", place->key);
}

void place_error(const place *place, error *error) {
    char where[PLACE_BYTES];
    write_place(where, place);
    error_set(error, error->status, "%s: %s", where, error->text);
}

static size_t most_listed(const problems *problems) {
    return problems->lists_all ? MANIFEST_MAX_CHECKED_PROBLEMS : MANIFEST_MAX_PROBLEMS;
}

static void add_line(problems *problems, bool is_warning, const place *place, const char *format,
                     va_list arguments) {
    size_t *count = is_warning ? &problems->warning_count : &problems->count;
    buffer *lines = is_warning ? problems->warnings : problems->lines;
    if (problems->out_of_memory || (*count)++ >= most_listed(problems) || !lines)
        return;
    char where[PLACE_BYTES], cause[ERROR_TEXT_BYTES], printable[PLACE_BYTES];
    write_place(where, place);
    vsnprintf(cause, sizeof cause, format, arguments);
    buffer_printf(lines, "%s: %s", text_printable(printable, sizeof printable, where),
                  is_warning ? "warning: " : "");
    if (!buffer_printf(lines, "%s\n", text_printable(printable, sizeof printable, cause)) &&
        is_warning)
        problems_no_memory(problems);
}

void problems_add(problems *problems, const place *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(problems, problems->only_warns, place, format, arguments);
    va_end(arguments);
}

void problems_warn(problems *problems, const place *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(problems, true, place, format, arguments);
    va_end(arguments);
}

void problems_add_unknown(problems *problems, const place *place, const char *what,
                          const near_match *match, const char *otherwise) {
    if (match->best)
        problems_add(problems, place, "%s \"%.300s\"; did you mean \"%s\"?", what, match->wanted,
                     match->best);
    else
        problems_add(problems, place, "%s \"%.300s\"; %s", what, match->wanted, otherwise);
}

bool problems_any(const problems *problems) {
    return problems->count > 0 || problems->out_of_memory;
}

bool problems_full(const problems *problems) {
    return problems->count >= MANIFEST_MAX_PROBLEMS || problems->out_of_memory;
}

void problems_finish(problems *problems) {
    size_t most = most_listed(problems);
    if (problems->count > most)
        buffer_printf(problems->lines, "and %zu more\n", problems->count - most);
    if (problems->warnings && problems->warning_count > most)
        buffer_printf(problems->warnings, "and %zu more warnings%s\n",
                      problems->warning_count - most,
                      problems->lists_all ? "" : "; `assetctl check` lists them");
    if (problems->out_of_memory)
        buffer_printf(problems->lines, "out of memory while reading the manifests\n");
}
