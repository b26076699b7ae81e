/* Ids for things that come and go. An id never names a second thing.
 *
 * An id is a slot's index in its low 32 bits, and the slot's generation above. Each slot starts at
 * a generation of its own, so a number near an id names nothing. A slot retires when its
 * generations are used up. No id is 0 or has the top bit. Zeroed but for `salt`, a table is empty.
 *
 * A table holds either pointers or whole items, never both. */
#ifndef BASE_HANDLES_H
#define BASE_HANDLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HANDLES_PER_PAGE = 128, CACHE_LINE_BYTES = 64 };

#define HANDLE_GENERATION (UINT64_C(1) << 32)
/* A few generations are left above this, for the last steps of an item that is on its way out. */
#define HANDLE_WORN ((INT32_MAX - 4) * HANDLE_GENERATION)

typedef struct handle_table {
    char **pages;
    uint32_t count, free_count; /* of slots */
    uint32_t *free_indexes;
    size_t page_capacity, free_capacity;
    uint64_t salt; /* sets one table's ids apart from another's */
} handle_table;

void handles_free(handle_table *table);

/* Whole items. An item starts with its uint64_t id, and never moves. Every call on a table passes
 * the same `item_bytes`. */

/* Returns an item in which only the id is set, or NULL when out of memory. */
void *handles_take(handle_table *table, size_t item_bytes);

/* Frees the slot of an item whose last id has ended. `id` is the id that the item has now. */
void handles_give(handle_table *table, uint64_t id);

/* Ends an id. The item keeps its slot, under a new id. */
static inline void handle_end(uint64_t *id) {
    *id += HANDLE_GENERATION;
}

/* Whether the item must be given back, and not be used under this id. */
static inline bool handle_is_worn(uint64_t id) {
    return id >= HANDLE_WORN;
}

static inline void *handles_at(const handle_table *table, size_t item_bytes, uint32_t index) {
    return table->pages[index / HANDLES_PER_PAGE] + index % HANDLES_PER_PAGE * item_bytes;
}

/* Returns the item that has the id, or NULL. The caller knows whether that item is in use. */
static inline void *handles_item(const handle_table *table, size_t item_bytes, uint64_t id) {
    if ((uint32_t)id >= table->count)
        return NULL;
    uint64_t *item = handles_at(table, item_bytes, (uint32_t)id);
    return *item == id ? item : NULL;
}

/* Pointers */

typedef struct handle_slot {
    uint64_t id;
    void *pointer; /* NULL while the slot is free */
} handle_slot;

/* Returns a new id, or 0 when out of memory. */
uint64_t handles_add(handle_table *table, void *pointer);

/* `id` must be live. */
void handles_remove(handle_table *table, uint64_t id);

/* Returns NULL for any number but a live id. */
static inline void *handles_find(const handle_table *table, uint64_t id) {
    const handle_slot *slot = handles_item(table, sizeof *slot, id);
    return slot ? slot->pointer : NULL;
}

#endif
