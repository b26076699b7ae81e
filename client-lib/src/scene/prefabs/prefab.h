/* A prefab, ready to be copied: a template for each of its nodes.
 *
 * The templates come from a prefab's blueprint, or from one mapped object and its children. The
 * second kind is for an object that must outlive its cell. It borrows nothing from the cell: it
 * holds the few assets that the object needs, and its texts are the scene's.
 *
 * A pool with `is_asset` has no templates. It only loads one asset, which fields have. */
#ifndef SCENE_PREFABS_PREFAB_H
#define SCENE_PREFABS_PREFAB_H

#include "src/assets/assets.h"
#include "src/scene/state/resolver.h"

/* A component as the prefab has it. */
typedef struct template_component {
    component_type *type;
    void *image;
} template_component;

/* A field that refers to another object. In the image, the field holds this one's index plus 1. */
typedef struct template_reference {
    const component_type *type;
    size_t offset;
    uint32_t node, target; /* `target` is NO_NODE for another object of the cell */
    const char *mapped_id; /* the target's, if the templates come from a cell */
} template_reference;

#define NO_NODE UINT32_MAX

typedef struct node_template {
    template_component *components; /* in the order of types, as an instance's components are */
    size_t component_count, component_capacity;
    const char *id, *prefab;
    const char *mapped_id; /* its whole id, if it comes from a cell */
    int32_t parent;
    uint32_t end; /* the node after its last descendant */
    double at[3];
    float rotation[4], scale[3];
} node_template;

typedef struct prefab_pool {
    assetd_status status; /* ASSETD_PENDING until it is loaded and warm */
    uint32_t idle_count, max;
    uint32_t instance_count; /* idle and live */
    struct instance *idle;
    /* Once it is warm, if the prefab is one component and no reference. */
    template_component only_component;
    node_template *templates;
    uint32_t node_count, left_to_warm;
    template_reference *references;
    size_t reference_count, reference_capacity;
    struct instance **members; /* by node, for the root last given to prefab_instance_members */
    uint64_t misses;

    list link;
    size_t ref_count;
    const char *name;
    assetd_asset lease; /* zero for a mapped object with no prefab */
    bool is_asset;
    bool changed; /* the game has been told that the prefab differs now */
    assetd_pool_report reported;

    /* The mapped object that the templates come from, or NULL. */
    const char *origin_cell, *origin_id;
    uint32_t origin_node;
    assetd_asset *assets;
    size_t asset_count, asset_capacity;

    error failure;
    bool lacks_room;   /* that is the failure, and it keeps trying to load */
    uint64_t retry_ns; /* when it may next ask again */
    list replicas;     /* that wait for that */
} prefab_pool;

/* Builds the templates. `lease` is the pool's own, or that of its origin cell. */
bool prefab_build(assetd_scene *scene, prefab_pool *pool, assetd_asset lease, error *error);

/* Frees the templates, and releases every lease. */
void prefab_free(assetd_scene *scene, prefab_pool *pool);

/* ASSETD_OK once all that the pool has asked for is in. */
assetd_status prefab_load_status(assetd_scene *scene, const prefab_pool *pool);

/* Whether some of that is on its way, and none has failed. */
bool prefab_is_loading(const assetd_scene *scene, const prefab_pool *pool);

static inline bool status_lacks_room(assetd_status status) {
    return status == ASSETD_NO_ROOM || status == ASSETD_LIMIT;
}

/* Asks again, now and then, for what has found no room. The handles stay the same, since fields may
 * have them already. Returns false once no request needs this any more. */
bool prefab_retry(assetd_scene *scene, prefab_pool *pool);

/* Takes its loads out of the budget, or puts them back. */
void prefab_set_waited(assetd_scene *scene, const prefab_pool *pool, bool waited);

/* A world of whole cells, with the scene's priority and formats. NULL on failure. */
assetd_world *scene_create_world(assetd_scene *scene, assetd_world_options options);

/* A request with the scene's priority and formats. With no `spec` it is for a prefab. */
assetd_asset scene_acquire(assetd_scene *scene, const acquire_spec *spec, const char *name);

/* The node with the id, or NO_NODE. */
uint32_t prefab_node(const prefab_pool *pool, const char *id);

/* What a handle names, or NULL if it is zero or dead. */
static inline const client_view *scene_view(const assetd_scene *scene, assetd_asset asset) {
    return handles_find(&scene->client->handles, asset.id);
}

/* The asset with the path that a pool from a cell has acquired for itself, or NULL. */
const client_view *prefab_own_asset(const assetd_scene *scene, const prefab_pool *pool,
                                    const char *path);

/* A node's component as it was authored, or NULL. */
const void *prefab_image(const node_template *source, const component_type *type);

#endif
