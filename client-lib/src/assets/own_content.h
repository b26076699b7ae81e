/* What a client adds to a shared daemon's content: its mounts, its manifests, and the version that
 * it keeps. Each part is a mount request, so a new daemon hears of it before any other request.
 *
 * The parts in assetd_options have no handle. If one cannot return after a restart, the connection
 * breaks, since every later answer could be from the wrong files. */
#ifndef ASSETS_OWN_CONTENT_H
#define ASSETS_OWN_CONTENT_H

#include "src/assets/state/client.h"

bool own_content_read(own_content *own, const assetd_options *options, error *error);
bool own_content_copy(own_content *to, const own_content *from, error *error);
void own_content_free(own_content *own);

/* Sends the parts on a new connection, and waits for them. */
assetd_status own_content_send(assetd_client *client);

#endif
