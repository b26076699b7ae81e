#include "ctl/pack/spellings.h"

#include <stdlib.h>

typedef struct spelling {
    entry *entry;
    size_t source; /* from the first */
} spelling;

/* Of the spellings of one name, those from the last source come first. */
static int compare_spellings(const void *left, const void *right) {
    const spelling *a = left, *b = right;
    int order = asset_path_compare_folded(a->entry->path, b->entry->path);
    return order ? order : (a->source < b->source) - (a->source > b->source);
}

static size_t list_files(const catalog *catalog, entry *entries, size_t count, spelling *files) {
    size_t file_count = 0, source = 0;
    for (entry *at = entries; at < entries + count; at++) {
        if (!at->origin)
            continue;
        while (catalog_mount_info(catalog, source).spec != at->mount)
            source = (source + 1) % catalog_mount_count(catalog);
        files[file_count++] = (spelling){at, source};
    }
    qsort(files, file_count, sizeof *files, compare_spellings);
    return file_count;
}

/* An entry that is left out loses its path. */
static bool leave_out_hidden(const spelling *files, size_t count, case_rule rule, error *error) {
    for (size_t i = 1, winner = 0; i < count; i++) {
        const entry *won = files[winner].entry;
        entry *at = files[i].entry;
        if (asset_path_compare_folded(won->path, at->path) != 0)
            winner = i;
        if (files[i].source == files[winner].source)
            continue;
        if (rule == CASE_UNSTATED)
            return FAIL(error, ASSETD_INVALID,
                        "\"%.300s\" in %.300s and \"%.300s\" in %.300s differ only in case; "
                        "--ignore-case packs only the later, and --keep-case packs both",
                        at->path, at->mount, won->path, won->mount);
        free((char *)at->path);
        at->path = NULL;
    }
    return true;
}

bool spellings_settle(const catalog *catalog, case_rule rule, entry *entries, size_t *count,
                      error *error) {
    if (rule == CASE_KEPT || catalog_mount_count(catalog) < 2)
        return true;
    spelling *files = calloc(*count + 1, sizeof *files);
    if (!files)
        return fail_no_memory(error);
    bool done = leave_out_hidden(files, list_files(catalog, entries, *count, files), rule, error);
    free(files);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (entries[i].path)
            entries[kept++] = entries[i];
    *count = kept;
    return done;
}
