#include "src/scene/data/texts.h"

#include "base/array.h"

#include <stdlib.h>

/* A text's cost beside its letters, and how much a walk over one component is worth. */
enum { TEXT_OVERHEAD_BYTES = 96, COMPONENT_BYTES = 8, MIN_COLLECTED_BYTES = 32 << 10 };

typedef struct stored_text {
    struct stored_text *next;
    uint64_t hash;
    bool in_use;
    char text[];
} stored_text;

static bool has_text(const void *stored, const void *text) {
    return strcmp(((const stored_text *)stored)->text, text) == 0;
}

static void drop(text_store *store, stored_text *stored) {
    table_remove(&store->by_text, stored->hash, stored);
    table_remove(&store->by_address, hash_number((uintptr_t)stored->text), stored);
    free(stored);
}

const char *texts_keep(text_store *store, const char *text) {
    uint64_t hash = hash_text(text);
    size_t size_bytes = strlen(text) + 1;
    stored_text *stored = table_find(&store->by_text, hash, has_text, text);
    if (stored || !(stored = malloc(sizeof *stored + size_bytes)))
        return stored ? stored->text : NULL;
    *stored = (stored_text){.next = store->first, .hash = hash};
    memcpy(stored->text, text, size_bytes);
    if (!table_add(&store->by_text, hash, stored) ||
        !table_add(&store->by_address, hash_number((uintptr_t)stored->text), stored)) {
        drop(store, stored);
        return NULL;
    }
    store->first = stored;
    store->new_bytes += size_bytes + TEXT_OVERHEAD_BYTES;
    return stored->text;
}

/* By address, since an idle component may point at a text that the game has freed. */
static void mark(text_store *store, const component *own) {
    store->old_bytes += COMPONENT_BYTES;
    FIELD_EACH (field, own->type) {
        assetd_value value;
        if (!own->owner || !field_borrows_text(field) || !field_load(field, own->self, &value))
            continue;
        stored_text *stored =
            table_find(&store->by_address, hash_number((uintptr_t)value.text), NULL, NULL);
        if (stored)
            stored->in_use = true;
    }
}

void texts_collect(text_store *store, component_type *const *types, size_t type_count) {
    if (store->new_bytes < MAX(store->old_bytes, MIN_COLLECTED_BYTES))
        return;
    store->new_bytes = store->old_bytes = 0;
    for (size_t i = 0; i < type_count; i++)
        for (const component_block *block = types[i]->borrows_texts ? types[i]->blocks : NULL;
             block; block = block->next)
            for (size_t k = 0; k < block->used; k++)
                mark(store, &block->components[k]);
    for (stored_text **place = &store->first, *stored; (stored = *place);) {
        if (stored->in_use) {
            stored->in_use = false;
            store->old_bytes += strlen(stored->text) + TEXT_OVERHEAD_BYTES;
            place = &stored->next;
        } else {
            *place = stored->next;
            drop(store, stored);
        }
    }
}

void texts_free(text_store *store) {
    table_free(&store->by_address);
    table_free_with(&store->by_text, free);
}
