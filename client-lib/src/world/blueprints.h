/* Reading a blueprint in place. Every offset in it is checked at the moment of its use. */
#ifndef WORLD_BLUEPRINTS_H
#define WORLD_BLUEPRINTS_H

#include "src/link/hold.h"

/* Whether a loaded hold's bytes start as a blueprint should. */
bool client_blueprint_check(const link_hold *hold, error *error);

/* The node after `node` and all its descendants, or 0 if there is no such node as `node`. */
uint32_t client_blueprint_skip(const link_hold *hold, uint32_t node);

#endif
