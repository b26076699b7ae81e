/* Whoever lets go of an arena last waits while the kernel frees all of it, about 0.15 ms for each
 * MiB. A frame cannot afford that, so the last descriptor goes to the next daemon to close. */
#include "src/assets/client.h"

#include <unistd.h>

void client_discard(assetd_client *client, int descriptor) {
    if (client->discard.descriptor >= 0)
        close(client->discard.descriptor);
    client->discard.descriptor = descriptor;
    client->discard.give_up_ns = stopwatch_now_ns() + client->patience_ns;
}

void client_discard_send(assetd_client *client) {
    bool sent = client->state == CONNECTION_OPEN &&
                message_send(client->socket, &(message){.type = MESSAGE_DISCARD},
                             client->discard.descriptor);
    if (sent || deadline_passed(client->discard.give_up_ns))
        client_discard(client, -1);
}
