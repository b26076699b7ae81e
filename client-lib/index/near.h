/* Words the error for a path that is in no mount, with the name that it most likely meant. */
#ifndef INDEX_NEAR_H
#define INDEX_NEAR_H

#include "index/tree.h"

typedef struct miss {
    const char *path; /* clean */
    bool with_folders;
    const tree *trees; /* from the bottom */
    size_t tree_count;
    bool is_one_directory; /* and nothing else is mounted */
} miss;

/* The cost has a bound, however many files there are. Returns false, and sets no error, if it would
 * have to look at more than `most_looks` names. */
bool near_describe_miss(const miss *miss, size_t most_looks, error *error);

#endif
