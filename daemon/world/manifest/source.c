#include "world/manifest/source.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static bool unreadable(const char *file, const place *from, const char *cause, problems *problems) {
    if (from)
        return PROBLEM(problems, from, "cannot read \"%s\": %s", file, cause);
    return PROBLEM(problems, PLACE_FILE(file), "cannot read it: %s", cause);
}

bool source_read(source *source, const file_tree *tree, const char *file, const place *from,
                 problems *problems) {
    *source = (struct source){.file = file};
    text_file read;
    error error;
    if (!file_tree_read(tree, file, &read, &error)) {
        if (error.status == ASSETD_NO_MEMORY)
            return problems_no_memory(problems);
        if (error.status == ASSETD_LIMIT)
            return PROBLEM(problems, PLACE_FILE(file), "%s; split it into several files",
                           error.text);
        problems->only_warns = false; /* a failing disk must not change what is loaded */
        return unreadable(file, from, error.text, problems);
    }
    if (!read.text[strspn(read.text, " \t\r\n")]) {
        free(read.bytes);
        return unreadable(file, from, "it is empty", problems);
    }
    *source = (struct source){file, read.bytes, read.text, read.size_bytes, read.is_unicode, false};
    return true;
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

/* jansson keeps its allocator and its hash seed in globals. They are set before any thread starts,
 * and the choice of region is each thread's own. */
__attribute__((constructor)) static void prepare_jansson(void) {
    json_object_seed(0);
    json_set_alloc_funcs(allocate, release);
}

region *source_use_region(region *region) {
    struct region *before = region_in_use;
    region_in_use = region;
    return before;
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
    (source->last_key_wins ? problems_warn : problems_add)(
        problems, PLACE_FILE(source->file),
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
    if (!source_prescan_json(source, problems))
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
