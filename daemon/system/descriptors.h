/* Who may use the daemon's descriptors.
 *
 * The kernel gives out the lowest free number. So if clients never keep one of the highest numbers,
 * loads always find those free, and nothing has to be counted. */
#ifndef SYSTEM_DESCRIPTORS_H
#define SYSTEM_DESCRIPTORS_H

#include "base/error.h"

/* Raises the limit as far as the system allows. */
void descriptors_raise_limit(void);

/* Whether a client may keep this descriptor open. `assetctl` may use a few more than a game. */
bool descriptor_is_for_games(int descriptor);
bool descriptor_is_for_assetctl(int descriptor);

/* Returns the descriptor, under a lower number if one has come free. */
int descriptor_move_down(int descriptor);

/* Is false. */
bool fail_no_descriptor(error *error);

#endif
