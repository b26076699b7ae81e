/* The rules for an asset's path, comparing paths with case set aside, and patterns. */
#ifndef INDEX_PATH_H
#define INDEX_PATH_H

#include "base/error.h"
#include "protocol/protocol.h"

enum { CONTENT_PATH_BYTES = PROTOCOL_NAME_BYTES, CONTENT_DEPTH = 128 /* names in a path */ };

typedef char asset_path[CONTENT_PATH_BYTES + 1];

/* Adds `name` below the clean path in `path`, dropping "." and spare slashes. Returns NULL, or what
 * is wrong as the end of a sentence; `status` may be NULL. */
const char *asset_path_append(asset_path path, const char *name, assetd_status *status);

/* Cleans a path that a user gave. The root is "". */
bool asset_path_clean(asset_path out, const char *path, error *error);

/* Such a path has no other spelling, except in another case. */
bool asset_path_is_ascii(const char *path);

/* Steps over one character, and returns its number, in lower case if `fold`. The end is 0. A byte
 * that is not UTF-8 has a number of its own. A letter with its marks is one character. */
uint32_t asset_path_next(const char **at, bool fold);

/* Orders by character, with case set aside if `fold`. */
int asset_path_compare(const char *a, const char *b, bool fold);

static inline int asset_path_compare_folded(const char *a, const char *b) {
    return asset_path_compare(a, b, true);
}

/* False where libc has no C.UTF-8 locale, and only ASCII letters have a case. */
bool asset_path_folds_accents(void);

/* Whether one path is the other, or lies in it, with case set aside. */
bool asset_path_overlaps(const char *a, const char *b);

/* Differs from process to process, so that no archive can be built to collide. Without `fold`
 * it is a hash of the very bytes. */
uint64_t asset_path_seed(void);
uint64_t asset_path_hash_with(uint64_t seed, const char *path, bool fold);

static inline uint64_t asset_path_hash(const char *path, bool fold) {
    return asset_path_hash_with(asset_path_seed(), path, fold);
}

/* compose.c: Unicode can write an accented letter as one character, or as a letter and then a mark.
 * Editors use the first form and macOS often uses the second, for the same name. */

/* In UTF-8, no mark begins with a lower byte. */
enum { COMPOSE_LEAST_BYTE = 0xcc };

/* The one character that a letter and the mark after it stand for, or 0. */
uint32_t compose(uint32_t letter, uint32_t mark);

/* pattern.c: `*` stays within a folder and `**` crosses folders; as a whole name before a slash, it
 * also stands for no folder at all. Every other character is itself. A test costs at most the
 * path's length times the pattern's. */

enum { PATTERN_STEPS = CONTENT_PATH_BYTES * 3 / 2 };

typedef struct path_pattern {
    bool fold;
    size_t count;
    uint32_t steps[PATTERN_STEPS];
} path_pattern;

typedef struct pattern_verdict {
    bool matches;
    bool may_match_below;
} pattern_verdict;

/* `text` is a clean path. */
void pattern_compile(path_pattern *pattern, const char *text, bool fold);
pattern_verdict pattern_test(const path_pattern *pattern, const char *path);

/* A cheap first test, by a path's last byte. */
bool pattern_may_end_with(const path_pattern *pattern, char last);

#endif
