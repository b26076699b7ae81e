/* An instance is the body of an object: its handle, its components and its place in a tree. A
 * pooled instance lives many lives, each with a handle of its own.
 *
 * A spawned object is a member of a prefab instance, and has a `root`. A mapped object has no root
 * until it is split off from its cell. */
#ifndef SCENE_STATE_INSTANCE_H
#define SCENE_STATE_INSTANCE_H

#include "src/scene/state/scene.h"

enum { MAX_INSTANCES = 1 << 26 };

typedef enum instance_state {
    INSTANCE_IDLE,    /* free, or in a pool: no handle reaches it */
    INSTANCE_BETWEEN, /* in `awake` or `destroy` with no life around it */
    INSTANCE_LIVE,
    INSTANCE_DOOMED
} instance_state;

/* An asset that the scene holds for one field, since no prefab or cell of the object needs it. */
typedef struct held_asset {
    const char *place;
    struct prefab_pool *pool;
} held_asset;

/* What only some objects have. A despawn empties it, and the next life uses the memory again. */
typedef struct instance_extras {
    buffer arguments; /* of a shared root's spawn */
    buffer carried;   /* values from the record that this build has no place for: see values.h */
    held_asset *assets;
    size_t asset_count, asset_capacity;
} instance_extras;

/* It fills three cache lines. */
typedef struct instance {
    assetd_object handle;
    uint8_t state;  /* an instance_state */
    uint8_t kind;   /* an assetd_spawn_kind */
    uint8_t reason; /* an assetd_despawn_reason, once it is doomed */
    bool active;    /* neither it nor a parent is off */
    bool off, born_off;
    bool dirty : 1;     /* it is in the record's `dirty` */
    bool restored : 1;  /* a mapped object that came with a state */
    bool has_state : 1; /* a mapped object that the record lists even if nothing differs */
    bool awake;         /* a root whose every component has had `awake` */
    bool partial;       /* a root that lacks some of its prefab's nodes */
    bool reusable;      /* a root that is awake and whole, so it can be pooled */
    bool pooling, respawning;
    uint32_t node; /* in its pool's templates, or its cell's blueprint */
    component *components;
    struct instance *root, *next_member;
    struct instance *parent; /* while it has a life */
    struct instance *next_doomed;
    struct scene_cell *cell;
    list children;
    list sibling; /* in its parent's children, or its cell's roots, if it has either */
    struct deferred_call *calls;
    instance_extras *extras; /* or NULL */
    double at[3];

    /* For the root of a prefab instance. */
    struct prefab_pool *pool;
    struct instance *next_root; /* in the pool, or in a batch */
    uint64_t shared_id;         /* or 0 for a local one */
    list in_scene; /* among the local prefab instances or the record's, unless it is a replica's */
    struct replica *replica;
} instance;

/* An idle instance with no components, or NULL. */
instance *instance_create(assetd_scene *scene, error *error);

/* Gives back its components and its slot. Its last handle must have ended. */
void instance_free(assetd_scene *scene, instance *instance);

/* Its extras, which are made if need be. NULL when out of memory. */
instance_extras *instance_ensure_extras(instance *instance);
void instance_free_extras(instance *instance);

/* Makes room for a root's arguments, so that adding them cannot fail. */
bool instance_reserve_arguments(instance *root, size_t size_bytes);

/* Its component of the type, which is added if there is none. NULL when out of memory. */
component *instance_add_component(assetd_scene *scene, instance *instance, component_type *type);

/* Its component of the type with this name, or NULL. */
component *instance_component_named(const instance *owner, const char *name);

/* Its component of the type that a caller named, or the error. */
assetd_status instance_find_component(assetd_scene *scene, const instance *owner,
                                      assetd_type handle, component **found);

/* Works out `active` again for a tree, and calls no hook. */
void instance_spread_switch(instance *top);

HOT instance *scene_slot(const assetd_scene *scene, uint32_t index) {
    return handles_at(&scene->instances, sizeof(instance), index);
}

/* Any instance whose components may be reached: also one that is warming or on its way out. */
HOT instance *scene_instance(const assetd_scene *scene, assetd_object object) {
    instance *found = scene ? handles_item(&scene->instances, sizeof *found, object.id) : NULL;
    return found && found->state != INSTANCE_IDLE ? found : NULL;
}

HOT instance *scene_live(const assetd_scene *scene, assetd_object object) {
    instance *found = scene_instance(scene, object);
    return found && found->state == INSTANCE_LIVE ? found : NULL;
}

static inline component *instance_component(const instance *instance, const component_type *type) {
    component *found = instance->components;
    while (found && found->type != type)
        found = found->next;
    return found;
}

/* The arguments of the spawn that made it, which may be none. */
static inline buffer instance_arguments(const instance *instance) {
    const instance_extras *extras = instance->root ? instance->root->extras : NULL;
    return extras && extras->arguments.size_bytes > 0 ? extras->arguments : (buffer){0};
}

static inline bool instance_is_shared(const instance *instance) {
    return !instance->root || instance->root->shared_id != 0;
}

/* Whether `object` is `top` or lies under it. `object` may be NULL. */
static inline bool instance_is_in_tree(const instance *top, const instance *object) {
    while (object && object != top)
        object = object->parent;
    return object != NULL;
}

static inline instance *instance_first_child(const instance *parent) {
    return list_empty(&parent->children) ? NULL
                                         : CONTAINER_OF(parent->children.next, instance, sibling);
}

/* The walk of a tree: each instance before its children, with no recursion. NULL ends it. */
static inline instance *instance_skip_children(const instance *top, const instance *at) {
    for (; at != top && at->parent; at = at->parent)
        if (at->sibling.next != &at->parent->children)
            return CONTAINER_OF(at->sibling.next, instance, sibling);
    return NULL;
}

static inline instance *instance_next(const instance *top, const instance *at) {
    instance *child = instance_first_child(at);
    return child ? child : instance_skip_children(top, at);
}

#endif
