/* A client: what the game holds, and a connection that comes and goes beneath it.
 *
 * Calls change state and mark it as unsent. A pump turns those marks into messages (outbox.c), and
 * the daemon's messages into state (inbox.c). The state alone is enough to tell a new daemon
 * everything, so recovery is no more than marking all of it as unsent again (connection.c).
 *
 * Closing the socket ends the leases under the game's views, so only the daemon's hang-up or
 * assetd_disconnect closes it: no error and no failed allocation does. */
#ifndef ASSETS_CLIENT_H
#define ASSETS_CLIENT_H

#include "base/buffer.h"
#include "base/handles.h"
#include "base/list.h"
#include "base/stopwatch.h"
#include "base/table.h"
#include "protocol/greeting.h"
#include "src/assets/connection.h"
#include "src/assets/errors.h"
#include "src/assets/events.h"
#include "src/assets/local.h"
#include "src/assets/outbox.h"
#include "src/assets/own_content.h"
#include "src/assets/repeats.h"
#include "src/assets/shared_index.h"
#include "src/assets/waker.h"

#include <sys/un.h>

typedef struct client_request client_request;

/* What the layer above hears from this one. */
typedef struct client_layer {
    /* Takes the messages about worlds. Fails as inbox_receive says. */
    bool (*receive)(assetd_client *client, const message *message, error *error);
    /* The daemon is gone, with all that it knew. */
    void (*restore)(assetd_client *client);
    void (*end)(assetd_client *client);
} client_layer;

/* Query ids below this belong to the layer above. */
enum { CLIENT_FIRST_QUERY_ID = PROTOCOL_WORLDS + 1 };

struct assetd_client {
    connection_state state;
    int socket;
    error error;            /* of the last call that failed */
    bool error_gave_zero;   /* that call gave a zero handle */
    error connection_error; /* why the state is not CONNECTION_OPEN */

    /* These never change once connected. */
    bool connected;
    pid_t process;
    uint64_t patience_ns; /* how long a call with no timeout of its own waits for a lost daemon */
    char name[256];
    struct sockaddr_un address;
    struct client_launcher *launcher; /* of a private daemon, in place of `address` */
    own_content own;

    delivery delivery;   /* for new requests and worlds */
    bool daemon_watches; /* the present daemon watches its content */
    local_state local;
    shared_index index;
    uint64_t looked_ns; /* when a stat or a listing last pumped */

    uint64_t opened_ns, retry_ns, backoff_ns;
    struct client_mapping *mapping; /* this daemon's arena */
    list old_mappings;
    bool old_mappings_busy;
    struct {
        int descriptor; /* or -1 */
        uint64_t give_up_ns;
    } discard;

    handle_table handles;
    list requests;      /* oldest first */
    list released;      /* requests that last only to send their RELEASE */
    size_t lease_count; /* the requests in both lists, and their members */
    repeat_table repeats;
    table daemon_ids; /* requests by the id that the daemon chose */
    struct {
        list all;
        uint64_t releases; /* of their members, ever */
        /* Hears of each refusal, and says whether a list may be the cause, so that asking again
         * helps. NULL until the first list. */
        bool (*give_way)(assetd_client *client, client_request *request, assetd_status status);
    } load_lists;
    int recording; /* a descriptor, or -1 */

    list events;
    queued_event reconnected, reload_failed;
    error reload_error;

    list queue;
    outbox_mark burst;
    bool bursting;
    list batch; /* marks that join the queue at `batch_due_ns` */
    uint64_t batch_due_ns;

    struct {
        outbox_mark unsent;
        uint64_t id;
        query_kind kind;
        const char *argument;
        buffer *answer; /* NULL unless one is awaited */
        assetd_status status;
    } query;
    buffer listing, spare_listing;
    assetd_entry *entries;
    size_t entry_capacity;

    struct {
        int epoll, timer;
        uint32_t socket_events; /* 0 while the socket is not in the set */
        uint64_t armed_ns;
    } waker;

    list tasks; /* of pump.h */
    const client_layer *layer;
    void *layer_state;

    bool out_blocked;  /* the socket did not take `out` */
    int in_descriptor; /* that came with `in`, or -1 */
    uint64_t messages_taken;
    size_t out_bytes, in_bytes, in_cursor;
    char out[PROTOCOL_PACKET_BYTES], in[PROTOCOL_PACKET_BYTES];
};

#endif
