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

#include <sys/un.h>

typedef enum connection_state {
    CONNECTION_NEVER_MADE, /* the first connect has not succeeded */
    CONNECTION_WAITING,    /* no socket, until `retry_ns` */
    CONNECTION_GREETING,   /* HELLO is sent */
    CONNECTION_OPEN,
    CONNECTION_BROKEN /* after an error: the socket stays open, and unused */
} connection_state;

/* A mark on something that the daemon has yet to hear of. `write` may outbox_put one message with a
 * text and one without, and may free the mark. */
typedef struct outbox_mark outbox_mark;
struct outbox_mark {
    list in_queue;
    void (*write)(assetd_client *client, outbox_mark *unsent);
};

/* An event that has not been read. It lives in what it tells of, so events cannot pile up. */
typedef struct queued_event {
    list in_events;
    assetd_event_kind kind;
} queued_event;

struct client_request;

/* What the world layer hears from this one. */
typedef struct client_layer {
    /* Takes CELL, CELL_LEAVE, SETTLE, and a REPLY to no client_query. Fails as inbox_receive says.
     */
    bool (*receive)(assetd_client *client, const message *message, error *error);
    /* A cell's request has loaded, failed or changed. Failing says that its bytes are malformed. */
    bool (*cell_event)(struct client_request *request, error *error);
    /* The daemon is gone, with all that it knew. */
    void (*restore)(assetd_client *client);
    void (*end)(assetd_client *client);
} client_layer;

/* Query ids below this are the world layer's. */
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

    uint64_t opened_ns, retry_ns, backoff_ns;
    struct client_mapping *mapping; /* this daemon's arena */
    list old_mappings;
    bool old_mappings_busy;
    struct {
        int descriptor; /* or -1 */
        uint64_t give_up_ns;
    } discard;

    handle_table handles;
    list requests;    /* oldest first */
    list released;    /* requests that last only to send their RELEASE */
    table daemon_ids; /* requests by the id that the daemon chose */

    list events;
    queued_event reconnected, reload_failed;
    error reload_error;

    list queue;
    outbox_mark burst;
    bool bursting;
    list unsent_pools; /* these join the queue at `pools_due_ns` */
    uint64_t pools_due_ns;

    struct {
        outbox_mark unsent;
        uint64_t id;
        query_kind kind;
        const char *argument;
        buffer *answer; /* NULL unless one is awaited */
        assetd_status status;
    } query;
    buffer listing;
    assetd_entry *entries;
    size_t entry_capacity;

    struct {
        int epoll, timer;
        uint32_t socket_events; /* 0 while the socket is not in the set */
        uint64_t armed_ns;
    } waker;

    const client_layer *layer;
    struct client_worlds *worlds;

    bool out_blocked; /* the socket did not take `out` */
    size_t out_bytes, in_bytes, in_cursor;
    char out[PROTOCOL_PACKET_BYTES], in[PROTOCOL_PACKET_BYTES];
};

/* errors.c */

/* Sets what assetd_last_error gives, and gives `status`. The client may be NULL. */
assetd_status client_fail(assetd_client *client, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
assetd_status client_fail_with(assetd_client *client, const error *error);
assetd_status client_no_memory(assetd_client *client);

/* Each gives ASSETD_OK, or fails the call. A usable client can still reach a daemon, now or later.
 * `what` names the argument. */
assetd_status client_check_usable(assetd_client *client);
assetd_status client_check_given(assetd_client *client, const void *pointer, const char *what);
assetd_status client_check_name(assetd_client *client, const char *name, const char *what);
assetd_status client_check_reserved(assetd_client *client, const uint64_t *words, size_t size_bytes,
                                    const char *what);

/* connection.c */

/* Takes one step towards CONNECTION_OPEN. It fails, with the cause in `connection_error`, if an
 * attempt did. */
bool connection_advance(assetd_client *client);
void connection_lose(assetd_client *client);
void connection_break(assetd_client *client, const error *cause);
void connection_close_socket(assetd_client *client);

/* outbox.c */

/* Puts the mark at the queue's end, even if it was in the queue. */
void outbox_enqueue(assetd_client *client, outbox_mark *unsent);
void outbox_put(assetd_client *client, const message *message);

/* Sends one packet, if there is one and the socket takes it. */
bool outbox_send(assetd_client *client, uint64_t deadline_ns);

/* inbox.c */

typedef enum inbox_result { INBOX_NOTHING, INBOX_SOME, INBOX_OUT_OF_MEMORY } inbox_result;

/* Takes in up to one packet. A message that fails with ASSETD_NO_MEMORY changes nothing, and is
 * tried again by the next call. Any other failure breaks the connection. */
inbox_result inbox_receive(assetd_client *client, uint64_t deadline_ns);

/* pump.c */

bool deadline_passed(uint64_t deadline_ns);

/* When a pump next has work that the socket will not announce: 0 for now, or NEVER_NS. */
uint64_t client_due_ns(const assetd_client *client);

/* What to poll the socket for, or 0. */
short client_socket_events(const assetd_client *client);

/* The two halves of a blocking call: a short pump, and a sleep until there is more to pump. */
assetd_status client_pump_briefly(assetd_client *client);
void client_sleep(assetd_client *client, uint64_t deadline_ns);

/* waker.c: keeps assetd_descriptor true to the two functions above. Free until that is in use. */
void waker_update(assetd_client *client);
void waker_close(assetd_client *client);

/* discard.c: takes the descriptor of an arena that is no longer mapped, or -1, in place of the one
 * that it had. A pump sends it on. */
void client_discard(assetd_client *client, int descriptor);
void client_discard_send(assetd_client *client);

/* events.c */
void client_queue_event(assetd_client *client, queued_event *queued, assetd_event_kind kind);

/* query.c */
void client_query_receive(assetd_client *client, const message *reply);
void client_query_restore(assetd_client *client);
assetd_status client_query_entries(assetd_client *client, query_kind kind, const char *argument,
                                   const assetd_entry **entries, size_t *count);

#endif
