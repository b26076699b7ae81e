/* Load lists: assets that the game is likely to ask for, in order.
 *
 * The daemon only supplies the names. The list makes an ordinary request for each member, a few
 * hundred at a time, so each member loads or fails by itself. A member that has loaded answers the
 * game's acquire as any held request does (repeats.h). A member that is still loading is handed
 * over to the game. */
#ifndef ASSETS_LOAD_LIST_H
#define ASSETS_LOAD_LIST_H

#include "src/assets/requests/request.h"

/* Notes that the game asks for this. Returns a pending member that is now the caller's, or NULL. */
client_request *load_lists_take(assetd_client *client, const acquire_spec *spec, const char *name);

#endif
