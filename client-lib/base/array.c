#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_bytes) {
    if (wanted <= *capacity)
        return true;
    size_t count = MAX(wanted, *capacity * 2);
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes))
        return false;
    void *old;
    memcpy(&old, items, sizeof old);
    void *grown = realloc(old, bytes);
    if (!grown)
        return false;
    memcpy(items, &grown, sizeof grown);
    *capacity = count;
    return true;
}
