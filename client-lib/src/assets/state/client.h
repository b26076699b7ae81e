/* A client: what the game holds, and a connection that comes and goes beneath it.
 *
 * Calls change state and mark it as unsent. A pump turns those marks into messages (outbox.c), and
 * the daemon's messages into state (inbox.c). The state alone is enough to tell a new daemon
 * everything, so recovery is no more than marking all of it as unsent again (connection.c).
 *
 * Closing the socket ends the leases under the game's views, so only the daemon's hang-up or
 * assetd_disconnect closes it: no error and no failed allocation does. */
#ifndef ASSETS_STATE_CLIENT_H
#define ASSETS_STATE_CLIENT_H

#include "base/buffer.h"
#include "base/handles.h"
#include "base/list.h"
#include "base/stopwatch.h"
#include "base/table.h"
#include "protocol/greeting.h"
#include "src/assets/launch/forks.h"
#include "src/assets/state/local.h"
#include "src/assets/state/outbox.h"
#include "src/assets/state/shared_index.h"
#include "src/assets/state/waker.h"

#include <sys/un.h>

typedef struct client_request client_request;

/* No step between these blocks:
 *
 *     WAITING -> GREETING -> OPEN -> BROKEN
 *        ^----------'---------'
 *
 * A daemon of another protocol takes GREETING straight to BROKEN. */
typedef enum connection_state {
    CONNECTION_NEVER_MADE, /* the first connect has not succeeded */
    CONNECTION_WAITING,    /* no socket, until `retry_ns` */
    CONNECTION_GREETING,   /* HELLO is sent */
    CONNECTION_OPEN,
    CONNECTION_BROKEN /* after an error: an open socket stays open, and unused */
} connection_state;

/* What is known of a daemon that does not answer. */
typedef enum absence {
    ABSENCE_NONE,
    ABSENCE_SEEN,       /* a try to connect has failed */
    ABSENCE_WAITED_OUT, /* a query has waited for it in vain */
    ABSENCE_NEVER       /* more than any absence */
} absence;

/* A socket, with what is on its way to it and from it. */
typedef struct channel {
    int socket; /* or -1 */
    list queue;
    bool out_blocked;        /* the socket did not take `out` */
    int out_descriptor;      /* a request's, that goes with `out` and ends it, or -1 */
    uint32_t watched_events; /* 0 while the socket is not in the waker's set */
    size_t out_bytes, in_bytes, in_cursor;
    char out[PROTOCOL_PACKET_BYTES], in[PROTOCOL_PACKET_BYTES];
} channel;

typedef enum stream_socket_state {
    STREAM_SOCKET_UNWANTED,
    STREAM_SOCKET_ASKED,
    STREAM_SOCKET_OPEN,
    STREAM_SOCKET_MISSING /* so all goes by the main socket */
} stream_socket_state;

/* An event that has not been read. It lives in what it tells of, so events cannot pile up. */
typedef struct queued_event {
    list in_events;
    assetd_event_kind kind;
} queued_event;

/* See repeats.h. Zeroed, it is empty. */
typedef struct repeat_table {
    struct client_view ***pages; /* of buckets, which never move */
    size_t page_capacity, bucket_count, mask, view_count;
} repeat_table;

typedef struct own_part {
    uint16_t flags;   /* of its ACQUIRE */
    uint64_t version; /* that the first daemon gave it */
    char *text;
} own_part;

/* The parts in assetd_options. They never change once connected. */
typedef struct own_content {
    own_part *parts;
    size_t count, capacity;
} own_content;

/* Work of a higher layer that every pump does, once the daemon's answers are in. */
typedef struct pump_task {
    list in_client;
    uint64_t due_ns;
    bool is_wait; /* the game is blocked while this is listed */
    /* Takes one small step, then more until the deadline. Returns the next `due_ns`: when it needs
     * a pump even if the daemon says nothing. */
    uint64_t (*run)(struct pump_task *task, uint64_t deadline_ns);
    void (*end)(struct pump_task *task); /* the client ends. It must leave the list */
} pump_task;

/* What the layer above hears from this one. */
typedef struct client_layer {
    /* Takes the messages about worlds. Fails as inbox_receive says. */
    bool (*receive)(assetd_client *client, const message *message, error *error);
    /* The daemon is gone, with all that it knew. */
    void (*restore)(assetd_client *client);
    void (*forked)(assetd_client *client); /* in the child of assetd_fork, for a live daemon */
    void (*close)(assetd_client *client);  /* the game disconnects. It may be called again */
    void (*end)(assetd_client *client);    /* nothing more is sent */
} client_layer;

/* Query ids below this belong to the layer above. */
enum { CLIENT_FIRST_QUERY_ID = PROTOCOL_WORLDS + 1 };

struct assetd_client {
    connection_state state;
    error error;            /* of the last call that failed */
    bool error_gave_zero;   /* that call gave a zero handle */
    error connection_error; /* why the state is not CONNECTION_OPEN */

    /* These never change once connected. */
    bool connected;
    unsigned fork_depth;  /* of the process that made it, or that assetd_fork gave it to */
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

    absence absence;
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
    size_t lease_count; /* the requests in both lists, and their members, but for offers */
    repeat_table repeats;
    table daemon_ids; /* requests by the id that the daemon chose */
    size_t load_list_count;
    list publishing; /* see derived.c */
    size_t publishing_count;
    int recording; /* a descriptor, or -1 */

    list events;
    queued_event reconnected, reload_failed;
    error reload_error;

    outbox_mark burst, present, stream_socket_ask;
    stream_socket_state stream_socket;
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
        outbox_mark unsent;
        uint64_t id;
        assetd_status status; /* ASSETD_PENDING while FORKED is awaited */
        int socket;           /* the child's, or -1 */
    } fork;

    client_waker waker;

    /* See pins.h. Other threads use only what is atomic here, and the bell. */
    struct {
        struct assetd_pinned *_Atomic ended; /* a stack */
        struct assetd_pinned *taken;         /* from that stack, and still to be released */
        _Atomic uint64_t rings;              /* of the bell, that are unread or about to come */
        _Atomic size_t users;                /* the pins, and the game until it disconnects */
        _Atomic size_t turns; /* whoever raises this from 0 has the client to itself */
    } pins;

    list tasks;      /* pump_task */
    bool is_blocked; /* for the tasks: one of them is a wait */
    const client_layer *layer;
    void *layer_state;

    int in_descriptor; /* that came with the main socket's packet, or -1 */
    uint64_t messages_taken;
    channel *filling; /* whose marks are being written */
    channel main, streams;
};

/* After a plain fork, the child's copy shares the socket, the timer and the claims with its parent.
 */
static inline bool client_is_forked(const assetd_client *client) {
    return client->fork_depth != client_fork_depth;
}

static inline bool deadline_passed(uint64_t deadline_ns) {
    return deadline_ns != NEVER_NS && stopwatch_now_ns() >= deadline_ns;
}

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

#endif
