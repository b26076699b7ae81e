/* Focus points and levels. Only the last state of each is sent. */
#include "src/world/world.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct interest {
    assetd_world *world;
    list in_world;
    table *table;
    uint64_t hash;
    outbox_mark unsent;
    bool sent;       /* some daemon has had it, so its end must be sent too */
    bool withdrawn;  /* it lasts only to say so */
    message message; /* a FOCUS or a LEVEL */
    double moved;    /* by a focus, since the world's apply with this count */
    uint64_t apply_count;
    char name[]; /* a level's */
} interest;

static void free_interest(interest *interest) {
    table_remove(interest->table, interest->hash, interest);
    list_remove(&interest->in_world);
    list_remove(&interest->unsent.in_queue);
    free(interest);
}

static void write_interest(assetd_client *client, outbox_mark *unsent) {
    interest *interest = CONTAINER_OF(unsent, struct interest, unsent);
    message message = interest->message;
    if (message.type == MESSAGE_FOCUS)
        message.focus.removed = interest->withdrawn;
    else
        message.toggle.on = !interest->withdrawn;
    outbox_put(client, &message);
    interest->sent = true;
    if (interest->withdrawn)
        free_interest(interest);
}

static interest *add_interest(assetd_world *world, table *table, uint64_t hash, const char *name) {
    size_t name_bytes = strlen(name) + 1;
    interest *interest = malloc(sizeof *interest + name_bytes);
    if (!interest || !table_add(table, hash, interest)) {
        free(interest);
        return NULL;
    }
    *interest = (struct interest){
        .world = world, .table = table, .hash = hash, .unsent.write = write_interest};
    memcpy(interest->name, name, name_bytes);
    list_append(&world->interests, &interest->in_world);
    return interest;
}

static assetd_status queue_interest(interest *interest, bool withdrawn) {
    interest->withdrawn = withdrawn;
    if (client_world_may_send(interest->world))
        outbox_enqueue(interest->world->client, &interest->unsent);
    client_world_apply(interest->world);
    return ASSETD_OK;
}

static assetd_status withdraw(interest *interest) {
    if (interest->sent)
        return queue_interest(interest, true);
    free_interest(interest);
    return ASSETD_OK;
}

void client_interests_restore(assetd_world *world) {
    LIST_EACH (at, &world->interests) {
        interest *interest = CONTAINER_OF(at, struct interest, in_world);
        if (interest->withdrawn)
            free_interest(interest);
        else
            outbox_enqueue(world->client, &interest->unsent);
    }
}

void client_interests_free(assetd_world *world) {
    for (list *at; (at = list_take(&world->interests));)
        free_interest(CONTAINER_OF(at, interest, in_world));
    table_free(&world->focus_points);
    table_free(&world->levels);
}

static assetd_status check_world(assetd_world *world) {
    return world ? client_check_usable(world->client) : ASSETD_INVALID;
}

static assetd_status check_focus(assetd_client *client, uint32_t id, const assetd_focus *focus) {
    if (!focus)
        return client_check_given(client, focus, "the focus");
    const char *bad = !isfinite(focus->radius)   ? "radius"
                      : !isfinite(focus->margin) ? "margin"
                                                 : NULL;
    for (size_t axis = 0; axis < 3 && !bad; axis++)
        bad = !isfinite(focus->at[axis])         ? "at"
              : !isfinite(focus->velocity[axis]) ? "velocity"
                                                 : NULL;
    if (bad)
        return client_fail(client, ASSETD_INVALID, "focus %u: `%s` is not a finite number", id,
                           bad);
    if (focus->radius < 0)
        return client_fail(client, ASSETD_INVALID, "focus %u: `radius` is negative", id);
    return client_check_reserved(client, focus->reserved, sizeof focus->reserved, "assetd_focus");
}

static bool same_focus(const message *a, const message *b) {
    bool same = a->focus.radius == b->focus.radius && a->focus.margin == b->focus.margin;
    for (size_t axis = 0; axis < 3; axis++)
        same &= a->focus.at[axis] == b->focus.at[axis] &&
                a->focus.velocity[axis] == b->focus.velocity[axis];
    return same;
}

