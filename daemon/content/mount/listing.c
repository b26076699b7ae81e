/* catalog_match: gathers from each mount, below the pattern's literal beginning, then merges. */
#include "base/array.h"
#include "content/mount/directory.h"
#include "content/mount/stack.h"
#include "content/pattern.h"

#include <stdlib.h>
#include <string.h>

typedef struct hit {
    const tree_node *node;
    size_t mount_index;
} hit;

typedef struct listing {
    catalog *catalog;
    path_pattern pattern;
    bool with_folders;
    size_t mount_index;
    hit *hits;
    size_t count, capacity;
    error *error;
} listing;

static bool gather_node(listing *listing, mount *mount, tree_node *node) {
    if (!node->is_file && !listing->with_folders)
        return true;
    /* A link that now leads out has left the index, and is simply not listed. */
    if (!mount_is_zip(mount) && !directory_check(mount, node->path, listing->error) &&
        tree_is_live(node))
        return false;
    if (!node->is_file && !(node->is_folder && listing->with_folders))
        return true;
    if (!array_reserve(&listing->hits, &listing->capacity, listing->count + 1, sizeof(hit)))
        return fail_no_memory(listing->error);
    listing->hits[listing->count++] = (hit){node, listing->mount_index};
    return true;
}

static bool gather_below(listing *listing, mount *mount, tree_node *parent, const char *beginning) {
    if (!directory_refresh(mount, parent, listing->error))
        return false;
    size_t at;
    size_t end;
    for (tree_narrow(parent, beginning, &at, &end); at < end; at++) {
        tree_node *node = parent->folder->children[at];
        if (!tree_is_live(node))
            continue;
        pattern_verdict verdict = pattern_test(&listing->pattern, node->path);
        if (verdict.matches && !gather_node(listing, mount, node))
            return false;
        if (verdict.may_match_below && node->is_folder && !gather_below(listing, mount, node, ""))
            return false;
    }
    return true;
}

static bool gather(listing *listing, const char *text) {
    asset_path literal = "";
    memcpy(literal, text, strcspn(text, "*"));
    char *slash = strrchr(literal, '/');
    if (slash)
        *slash = '\0';
    tree_key folder = tree_key_of(slash ? literal : "");
    for (size_t i = 0; i < listing->catalog->count; i++) {
        mount *mount = listing->catalog->mounts[i];
        listing->mount_index = i;
        if (slash && !directory_refresh_along(mount, literal, SIZE_MAX, listing->error))
            return false;
        for (tree_node *node = tree_first_twin(&mount->tree, folder); node; node = node->twin)
            if (node->is_folder && !gather_below(listing, mount, node, slash ? slash + 1 : literal))
                return false;
    }
    return true;
}

static int compare_paths(const hit *a, const hit *b, bool fold) {
    return fold ? asset_path_compare_folded(a->node->path, b->node->path)
                : strcmp(a->node->path, b->node->path);
}

/* Of those with one path, the one that a lookup gives comes first. */
static int compare_hits(const void *left, const void *right, void *fold) {
    const hit *a = left;
    const hit *b = right;
    int order = compare_paths(a, b, *(const bool *)fold);
    if (order == 0)
        order = b->node->is_file - a->node->is_file;
    if (order == 0)
        order = (b->mount_index > a->mount_index) - (b->mount_index < a->mount_index);
    return order ? order : compare_paths(a, b, false);
}

static void merge(listing *listing, bool fold) {
    if (listing->count < 2)
        return;
    qsort_r(listing->hits, listing->count, sizeof(hit), compare_hits, &fold);
    size_t kept = 1;
    for (size_t i = 1; i < listing->count; i++)
        if (compare_paths(&listing->hits[kept - 1], &listing->hits[i], fold) != 0)
            listing->hits[kept++] = listing->hits[i];
    listing->count = kept;
}

bool catalog_match(catalog *catalog, const char *pattern, bool with_folders, entry_visitor *visit,
                   void *user, error *error) {
    asset_path text;
    if (!asset_path_clean(text, pattern, error))
        return false;
    listing listing = {.catalog = catalog, .with_folders = with_folders, .error = error};
    pattern_compile(&listing.pattern, text, catalog->options.ignore_case);
    bool done = gather(&listing, text);
    if (done && catalog->options.ignore_case)
        merge(&listing, true);
    if (done)
        merge(&listing, false);
    for (size_t i = 0; done && i < listing.count; i++) {
        const hit *hit = &listing.hits[i];
        entry entry = mount_entry(catalog->mounts[hit->mount_index], hit->node);
        /* The visitor's own lookups may have found that a file is gone. */
        done = (!entry.origin && !with_folders) || visit(user, &entry, error);
    }
    free(listing.hits);
    return done;
}
