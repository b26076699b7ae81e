#include "roster.h"

#include "base/array.h"
#include "component.h"

#include <stdlib.h>

void roster_free(roster *roster) {
    for (size_t i = 0; i < roster->page_count; i++)
        free(roster->pages[i]);
    free(roster->pages);
    free(roster->objects);
}

/* The view is made anew rather than copied, so growing it costs a frame next to nothing. */
static bool grow_view(roster *roster, const gates *gates, uint32_t room) {
    assetd_object *objects = malloc(room * (sizeof(assetd_object) + sizeof(void *)));
    if (!objects)
        return false;
    if (roster->objects != gates->lent_view)
        free(roster->objects);
    roster->objects = objects;
    roster->selves = (void **)(void *)(objects + room);
    roster->view_room = room;
    roster->view_is_current = false;
    return true;
}

bool roster_reserve(roster *roster, const gates *gates, uint32_t room) {
    while (roster->page_count * ENTRIES_PER_PAGE <= (size_t)room * 2) {
        if (!array_reserve(&roster->pages, &roster->page_capacity, roster->page_count + 1,
                           sizeof(roster_entry *)))
            return false;
        roster->pages[roster->page_count] = malloc(ENTRIES_PER_PAGE * sizeof(roster_entry));
        if (!roster->pages[roster->page_count])
            return false;
        roster->page_count++;
    }
    if (roster->has_view && room >= roster->view_room && !grow_view(roster, gates, room * 2 + 1))
        return false;
    roster->room = room;
    return true;
}

bool roster_add_view(roster *roster, const gates *gates) {
    if (!roster->has_view)
        roster->has_view = grow_view(roster, gates, roster->room + 1);
    return roster->has_view;
}

void roster_close_holes(roster *roster) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < roster->count; i++) {
        const roster_entry *entry = roster_at(roster, i);
        if (!entry->part)
            continue;
        if (kept != i) {
            entry->part->position = kept;
            *roster_at(roster, kept) = *entry;
        }
        kept++;
    }
    roster->count = kept;
    roster->first_joining -= MIN(roster->first_joining, roster->holes);
    roster->holes = 0;
}

void roster_refresh_view(roster *roster) {
    if (roster->view_is_current)
        return;
    void **selves = roster->selves;
    assetd_object *objects = roster->objects;
    uint32_t count = 0;
    /* Each entry is written, and kept only if it runs: holes lie where no branch predicts them. */
    for (uint32_t i = 0, end = roster->count; i < end; i++) {
        const roster_entry *entry = roster_at(roster, i);
        selves[count] = entry->self;
        objects[count] = entry->object;
        count += *entry->gate;
    }
    roster->view_count = count;
    roster->view_is_current = true;
}
