/* Focus points and levels. Only the last state of each is sent. */
#include "src/world/world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct wish {
    assetd_world *world;
    list in_world;
    table *table;
    uint64_t hash;
    link_unsent unsent;
    bool sent;       /* the present daemon has it */
    bool withdrawn;  /* it lasts only to say so */
    message message; /* a FOCUS or a LEVEL */
    char name[];     /* a level's */
} wish;

static void free_wish(wish *wish) {
    table_remove(wish->table, wish->hash, wish);
    list_remove(&wish->in_world);
    list_remove(&wish->unsent.in_queue);
    free(wish);
}

static void write_wish(assetd_client *client, link_unsent *unsent) {
    wish *wish = CONTAINER_OF(unsent, struct wish, unsent);
    message message = wish->message;
    if (message.type == MESSAGE_FOCUS)
        message.focus.removed = wish->withdrawn;
    else
        message.toggle.on = !wish->withdrawn;
    link_put(client, &message);
    wish->sent = true;
    if (wish->withdrawn)
        free_wish(wish);
}

static wish *add_wish(assetd_world *world, table *table, uint64_t hash, const char *name) {
    size_t name_bytes = strlen(name) + 1;
    wish *wish = malloc(sizeof *wish + name_bytes);
    if (!wish || !table_add(table, hash, wish)) {
        free(wish);
        return NULL;
    }
    *wish = (struct wish){.world = world, .table = table, .hash = hash, .unsent.write = write_wish};
    memcpy(wish->name, name, name_bytes);
    list_append(&world->wishes, &wish->in_world);
    return wish;
}

static assetd_status queue_wish(wish *wish, bool withdrawn) {
    wish->withdrawn = withdrawn;
    if (client_world_may_send(wish->world))
        link_enqueue(wish->world->client, &wish->unsent);
    client_world_apply(wish->world);
    return ASSETD_OK;
}

static assetd_status withdraw(wish *wish) {
    if (wish->sent)
        return queue_wish(wish, true);
    free_wish(wish);
    return ASSETD_OK;
}

void client_wishes_restore(assetd_world *world) {
    LIST_EACH (at, &world->wishes) {
        wish *wish = CONTAINER_OF(at, struct wish, in_world);
        wish->sent = false;
        if (wish->withdrawn)
            free_wish(wish);
        else
            link_enqueue(world->client, &wish->unsent);
    }
}

void client_wishes_free(assetd_world *world) {
    for (list *at; (at = list_take(&world->wishes));)
        free_wish(CONTAINER_OF(at, wish, in_world));
    table_free(&world->focus_points);
    table_free(&world->levels);
}

static assetd_status check_world(assetd_world *world) {
    return world ? link_check_usable(world->client) : ASSETD_INVALID;
}

static assetd_status check_focus(assetd_client *client, uint32_t id, const assetd_focus *focus) {
    if (!focus)
        return link_check_given(client, focus, "the focus");
    const char *bad = !isfinite(focus->radius)   ? "radius"
                      : !isfinite(focus->margin) ? "margin"
                                                 : NULL;
    for (size_t axis = 0; axis < 3 && !bad; axis++)
        bad = !isfinite(focus->at[axis])         ? "at"
              : !isfinite(focus->velocity[axis]) ? "velocity"
                                                 : NULL;
    if (bad)
        return link_fail(client, ASSETD_INVALID, "focus %u: `%s` is not a finite number", id, bad);
    if (focus->radius < 0)
        return link_fail(client, ASSETD_INVALID, "focus %u: `radius` is negative", id);
    return link_check_reserved(client, focus->reserved, sizeof focus->reserved, "assetd_focus");
}

static bool same_focus(const message *a, const message *b) {
    bool same = a->focus.radius == b->focus.radius && a->focus.margin == b->focus.margin;
    for (size_t axis = 0; axis < 3; axis++)
        same &= a->focus.at[axis] == b->focus.at[axis] &&
                a->focus.velocity[axis] == b->focus.velocity[axis];
    return same;
}

assetd_status assetd_focus_set(assetd_world *world, uint32_t id, const assetd_focus *focus) {
    assetd_status status = check_world(world);
    if (status == ASSETD_OK)
        status = check_focus(world->client, id, focus);
    if (status != ASSETD_OK)
        return status;
    double margin = focus->margin == 0 ? focus->radius / 10 : focus->margin < 0 ? 0 : focus->margin;
    message next = {
        .type = MESSAGE_FOCUS,
        .focus = {.world = world->number, .id = id, .radius = focus->radius, .margin = margin}};
    memcpy(next.focus.at, focus->at, sizeof focus->at);
    memcpy(next.focus.velocity, focus->velocity, sizeof focus->velocity);

    wish *wish = table_find(&world->focus_points, hash_number(id), NULL, NULL);
    if (wish && !wish->withdrawn && same_focus(&wish->message, &next))
        return ASSETD_OK;
    if (!wish && world->focus_points.count == PROTOCOL_FOCUS_POINTS)
        return link_fail(world->client, ASSETD_LIMIT,
                         "a world can have %d focus points: remove one, and pump",
                         PROTOCOL_FOCUS_POINTS);
    if (!wish && !(wish = add_wish(world, &world->focus_points, hash_number(id), "")))
        return link_no_memory(world->client);
    wish->message = next;
    return queue_wish(wish, false);
}

assetd_status assetd_focus_remove(assetd_world *world, uint32_t id) {
    assetd_status status = check_world(world);
    if (status != ASSETD_OK)
        return status;
    wish *wish = table_find(&world->focus_points, hash_number(id), NULL, NULL);
    if (!wish || wish->withdrawn)
        return link_fail(world->client, ASSETD_NOT_FOUND, "the world has no focus %u", id);
    return withdraw(wish);
}

static bool has_name(const void *level, const void *name) {
    return strcmp(((const wish *)level)->name, name) == 0;
}

static assetd_status find_level(assetd_world *world, const char *cell, wish **level) {
    assetd_status status = check_world(world);
    if (status == ASSETD_OK)
        status = link_check_name(world->client, cell, "the cell's name");
    if (status == ASSETD_OK)
        *level = table_find(&world->levels, hash_text(cell), has_name, cell);
    return status;
}

assetd_status assetd_level_load(assetd_world *world, const char *cell) {
    wish *level;
    assetd_status status = find_level(world, cell, &level);
    if (status != ASSETD_OK || (level && !level->withdrawn))
        return status;
    if (!level && world->levels.count == PROTOCOL_LEVELS)
        return link_fail(world->client, ASSETD_LIMIT,
                         "a world can have %d levels: unload one, and pump", PROTOCOL_LEVELS);
    if (!level && !(level = add_wish(world, &world->levels, hash_text(cell), cell)))
        return link_no_memory(world->client);
    level->message = (message){.type = MESSAGE_LEVEL,
                               .text = level->name,
                               .text_bytes = strlen(cell),
                               .toggle.world = world->number};
    return queue_wish(level, false);
}

assetd_status assetd_level_unload(assetd_world *world, const char *cell) {
    wish *level;
    assetd_status status = find_level(world, cell, &level);
    if (status != ASSETD_OK)
        return status;
    if (!level || level->withdrawn)
        return link_fail(world->client, ASSETD_NOT_FOUND, "\"%s\" was not loaded as a level", cell);
    return withdraw(level);
}
