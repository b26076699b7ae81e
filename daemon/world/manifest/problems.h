/* Collects all that is wrong, a printable line each: `world.json: prefabs.orc.needs[0]: CAUSE`. A
 * problem stops the load. A warning does not, and reads `FILE: PLACE: warning: CAUSE`. */
#ifndef WORLD_MANIFEST_PROBLEMS_H
#define WORLD_MANIFEST_PROBLEMS_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

/* One step from a file to something in it. The first step has no parent, and names the file. */
typedef struct place {
    const struct place *parent;
    const char *key; /* NULL for an item of a list */
    size_t index;
    bool is_map_object; /* `key` is the id that the map's editor shows */
} place;

#define PLACE_FILE(file) (&(const struct place){.key = (file)})
#define PLACE_KEY(in, name) (&(const struct place){.parent = (in), .key = (name)})
#define PLACE_ITEM(in, at) (&(const struct place){.parent = (in), .index = (at)})

typedef struct problems {
    buffer *lines, *warnings; /* with no `warnings`, they are only counted */
    size_t count, warning_count;
    bool lists_all;  /* else each kind is listed up to MANIFEST_MAX_PROBLEMS, and then counted */
    bool only_warns; /* while it is set, a problem is noted as a warning */
    bool out_of_memory;
} problems;

void problems_add(problems *problems, const place *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void problems_warn(problems *problems, const place *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts the place before an error's cause. */
void place_error(const place *place, error *error);

/* Is false, as FAIL is. */
#define PROBLEM(...) (problems_add(__VA_ARGS__), false)

/* For a name that is not known: `WHAT "WANTED"; did you mean "BEST"?`, else `otherwise`. */
void problems_add_unknown(problems *problems, const place *place, const char *what,
                          const near_match *match, const char *otherwise);

/* What goes wrong after this is its consequence, and is not listed. */
static inline bool problems_no_memory(problems *problems) {
    problems->out_of_memory = true;
    return false;
}

bool problems_any(const problems *problems);

/* Whether there are so many problems that a costly hint is not worth finding. */
bool problems_full(const problems *problems);

/* Adds the last lines: how many more there are, and whether memory ran out. */
void problems_finish(problems *problems);

#endif
