#include "world/tiled/tilemap.h"

#include "assetd_world.h"
#include "recipes/maker.h"
#include "world/manifest/limits.h"

#include <stdlib.h>
#include <string.h>

tilemap_writer writer_open(tiled_map *map, size_t header_bytes) {
    tilemap_writer writer = {.map = map, .needs = json_object()};
    for (size_t i = 0; i < header_bytes; i += sizeof(uint64_t))
        buffer_add(&writer.data.bytes, &(uint64_t){0}, sizeof(uint64_t));
    return writer;
}

void writer_close(tilemap_writer *writer) {
    buffer_free(&writer->data.bytes);
    table_free(&writer->data.offsets);
}

bool writer_finish(tilemap_writer *writer, const void *header, size_t header_bytes) {
    const tiled_map *map = writer->map;
    if (writer->data.bytes.failed || map->scratch.failed || map->importer->memory.failed ||
        map->problems->out_of_memory)
        return problems_no_memory(map->problems);
    memcpy(writer->data.bytes.data, header, header_bytes);
    return true;
}

tilemap_array writer_add_array(tilemap_writer *writer, buffer *items, size_t item_bytes) {
    tilemap_array array = {.count = (uint32_t)(items->size_bytes / item_bytes)};
    writer->data.bytes.failed |= items->failed;
    if (array.count > 0)
        array.at = intern_bytes(&writer->data, items->data, items->size_bytes, 8);
    buffer_free(items);
    return array;
}

static blueprint_value asset_value(tilemap_writer *writer, const char *path) {
    json_object_set_nocheck(writer->needs, path, json_true());
    return (blueprint_value){.kind = ASSETD_VALUE_ASSET,
                             .data_at = intern_text(&writer->data, path)};
}

static blueprint_value object_value(const tiled_map *map, const char *id) {
    const map_object *target = id ? map_find_object(map, strtoll(id, NULL, 10)) : NULL;
    return (blueprint_value){.kind = ASSETD_VALUE_OBJECT,
                             .integer = target ? target - map->objects : BLUEPRINT_NO_OBJECT};
}

static blueprint_value vector_value(tilemap_writer *writer, const json_t *list) {
    double numbers[4];
    uint16_t count = 0;
    for (; count < json_array_size(list) && count < 4; count++)
        numbers[count] = json_number_value(json_array_get(list, count));
    return (blueprint_value){.kind = ASSETD_VALUE_VECTOR,
                             .count = count,
                             .data_at = intern_numbers(&writer->data, numbers, count)};
}

/* `json` is a value as a manifest writes it. */
static blueprint_value compile_value(tilemap_writer *writer, const json_t *json) {
    const char *path = json_string_value(json_object_get(json, "asset"));
    switch (json_typeof(json)) {
    case JSON_INTEGER:
        return (blueprint_value){.kind = ASSETD_VALUE_INTEGER, .integer = json_integer_value(json)};
    case JSON_REAL:
        return (blueprint_value){.kind = ASSETD_VALUE_FLOAT, .number = json_real_value(json)};
    case JSON_STRING:
        return (blueprint_value){.kind = ASSETD_VALUE_TEXT,
                                 .data_at = intern_text(&writer->data, json_string_value(json))};
    case JSON_ARRAY:
        return vector_value(writer, json);
    case JSON_OBJECT:
        return path ? asset_value(writer, path)
                    : object_value(writer->map, json_string_value(json_object_get(json, "object")));
    default:
        return (blueprint_value){.kind = ASSETD_VALUE_BOOL, .integer = json_is_true(json)};
    }
}

static void add_fields(tilemap_writer *writer, buffer *values, const char *component,
                       json_t *fields) {
    tilemap_value item = {.key.component_at = intern_text(&writer->data, component)};
    if (*component)
        buffer_add(values, &item, sizeof item);
    const char *field;
    json_t *json;
    json_object_foreach(fields, field, json) {
        item.key.field_at = intern_text(&writer->data, field);
        item.value = compile_value(writer, json);
        buffer_add(values, &item, sizeof item);
    }
}

tilemap_array writer_add_properties(tilemap_writer *writer, const property_owner *owner) {
    tiled_map *map = writer->map;
    size_t counted = map->value_count;
    buffer values = {0};
    if (counted <= TILED_MAX_VALUES && map_count_properties(map, owner) &&
        map->value_count > counted) {
        json_t *out = json_object(), *fields;
        map_convert_properties(map, owner, out);
        add_fields(writer, &values, "", json_object_get(out, "properties"));
        const char *component;
        json_object_foreach(json_object_get(out, "components"), component, fields) {
            add_fields(writer, &values, component, fields);
        }
    }
    return writer_add_array(writer, &values, sizeof(tilemap_value));
}

/* Tiled asks the image itself, so its older files, and other tools', may not give the size. */
static void measure_image(importer *importer, tiled_file *file) {
    file_tree mounts = {.catalog = importer->tree->catalog, .in_mounts = true};
    if (file->is_measured || !documents_note_file(importer->documents, &mounts, file->asset))
        return;
    file->is_measured = true;
    error error;
    lookup lookup = {.catalog = importer->tree->catalog};
    blob_source source = {.recipe = recipe_of(FORM_IMAGE, (delivery){0})};
    if (catalog_find(&lookup, file->asset, &source.entry, &error) &&
        make_now(&source, NULL, NULL, NULL, &error)) {
        file->image_size[0] = source.info.shape.image.width;
        file->image_size[1] = source.info.shape.image.height;
    } else if (error.status == ASSETD_NO_MEMORY) {
        problems_no_memory(importer->problems);
    } else {
        problems_warn(importer->problems, PLACE_FILE(file->path), "cannot measure it: %s",
                      error.text);
    }
}

tilemap_image writer_add_image(tilemap_writer *writer, const json_t *json, const char *file,
                               const place *place) {
    tiled_map *map = writer->map;
    problems *problems = map->problems;
    const char *reference = member_text(problems, json, "image", place);
    tiled_file *named =
        *reference ? importer_name(map->importer, path_beside(&map->scratch, file, reference))
                   : NULL;
    if (!named || !named->asset)
        return (tilemap_image){0};
    tilemap_image image = {.path_at = intern_text(&writer->data, named->asset)};
    image.size[0] = member_whole(problems, json, "imagewidth", place);
    image.size[1] = member_whole(problems, json, "imageheight", place);
    image.transparent_color = member_color(problems, json, "transparentcolor", 0, place);
    if (image.size[0] == 0 || image.size[1] == 0) {
        measure_image(map->importer, named);
        memcpy(image.size, named->image_size, sizeof image.size);
    }
    return image;
}
