/* The land and its trees, in OpenGL 2.1. */
#ifndef FLYOVER_DRAW_H
#define FLYOVER_DRAW_H

#include "terrain.h"

#include <assetd_scene.h>

typedef enum detail { FAR, NEAR, DETAIL_COUNT } detail;

/* What the game has made of one cell. */
typedef struct patch {
    unsigned texture, mesh;
    assetd_object trees[MOST_TREES]; /* by node */
} patch;

typedef struct camera {
    float at[3], heading_degrees, seconds;
    float near_m, far_m; /* how far the trees and the land reach */
} camera;

/* Needs a current context. Fills the scene's pools of trees. */
assetd_status draw_start(assetd_scene *scene);
void draw(const camera *camera, int width, int height);

patch *patch_at(detail detail, const double corner[3]);

/* A cell's node becomes a tree from the pool of its prefab. */
assetd_status spawn_tree(patch *patch, uint32_t index, const assetd_node *node);
assetd_status despawn_tree(patch *patch, uint32_t index);

/* These return the bytes that they sent to the GPU. */
size_t upload_texture(patch *patch, const assetd_texture *texture);
size_t upload_mesh(patch *patch, const float *heights, size_t size_bytes);
void forget_patch(patch *patch);

#endif
