/* The scene's copies of the texts that `const char *` fields point at.
 *
 * A game may copy such a pointer from one field to another, so no object owns a text. A text stays
 * until a collection finds it in no field. Equal texts share one copy. */
#ifndef SCENE_DATA_TEXTS_H
#define SCENE_DATA_TEXTS_H

#include "base/table.h"
#include "src/scene/data/component.h"

/* Zeroed, it is empty. */
typedef struct text_store {
    table by_text, by_address;
    struct stored_text *first;
    size_t new_bytes, old_bytes; /* added since the last collection, and walked by it */
} text_store;

/* Returns the store's copy, or NULL when out of memory. */
const char *texts_keep(text_store *store, const char *text);

/* Frees the texts that no component of the types has, once enough are new to pay for the walk. */
void texts_collect(text_store *store, component_type *const *types, size_t type_count);

void texts_free(text_store *store);

#endif
