#include "src/scene/data/update_list.h"

#include "base/array.h"

#include <stdlib.h>

void update_list_free(update_list *update_list) {
    for (size_t i = 0; i < update_list->page_count; i++)
        free(update_list->pages[i]);
    free(update_list->pages);
    free(update_list->objects);
}

/* The view is made anew rather than copied, so growing it costs a frame next to nothing. */
static bool grow_view(update_list *update_list, const gates *gates, uint32_t room) {
    assetd_object *objects = malloc(room * (sizeof(assetd_object) + sizeof(void *)));
    if (!objects)
        return false;
    if (update_list->objects != gates->lent_view)
        free(update_list->objects);
    update_list->objects = objects;
    update_list->selves = (void **)(void *)(objects + room);
    update_list->view_room = room;
    update_list->view_is_current = false;
    return true;
}

bool update_list_reserve(update_list *update_list, const gates *gates, uint32_t room) {
    while (update_list->page_count * ENTRIES_PER_PAGE <= (size_t)room * 2) {
        if (!array_reserve(&update_list->pages, &update_list->page_capacity,
                           update_list->page_count + 1, sizeof(update_list_entry *)))
            return false;
        update_list->pages[update_list->page_count] =
            malloc(ENTRIES_PER_PAGE * sizeof(update_list_entry));
        if (!update_list->pages[update_list->page_count])
            return false;
        update_list->page_count++;
    }
    if (update_list->has_view && room >= update_list->view_room &&
        !grow_view(update_list, gates, room * 2 + 1))
        return false;
    update_list->room = room;
    return true;
}

bool update_list_add_view(update_list *update_list, const gates *gates) {
    if (!update_list->has_view)
        update_list->has_view = grow_view(update_list, gates, update_list->room + 1);
    return update_list->has_view;
}

void update_list_close_holes(update_list *update_list) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < update_list->count; i++) {
        const update_list_entry *entry = update_list_at(update_list, i);
        if (!entry->component)
            continue;
        if (kept != i) {
            *(uint32_t *)(void *)entry->component = kept;
            *update_list_at(update_list, kept) = *entry;
        }
        kept++;
    }
    update_list->count = kept;
    update_list->first_joining -= MIN(update_list->first_joining, update_list->holes);
    update_list->holes = 0;
}

void update_list_refresh_view(update_list *update_list) {
    if (update_list->view_is_current)
        return;
    void **selves = update_list->selves;
    assetd_object *objects = update_list->objects;
    uint32_t count = 0;
    /* Each entry is written, and kept only if it runs: holes lie where no branch predicts them. */
    for (uint32_t i = 0, end = update_list->count; i < end; i++) {
        const update_list_entry *entry = update_list_at(update_list, i);
        selves[count] = entry->self;
        objects[count] = entry->object;
        count += *entry->gate;
    }
    update_list->view_count = count;
    update_list->view_is_current = true;
}
