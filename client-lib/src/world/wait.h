/* A world's part in a scene's wait. */
#ifndef WORLD_WAIT_H
#define WORLD_WAIT_H

#include "assetd_world.h"
#include "src/assets/pump/wait.h"

/* world.c. These accept NULL. */
turn client_world_turn(const assetd_world *world);
void client_world_set_waited(assetd_world *world, bool waited);

#endif
