/* Reading a blueprint in place. Every offset in it is checked at the moment of its use. */
#ifndef WORLD_BLUEPRINTS_H
#define WORLD_BLUEPRINTS_H

#include "src/assets/assets.h"

/* Whether a loaded request's bytes start as a blueprint should. */
bool client_blueprint_check(const client_request *request, error *error);

/* The node after `node` and all its descendants, or 0 if there is no such node as `node`. */
uint32_t client_blueprint_skip(const client_request *request, uint32_t node);

#endif