/* By Newton's method, since sqrt would make every game link libm. */
static double distance_to_box(const double at[3], const double min[3], const double max[3],
                              size_t dimensions) {
    double square = 0, root = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        double gap = MAX(MAX(min[axis] - at[axis], at[axis] - max[axis]), 0);
        square += gap * gap;
        root += gap;
    }
    for (int step = 0; step < 6 && square > 0 && isfinite(square); step++)
        root = (root + square / root) / 2;
    return root;
}

void client_interests_lose_cell(assetd_world *world, assetd_asset cell) {
    assetd_blueprint box;
    if (assetd_blueprint_read(world->client, cell, &box) != ASSETD_OK || box.dimensions == 0)
        return;
    LIST_EACH (at, &world->interests) {
        const message *each = &CONTAINER_OF(at, interest, in_world)->message;
        if (each->type != MESSAGE_FOCUS)
            continue;
        double distance = distance_to_box(each->focus.at, box.min, box.max, box.dimensions);
        if (distance <= each->focus.radius)
            world->unsent_doubt.most = MIN(world->unsent_doubt.most, distance);
    }
}

/* A new focus had no radius, so nothing is known of the cells around it. */
static void move_focus(interest *focus, const message *next) {
    assetd_world *world = focus->world;
    radius_doubt *doubt = &world->unsent_doubt;
    const double *from = focus->message.focus.at;
    if (focus->apply_count != world->apply_count)
        focus->moved = 0;
    focus->apply_count = world->apply_count;
    focus->moved += distance_to_box(next->focus.at, from, from, 3);
    doubt->distance = MAX(doubt->distance, focus->moved);
    doubt->most = MIN(doubt->most, MIN(focus->message.focus.radius, next->focus.radius));
    focus->message = *next;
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

    interest *interest = table_find(&world->focus_points, hash_number(id), NULL, NULL);
    if (interest && !interest->withdrawn && same_focus(&interest->message, &next))
        return ASSETD_OK;
    if (!interest && world->focus_points.count == PROTOCOL_FOCUS_POINTS)
        return client_fail(world->client, ASSETD_LIMIT,
                           "a world can have %d focus points: remove one, and pump",
                           PROTOCOL_FOCUS_POINTS);
    if (!interest && !(interest = add_interest(world, &world->focus_points, hash_number(id), "")))
        return client_no_memory(world->client);
    move_focus(interest, &next);
    return queue_interest(interest, false);
}

assetd_status assetd_focus_remove(assetd_world *world, uint32_t id) {
    assetd_status status = check_world(world);
    if (status != ASSETD_OK)
        return status;
    interest *interest = table_find(&world->focus_points, hash_number(id), NULL, NULL);
    if (!interest || interest->withdrawn)
        return client_fail(world->client, ASSETD_NOT_FOUND, "the world has no focus %u", id);
    return withdraw(interest);
}

static bool has_name(const void *level, const void *name) {
    return strcmp(((const interest *)level)->name, name) == 0;
}

static assetd_status find_level(assetd_world *world, const char *cell, interest **level) {
    assetd_status status = check_world(world);
    if (status == ASSETD_OK)
        status = client_check_name(world->client, cell, "the cell's name");
    if (status == ASSETD_OK)
        *level = table_find(&world->levels, hash_text(cell), has_name, cell);
    return status;
}

assetd_status assetd_level_load(assetd_world *world, const char *cell) {
    interest *level;
    assetd_status status = find_level(world, cell, &level);
    if (status != ASSETD_OK || (level && !level->withdrawn))
        return status;
    if (!level && world->levels.count == PROTOCOL_LEVELS)
        return client_fail(world->client, ASSETD_LIMIT,
                           "a world can have %d levels: unload one, and pump", PROTOCOL_LEVELS);
    if (!level && !(level = add_interest(world, &world->levels, hash_text(cell), cell)))
        return client_no_memory(world->client);
    level->message = (message){.type = MESSAGE_LEVEL,
                               .text = level->name,
                               .text_bytes = strlen(cell),
                               .toggle.world = world->number};
    return queue_interest(level, false);
}

assetd_status assetd_level_unload(assetd_world *world, const char *cell) {
    interest *level;
    assetd_status status = find_level(world, cell, &level);
    if (status != ASSETD_OK)
        return status;
    if (!level || level->withdrawn)
        return client_fail(world->client, ASSETD_NOT_FOUND, "\"%s\" was not loaded as a level",
                           cell);
    return withdraw(level);
}
