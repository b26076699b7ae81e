/* Bytes in which each distinct piece is stored once, for structs that refer to each other by
 * offset. Each function returns the piece's offset. The buffer remembers a failed allocation. */
#ifndef WORLD_MANIFEST_INTERN_H
#define WORLD_MANIFEST_INTERN_H

#include "base/buffer.h"
#include "base/table.h"

typedef struct intern_pool {
    buffer bytes;
    table offsets; /* each plus one, so that none is NULL */
} intern_pool;

uint32_t intern_bytes(intern_pool *pool, const void *bytes, size_t size_bytes, size_t align_bytes);

/* Nothing, or an empty text, is at 0. */
uint32_t intern_text(intern_pool *pool, const char *text);
uint32_t intern_numbers(intern_pool *pool, const double *numbers, size_t count);

/* Adds a piece without looking for an equal one. */
uint32_t append_aligned(buffer *to, const void *bytes, size_t size_bytes, size_t align_bytes);

#endif
