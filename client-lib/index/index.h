/* Answers stat and listings from a shared index, as the daemon would. Where the disk could change
 * the answer, it says to ask the daemon. No bytes in the index can make it read outside the index.
 */
#ifndef INDEX_INDEX_H
#define INDEX_INDEX_H

#include "index/format.h"
#include "index/listing.h"

typedef struct index_reader {
    const char *bytes;
    const index_mount *mounts;
    tree *trees;
    size_t count;
    bool has_unwatched;
} index_reader;

/* The bytes are borrowed until index_close. Returns false for an index that cannot be used, or if
 * there is no memory, and leaves `index` zeroed. */
bool index_open(index_reader *index, const void *bytes, size_t size_bytes);
void index_close(index_reader *index);

/* Whether its top mount is an unwatched directory with no prefix, which may hide anything. */
bool index_is_covered(const index_reader *index);

typedef enum index_answer { INDEX_ASK_DAEMON, INDEX_FOUND, INDEX_MISSING } index_answer;

/* Both point into the index. */
typedef struct index_entry {
    const tree_node *node;
    const char *mount;
} index_entry;

index_answer index_stat(const index_reader *index, const char *path, index_entry *entry);

/* For when the daemon cannot be asked: false if no mount has the path. It reads the folders on the
 * way to it. An unwatched one that this process cannot see may have any path. */
bool index_may_have(const index_reader *index, const char *path);

/* The daemon's error for a path that was INDEX_MISSING. It costs far more than the stat. */
void index_describe_miss(const index_reader *index, const char *path, error *error);

/* Lists files and folders. On true the caller frees the listing, and on false asks the daemon. */
bool index_list(const index_reader *index, const char *pattern, listing *listing);

#endif
