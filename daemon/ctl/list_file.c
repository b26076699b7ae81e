#include "ctl/command.h"

#include "ctl/show.h"
#include "files/encoding.h"
#include "world/manifest/limits.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPACE " \t\r\n"

/* What to replace in the text. If the member is missing, it is empty, and at the object's end. */
typedef struct span {
    const char *start, *end;
    bool is_found, follows_another;
} span;

/* The text has been parsed whole, so this fails only for lack of memory. */
static json_t *take_value(const char **at, const char *text_end) {
    json_error_t parsed;
    json_t *value = json_loadb(*at, (size_t)(text_end - *at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &parsed);
    *at += value ? parsed.position : 0;
    return value;
}

/* Finds the value of a member, in the object that is next after `at`. */
static bool find_member(const char *at, const char *text_end, const char *name, span *found) {
    *found = (span){0};
    at += strspn(at, SPACE) + 1;
    while (at[strspn(at, SPACE)] != '}' && !found->is_found) {
        at += strspn(at, SPACE ",");
        json_t *key = take_value(&at, text_end);
        found->start = at += strspn(at, SPACE ":");
        json_t *value = key ? take_value(&at, text_end) : NULL;
        found->is_found = value && strcmp(json_string_value(key), name) == 0;
        found->follows_another = true;
        json_decref(key);
        json_decref(value);
        if (!value)
            return false;
    }
    found->end = at;
    found->start = found->is_found ? found->start : at;
    return true;
}

static bool check_manifest(const char *path, const char *text, size_t size_bytes, error *error) {
    json_error_t parsed;
    json_t *root = json_loadb(text, size_bytes, JSON_REJECT_DUPLICATES, &parsed);
    if (!root)
        return FAIL(error, ASSETD_INVALID, "%s: is not a manifest: line %d, column %d: %s", path,
                    parsed.line, parsed.column, parsed.text);
    const json_t *lists = json_object_get(root, "load_lists");
    bool fits =
        json_is_number(json_object_get(root, "version")) && (!lists || json_is_object(lists));
    json_decref(root);
    return fits || FAIL(error, ASSETD_INVALID,
                        "%s: is not a manifest: it needs a \"version\", and its \"load_lists\" "
                        "must be an object",
                        path);
}

static void add_lines(buffer *out, const char *lines, const char *newline) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        buffer_printf(out, "%.*s%s", (int)(end - lines), lines, newline);
    buffer_printf(out, "%s", lines);
}

static bool merge(const char *text, size_t size_bytes, const char *name, const char *list,
                  buffer *out) {
    const char *text_end = text + size_bytes, *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
    span lists, place;
    if (!find_member(text, text_end, "load_lists", &lists))
        return false;
    place = lists;
    if (lists.is_found && !find_member(lists.start, text_end, name, &place))
        return false;
    buffer_add(out, text, (size_t)(place.start - text));
    if (!place.is_found) {
        add_lines(out, place.follows_another ? ",\n" : "\n", newline);
        add_lines(out, lists.is_found ? "    " : "  \"load_lists\": {\n    ", newline);
        show_add_quoted(out, name);
        buffer_printf(out, ": ");
    }
    add_lines(out, list, newline);
    add_lines(out, lists.is_found ? "" : "\n  }", newline);
    return buffer_add(out, place.end, (size_t)(text_end - place.end));
}

bool list_file_merge(const char *path, const char *name, const char *list, buffer *out,
                     error *error) {
    static const char empty[] = "{\n  \"version\": 1\n}\n";
    text_file old = {.text = ""};
    if (access(path, F_OK) == 0 &&
        !text_file_read_within(&old, NULL, path, MANIFEST_MAX_FILE_MIB, error))
        return FAIL(error, error->status, "%s: cannot read it: %s", path, error->text);
    bool is_empty = strspn(old.text, SPACE) == old.size_bytes;
    const char *text = is_empty ? empty : old.text;
    size_t size_bytes = is_empty ? strlen(empty) : old.size_bytes;
    bool done = check_manifest(path, text, size_bytes, error) &&
                (merge(text, size_bytes, name, list, out) || fail_no_memory(error));
    free(old.bytes);
    return done;
}
