/* The spawned components of one type, in the order in which they run: that of their spawns.
 *
 * A component that leaves makes a hole, and holes are closed later without changing the order. So
 * the order of two objects never depends on a third, on an address, or on when a budget ran out.
 * Room is made when a component is, so that a spawn cannot fail here. */
#ifndef SCENE_DATA_UPDATE_LIST_H
#define SCENE_DATA_UPDATE_LIST_H

#include "assetd_scene.h"

/* An entry runs while the gate that it points at is true. An activation has a gate of its own, and
 * so lets all of its objects in at once. */
typedef struct gates {
    bool running; /* always true */
    bool off;     /* always false */
    bool joining; /* always false: enabled, and waiting for the next phase */

    bool any_joining;
    bool any_stalled;      /* some are joining, and wait for an activation to end */
    const void *lent_view; /* the view that a hook is reading, which must outlive the call */
} gates;

typedef struct update_list_entry {
    const bool *gate;
    void *self;
    assetd_object object;
    struct component *component; /* NULL for a hole. It starts with its position in the list */
} update_list_entry;

enum { ENTRIES_PER_PAGE = 1024 };

typedef struct update_list {
    update_list_entry **pages;
    size_t page_count, page_capacity;
    uint32_t count, holes;
    uint32_t room;          /* for this many components, and as many holes */
    uint32_t first_joining; /* none is before this */

    /* The running entries as two plain arrays, for hooks that take them all. */
    bool has_view, view_is_current;
    void **selves;
    assetd_object *objects;
    uint32_t view_count, view_room;
} update_list;

void update_list_free(update_list *update_list);

/* Makes room for this many components, in the view too if there is one. */
bool update_list_reserve(update_list *update_list, const gates *gates, uint32_t room);

/* Keeps a view from now on. */
bool update_list_add_view(update_list *update_list, const gates *gates);

/* Never while the update list is being walked. */
void update_list_close_holes(update_list *update_list);

void update_list_refresh_view(update_list *update_list);

static inline update_list_entry *update_list_at(const update_list *update_list, uint32_t position) {
    return &update_list->pages[position / ENTRIES_PER_PAGE][position % ENTRIES_PER_PAGE];
}

/* Never while the update list is being walked. */
static inline void update_list_remove(update_list *update_list, const gates *gates,
                                      uint32_t position) {
    update_list->view_is_current = false;
    if (position + 1 == update_list->count) {
        update_list->count = position;
    } else {
        update_list_entry *entry = update_list_at(update_list, position);
        entry->gate = &gates->off;
        entry->component = NULL;
        if (++update_list->holes > update_list->room)
            update_list_close_holes(update_list);
    }
    if (update_list->holes == update_list->count)
        update_list->holes = update_list->count = 0;
}

#endif
