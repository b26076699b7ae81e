/* Components and their fields' values. */
#include "world/manifest/draft.h"

#include "protocol/blueprint.h"
#include "world/manifest/expect.h"

#include <stdlib.h>
#include <string.h>

int field_value_compare(const void *a, const void *b) {
    const field_value *left = a, *right = b;
    int order = strcmp(left->component, right->component);
    return order ? order : strcmp(left->field, right->field);
}

static void read_reference(draft *draft, field_value *value, json_t *json, const place *place) {
    static const char *const keys[] = {"asset", "object", NULL};
    if (json_object_size(json) != 1) {
        problems_add(draft->problems, place,
                     "expected {\"asset\": PATH} or {\"object\": ID}; fields do not nest");
        return;
    }
    expect_object(draft->problems, json, place, keys);
    const json_t *object = json_object_get(json, "object");
    if (object) {
        value->kind = ASSETD_VALUE_OBJECT;
        value->integer = BLUEPRINT_NO_OBJECT;
        if (!json_is_null(object))
            value->text = expect_text(draft->problems, object, PLACE_KEY(place, "object"));
        return;
    }
    const char *path =
        expect_text(draft->problems, json_object_get(json, "asset"), PLACE_KEY(place, "asset"));
    const need *asset = path ? draft_need(draft, path, false, place) : NULL;
    value->kind = ASSETD_VALUE_ASSET;
    value->text = asset ? asset->text : NULL;
}

static void read_value(draft *draft, field_value *value, json_t *json, const place *place) {
    switch (json_typeof(json)) {
    case JSON_INTEGER:
        value->kind = ASSETD_VALUE_INTEGER;
        value->integer = json_integer_value(json);
        break;
    case JSON_REAL:
        value->kind = ASSETD_VALUE_FLOAT;
        value->numbers[0] = json_real_value(json);
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        value->kind = ASSETD_VALUE_BOOL;
        value->integer = json_is_true(json);
        break;
    case JSON_ARRAY:
        value->kind = ASSETD_VALUE_VECTOR;
        value->count = expect_numbers(draft->problems, json, place, 2, 4, value->numbers);
        break;
    case JSON_STRING:
        value->kind = ASSETD_VALUE_TEXT;
        value->text = expect_text(draft->problems, json, place);
        break;
    case JSON_OBJECT:
        read_reference(draft, value, json, place);
        break;
    case JSON_NULL:
        problems_add(draft->problems, place,
                     "null is not a value; leave the field out, or write {\"object\": null}");
        break;
    }
}

static void read_fields(draft *draft, value_list *values, const char *component, json_t *fields,
                        const place *place) {
    expect_object(draft->problems, fields, place, NULL);
    const char *field;
    json_t *json;
    json_object_foreach(fields, field, json) {
        field_value *value = &values->items[values->count++];
        *value = (field_value){.component = component, .field = field};
        expect_name(draft->problems, field, PLACE_KEY(place, field));
        read_value(draft, value, json, PLACE_KEY(place, field));
    }
}

static uint64_t flat_bytes(const field_value *value) {
    return sizeof(blueprint_value) + sizeof(blueprint_key) + strlen(value->component) +
           strlen(value->field) + (value->text ? strlen(value->text) : 0) +
           value->count * sizeof(double);
}

void draft_read_values(draft *draft, json_t *owner, const place *place, value_list *values) {
    json_t *components = json_object_get(owner, "components"), *fields;
    json_t *properties = json_object_get(owner, "properties");
    if (!components && !properties)
        return;
    const char *name;
    size_t count = json_object_size(properties);
    json_object_foreach(components, name, fields) {
        count += 1 + json_object_size(fields);
    }
    values->items = region_take(&draft->memory, count * sizeof(field_value));
    if (!values->items)
        return;
    const struct place *section = PLACE_KEY(place, "components");
    expect_object(draft->problems, components, section, NULL);
    json_object_foreach(components, name, fields) {
        expect_name(draft->problems, name, PLACE_KEY(section, name));
        values->items[values->count++] = (field_value){.component = name, .field = ""};
        read_fields(draft, values, name, fields, PLACE_KEY(section, name));
    }
    read_fields(draft, values, "", properties, PLACE_KEY(place, "properties"));
    qsort(values->items, values->count, sizeof(field_value), field_value_compare);
    for (size_t i = 0; i < values->count; i++)
        values->flat_bytes += flat_bytes(&values->items[i]);
}
