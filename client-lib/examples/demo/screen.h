/* Draws the world and the gauges in 80 columns and 24 rows. */
#ifndef DEMO_SCREEN_H
#define DEMO_SCREEN_H

#include "game.h"
#include "gauges.h"

void screen_draw(game *game, const figures *daemon, double frame_us, const char *socket);

/* One line on the objects so far, for the summary too. */
void screen_print_counts(const game *game);

#endif
