#include "content/manifest/source.h"

#include "base/array.h"
#include "content/manifest/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool unreadable(const char *file, const place *from, const char *cause, problems *problems) {
    if (from)
        return PROBLEM(problems, from, "cannot read \"%s\": %s", file, cause);
    return PROBLEM(problems, PLACE_FILE(file), "cannot read it: %s", cause);
}

static bool read_all(source *source, int descriptor, const place *from, problems *problems) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return unreadable(source->file, from, strerror(errno), problems);
    if (status.st_size > (off_t)MANIFEST_MAX_FILE_MIB << 20)
        return PROBLEM(problems, PLACE_FILE(source->file),
                       "it is larger than the limit of %d MiB; split it into several files",
                       MANIFEST_MAX_FILE_MIB);
    size_t size_bytes = (size_t)status.st_size;
    source->bytes = malloc(size_bytes + 1);
    if (!source->bytes)
        return problems_no_memory(problems);
    size_t done = 0;
    while (done < size_bytes) {
        ssize_t got = pread(descriptor, source->bytes + done, size_bytes - done, (off_t)done);
        if (got < 0 && errno != EINTR)
            return unreadable(source->file, from, strerror(errno), problems);
        if (got == 0)
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    source->bytes[done] = '\0';
    source->text = source->bytes;
    source->size_bytes = done;
    return true;
}

