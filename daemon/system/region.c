#include "system/region.h"

#include "base/array.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer sees the edges of a piece only if each is a block of its own. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(*reserved*identifier) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 1 << 20 };
#endif

struct region_block {
    struct region_block *next;
    uint64_t bytes[];
};

void region_free(region *region) {
    while (region->blocks) {
        struct region_block *block = region->blocks;
        region->blocks = block->next;
        free(block);
    }
    *region = (struct region){0};
}

void *region_take(region *region, size_t size_bytes) {
    size_bytes = (MAX(size_bytes, 1) + 7) & ~(size_t)7;
    if (size_bytes > region->left_bytes) {
        size_t usual_bytes = MIN(region->total_bytes / 2, (size_t)BLOCK_BYTES);
        size_t block_bytes = MAX(size_bytes, usual_bytes);
        struct region_block *block = calloc(1, sizeof *block + block_bytes);
        if (!block) {
            region->failed = true;
            return NULL;
        }
        block->next = region->blocks;
        region->blocks = block;
        region->total_bytes += block_bytes;
        if (block_bytes == size_bytes)
            return block->bytes;
        region->next = (char *)block->bytes;
        region->left_bytes = block_bytes;
    }
    region->next += size_bytes;
    region->left_bytes -= size_bytes;
    return region->next - size_bytes;
}

void *region_copy(region *region, const void *bytes, size_t size_bytes) {
    void *copy = region_take(region, size_bytes);
    return copy && size_bytes > 0 ? memcpy(copy, bytes, size_bytes) : copy;
}

char *region_text(region *region, const char *text) {
    return region_copy(region, text, strlen(text) + 1);
}

char *region_printf(region *region, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = region_take(region, size_bytes);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, size_bytes, format, arguments);
    va_end(arguments);
    return text;
}
