#include "src/assets/discard.h"

#include "src/assets/client.h"
#include "src/assets/pump.h"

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
