/* Reads a cell's tilemap (protocol/tilemap.h) for assetd_tilemap.h. */
#include "assetd_tilemap.h"

#include "base/array.h"
#include "protocol/tilemap.h"
#include "src/assets/state/client.h"

#include <string.h>

assetd_status assetd_set_tilemaps(assetd_client *client, bool on) {
    assetd_status status = client_check_usable(client);
    if (status == ASSETD_OK)
        client->delivery.tilemaps = on;
    return status;
}

/* The bytes are shared with another process, so each record is copied before it is checked. A read
 * that is out of range gives something harmless, and leaves `sound` false. */
typedef struct reader {
    assetd_client *client;
    const char *bytes;
    size_t size_bytes;
    uint32_t section_at; /* where offsets count from */
    bool sound;
    tilemap_header header;
} reader;

static const void *span(reader *reader, uint64_t at, uint64_t count, size_t item_bytes) {
    at += reader->section_at;
    reader->sound &= at % sizeof(uint32_t) == 0 && at <= reader->size_bytes &&
                     count <= (reader->size_bytes - at) / item_bytes;
    return reader->sound ? reader->bytes + at : NULL;
}

static void read_record(reader *reader, uint64_t at, void *record, size_t size_bytes) {
    const void *bytes = span(reader, at, 1, size_bytes);
    if (bytes)
        memcpy(record, bytes, size_bytes);
    else
        memset(record, 0, size_bytes);
}

static void read_item(reader *reader, tilemap_array array, uint32_t index, void *record,
                      size_t size_bytes) {
    read_record(reader, array.at + (uint64_t)index * size_bytes, record, size_bytes);
}

/* The zero byte after a view ends any text that starts inside it. */
static const char *read_text(reader *reader, uint64_t at) {
    reader->sound &= at < reader->size_bytes && reader->section_at + at < reader->size_bytes;
    return at != 0 && reader->sound ? reader->bytes + reader->section_at + at : "";
}

static assetd_status verdict(const reader *reader) {
    return reader->sound ? ASSETD_OK
                         : client_fail(reader->client, ASSETD_PROTOCOL,
                                       "the daemon's tilemap of that cell is malformed");
}

static assetd_status begin(reader *reader, assetd_client *client, assetd_asset cell,
                           const void *result) {
    *reader = (struct reader){.client = client};
    assetd_asset member;
    const void *bytes;
    assetd_status status = assetd_view(client, cell, NULL, NULL);
    if (status != ASSETD_OK)
        return status;
    if (!result)
        return client_check_given(client, result, "the place for the result");
    if (assetd_member_find(client, cell, TILEMAP_PATH, &member) != ASSETD_OK)
        return client_fail(client, ASSETD_NOT_FOUND,
                           "that handle has no tilemap: use a cell that was made from a Tiled map, "
                           "and call assetd_set_tilemaps before making the world");
    status = assetd_view(client, member, &bytes, &reader->size_bytes);
    if (status != ASSETD_OK)
        return status;
    reader->bytes = bytes;
    reader->sound = reader->bytes[reader->size_bytes] == '\0';
    read_record(reader, 0, &reader->header, sizeof reader->header);
    return verdict(reader);
}

/* Reads the item of an array that the caller asked for. */
static assetd_status read_asked(reader *reader, const char *what, tilemap_array array,
                                uint32_t index, void *record, size_t size_bytes) {
    read_item(reader, array, index, record, size_bytes);
    if (index >= array.count)
        return client_fail(reader->client, ASSETD_NOT_FOUND, "there is no %s %u: there are %u",
                           what, index, array.count);
    return verdict(reader);
}

static assetd_properties properties_of(const reader *reader, tilemap_array values) {
    return (assetd_properties){values.count, {reader->section_at, values.at}};
}

static assetd_tile_image image_of(reader *reader, tilemap_image image) {
    return (assetd_tile_image){.path = read_text(reader, image.path_at),
                               .size = {image.size[0], image.size[1]},
                               .transparent_color = image.transparent_color};
}

assetd_status assetd_tilemap_read(assetd_client *client, assetd_asset cell, assetd_tilemap *map) {
    reader reader;
    assetd_status status = begin(&reader, client, cell, map);
    if (status != ASSETD_OK)
        return status;
    const tilemap_header *in = &reader.header;
    *map = (assetd_tilemap){.class_name = read_text(&reader, in->class_at),
                            .orientation = (assetd_orientation)in->orientation,
                            .at = {in->at[0], in->at[1]},
                            .size = {in->size[0], in->size[1]},
                            .tile_size = {in->tile_size[0], in->tile_size[1]},
                            .infinite = in->infinite,
                            .draw_leftwards = in->render_order & TILEMAP_LEFTWARDS,
                            .draw_upwards = in->render_order & TILEMAP_UPWARDS,
                            .stagger_x = in->stagger_x,
                            .stagger_even = in->stagger_even,
                            .hex_side = in->hex_side,
                            .skew = {in->skew[0], in->skew[1]},
                            .parallax_origin = {in->parallax_origin[0], in->parallax_origin[1]},
                            .background_color = in->background_color,
                            .layer_count = in->layers.count,
                            .tileset_count = in->tilesets.count,
                            .properties = properties_of(&reader, in->values)};
    return verdict(&reader);
}

