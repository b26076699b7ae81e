/* The library's half of `assetctl record`. The library notes the acquires itself, because it
 * answers many of them without the daemon. */
#ifndef ASSETS_RECORDING_H
#define ASSETS_RECORDING_H

#include "src/assets/request.h"

/* Returns the descriptor of the file that RECORDING_VARIABLE names, or -1. */
int recording_open(void);
void recording_add(assetd_client *client, const acquire_spec *spec, const char *name);

#endif
