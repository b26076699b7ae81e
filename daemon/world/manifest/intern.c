#include "world/manifest/intern.h"

#include <string.h>

typedef struct piece {
    const buffer *interned;
    const void *bytes;
    size_t size_bytes, align_bytes;
} piece;

static bool is_piece(const void *item, const void *key) {
    const piece *piece = key;
    size_t at = (uintptr_t)item - 1;
    return at % piece->align_bytes == 0 && at + piece->size_bytes <= piece->interned->size_bytes &&
           memcmp(piece->interned->data + at, piece->bytes, piece->size_bytes) == 0;
}

uint32_t append_aligned(buffer *to, const void *bytes, size_t size_bytes, size_t align_bytes) {
    buffer_add(to, &(uint64_t){0}, -to->size_bytes & (align_bytes - 1));
    size_t at = to->size_bytes;
    buffer_add(to, bytes, size_bytes);
    return (uint32_t)at;
}

uint32_t intern_bytes(intern_pool *pool, const void *bytes, size_t size_bytes, size_t align_bytes) {
    uint64_t hash = hash_bytes(bytes, size_bytes);
    piece piece = {&pool->bytes, bytes, size_bytes, align_bytes};
    void *found = table_find(&pool->offsets, hash, is_piece, &piece);
    if (found)
        return (uint32_t)((uintptr_t)found - 1);
    uint32_t at = append_aligned(&pool->bytes, bytes, size_bytes, align_bytes);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the bytes move, so no address will do */
    if (!table_add(&pool->offsets, hash, (void *)((uintptr_t)at + 1)))
        pool->bytes.failed = true;
    return at;
}

uint32_t intern_text(intern_pool *pool, const char *text) {
    return text && *text ? intern_bytes(pool, text, strlen(text) + 1, 1) : 0;
}

uint32_t intern_numbers(intern_pool *pool, const double *numbers, size_t count) {
    return count ? intern_bytes(pool, numbers, count * sizeof(double), 8) : 0;
}
