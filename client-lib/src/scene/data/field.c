#include "src/scene/data/field.h"

#include "base/array.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

typedef struct field_traits {
    size_t size_bytes;
    assetd_value_kind takes;
    int64_t least;
    uint64_t most;
} field_traits;

static const field_traits traits[] = {
    [ASSETD_FIELD_I8] = {1, ASSETD_VALUE_INTEGER, INT8_MIN, INT8_MAX},
    [ASSETD_FIELD_I16] = {2, ASSETD_VALUE_INTEGER, INT16_MIN, INT16_MAX},
    [ASSETD_FIELD_I32] = {4, ASSETD_VALUE_INTEGER, INT32_MIN, INT32_MAX},
    [ASSETD_FIELD_I64] = {8, ASSETD_VALUE_INTEGER, INT64_MIN, INT64_MAX},
    [ASSETD_FIELD_U8] = {1, ASSETD_VALUE_INTEGER, 0, UINT8_MAX},
    [ASSETD_FIELD_U16] = {2, ASSETD_VALUE_INTEGER, 0, UINT16_MAX},
    [ASSETD_FIELD_U32] = {4, ASSETD_VALUE_INTEGER, 0, UINT32_MAX},
    [ASSETD_FIELD_U64] = {8, ASSETD_VALUE_INTEGER, 0, UINT64_MAX},
    [ASSETD_FIELD_F32] = {sizeof(float), ASSETD_VALUE_FLOAT, 0, 0},
    [ASSETD_FIELD_F64] = {sizeof(double), ASSETD_VALUE_FLOAT, 0, 0},
    [ASSETD_FIELD_BOOL] = {sizeof(bool), ASSETD_VALUE_BOOL, 0, 0},
    [ASSETD_FIELD_VEC2] = {sizeof(float[2]), ASSETD_VALUE_VECTOR, 0, 0},
    [ASSETD_FIELD_VEC3] = {sizeof(float[3]), ASSETD_VALUE_VECTOR, 0, 0},
    [ASSETD_FIELD_VEC4] = {sizeof(float[4]), ASSETD_VALUE_VECTOR, 0, 0},
    [ASSETD_FIELD_TEXT] = {sizeof(const char *), ASSETD_VALUE_TEXT, 0, 0},
    [ASSETD_FIELD_ASSET] = {sizeof(assetd_asset), ASSETD_VALUE_ASSET, 0, 0},
    [ASSETD_FIELD_OBJECT] = {sizeof(assetd_object), ASSETD_VALUE_OBJECT, 0, 0},
};

/* Fields need not be aligned, so each one is copied through this. */
typedef union integer_bits {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} integer_bits;

size_t field_size_bytes(const assetd_field *field) {
    if ((size_t)field->kind >= COUNT_OF(traits))
        return 0;
    bool in_place = field->kind == ASSETD_FIELD_TEXT && field->size > 0;
    return in_place ? field->size : traits[field->kind].size_bytes;
}

bool field_borrows_text(const assetd_field *field) {
    return field->kind == ASSETD_FIELD_TEXT && field->size == 0;
}

static const char *kind_in_words(assetd_value_kind kind) {
    static const char *const words[] = {
        "a component",   "a whole number", "a number", "true or false",
        "a vector",      "a text",         "an asset", "an object reference",
        "a whole number"};
    return (size_t)kind < COUNT_OF(words) ? words[kind] : "of an unknown kind";
}

static double as_number(const assetd_value *value) {
    if (value->kind == VALUE_LARGE_INTEGER)
        return (double)(uint64_t)value->integer;
    return value->kind == ASSETD_VALUE_INTEGER ? (double)value->integer : value->numbers[0];
}

/* Editors write 3 as 3.0, so a number with no fraction counts as whole. */
static bool as_whole(const field_traits *traits, const assetd_value *value, uint64_t *bits) {
    double number = as_number(value);
    if (value->kind != ASSETD_VALUE_FLOAT)
        *bits = (uint64_t)value->integer;
    else if (number >= -0x1p63 && number < 0 && (double)(int64_t)number == number)
        *bits = (uint64_t)(int64_t)number;
    else if (number >= 0 && number < 0x1p64 && (double)(uint64_t)number == number)
        *bits = (uint64_t)number;
    else
        return false;
    return number < 0 ? (int64_t)*bits >= traits->least : *bits <= traits->most;
}

static bool store_integer(const field_traits *traits, const assetd_value *value, char *place,
                          error *error) {
    uint64_t bits;
    if (!as_whole(traits, value, &bits))
        return FAIL(error, ASSETD_MISMATCH,
                    "%.16g is out of range: use a whole number from %" PRId64 " to %" PRIu64,
                    as_number(value), traits->least, traits->most);
    size_t size_bytes = traits->size_bytes;
    integer_bits cut = size_bytes == 1   ? (integer_bits){.u8 = (uint8_t)bits}
                       : size_bytes == 2 ? (integer_bits){.u16 = (uint16_t)bits}
                       : size_bytes == 4 ? (integer_bits){.u32 = (uint32_t)bits}
                                         : (integer_bits){.u64 = bits};
    memcpy(place, &cut, size_bytes);
    return true;
}

