#include "base/handles.h"

#include "base/array.h"
#include "base/table.h"

#include <stdlib.h>

/* First generations lie in the lower half of the range, which leaves each slot 2^30 at least. */
enum { FIRST_GENERATIONS = 1 << 30, MAX_SLOTS = 1 << 30 };

/* This also makes room to free the page's slots, so that freeing cannot fail. */
static bool add_page(handle_table *table, size_t item_bytes) {
    size_t page = table->count / HANDLES_PER_PAGE;
    return table->count < MAX_SLOTS &&
           array_reserve(&table->pages, &table->page_capacity, page + 1, sizeof(char *)) &&
           array_reserve(&table->free_indexes, &table->free_capacity,
                         table->count + HANDLES_PER_PAGE, sizeof(uint32_t)) &&
           (table->pages[page] = aligned_alloc(CACHE_LINE_BYTES, HANDLES_PER_PAGE * item_bytes));
}

void *handles_take(handle_table *table, size_t item_bytes) {
    if (table->free_count > 0)
        return handles_at(table, item_bytes, table->free_indexes[--table->free_count]);
    if (table->count % HANDLES_PER_PAGE == 0 && !add_page(table, item_bytes))
        return NULL;
    uint32_t index = table->count++;
    uint64_t generation = hash_number(hash_number(table->salt) + index) % FIRST_GENERATIONS + 1;
    uint64_t *id = handles_at(table, item_bytes, index);
    *id = generation * HANDLE_GENERATION | index;
    return id;
}

void handles_give(handle_table *table, uint64_t id) {
    if (!handle_is_worn(id))
        table->free_indexes[table->free_count++] = (uint32_t)id;
}

uint64_t handles_add(handle_table *table, void *pointer) {
    handle_slot *slot = handles_take(table, sizeof *slot);
    if (!slot)
        return 0;
    slot->pointer = pointer;
    return slot->id;
}

void handles_remove(handle_table *table, uint64_t id) {
    handle_slot *slot = handles_at(table, sizeof *slot, (uint32_t)id);
    slot->pointer = NULL;
    handle_end(&slot->id);
    handles_give(table, slot->id);
}

void handles_free(handle_table *table) {
    for (size_t i = 0; i < table->count; i += HANDLES_PER_PAGE)
        free(table->pages[i / HANDLES_PER_PAGE]);
    free(table->pages);
    free(table->free_indexes);
    *table = (handle_table){0};
}
