/* A client: what the game holds, and a connection that comes and goes beneath it.
 *
 * Calls change state and mark it as unsent. A pump turns those marks into messages (outbox.c), and
 * the daemon's messages into state (inbox.c). The state alone is enough to tell a new daemon
 * everything, so recovery is no more than marking all of it as unsent again (connection.c).
 *
 * Closing the socket ends the leases under the game's views, so only the daemon's hang-up or
 * assetd_disconnect closes it: no error and no failed allocation does. */
#ifndef LINK_CLIENT_H
#define LINK_CLIENT_H

#include "base/buffer.h"
#include "base/list.h"
#include "base/stopwatch.h"
#include "base/table.h"
#include "protocol/protocol.h"
#include "src/link/handles.h"

#include <sys/un.h>

typedef enum link_state {
    LINK_UNBORN,   /* the first connect has not succeeded */
    LINK_WAITING,  /* no socket, until `retry_ns` */
    LINK_GREETING, /* HELLO is sent */
    LINK_OPEN,
    LINK_BROKEN /* after an error: the socket stays open, and unused */
} link_state;

/* A mark on something that the daemon has yet to hear of. `write` may link_put one message with a
 * text and one without, and may free the mark. */
typedef struct link_unsent link_unsent;
struct link_unsent {
    list in_queue;
    void (*write)(assetd_client *client, link_unsent *unsent);
};

/* An event that has not been read. It lives in what it tells of, so events cannot pile up. */
typedef struct link_notice {
    list in_events;
    assetd_event_kind kind;
} link_notice;

struct link_hold;

/* What the world layer hears from this one. */
typedef struct link_layer {
    /* Takes CELL, CELL_LEAVE, SETTLE, and a REPLY to no link_query. Fails as link_receive says. */
    bool (*receive)(assetd_client *client, const message *message, error *error);
    /* A cell's hold has loaded, failed or changed. Failing says that its bytes are malformed. */
    bool (*cell_news)(struct link_hold *hold, error *error);
    /* The daemon is gone, with all that it knew. */
    void (*restore)(assetd_client *client);
    void (*end)(assetd_client *client);
} link_layer;

/* Query ids below this are the world layer's. */
enum { LINK_FIRST_QUERY_ID = PROTOCOL_WORLDS + 1 };

struct assetd_client {
    link_state state;
    int socket;
    error error;          /* of the last call that failed */
    bool error_gave_zero; /* that call gave a zero handle */
    error trouble;        /* why the state is not LINK_OPEN */

    /* These never change once connected. */
    bool connected;
    pid_t process;
    uint64_t patience_ns; /* how long a call with no timeout of its own waits for a lost daemon */
    char name[256];
    struct sockaddr_un address;
    struct link_launcher *launcher; /* of a private daemon, in place of `address` */

    uint64_t opened_ns, retry_ns, backoff_ns;
    struct link_mapping *mapping; /* this daemon's arena */
    list old_mappings;
    bool old_mappings_busy;
    struct {
        int descriptor; /* or -1 */
        uint64_t give_up_ns;
    } discard;

    link_handles handles;
    list holds;       /* oldest first */
    list released;    /* holds that last only to send their RELEASE */
    table daemon_ids; /* holds by the id that the daemon chose */

    list events;
    link_notice reconnected, reload_failed;
    error reload_error;

    list queue;
    link_unsent burst;
    bool bursting;
    list unsent_pools; /* these join the queue at `pools_due_ns` */
    uint64_t pools_due_ns;

    struct {
        link_unsent unsent;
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

    const link_layer *layer;
    struct client_worlds *worlds;

    bool out_blocked; /* the socket did not take `out` */
    size_t out_bytes, in_bytes, in_cursor;
    char out[PROTOCOL_PACKET_BYTES], in[PROTOCOL_PACKET_BYTES];
};

/* errors.c */

/* Sets what assetd_last_error gives, and gives `status`. The client may be NULL. */
assetd_status link_fail(assetd_client *client, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
assetd_status link_fail_with(assetd_client *client, const error *error);
assetd_status link_no_memory(assetd_client *client);

/* Each gives ASSETD_OK, or fails the call. A usable client can still reach a daemon, now or later.
 * `what` names the argument. */
assetd_status link_check_usable(assetd_client *client);
assetd_status link_check_given(assetd_client *client, const void *pointer, const char *what);
assetd_status link_check_name(assetd_client *client, const char *name, const char *what);
assetd_status link_check_reserved(assetd_client *client, const uint64_t *words, size_t size_bytes,
                                  const char *what);

/* The failure in a message with an `outcome`. One that names no failure is malformed. */
bool link_read_outcome(const message *message, error *outcome);

/* connection.c */

/* Takes one step towards LINK_OPEN. It fails, with the cause in `trouble`, if an attempt did. */
bool link_advance(assetd_client *client);
void link_lose(assetd_client *client);
void link_break(assetd_client *client, const error *cause);
void link_close_socket(assetd_client *client);

/* outbox.c */

/* Puts the mark at the queue's end, even if it was in the queue. */
void link_enqueue(assetd_client *client, link_unsent *unsent);
void link_put(assetd_client *client, const message *message);

/* Sends one packet, if there is one and the socket takes it. */
bool link_send(assetd_client *client, uint64_t deadline_ns);

/* inbox.c */

typedef enum link_intake { LINK_NOTHING, LINK_SOME, LINK_OUT_OF_MEMORY } link_intake;

/* Takes in up to one packet. A message that fails with ASSETD_NO_MEMORY changes nothing, and is
 * tried again by the next call. Any other failure breaks the link. */
link_intake link_receive(assetd_client *client, uint64_t deadline_ns);

/* packet_receive, but past the reset that can hide a peer's last words. */
ssize_t link_read_packet(int socket, void *packet, int *passed);

/* pump.c */

bool link_past(uint64_t deadline_ns);

/* When a pump next has work that the socket will not announce: 0 for now, or NEVER_NS. */
uint64_t link_due_ns(const assetd_client *client);

/* What to poll the socket for, or 0. */
short link_socket_events(const assetd_client *client);

/* The two halves of a blocking call: a short pump, and a sleep until there is more to pump. */
assetd_status link_pump_briefly(assetd_client *client);
void link_sleep(assetd_client *client, uint64_t deadline_ns);

/* waker.c: keeps assetd_descriptor true to the two functions above. Free until that is in use. */
void link_waker_update(assetd_client *client);
void link_waker_close(assetd_client *client);

/* discard.c: takes the descriptor of an arena that is no longer mapped, or -1, in place of the one
 * that it had. A pump sends it on. */
void link_discard(assetd_client *client, int descriptor);
void link_discard_send(assetd_client *client);

/* events.c */
void link_notify(assetd_client *client, link_notice *notice, assetd_event_kind kind);

/* query.c */
void link_query_receive(assetd_client *client, const message *reply);
void link_query_restore(assetd_client *client);
assetd_status link_query_entries(assetd_client *client, query_kind kind, const char *argument,
                                 const assetd_entry **entries, size_t *count);

#endif
