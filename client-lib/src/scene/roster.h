/* The spawned parts of one type, in the order in which they run: that of their spawns.
 *
 * A part that leaves makes a hole, and holes are closed later without changing the order. So the
 * order of two objects never depends on a third, on an address, or on when a budget ran out. Room
 * is made when a part is, so that a spawn cannot fail here. */
#ifndef SCENE_ROSTER_H
#define SCENE_ROSTER_H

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

typedef struct roster_entry {
    const bool *gate;
    void *self;
    assetd_object object;
    struct part *part; /* NULL for a hole */
} roster_entry;

enum { ENTRIES_PER_PAGE = 1024 };

typedef struct roster {
    roster_entry **pages;
    size_t page_count, page_capacity;
    uint32_t count, holes;
    uint32_t room;          /* for this many parts, and as many holes */
    uint32_t first_joining; /* none is before this */

    /* The running entries as two plain arrays, for hooks that take them all. */
    bool has_view, view_is_current;
    void **selves;
    assetd_object *objects;
    uint32_t view_count, view_room;
} roster;

void roster_free(roster *roster);

/* Makes room for this many parts, in the view too if there is one. */
bool roster_reserve(roster *roster, const gates *gates, uint32_t room);

/* Keeps a view from now on. */
bool roster_add_view(roster *roster, const gates *gates);

/* Never while the roster is being walked. */
void roster_close_holes(roster *roster);

void roster_refresh_view(roster *roster);

static inline roster_entry *roster_at(const roster *roster, uint32_t position) {
    return &roster->pages[position / ENTRIES_PER_PAGE][position % ENTRIES_PER_PAGE];
}

/* Never while the roster is being walked. */
static inline void roster_remove(roster *roster, const gates *gates, uint32_t position) {
    roster->view_is_current = false;
    if (position + 1 == roster->count) {
        roster->count = position;
    } else {
        roster_entry *entry = roster_at(roster, position);
        entry->gate = &gates->off;
        entry->part = NULL;
        if (++roster->holes > roster->room)
            roster_close_holes(roster);
    }
    if (roster->holes == roster->count)
        roster->holes = roster->count = 0;
}

#endif
