/* An INI library would not do here: a line may have any length and any ending, an indent means
 * nothing, a value may be quoted, and a key after a heading must not be lost. */

#include "files/encoding.h"
#include "settings/settings_table.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct parser {
    settings *settings;
    char folder[PATH_MAX];
    const char *section;
    int line;
    int set_on_line[SETTING_TOTAL];
} parser;

static bool read_text(text_file *file, const char *path, error *error) {
    if (!text_file_read_within(file, NULL, path, SETTINGS_FILE_BYTES >> 20, error))
        return FAIL(error, error->status, "cannot read the configuration: %s", error->text);
    if (file->is_cut)
        return FAIL(error, ASSETD_INVALID, "its UTF-16 is damaged; save it as UTF-8");
    return strlen(file->text) == file->size_bytes ||
           FAIL(error, ASSETD_INVALID, "it holds a zero byte, so it is not text; save it as UTF-8");
}

/* Blanks are spaces, tabs, and what comes unseen with pasted text: no-break spaces, and byte-order
 * marks. */
static size_t blank_bytes(const char *at) {
    if (*at && strchr(" \t\f\v", *at))
        return 1;
    return !strncmp(at, "\xc2\xa0", 2) ? 2 : !strncmp(at, "\xef\xbb\xbf", 3) ? 3 : 0;
}

static char *skip_blanks(char *at) {
    while (blank_bytes(at))
        at += blank_bytes(at);
    return at;
}

static char *trim(char *text) {
    char *start = skip_blanks(text), *end = start;
    for (char *at = start; *at; at = skip_blanks(end))
        end = at + 1;
    *end = '\0';
    return start;
}

static bool starts_comment(char c) {
    return c == '#' || c == ';';
}

static bool says_nothing(char *text) {
    text = skip_blanks(text);
    return !*text || starts_comment(*text);
}

/* Takes off the quotes, or else a comment that follows a blank. */
static char *bare_value(char *value, error *error) {
    char *start = skip_blanks(value);
    if (*start != '"') {
        char *end = value;
        while (*end && !(blank_bytes(end) && starts_comment(end[blank_bytes(end)])))
            end++;
        *end = '\0';
        return trim(value);
    }
    char *end = strchr(start + 1, '"');
    if (!end || !says_nothing(end + 1)) {
        error_set(error, ASSETD_INVALID, "a value that starts with a quote must end with one");
        return NULL;
    }
    *end = '\0';
    return start + 1;
}

static bool apply_key(parser *parser, const char *key, char *rest, error *error) {
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", parser->section, *parser->section ? "." : "", key);
    const setting *setting = setting_find(name, error);
    if (!setting)
        return false;
    int *set_on_line = &parser->set_on_line[setting - setting_table];
    if (*set_on_line && setting->kind != SETTING_PATHS)
        return FAIL(error, ASSETD_INVALID, "%s is already set on line %d; keep one of them",
                    setting->name, *set_on_line);
    *set_on_line = parser->line;
    const char *value = bare_value(rest, error);
    return value && setting_apply(setting, parser->settings, value, parser->folder, error);
}

static bool parse_line(parser *parser, char *line, error *error) {
    if (says_nothing(line))
        return true;
    bool is_heading = *line == '[';
    char *rest = line, *name = strsep(&rest, is_heading ? "]" : "=:");
    if (!rest || (is_heading && !says_nothing(rest)))
        return FAIL(error, ASSETD_INVALID, "a line is [SECTION], KEY = VALUE or a # comment");
    if (!is_heading)
        return apply_key(parser, trim(name), rest, error);
    parser->section = trim(name + 1);
    return true;
}

static bool parse(settings *settings, const char *path, char *text, error *error) {
    parser parser = {.settings = settings, .section = ""};
    const char *slash = strrchr(path, '/');
    snprintf(parser.folder, sizeof parser.folder, "%.*s", slash ? (int)(slash + 1 - path) : 0,
             path);
    for (parser.line = 1; *text; parser.line++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        if (!parse_line(&parser, skip_blanks(line), error))
            return FAIL(error, error->status, "%s:%d: %s", path, parser.line, error->text);
    }
    return true;
}

bool settings_file_read(settings *settings, const char *path, error *error) {
    if (strcmp(path, "/dev/null") == 0)
        return true;
    text_file file;
    bool done = read_text(&file, path, error)
                    ? parse(settings, path, file.text, error)
                    : FAIL(error, error->status, "%s: %s", path, error->text);
    free(file.bytes);
    return done;
}
