/* Ids for things that come and go. An id never names a second thing: a slot whose generations are
 * used up retires. Zeroed but for `salt`, a table is empty. */
#ifndef ASSETS_HANDLES_H
#define ASSETS_HANDLES_H

#include <stddef.h>
#include <stdint.h>

typedef struct link_slot {
    void *item; /* NULL when free */
    uint32_t generation;
    uint32_t next_free; /* an index plus one, or 0 */
} link_slot;

typedef struct link_handles {
    link_slot *slots;
    size_t count, capacity;
    uint32_t first_free;
    uint64_t salt; /* sets one table's ids apart from another's */
} link_handles;

/* Gives an id that is not 0 and lacks the top bit, or 0 when out of memory. */
uint64_t link_handles_add(link_handles *handles, void *item);

/* Gives NULL for any number but a live id. */
void *link_handles_find(const link_handles *handles, uint64_t id);

/* `id` must be live. */
void link_handles_remove(link_handles *handles, uint64_t id);
void link_handles_free(link_handles *handles);

#endif
