/* inih reads the sections and the keys, but never sees a value or an indent. As it is usually
 * built, it splits a line at 200 bytes, which a path can pass, and takes an indented key as more of
 * the value above. */
#include "settings/settings_file.h"

#include "base/array.h"
#include "files/text_file.h"
#include "settings/settings_table.h"

#include <ini.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct parser {
    settings *settings;
    char folder[PATH_MAX];
    char *rest;  /* the lines to come */
    char *value; /* what follows this line's key */
    int line, failed_line;
    int set_on_line[SETTING_TOTAL];
    error *error;
} parser;

static bool read_text(text_file *file, const char *path, error *error) {
    if (!text_file_read(file, path, SETTINGS_FILE_BYTES >> 20, error))
        return FAIL(error, error->status, "cannot read the configuration: %s", error->text);
    if (file->is_damaged)
        return FAIL(error, ASSETD_INVALID, "its UTF-16 is damaged; save it as UTF-8");
    return strlen(file->text) == file->size_bytes ||
           FAIL(error, ASSETD_INVALID, "it holds a zero byte, so it is not text; save it as UTF-8");
}

/* Blanks are spaces, tabs, and what comes unseen with pasted text: no-break spaces, and byte-order
 * marks. */
static size_t blank_bytes(const char *at) {
    if (*at == ' ' || *at == '\t')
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
    char *end = strchr(start + 1, '"'), *after = end ? skip_blanks(end + 1) : NULL;
    if (!after || (*after && !starts_comment(*after))) {
        error_set(error, ASSETD_INVALID, "a value that starts with a quote must end with one");
        return NULL;
    }
    *end = '\0';
    return start + 1;
}

static char *next_line(char *out, int out_bytes, void *user) {
    parser *parser = user;
    if (!*parser->rest || parser->failed_line)
        return NULL;
    char *line = parser->rest, *end = line + strcspn(line, "\r\n");
    parser->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    parser->line++;
    *end = '\0';
    line = trim(line);

    /* inih ignores whatever follows a heading, and a key there must not be lost. */
    char *after_heading = *line == '[' ? strchr(line, ']') : NULL;
    after_heading = after_heading ? skip_blanks(after_heading + 1) : NULL;
    if (after_heading && *after_heading && !starts_comment(*after_heading))
        line = "[";

    size_t key_bytes = strcspn(line, "=:");
    parser->value = line + key_bytes + (line[key_bytes] != '\0');
    snprintf(out, (size_t)out_bytes, "%.*s", (int)MIN(parser->value - line, out_bytes - 3), line);
    return out;
}

static bool apply_line(parser *parser, const char *section, const char *key) {
    char heading[INI_MAX_LINE], word[INI_MAX_LINE], name[2 * INI_MAX_LINE];
    snprintf(heading, sizeof heading, "%s", section);
    snprintf(word, sizeof word, "%s", key);
    section = trim(heading);
    snprintf(name, sizeof name, "%s%s%s", section, *section ? "." : "", trim(word));

    const setting *setting = setting_find(name, parser->error);
    if (!setting)
        return false;
    int *set_on_line = &parser->set_on_line[setting - setting_table];
    if (*set_on_line && setting->kind != SETTING_PATHS)
        return FAIL(parser->error, ASSETD_INVALID, "%s is already set on line %d; keep one of them",
                    setting->name, *set_on_line);
    *set_on_line = parser->line;
    const char *value = bare_value(parser->value, parser->error);
    return value && setting_apply(setting, parser->settings, value, parser->folder, parser->error);
}

static int take_key(void *user, const char *section, const char *key, const char *no_value) {
    (void)no_value;
    parser *parser = user;
    if (!apply_line(parser, section, key))
        parser->failed_line = parser->line;
    return !parser->failed_line;
}

static bool parse(settings *settings, const char *path, char *text, error *error) {
    parser parser = {.settings = settings, .rest = text, .error = error};
    const char *slash = strrchr(path, '/');
    snprintf(parser.folder, sizeof parser.folder, "%.*s", slash ? (int)(slash + 1 - path) : 0,
             path);
    int bad_line = ini_parse_stream(next_line, &parser, take_key, &parser);
    if (bad_line <= 0)
        return bad_line == 0 || fail_no_memory(error);
    if (bad_line == parser.failed_line)
        return FAIL(error, error->status, "%s:%d: %s", path, bad_line, error->text);
    return FAIL(error, ASSETD_INVALID, "%s:%d: a line is [SECTION], KEY = VALUE or a # comment",
                path, bad_line);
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
