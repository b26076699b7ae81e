/* For building JSON with json_pack, where a NULL part makes the whole NULL. */
#ifndef SYSTEM_JSON_H
#define SYSTEM_JSON_H

#include "base/buffer.h"
#include "base/text.h"
#include "protocol/protocol.h"

#include <jansson.h>

static inline json_int_t whole(uint64_t number) {
    return number > INT64_MAX ? INT64_MAX : (json_int_t)number;
}

/* NULL gives JSON's null. */
static inline json_t *printable_string(const char *text) {
    char printable[4 * PROTOCOL_NAME_BYTES + 1];
    return text ? json_string(text_printable(printable, sizeof printable, text)) : json_null();
}

static inline void append_item(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0)
        return;
    json_decref(*array);
    *array = NULL;
}

/* The object under `key`, made if need be, or NULL. */
static inline json_t *object_under(json_t *parent, const char *key) {
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

static inline int add_json_piece(const char *piece, size_t size_bytes, void *text) {
    return buffer_add(text, piece, size_bytes) ? 0 : -1;
}

/* Adds any value, with jansson's `flags`. NULL makes `text` fail. */
static inline void buffer_add_json(buffer *text, const json_t *json, size_t flags) {
    if (!json || json_dump_callback(json, add_json_piece, text, JSON_ENCODE_ANY | flags) != 0)
        text->failed = true;
}

#endif