static bool store_floats(const double *numbers, size_t count, char *place, error *error) {
    float floats[4];
    for (size_t i = 0; i < count; i++) {
        if (__builtin_isfinite(numbers[i]) && __builtin_fabs(numbers[i]) > FLT_MAX)
            return FAIL(error, ASSETD_MISMATCH, "%g is out of range for a 32-bit float",
                        numbers[i]);
        floats[i] = (float)numbers[i];
    }
    memcpy(place, floats, count * sizeof *floats);
    return true;
}

static bool store_text(const assetd_field *field, const char *text, char *place, error *error) {
    if (field_borrows_text(field)) {
        memcpy(place, &text, sizeof text);
        return true;
    }
    size_t length = strlen(text);
    if (length >= field->size)
        return FAIL(error, ASSETD_MISMATCH, "the text has %zu bytes, and the field holds %zu",
                    length, field->size - 1);
    memmove(place, text, length + 1);
    memset(place + length, 0, field->size - length);
    return true;
}

static bool is_number(assetd_value_kind kind) {
    return kind == ASSETD_VALUE_INTEGER || kind == ASSETD_VALUE_FLOAT ||
           kind == VALUE_LARGE_INTEGER;
}

bool field_store(const assetd_field *field, const assetd_value *value, void *self, error *error) {
    const field_traits *wanted = &traits[field->kind];
    char *place = (char *)self + field->offset;
    if (value->kind != wanted->takes && !(is_number(value->kind) && is_number(wanted->takes)))
        return FAIL(error, ASSETD_MISMATCH, "the value is %s, and the field takes %s",
                    kind_in_words(value->kind), kind_in_words(wanted->takes));
    double number = as_number(value);
    size_t floats = wanted->size_bytes / sizeof(float);
    switch (wanted->takes) {
    case ASSETD_VALUE_INTEGER:
        return store_integer(wanted, value, place, error);
    case ASSETD_VALUE_FLOAT:
        if (field->kind == ASSETD_FIELD_F32)
            return store_floats(&number, 1, place, error);
        memcpy(place, &number, sizeof number);
        return true;
    case ASSETD_VALUE_BOOL:
        *(bool *)place = value->integer != 0;
        return true;
    case ASSETD_VALUE_VECTOR:
        if (value->count != floats)
            return FAIL(error, ASSETD_MISMATCH, "the value has %u numbers, and the field takes %zu",
                        value->count, floats);
        return store_floats(value->numbers, floats, place, error);
    case ASSETD_VALUE_TEXT:
        return store_text(field, value->text, place, error);
    case ASSETD_VALUE_ASSET:
        memcpy(place, &value->asset, sizeof value->asset);
        return true;
    default:
        return true;
    }
}

static void load_integer(const field_traits *traits, const char *place, assetd_value *value) {
    size_t size_bytes = traits->size_bytes;
    integer_bits cut = {.u64 = 0};
    memcpy(&cut, place, size_bytes);
    uint64_t bits = size_bytes == 1   ? cut.u8
                    : size_bytes == 2 ? cut.u16
                    : size_bytes == 4 ? cut.u32
                                      : cut.u64;
    /* Only a negative number's bits exceed its type's largest value. */
    value->integer = (int64_t)(bits > traits->most ? bits | ~traits->most : bits);
    if (traits->least == 0 && value->integer < 0)
        value->kind = VALUE_LARGE_INTEGER;
}

static void load_floats(const char *place, size_t size_bytes, assetd_value *value) {
    float floats[4];
    memcpy(floats, place, size_bytes);
    for (value->count = 0; value->count < size_bytes / sizeof(float); value->count++)
        value->numbers[value->count] = floats[value->count];
}

bool field_load(const assetd_field *field, const void *self, assetd_value *value) {
    const field_traits *held = &traits[field->kind];
    const char *place = (const char *)self + field->offset;
    /* An initialiser would clear it with a slow string instruction. */
    static const assetd_value no_value;
    memcpy(value, &no_value, sizeof *value);
    value->kind = held->takes;
    value->text = place;
    if (held->takes == ASSETD_VALUE_INTEGER)
        load_integer(held, place, value);
    else if (field->kind == ASSETD_FIELD_F64)
        memcpy(value->numbers, place, sizeof(double));
    else if (held->takes == ASSETD_VALUE_FLOAT || held->takes == ASSETD_VALUE_VECTOR)
        load_floats(place, held->size_bytes, value);
    else if (held->takes == ASSETD_VALUE_BOOL)
        value->integer = *place != 0;
    else if (held->takes == ASSETD_VALUE_ASSET)
        memcpy(&value->asset, place, sizeof value->asset);
    else if (field_borrows_text(field))
        memcpy(&value->text, place, sizeof value->text);
    else if (held->takes == ASSETD_VALUE_TEXT)
        return memchr(place, 0, field->size) != NULL;
    if (!value->text)
        value->text = "";
    return true;
}
