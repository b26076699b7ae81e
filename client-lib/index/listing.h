/* Finds what a pattern matches in a stack of trees. Start, gather from each tree, merge, read the
 * hits, and free. Only the folders below the pattern's literal beginning are walked.
 *
 * The files that the Finder of macOS leaves behind match only a pattern that names one. */
#ifndef INDEX_LISTING_H
#define INDEX_LISTING_H

#include "index/path.h"
#include "index/tree.h"

typedef struct listing_hit {
    const tree_node *node;
    size_t layer; /* which tree, from the bottom */
} listing_hit;

/* Returns false, with the error set, to end the gathering. */
typedef bool listing_folder_visit(void *user, const tree_node *folder, error *error);

typedef struct listing {
    listing_hit *hits;
    size_t count, capacity;
    bool with_folders;
    /* An estimate of the time so far, and where to stop. The caller may change both. */
    uint64_t work_ns, most_work_ns;
    listing_folder_visit *enter; /* if set, it comes before each folder is read */
    void *user;

    asset_path folder;    /* the pattern's literal beginning, up to its last slash */
    asset_path beginning; /* the rest of the literal beginning */
    bool takes_all;       /* the rest of the pattern is only stars */
    bool goes_below;
    bool names_finder_file;
    path_pattern pattern; /* what follows `folder` */
} listing;

/* A listing that failed to start need not be freed. */
bool listing_start(listing *listing, const char *pattern, bool ignore_case, bool with_folders,
                   error *error);
void listing_free(listing *listing);

/* Fails with ASSETD_LIMIT once the work passes `most_work_ns`. */
bool listing_gather(listing *listing, const tree *tree, size_t layer, error *error);

/* Sorts the hits by path. Of those with one path, it keeps the hit that a lookup would give. */
void listing_merge(listing *listing);

#endif
