/* Growth for plain arrays: a pointer, a count and a capacity in the owner's struct. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `wanted` items. `items` is the address of the array's pointer. On failure the
 * array is as it was. */
bool array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
