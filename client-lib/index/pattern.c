/* Follows every way of matching at once, as a set of places in the pattern, so nothing is ever
 * tried twice. */
#include "index/path.h"

#include <string.h>

/* Above every character. NO_FOLDER comes before an ANY_PATH and a slash, and may skip them. */
enum { ANY_NAME = 0x200000, ANY_PATH, NO_FOLDER };

typedef struct places {
    size_t first, end; /* `at` is meaningful between these */
    bool at[PATTERN_STEPS + 1];
} places;

void pattern_compile(path_pattern *pattern, const char *text, bool fold) {
    pattern->fold = fold;
    pattern->count = 0;
    for (const char *at = text; *at;) {
        size_t stars = strspn(at, "*");
        bool is_folders = stars > 1 && at[stars] == '/' && (at == text || at[-1] == '/');
        /* Any folders twice over are any folders. */
        if (is_folders && pattern->count >= 3 && pattern->steps[pattern->count - 3] == NO_FOLDER) {
            at += stars + 1;
            continue;
        }
        if (is_folders)
            pattern->steps[pattern->count++] = NO_FOLDER;
        pattern->steps[pattern->count++] = stars > 1    ? ANY_PATH
                                           : stars == 1 ? ANY_NAME
                                                        : asset_path_next(&at, fold);
        at += stars;
    }
    pattern->steps[pattern->count] = 0;
}

/* No place is added below the first one that was. */
static void add(places *set, size_t place) {
    if (set->first == set->end)
        set->first = set->end = place;
    while (set->end <= place)
        set->at[set->end++] = false;
    set->at[place] = true;
}

/* Whatever an earlier place could match, a `**` that has been reached matches too. */
static void add_empty_matches(const path_pattern *pattern, places *set) {
    for (size_t i = set->first; i < set->end; i++) {
        if (set->at[i] && pattern->steps[i] >= ANY_NAME)
            add(set, i + 1);
        if (set->at[i] && pattern->steps[i] == NO_FOLDER)
            add(set, i + 3);
        if (set->at[i] && pattern->steps[i] == ANY_PATH)
            set->first = i;
    }
}

static void advance(const path_pattern *pattern, const places *from, uint32_t code, places *to) {
    to->first = to->end = 0;
    for (size_t i = from->first; i < from->end; i++) {
        uint32_t step = pattern->steps[i];
        if (!from->at[i])
            continue;
        if (step == code)
            add(to, i + 1);
        else if (step == ANY_PATH || (step == ANY_NAME && code != '/'))
            add(to, i);
    }
    add_empty_matches(pattern, to);
}

/* Past a closing `**`, the rest of the path cannot matter. */
static bool takes_the_rest(const path_pattern *pattern, const places *set) {
    size_t last = pattern->count - 1;
    return pattern->count > 0 && pattern->steps[last] == ANY_PATH && last >= set->first &&
           last < set->end && set->at[last];
}

pattern_verdict pattern_test(const path_pattern *pattern, const char *path) {
    places sets[2];
    size_t now = 0;
    sets[0].first = sets[0].end = 0;
    add(&sets[0], 0);
    add_empty_matches(pattern, &sets[0]);
    for (; *path && sets[now].end > 0; now ^= 1) {
        if (takes_the_rest(pattern, &sets[now]))
            return (pattern_verdict){.matches = true, .may_match_below = true};
        advance(pattern, &sets[now], asset_path_next(&path, pattern->fold), &sets[now ^ 1]);
    }
    advance(pattern, &sets[now], '/', &sets[now ^ 1]);
    return (pattern_verdict){.matches = sets[now].end > pattern->count,
                             .may_match_below = sets[now ^ 1].end > 0};
}

bool pattern_may_end_with(const path_pattern *pattern, char last) {
    uint32_t step = pattern->count > 0 ? pattern->steps[pattern->count - 1] : 0;
    const char text[] = {last, '\0'}, *at = text;
    return step >= ANY_NAME || (last & 0x80) || step == asset_path_next(&at, pattern->fold);
}