static assetd_status begin_layer(reader *reader, assetd_client *client, assetd_asset cell,
                                 const void *result, uint32_t index, tilemap_layer *layer) {
    assetd_status status = begin(reader, client, cell, result);
    return status == ASSETD_OK
               ? read_asked(reader, "layer", reader->header.layers, index, layer, sizeof *layer)
               : status;
}

assetd_status assetd_tilemap_layer(assetd_client *client, assetd_asset cell, uint32_t index,
                                   assetd_layer *layer) {
    reader reader;
    tilemap_layer in = {0};
    assetd_status status = begin_layer(&reader, client, cell, layer, index, &in);
    if (status != ASSETD_OK)
        return status;
    reader.sound &= in.parent >= -1 && in.parent < (int64_t)index;
    *layer = (assetd_layer){.name = read_text(&reader, in.name_at),
                            .class_name = read_text(&reader, in.class_at),
                            .blend_mode = read_text(&reader, in.blend_mode_at),
                            .kind = (assetd_layer_kind)in.kind,
                            .id = in.id,
                            .parent = in.parent,
                            .at = {in.at[0], in.at[1]},
                            .parallax = {in.parallax[0], in.parallax[1]},
                            .opacity = in.opacity,
                            .tint_color = in.tint_color,
                            .hidden = in.hidden,
                            .chunk_count = in.chunks.count,
                            .first_object = in.first_object,
                            .object_count = in.object_count,
                            .draw_in_order = in.draw_in_order,
                            .image = image_of(&reader, in.image),
                            .repeat = {in.repeat[0], in.repeat[1]},
                            .properties = properties_of(&reader, in.values)};
    return verdict(&reader);
}

assetd_status assetd_tilemap_chunk(assetd_client *client, assetd_asset cell, uint32_t layer,
                                   uint32_t index, assetd_chunk *chunk) {
    reader reader;
    tilemap_layer owner = {0};
    tilemap_chunk in = {0};
    assetd_status status = begin_layer(&reader, client, cell, chunk, layer, &owner);
    if (status == ASSETD_OK)
        status = read_asked(&reader, "chunk", owner.chunks, index, &in, sizeof in);
    if (status != ASSETD_OK)
        return status;
    *chunk = (assetd_chunk){
        .at = {in.at[0], in.at[1]},
        .size = {in.size[0], in.size[1]},
        .tiles = span(&reader, in.tiles_at, (uint64_t)in.size[0] * in.size[1], sizeof(uint32_t))};
    return verdict(&reader);
}

static void enter_tileset(reader *reader, tilemap_section section, tilemap_tileset *tileset) {
    reader->section_at = section.at;
    read_record(reader, 0, tileset, sizeof *tileset);
}

assetd_status assetd_tilemap_tileset(assetd_client *client, assetd_asset cell, uint32_t index,
                                     assetd_tileset *tileset) {
    reader reader;
    tilemap_section section = {0};
    assetd_status status = begin(&reader, client, cell, tileset);
    if (status == ASSETD_OK)
        status =
            read_asked(&reader, "tileset", reader.header.tilesets, index, &section, sizeof section);
    if (status != ASSETD_OK)
        return status;
    tilemap_tileset in;
    enter_tileset(&reader, section, &in);
    *tileset = (assetd_tileset){.name = read_text(&reader, in.name_at),
                                .class_name = read_text(&reader, in.class_at),
                                .first_id = section.first_id,
                                .tile_count = in.tile_count,
                                .image = image_of(&reader, in.image),
                                .tile_size = {in.tile_size[0], in.tile_size[1]},
                                .columns = in.columns,
                                .margin = in.margin,
                                .spacing = in.spacing,
                                .offset = {in.offset[0], in.offset[1]},
                                .fits_grid = in.fits_grid,
                                .keeps_aspect = in.keeps_aspect,
                                .properties = properties_of(&reader, in.values)};
    return verdict(&reader);
}

/* For an array that is sorted by the number which starts each item. Returns how many items have a
 * number up to `most`. */
