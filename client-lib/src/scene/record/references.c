#include "src/scene/record/references.h"

#include <stdlib.h>

/* The value of a field whose object has not been here yet. It is not zero,
 * so the game can clear the field. No handle has the top bit. */
#define AWAY ((assetd_object){UINT64_MAX})

typedef struct awaited {
    list links;
    wire_reference name;
    char texts[];
} awaited;

typedef struct reference_link {
    list in_awaited;
    awaited *target;
    char *place;
    assetd_object owner, held;
} field_link;

/* The names lie side by side in pages. Freeing 50,000 small blocks would leave the allocator
 * milliseconds of work, for whichever frame next asks it for a large block. */
enum { DEPARTED_PAGE_BYTES = 4096 };

typedef struct departed_page {
    list in_cell;
    size_t used_bytes;
    uint64_t names[];
} departed_page;

typedef struct departed_name {
    size_t size_bytes;
    assetd_object handle;
    wire_reference name;
    char texts[];
} departed_name;

static const departed_name *departed_with(const assetd_scene *scene, assetd_object handle) {
    return scene->departed.count > 0
               ? table_find(&scene->departed, hash_number(handle.id), NULL, NULL)
               : NULL;
}

static uint64_t name_hash(const wire_reference *name) {
    return wire_name_hash(name, strlen(name->id));
}

static bool has_name(const void *item, const void *name) {
    return wire_same_name(&((const awaited *)item)->name, name,
                          strlen(((const wire_reference *)name)->id));
}

static field_link *link_at(const assetd_scene *scene, const char *place) {
    return scene->links.count > 0
               ? table_find(&scene->links, hash_number((uintptr_t)place), NULL, NULL)
               : NULL;
}

static void tidy(assetd_scene *scene, awaited *target) {
    if (!list_empty(&target->links))
        return;
    table_remove(&scene->awaited, name_hash(&target->name), target);
    free(target);
}

static void free_link(assetd_scene *scene, field_link *link) {
    table_remove(&scene->links, hash_number((uintptr_t)link->place), link);
    list_remove(&link->in_awaited);
    free(link);
}

static void end_link(assetd_scene *scene, field_link *link) {
    if (!link)
        return;
    awaited *target = link->target;
    free_link(scene, link);
    tidy(scene, target);
}

static awaited *await_name(assetd_scene *scene, const wire_reference *name) {
    awaited *target = table_find(&scene->awaited, name_hash(name), has_name, name);
    if (target || !(target = malloc(sizeof *target + wire_name_bytes(name))))
        return target;
    list_init(&target->links);
    target->name = wire_copy_name(name, target->texts);
    if (table_add(&scene->awaited, name_hash(name), target))
        return target;
    free(target);
    return NULL;
}

bool reference_link(assetd_scene *scene, const instance *owner, char *place,
                    const wire_reference *name) {
    end_link(scene, link_at(scene, place));
    awaited *target = await_name(scene, name);
    field_link *link = target ? malloc(sizeof *link) : NULL;
    if (!link || !table_add(&scene->links, hash_number((uintptr_t)place), link)) {
        free(link);
        if (target)
            tidy(scene, target);
        return false;
    }
    *link = (field_link){
        .target = target, .place = place, .owner = owner->handle, .held = reference_at(place)};
    list_append(&target->links, &link->in_awaited);
    return true;
}

wire_reference reference_name(const assetd_scene *scene, const instance *owner, const char *place) {
    assetd_object held = reference_at(place);
    const instance *target = scene_instance(scene, held);
    if (target)
        return name_of(target);
    const field_link *link = link_at(scene, place);
    if (link && link->owner.id == owner->handle.id && link->held.id == held.id)
        return link->target->name;
    const departed_name *left = departed_with(scene, held);
    return left ? left->name : (wire_reference){0};
}

bool reference_set(assetd_scene *scene, const instance *owner, char *place,
                   const wire_reference *name) {
    const instance *target = name_resolve(scene, name);
    bool away = !target && wire_names_something(name);
    assetd_object held = target ? target->handle : away ? AWAY : (assetd_object){0};
    memcpy(place, &held, sizeof held);
    if (away)
        return reference_link(scene, owner, place, name);
    end_link(scene, link_at(scene, place));
    return true;
}

static departed_name *name_at(departed_page *page, size_t offset_bytes) {
    return (departed_name *)&page->names[offset_bytes / sizeof *page->names];
}

static departed_page *page_with_room(list *departed, size_t size_bytes) {
    if (!list_empty(departed)) {
        departed_page *last = CONTAINER_OF(departed->prev, departed_page, in_cell);
        if (last->used_bytes + size_bytes <= DEPARTED_PAGE_BYTES)
            return last;
    }
    departed_page *added = malloc(sizeof *added + MAX(size_bytes, DEPARTED_PAGE_BYTES));
    if (added) {
        added->used_bytes = 0;
        list_append(departed, &added->in_cell);
    }
    return added;
}

bool references_note_departure(assetd_scene *scene, const instance *object, list *departed) {
    if (departed_with(scene, object->handle))
        return true;
    wire_reference name = name_of(object);
    size_t size_bytes = roundup(sizeof(departed_name) + wire_name_bytes(&name), sizeof(uint64_t));
    departed_page *page = page_with_room(departed, size_bytes);
    departed_name *left = page ? name_at(page, page->used_bytes) : NULL;
    if (!left || !table_add(&scene->departed, hash_number(object->handle.id), left))
        return false;
    page->used_bytes += left->size_bytes = size_bytes;
    left->handle = object->handle;
    left->name = wire_copy_name(&name, left->texts);
    return true;
}

bool reference_follow_departure(assetd_scene *scene, const instance *owner, char *place) {
    const departed_name *left = departed_with(scene, reference_at(place));
    if (!left)
        return true;
    bool is_back = name_resolve(scene, &left->name) != NULL;
    return (is_back ? reference_set : reference_link)(scene, owner, place, &left->name);
}

void references_forget_departures(assetd_scene *scene, list *departed) {
    departed_page *page = CONTAINER_OF(list_take(departed), departed_page, in_cell);
    for (size_t at = 0; at < page->used_bytes; at += name_at(page, at)->size_bytes)
        table_remove(&scene->departed, hash_number(name_at(page, at)->handle.id),
                     name_at(page, at));
    free(page);
}

void references_arrive(assetd_scene *scene, const instance *object) {
    wire_reference name = name_of(scene->awaited.count > 0 ? object : NULL);
    awaited *target = wire_names_something(&name)
                          ? table_find(&scene->awaited, name_hash(&name), has_name, &name)
                          : NULL;
    if (!target)
        return;
    for (list *at; (at = list_take(&target->links));) {
        field_link *link = CONTAINER_OF(at, field_link, in_awaited);
        if (scene_instance(scene, link->owner) && reference_at(link->place).id == link->held.id)
            memcpy(link->place, &object->handle, sizeof object->handle);
        free_link(scene, link);
    }
    tidy(scene, target);
}

void references_forget(assetd_scene *scene, const instance *owner) {
    for (const component *at = scene->links.count > 0 ? owner->components : NULL; at; at = at->next)
        for (size_t i = 0; at->type->has_references && i < at->type->field_count; i++)
            end_link(scene, link_at(scene, component_place(at, &at->type->fields[i])));
}

void references_clear(assetd_scene *scene) {
    table_free_with(&scene->links, free);
    table_free_with(&scene->awaited, free);
}
