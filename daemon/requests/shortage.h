/* Says what keeps something out of memory: for its error, and for `assetctl why`. */
#ifndef REQUESTS_SHORTAGE_H
#define REQUESTS_SHORTAGE_H

#include "core/world.h"
#include "requests/request.h"

/* For a request that waits for room, or that the cap or a limit has refused. */
void shortage_explain_request(const request *request, error *error);

/* For a cell that is left out. */
void shortage_explain_cell(const cell_state *cell, error *error);

#endif