static char *put_utf8(char *out, unsigned code) {
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* Half a pair becomes invalid UTF-8, which the parsers then refuse with its line. */
static bool convert_utf16(source *source, bool big_endian, problems *problems) {
    char *converted = malloc(source->size_bytes / 2 * 3 + 1);
    if (!converted)
        return problems_no_memory(problems);
    const unsigned char *at = (const unsigned char *)source->bytes;
    char *out = converted;
    unsigned before = 0;
    for (size_t i = 0; i + 1 < source->size_bytes; i += 2) {
        unsigned unit = (unsigned)at[i + !big_endian] << 8 | at[i + big_endian];
        if (before >> 10 == 0x36 && unit >> 10 == 0x37)
            out = put_utf8(out - 3, 0x10000 + ((before & 0x3ff) << 10) + (unit & 0x3ff));
        else
            out = put_utf8(out, unit);
        before = unit;
    }
    *out = '\0';
    free(source->bytes);
    source->text = source->bytes = converted;
    source->size_bytes = (size_t)(out - converted);
    source->is_unicode = true;
    return true;
}

static bool decode(source *source, problems *problems) {
    if (source->size_bytes < 2)
        return true;
    const char *at = source->text;
    bool big_endian = memcmp(at, "\xfe\xff", 2) == 0 || (!at[0] && at[1]);
    bool little_endian = memcmp(at, "\xff\xfe", 2) == 0 || (at[0] && !at[1]);
    if ((big_endian || little_endian) && !convert_utf16(source, big_endian, problems))
        return false;
    while (source->size_bytes >= 3 && memcmp(source->text, "\xef\xbb\xbf", 3) == 0) {
        source->text += 3;
        source->size_bytes -= 3;
        source->is_unicode = true;
    }
    return true;
}

bool source_read(source *source, const char *file, const place *from, problems *problems) {
    *source = (struct source){.file = file};
    /* A map can name any path, and merely opening a device may do something. */
    struct stat status;
    if (stat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return unreadable(file, from, "it is not a regular file", problems);
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return unreadable(file, from, strerror(errno), problems);
    bool ok = read_all(source, descriptor, from, problems) && decode(source, problems);
    close(descriptor);
    if (ok && !source->text[strspn(source->text, " \t\r\n")])
        ok = unreadable(file, from, "it is empty", problems);
    if (!ok) {
        free(source->bytes);
        source->bytes = NULL;
    }
    return ok;
}

static _Thread_local region *region_in_use;
static _Thread_local jmp_buf *parser_exit;

static void *allocate(size_t size_bytes) {
    if (!region_in_use)
        return malloc(size_bytes);
    void *piece = region_take(region_in_use, size_bytes);
    /* jansson's lexer ignores a failure to grow its buffer, then drops a character or aborts. All
     * that it holds is in the region, so leaving it from here loses nothing. */
    if (!piece && parser_exit)
        longjmp(*parser_exit, 1);
    return piece;
}

static void release(void *piece) {
    if (!region_in_use)
        free(piece);
}

__attribute__((constructor)) static void route_allocations(void) {
    json_set_alloc_funcs(allocate, release);
}

region *source_use_region(region *region) {
    struct region *before = region_in_use;
    region_in_use = region;
    return before;
}

bool source_too_deep(const source *source, const char *at, problems *problems) {
    size_t line = 1;
    while (at > source->text)
        line += *--at == '\n';
    return PROBLEM(problems, PLACE_FILE(source->file),
                   "line %zu: it nests deeper than the limit of %d", line, MANIFEST_MAX_NESTING);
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

/* A tree takes many times the memory of its text, so the limits are checked before it is built. */
static bool within_limits(const source *source, problems *problems) {
    size_t values = 0, depth = 0, most_objects = 0;
    size_t objects[MANIFEST_MAX_NESTING + 1] = {0}; /* directly inside each open bracket */
    bool quoted = false;
    for (size_t i = 0; i < source->size_bytes; i++) {
        char c = source->text[i];
        if (quoted) {
            i += c == '\\';
            quoted = c != '"';
            continue;
        }
        quoted = c == '"';
        values += c == ',';
        depth -= depth > 0 && (c == ']' || c == '}');
        if (c != '[' && c != '{')
            continue;
        if (depth == MANIFEST_MAX_NESTING)
            return source_too_deep(source, source->text + i, problems);
        values++;
        objects[depth] += c == '{';
        most_objects = MAX(most_objects, objects[depth]);
        objects[++depth] = 0;
    }
    return source_check_counts(source, values, most_objects, problems);
}

static json_t *parse(const source *source, size_t flags, json_error_t *error) {
    jmp_buf out_of_memory;
    if (setjmp(out_of_memory) != 0) {
        parser_exit = NULL;
        return NULL;
    }
    parser_exit = &out_of_memory;
    json_t *root = json_loadb(source->text, source->size_bytes, flags, error);
    parser_exit = NULL;
    return root;
}

static void report_duplicate(const source *source, const json_error_t *error, problems *problems) {
    const char *end = source->text + error->position, *start = end - 1;
    do
        start--;
    while (start > source->text && (*start != '"' || start[-1] == '\\'));
    problems_add(problems, PLACE_FILE(source->file),
                 "line %d, column %d: duplicate key: %.*s is defined twice; remove or rename one",
                 error->line, error->column, (int)(end - start), start);
}

static const char *advice(const source *source, const json_error_t *error) {
    if (json_error_code(error) == json_error_invalid_utf8)
        return "; save the file as UTF-8";
    if (json_error_code(error) != json_error_invalid_syntax || error->position < 1)
        return "";
    const char *at = source->text + error->position - 1;
    if (strstr(error->text, "invalid escape"))
        return "; paths use \"/\", and a backslash is written twice";
    if (*at == '/' || *at == '#')
        return "; JSON has no comments";
    if (*at != '}' && *at != ']')
        return "";
    while (at > source->text && strchr(" \t\r\n", *--at))
        continue;
    return *at == ',' ? "; remove the comma before it" : "";
}

json_t *source_parse_json(const source *source, problems *problems) {
    if (!within_limits(source, problems))
        return NULL;
    json_error_t error = {0};
    json_t *root = parse(source, JSON_REJECT_DUPLICATES, &error);
    if (!root && !region_in_use->failed && json_error_code(&error) == json_error_duplicate_key) {
        report_duplicate(source, &error, problems);
        root = parse(source, 0, &error);
    }
    if (region_in_use->failed) {
        problems_no_memory(problems);
        return NULL;
    }
    if (!root)
        problems_add(problems, PLACE_FILE(source->file), "line %d, column %d: %s%s", error.line,
                     error.column, error.text, advice(source, &error));
    return root;
}
