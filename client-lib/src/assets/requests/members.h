/* The assets that came with a request, each with a borrowed handle. */
#ifndef ASSETS_REQUESTS_MEMBERS_H
#define ASSETS_REQUESTS_MEMBERS_H

#include "src/assets/requests/request.h"

/* Adds a member with the bytes, version, form and number of `like`. Returns NULL when out of
 * memory. */
client_view *members_add(assetd_client *client, client_request *request, const char *path,
                         const client_view *like);
const client_member *members_find(const client_request *request, const char *path);
void members_drop(assetd_client *client, client_request *request);

#endif
