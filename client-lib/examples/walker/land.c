#include "land.h"

#include <err.h>

static map **find_map(land *land, assetd_asset cell) {
    map **at = &land->maps;
    while (*at && (*at)->cell.id != cell.id)
        at = &(*at)->next;
    return at;
}

static void close_map(map **at) {
    map *map = *at;
    if (!map)
        return;
    *at = map->next;
    map_close(map);
}

static void add_prop(land *land, const map *map, uint32_t index) {
    assetd_node node;
    if (!map || assetd_blueprint_node(land->textures->client, map->cell, index, &node) != ASSETD_OK)
        errx(1, "%s", assetd_last_error(land->textures->client));
    if (node.shape != ASSETD_SHAPE_TILE || node.hidden)
        return;
    land->props = realloc(land->props, (land->prop_count + 1) * sizeof(prop));
    if (!land->props)
        err(1, "object %s", node.id);
    prop added = {map, index, (int)node.at[1]};
    size_t at = land->prop_count++;
    for (; at > 0 && land->props[at - 1].bottom > added.bottom; at--)
        land->props[at] = land->props[at - 1];
    land->props[at] = added;
}

static void remove_prop(land *land, const map *map, uint32_t index) {
    size_t kept = 0;
    for (size_t i = 0; i < land->prop_count; i++)
        if (land->props[i].map != map || land->props[i].node != index)
            land->props[kept++] = land->props[i];
    land->prop_count = kept;
}

void land_take_events(land *land) {
    for (assetd_world_event event; assetd_world_next_event(land->world, &event);) {
        map **map = find_map(land, event.cell);
        switch (event.kind) {
        case ASSETD_WORLD_CELL_READY:
            *map = map_open(land->textures, event.cell);
            land->maps_entered++;
            break;
        case ASSETD_WORLD_SPAWN:
            add_prop(land, *map, event.node);
            break;
        case ASSETD_WORLD_DESPAWN:
            remove_prop(land, *map, event.node);
            break;
        case ASSETD_WORLD_CELL_LEAVING:
            close_map(map);
            assetd_cell_confirm(land->world, event.cell);
            land->maps_left++;
            break;
        case ASSETD_WORLD_CELL_FAILED:
            errx(1, "%s: %s", event.name, event.message);
        default:
            break;
        }
    }
}

void land_close(land *land) {
    while (land->maps)
        close_map(&land->maps);
    free(land->props);
    assetd_world_destroy(land->world);
}

void land_draw_layers(const land *land, bool roofs, SDL_Rect camera) {
    for (const map *map = land->maps; map; map = map->next)
        map_draw_layers(map, roofs, camera);
}

void land_draw_props(const land *land, SDL_Rect camera, int top, int bottom) {
    for (size_t i = 0; i < land->prop_count; i++) {
        const prop *prop = &land->props[i];
        if (prop->bottom >= top && prop->bottom < bottom)
            map_draw_object(prop->map, prop->node, camera);
    }
}
