/* Whoever lets go of an arena last waits while the kernel frees all of it, about 0.15 ms for each
 * MiB. A frame cannot afford that, so the last descriptor goes to the next daemon to close. */
#include "src/link/client.h"

#include <unistd.h>

void link_discard(assetd_client *client, int descriptor) {
    if (client->discard.descriptor >= 0)
        close(client->discard.descriptor);
    client->discard.descriptor = descriptor;
    client->discard.give_up_ns = stopwatch_now_ns() + client->patience_ns;
}

void link_discard_send(assetd_client *client) {
    bool sent = client->state == LINK_OPEN &&
                message_send(client->socket, &(message){.type = MESSAGE_DISCARD},
                             client->discard.descriptor);
    if (sent || link_past(client->discard.give_up_ns))
        link_discard(client, -1);
}
