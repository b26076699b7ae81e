/* `*` stays within a folder and `**` crosses folders; as a whole name before a slash, it also
 * stands for no folder at all. Every other character is itself. A test costs at most the path's
 * length times the pattern's. */
#ifndef INDEX_PATTERN_H
#define INDEX_PATTERN_H

#include "index/path.h"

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
