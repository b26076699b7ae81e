/* Keeps the land around the camera on the GPU. Any failure ends the program. */
#ifndef FLYOVER_STREAMING_H
#define FLYOVER_STREAMING_H

#include <assetd_world.h>

void streaming_start(assetd_client *client);
void streaming_stop(void);

/* Moves the focus. The land is wanted up to `far_m`, and its full detail up to `near_m`. */
void streaming_follow(assetd_focus focus, double near_m, double far_m);

/* One frame's work. It never blocks. */
void streaming_frame(void);

/* For a loading screen. Blocks for a moment, and returns true once all that is wanted is there. */
bool streaming_wait(void);

#endif
