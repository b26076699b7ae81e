/* The declared fields of a component, and how a value gets into one. */
#ifndef SCENE_DATA_FIELD_H
#define SCENE_DATA_FIELD_H

#include "assetd_scene.h"
#include "base/error.h"

/* The bytes that a field takes, or 0 if its kind is unknown. */
size_t field_size_bytes(const assetd_field *field);

/* Whether it holds a pointer to a text that lies elsewhere. */
bool field_borrows_text(const assetd_field *field);

/* Beside the kinds of assetd_value_kind: an integer above INT64_MAX, as its bits. */
#define VALUE_LARGE_INTEGER ((assetd_value_kind)8)

/* Checks that the value suits the field, and writes it. A reference is only checked: the caller
 * knows what it refers to. The error names no place. */
bool field_store(const assetd_field *field, const assetd_value *value, void *self, error *error);

/* The reverse. A reference gets only its kind, and an asset only its handle. A text held in place
 * that has no end gives false. */
bool field_load(const assetd_field *field, const void *self, assetd_value *value);

#endif
