#include "src/assets/handles.h"

#include "base/array.h"

#include <stdlib.h>

/* An id is a mark over 62 scrambled bits: 32 of generation, then 30 of index. Without the
 * scrambling, one more than an id would be its neighbour's. */
enum { INDEX_BITS = 30, INDEX_LIMIT = 1 << INDEX_BITS };
#define MARK (UINT64_C(1) << 62)
#define SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)
#define UNSCRAMBLE UINT64_C(0xf1de83e19937733d)
_Static_assert((SCRAMBLE * UNSCRAMBLE) == 1, "one undoes the other");

static uint64_t id_of(const link_handles *handles, size_t index) {
    uint64_t plain = (uint64_t)handles->slots[index].generation << INDEX_BITS | index;
    return (plain * SCRAMBLE + handles->salt) % MARK + MARK;
}

static size_t index_of(const link_handles *handles, uint64_t id) {
    return (size_t)((id - handles->salt) * UNSCRAMBLE % INDEX_LIMIT);
}

uint64_t link_handles_add(link_handles *handles, void *item) {
    size_t index = handles->count;
    if (handles->first_free) {
        index = handles->first_free - 1;
        handles->first_free = handles->slots[index].next_free;
    } else {
        if (index == INDEX_LIMIT ||
            !array_reserve(&handles->slots, &handles->capacity, index + 1, sizeof(link_slot)))
            return 0;
        handles->slots[handles->count++] = (link_slot){0};
    }
    handles->slots[index].item = item;
    return id_of(handles, index);
}

void *link_handles_find(const link_handles *handles, uint64_t id) {
    size_t index = index_of(handles, id);
    return index < handles->count && id_of(handles, index) == id ? handles->slots[index].item
                                                                 : NULL;
}

void link_handles_remove(link_handles *handles, uint64_t id) {
    size_t index = index_of(handles, id);
    link_slot *slot = &handles->slots[index];
    slot->item = NULL;
    if (slot->generation == UINT32_MAX)
        return;
    slot->generation++;
    slot->next_free = handles->first_free;
    handles->first_free = (uint32_t)index + 1;
}

void link_handles_free(link_handles *handles) {
    free(handles->slots);
    *handles = (link_handles){0};
}
