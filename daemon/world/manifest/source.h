/* Files as people save them, and JSON trees that live in a region. */
#ifndef WORLD_MANIFEST_SOURCE_H
#define WORLD_MANIFEST_SOURCE_H

#include "system/region.h"
#include "world/manifest/file_tree.h"
#include "world/manifest/problems.h"

#include <jansson.h>

typedef struct source {
    const char *file;
    char *bytes;      /* the caller frees these */
    const char *text; /* within them, after any byte-order mark, and followed by a zero byte */
    size_t size_bytes;
    bool is_unicode;    /* it had a mark, or was UTF-16: it is UTF-8 now, whatever it declares */
    bool last_key_wins; /* a key given twice is only a warning */
} source;

/* `from` is the place that names the file, to blame if it cannot be read, or NULL. */
bool source_read(source *source, const file_tree *tree, const char *file, const place *from,
                 problems *problems);

/* Makes jansson allocate from `region` on this thread, or from the heap again if it is NULL, and
 * gives the region that was in use. Such a tree is never released, but goes with its region; it
 * must not be changed unless that region is in use. */
region *source_use_region(region *region);

/* prescan.c: for measuring a file before its tree is built. Each gives false with a problem. */
bool source_prescan_json(const source *source, problems *problems);
bool source_too_deep(const source *source, const char *at, problems *problems);
bool source_check_counts(const source *source, size_t values, size_t objects, problems *problems);
bool source_check_length(const source *source, const char *at, size_t least_bytes, bool is_name,
                         problems *problems);

/* Parses into the region in use. A key given twice is a problem, but still gives a tree. */
json_t *source_parse_json(const source *source, problems *problems);

#endif
