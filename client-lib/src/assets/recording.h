/* The library's half of `assetctl record`. The library notes the acquires itself, because it
 * answers many of them without the daemon. */
#ifndef ASSETS_RECORDING_H
#define ASSETS_RECORDING_H

#include "src/assets/request.h"

/* Names an existing file. Clients append to it, in the format of QUERY_LOAD_LIST. */
#define RECORDING_VARIABLE "ASSETD_RECORD"

/* Returns the descriptor of that file, or -1. */
int recording_open(void);
void recording_add(assetd_client *client, const request_spec *spec, const char *name);

#endif
