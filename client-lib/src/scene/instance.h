/* An instance is the body of an object, and lives many lives if it is pooled. A handle is its index
 * and, above that, the number of its life.
 *
 * The instances of one prefab's nodes form a prefab instance, which is made, pooled and destroyed
 * whole. A member that despawns alone lies idle until its prefab instance's next life. A mapped
 * object has no prefab instance. */
#ifndef SCENE_INSTANCE_H
#define SCENE_INSTANCE_H

#include "base/list.h"
#include "component.h"

enum { MAX_INSTANCES = 1 << 26 };

typedef enum instance_state {
    INSTANCE_IDLE,    /* free, or in a pool: no handle reaches it */
    INSTANCE_BETWEEN, /* in `awake` or `destroy` with no life around it */
    INSTANCE_LIVE,
    INSTANCE_DOOMED
} instance_state;

typedef struct instance {
    assetd_object handle;
    uint8_t state;  /* an instance_state */
    uint8_t kind;   /* an assetd_spawn_kind */
    uint8_t reason; /* an assetd_despawn_reason, once it is doomed */
    bool active;    /* neither it nor a parent is off */
    bool off, born_off;
    uint32_t node; /* in its prefab's or its cell's blueprint */
    component *components;
    struct instance *root, *next_member;
    struct instance *parent; /* while it has a life */
    struct instance *next_doomed;
    struct scene_cell *cell;
    list children;
    list sibling; /* in its parent's children, or its cell's roots, if it has either */
    struct deferred_call *calls;
    double at[3];

    /* For the root of a prefab instance. */
    struct prefab_pool *pool;
    struct instance *next_root; /* in the pool, or in a batch */
    bool awake;                 /* every component has had `awake` */
    bool pooling, respawning;
    uint64_t shared_id; /* or 0 for a local one */
    list in_scene; /* among the local prefab instances or the record's, unless it is a replica's */
    struct replica *replica;
} instance;

/* An idle instance with no components, or NULL. */
instance *instance_create(assetd_scene *scene, error *error);

/* Gives back its components and its slot. Its last handle must have ended. */
void instance_free(assetd_scene *scene, instance *instance);

/* Its component of the type, which is added if there is none. NULL when out of memory. */
component *instance_add_component(assetd_scene *scene, instance *instance, component_type *type);

/* Its component of the type that a caller named, or the error. */
assetd_status instance_find_component(assetd_scene *scene, const instance *owner,
                                      assetd_type handle, component **found);

/* The lease on the blueprint that it was made from, and its id there. */
assetd_asset instance_blueprint(const instance *instance);
const char *instance_id(const instance *instance);

/* The id of `at` as it was authored under `above`, or NULL if it was not. */
const char *instance_id_below(const instance *at, const instance *above);

/* The name of the prefab that its node was authored from, or "". */
const char *instance_prefab(const assetd_scene *scene, const instance *instance);

/* Works out `active` again for a tree, and calls no hook. */
void instance_spread_switch(instance *top);

static inline component *instance_component(const instance *instance, const component_type *type) {
    component *found = instance->components;
    while (found && found->type != type)
        found = found->next;
    return found;
}

static inline bool instance_is_shared(const instance *instance) {
    return !instance->root || instance->root->shared_id != 0;
}

static inline instance *instance_first_child(const instance *parent) {
    return list_empty(&parent->children) ? NULL
                                         : CONTAINER_OF(parent->children.next, instance, sibling);
}

/* The walk of a tree: each instance before its children, with no recursion. NULL ends it. */
static inline instance *instance_skip_children(const instance *top, const instance *at) {
    for (; at != top; at = at->parent)
        if (at->sibling.next != &at->parent->children)
            return CONTAINER_OF(at->sibling.next, instance, sibling);
    return NULL;
}

static inline instance *instance_next(const instance *top, const instance *at) {
    instance *child = instance_first_child(at);
    return child ? child : instance_skip_children(top, at);
}

#endif