static uint32_t count_up_to(reader *reader, tilemap_array array, size_t item_bytes, uint32_t most) {
    uint32_t low = 0, high = array.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2, number;
        read_record(reader, array.at + (uint64_t)middle * item_bytes, &number, sizeof number);
        if (number <= most)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes the record of a tile that has none, and cuts its pixels from the tileset's image. Returns
 * false if the tileset has no such tile. */
static bool find_tile(reader *reader, const tilemap_tileset *set, uint32_t index,
                      tilemap_tile *tile) {
    uint32_t count = count_up_to(reader, set->tiles, sizeof *tile, index);
    if (count > 0)
        read_item(reader, set->tiles, count - 1, tile, sizeof *tile);
    bool has_record = count > 0 && tile->index == index;
    if (!has_record)
        *tile = (tilemap_tile){.index = index};
    if (tile->image.path_at != 0 || set->image.path_at == 0 || set->columns == 0 ||
        index >= set->tile_count)
        return has_record;
    uint32_t place[2] = {index % set->columns, index / set->columns};
    tile->image = set->image;
    for (int axis = 0; axis < 2; axis++) {
        tile->source[axis] = set->margin + place[axis] * (set->tile_size[axis] + set->spacing);
        tile->source[2 + axis] = set->tile_size[axis];
    }
    return true;
}

assetd_status assetd_tilemap_tile(assetd_client *client, assetd_asset cell, uint32_t id,
                                  assetd_tile *tile) {
    reader reader;
    assetd_status status = begin(&reader, client, cell, tile);
    if (status != ASSETD_OK)
        return status;
    id &= ASSETD_TILE_ID_MASK;
    uint32_t count =
        id ? count_up_to(&reader, reader.header.tilesets, sizeof(tilemap_section), id) : 0;
    tilemap_section section = {0};
    tilemap_tileset set = {0};
    if (count > 0) {
        read_item(&reader, reader.header.tilesets, count - 1, &section, sizeof section);
        enter_tileset(&reader, section, &set);
    }
    tilemap_tile in;
    if (!find_tile(&reader, &set, id - section.first_id, &in) && reader.sound)
        return client_fail(client, ASSETD_NOT_FOUND, "tile %u is in none of the map's tilesets",
                           id);
    *tile = (assetd_tile){
        .tileset = count - 1,
        .index = in.index,
        .class_name = read_text(&reader, in.class_at),
        .image = image_of(&reader, in.image),
        .at = {in.source[0], in.source[1]},
        .size = {in.source[2], in.source[3]},
        .frames = span(&reader, in.frames_at, in.frame_count, sizeof(assetd_tile_frame)),
        .frame_count = in.frame_count,
        .properties = properties_of(&reader, in.values)};
    return verdict(&reader);
}

/* The daemon counts the objects that have no parent, since a prefab's children may change. */
static void read_reference(reader *reader, assetd_asset cell, int64_t count, assetd_value *value) {
    value->integer = -1;
    assetd_node node = {0};
    uint32_t index = 0;
    for (int64_t i = 0; i <= count && reader->sound; i++) {
        reader->sound = assetd_blueprint_node(reader->client, cell, index, &node) == ASSETD_OK;
        value->integer = index;
        value->text = reader->sound ? node.id : "";
        index += 1 + node.descendant_count;
    }
}

static void read_content(reader *reader, assetd_asset cell, blueprint_value in,
                         assetd_value *value) {
    if (in.kind == ASSETD_VALUE_INTEGER || in.kind == ASSETD_VALUE_BOOL)
        value->integer = in.integer;
    if (in.kind == ASSETD_VALUE_FLOAT)
        value->numbers[0] = in.number;
    if (in.kind == ASSETD_VALUE_VECTOR) {
        reader->sound &= in.count <= COUNT_OF(value->numbers) && in.data_at <= UINT32_MAX;
        for (uint32_t i = 0; i < in.count && reader->sound; i++)
            read_record(reader, in.data_at + i * sizeof(double), &value->numbers[i],
                        sizeof(double));
    }
    if (in.kind == ASSETD_VALUE_TEXT || in.kind == ASSETD_VALUE_ASSET)
        value->text = read_text(reader, in.data_at);
    if (in.kind == ASSETD_VALUE_ASSET)
        assetd_member_find(reader->client, cell, value->text, &value->asset);
    if (in.kind == ASSETD_VALUE_OBJECT)
        read_reference(reader, cell, in.integer, value);
}

assetd_status assetd_tilemap_value(assetd_client *client, assetd_asset cell,
                                   const assetd_properties *properties, uint32_t index,
                                   assetd_value *value) {
    reader reader;
    assetd_status status = begin(&reader, client, cell, value);
    if (status != ASSETD_OK)
        return status;
    if (!properties)
        return client_check_given(client, properties, "the properties");
    reader.section_at = properties->reserved[0];
    tilemap_array values = {properties->reserved[1], properties->count};
    tilemap_value in;
    status = read_asked(&reader, "property", values, index, &in, sizeof in);
    if (status != ASSETD_OK)
        return status;
    *value = (assetd_value){.component = read_text(&reader, in.key.component_at),
                            .field = read_text(&reader, in.key.field_at),
                            .kind = (assetd_value_kind)in.value.kind,
                            .count = in.value.count,
                            .text = ""};
    read_content(&reader, cell, in.value, value);
    return verdict(&reader);
}
