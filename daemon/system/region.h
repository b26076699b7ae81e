/* Memory that is handed out in small pieces and freed all at once. Zeroed, it is empty. It
 * remembers a failed allocation, so a caller may build a whole tree and check once. */
#ifndef SYSTEM_REGION_H
#define SYSTEM_REGION_H

#include <stdbool.h>
#include <stddef.h>

typedef struct region {
    struct region_block *blocks;
    char *next;
    size_t left_bytes, total_bytes;
    bool failed;
} region;

void region_free(region *region);

/* Zeroed, and aligned to 8 bytes. */
void *region_take(region *region, size_t size_bytes);
void *region_copy(region *region, const void *bytes, size_t size_bytes);
char *region_text(region *region, const char *text);
char *region_printf(region *region, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
