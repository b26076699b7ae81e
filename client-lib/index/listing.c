#include "index/listing.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_NS = 40, CHARACTER_NS = 16, HIT_NS = 250 };

typedef struct walk {
    listing *listing;
    const tree *tree;
    size_t layer;
    size_t skipped_bytes; /* of each path: the literal folder, as this tree spells it */
    error *error;
} walk;

static bool is_name(const char *at, const char *name) {
    return strncmp(at, name, strlen(name)) == 0 && (!at[strlen(name)] || at[strlen(name)] == '/');
}

static bool is_finder_name(const char *at) {
    return at[0] == '.' ? at[1] == '_' || is_name(at, ".DS_Store")
                        : at[0] == '_' && is_name(at, "__MACOSX");
}

static bool names_finder_file(const char *pattern) {
    for (const char *at = pattern; *at; at++)
        if ((at == pattern || at[-1] == '/' || at[-1] == '*') && is_finder_name(at))
            return true;
    return false;
}

bool listing_start(listing *listing, const char *pattern, bool ignore_case, bool with_folders,
                   error *error) {
    memset(listing, 0, offsetof(struct listing, folder));
    listing->with_folders = with_folders;
    listing->most_work_ns = UINT64_MAX;
    char *text = listing->folder;
    if (!asset_path_clean(text, pattern, error))
        return false;
    listing->names_finder_file = names_finder_file(text);
    char *slash = memrchr(text, '/', strcspn(text, "*"));
    const char *rest = slash ? slash + 1 : text;
    size_t literal_bytes = strcspn(rest, "*"), stars = strspn(rest, "*");
    memcpy(listing->beginning, rest, literal_bytes);
    listing->beginning[literal_bytes] = '\0';
    listing->takes_all = stars > 0 && !rest[stars];
    listing->goes_below = stars > 1;
    pattern_compile(&listing->pattern, rest, ignore_case);
    *(slash ? slash : text) = '\0';
    return true;
}

void listing_free(listing *listing) {
    free(listing->hits);
}

static pattern_verdict test(const walk *walk, const tree_node *node) {
    listing *listing = walk->listing;
    if (listing->takes_all)
        return (pattern_verdict){.matches = true, .may_match_below = listing->goes_below};
    const char *rest = node->path + walk->skipped_bytes;
    size_t length = strlen(rest);
    if (!node->is_folder && length > 0 &&
        !pattern_may_end_with(&listing->pattern, rest[length - 1]))
        return (pattern_verdict){0};
    listing->work_ns += length * (CHARACTER_NS + listing->pattern.count / 4);
    return pattern_test(&listing->pattern, rest);
}

static bool add_hit(const walk *walk, const tree_node *node) {
    listing *listing = walk->listing;
    if (listing->count == listing->capacity &&
        !array_reserve(&listing->hits, &listing->capacity, MAX(listing->count + 1, 60),
                       sizeof(listing_hit)))
        return fail_no_memory(walk->error);
    listing->hits[listing->count++] = (listing_hit){node, walk->layer};
    listing->work_ns += HIT_NS;
    return true;
}

static bool gather_below(const walk *walk, const tree_node *folder, size_t depth) {
    listing *listing = walk->listing;
    if (listing->enter && !listing->enter(listing->user, folder, walk->error))
        return false;
    tree_children children = tree_children_of(walk->tree, folder);
    if (depth > CONTENT_DEPTH || children.name_offset < walk->skipped_bytes)
        return true;
    if (depth == 0)
        tree_narrow(&children, listing->beginning);
    for (size_t i = 0; i < children.count; i++) {
        if ((listing->work_ns += NAME_NS) > listing->most_work_ns)
            return FAIL(walk->error, ASSETD_LIMIT, "the pattern takes too long");
        const tree_node *node = tree_child(&children, i);
        if (!tree_is_live(node) || node <= folder ||
            (!listing->names_finder_file && is_finder_name(node->path + children.name_offset)))
            continue;
        pattern_verdict verdict = test(walk, node);
        if (verdict.matches && (node->is_file || listing->with_folders) && !add_hit(walk, node))
            return false;
        if (verdict.may_match_below && node->is_folder && !gather_below(walk, node, depth + 1))
            return false;
    }
    return true;
}

bool listing_gather(listing *listing, const tree *tree, size_t layer, error *error) {
    for (const tree_node *node = tree_first_spelling(tree, tree_key_of(tree, listing->folder));
         node; node = tree_next_spelling(tree, node)) {
        if (!node->is_folder ||
            asset_path_compare(node->path, listing->folder, tree->ignore_case) != 0)
            continue;
        walk walk = {listing, tree, layer, tree_children_of(tree, node).name_offset, error};
        if (!gather_below(&walk, node, 0))
            return false;
    }
    return true;
}

typedef int path_order(const char *a, const char *b);

/* Of those with one path, the one that a lookup gives comes first. */
static int compare_hits(const void *left, const void *right, void *by) {
    const listing_hit *a = left, *b = right;
    int order = (*(path_order **)by)(a->node->path, b->node->path);
    if (order == 0)
        order = b->node->is_file - a->node->is_file;
    if (order == 0)
        order = (b->layer > a->layer) - (b->layer < a->layer);
    return order ? order : strcmp(a->node->path, b->node->path);
}

/* With `keep_own_spellings`, a hit is hidden only by a hit from another tree. */
static void merge_by(listing *listing, path_order *order, bool keep_own_spellings) {
    listing_hit *hits = listing->hits;
    size_t sorted = 1;
    while (sorted < listing->count &&
           order(hits[sorted - 1].node->path, hits[sorted].node->path) < 0)
        sorted++;
    if (sorted >= listing->count)
        return;
    qsort_r(hits, listing->count, sizeof *hits, compare_hits, &order);
    size_t kept = 1;
    for (size_t i = 1; i < listing->count; i++)
        if ((keep_own_spellings && hits[kept - 1].layer == hits[i].layer) ||
            order(hits[kept - 1].node->path, hits[i].node->path) != 0)
            hits[kept++] = hits[i];
    listing->count = kept;
}

static int compare_composed(const char *a, const char *b) {
    return asset_path_compare(a, b, false);
}

static bool may_spell_accents_two_ways(const listing *listing) {
    if (listing->count == 0 || listing->hits[0].layer == listing->hits[listing->count - 1].layer)
        return false;
    for (size_t i = 0; i < listing->count; i++)
        if (!asset_path_is_ascii(listing->hits[i].node->path))
            return true;
    return false;
}

void listing_merge(listing *listing) {
    if (listing->pattern.fold)
        merge_by(listing, asset_path_compare_folded, false);
    else if (may_spell_accents_two_ways(listing))
        merge_by(listing, compare_composed, true);
    merge_by(listing, strcmp, false);
}
