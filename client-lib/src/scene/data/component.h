/* A registered type, and the memory of its components.
 *
 * Components lie side by side in blocks that never move and last as long as the scene, so no frame
 * pays for a large copy or a large free. A type with synced fields keeps a shadow of those fields
 * for each component: what the clients were last told. Texts that lie elsewhere have one hash
 * there, in the last word. */
#ifndef SCENE_DATA_COMPONENT_H
#define SCENE_DATA_COMPONENT_H

#include "base/handles.h"
#include "src/scene/data/field.h"
#include "src/scene/data/update_list.h"

#include <string.h>

/* The hooks of a life, in their order. */
typedef enum life_stage {
    LIFE_AWAKE,
    LIFE_ENABLE,
    LIFE_SPAWN_SERVER,
    LIFE_SPAWN_CLIENT,
    LIFE_START,
    LIFE_DESPAWN_SERVER,
    LIFE_DESPAWN_CLIENT,
    LIFE_DISABLE,
    LIFE_DESTROY,
    LIFE_STAGES
} life_stage;

enum { OWN_PHASE_FIXED_UPDATE, OWN_PHASE_UPDATE, OWN_PHASE_LATE_UPDATE, OWN_PHASES };

typedef struct phase_hook {
    struct component_type *type;
    assetd_hook each, all;
} phase_hook;

typedef struct byte_span {
    size_t offset, size_bytes;
} byte_span;

/* Up to eight bytes of synced fields. */
typedef struct synced_word {
    size_t offset;
    uint64_t mask;
} synced_word;

typedef struct component {
    uint32_t
        position; /* in the update list, while `listed`. It comes first, for that list to set */
    uint32_t shadow_offset; /* from `self` */
    struct component *next; /* of its instance, in the order of types */
    struct component_type *type;
    void *self;
    struct instance *owner; /* NULL while it is free */
    bool listed;
    bool awake, started, enabled, spawned_on_server, spawned_on_client; /* the hooks it has had */
    bool off, born_off; /* its own switch, and where `awake` left that */
} component;

_Static_assert(offsetof(component, position) == 0, "the update list knows no more of a component");

typedef struct component_block {
    struct component_block *next;
    char *memory;
    uint64_t *shadows;
    size_t used, count;
    component components[];
} component_block;

typedef struct component_type {
    assetd_hook hooks[LIFE_STAGES]; /* without those of a role that the scene lacks */
    void *user;
    bool suspended; /* its hooks are being replaced */
    update_list update_list;
    byte_span *spans; /* the declared fields, with neighbours joined */
    size_t span_count;
    phase_hook phase_hooks[OWN_PHASES];

    char *name;
    int32_t order;
    size_t size_bytes;
    assetd_field *fields;
    size_t field_count;
    synced_word *synced_words;
    size_t synced_word_count;
    bool has_references, has_assets, borrows_texts, syncs_texts;
    void *blank;   /* a component with nothing authored */
    void *scratch; /* room for a component, which lasts until a hook runs */

    component_block *blocks;
    component *free_components;
} component_type;

/* `type` is a component_type or an assetd_component_desc. */
#define FIELD_EACH(field, type)                                                                    \
    for (const assetd_field *(field) = (type)->fields;                                             \
         (field) < (type)->fields + (type)->field_count; (field)++)

/* A type with the layout of a checked description and no hooks, or NULL. */
component_type *component_create_type(const assetd_component_desc *desc);
void component_free_type(component_type *type);

/* Whether `a` runs before `b`. */
bool component_before(const component_type *a, const component_type *b);

/* These return NULL, and an error that suggests a near name and names no place. `error` may be
 * NULL. */
component_type *component_type_among(component_type *const *types, size_t count, const char *name,
                                     error *error);
const assetd_field *component_field(const component_type *type, const char *name, error *error);

/* A blank component, or NULL. */
component *component_take(component_type *type, const gates *gates);
void component_give(component *component);

/* Brings the shadow up to date. */
void component_sync(const component *component);

/* The same for the texts that it points at, which must be valid. Returns whether they differed. */
bool component_sync_texts(const component *component);

/* Calls `changed` for each component whose synced fields differ from its shadow, and syncs it. */
void component_find_changes(const component_type *type,
                            void (*changed)(component *component, void *user), void *user);

static inline char *component_place(const component *component, const assetd_field *field) {
    return (char *)component->self + field->offset;
}

/* Most spans are short, and a call to memcpy would cost more than the copy. */
static inline void copy_span(char *to, const char *from, size_t size_bytes) {
    if (size_bytes > 64 || size_bytes < 4) {
        memcpy(to, from, size_bytes);
    } else if (size_bytes >= 32) {
        memcpy(to, from, 32);
        memcpy(to + size_bytes - 32, from + size_bytes - 32, 32);
    } else {
        for (size_t at = 0; at + 4 < size_bytes; at += 4)
            memcpy(to + at, from + at, 4);
        memcpy(to + size_bytes - 4, from + size_bytes - 4, 4);
    }
}

/* Copies the declared fields of another component of the type. */
static inline void component_copy_fields(const component_type *type, void *self, const void *from) {
    for (const byte_span *span = type->spans, *end = span + type->span_count; span < end; span++)
        copy_span((char *)self + span->offset, (const char *)from + span->offset, span->size_bytes);
}

#endif
