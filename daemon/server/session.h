/* One client's connection, and its requests.
 *
 * Nothing queues without bound. What a client must hear is kept as state on its requests, and
 * written out only as fast as it reads; until it does, its requests are not read either. A slow,
 * stopped or confused client is never dropped, since it may still be reading the bytes that it
 * leases. */
#ifndef SERVER_SESSION_H
#define SERVER_SESSION_H

#include "server/server.h"

enum { CLIENT_NAME_BYTES = 128 };

/* A lease, as its client knows it. */
typedef struct request {
    lease lease;
    struct session *session;
    uint64_t id, created_ns;
    lease_kind kind;
    uint32_t world;
    uint32_t mount_id, next_mount_id; /* the second is for a reload that may yet fail */
    bool restored; /* the client has the bytes from an earlier daemon, so it holds none here */
    bool changed;

    struct {
        bool cell, ready, changed, leave;
        size_t members;
        uint64_t done_bytes, total_bytes;
    } sent;
    struct {
        bool reported;
        uint32_t live, idle;
        uint64_t misses;
    } pool;
    unsigned retries;
    uint64_t retry_ns;
    list in_unsent, in_server; /* the server's mounts or its retries */
    char name[];
} request;

typedef struct game_world {
    world world;
    struct session *session;
    uint32_t number;
    uint64_t serial, reviewed_serial, sent_serial;
    bool sent_settled;
} game_world;

typedef struct reply {
    bool pending;
    uint64_t id;
    assetd_status status;
    buffer bytes;
    size_t sent_bytes;
} reply;

typedef struct session {
    server *server;
    uint64_t id;
    pid_t pid;
    char name[CLIENT_NAME_BYTES];
    int socket, polled;
    uv_poll_t *poll;
    list in_server, in_busy, in_resting;
    uint64_t earned_ns; /* when it will have earned the time that it has been served for */

    bool greeted, burst, tracing;
    uint64_t trace_cursor;
    account account;
    table requests;
    game_world *worlds[PROTOCOL_WORLDS];
    uint64_t next_cell_id;

    list unsent;
    reply reply;
    bool worlds_unsent, reload_unsent, error_unsent;
    error error; /* with a status, the client is no longer listened to */

    size_t in_bytes, in_cursor, out_bytes;
    bool out_blocked;
    char in[PROTOCOL_PACKET_BYTES], out[PROTOCOL_PACKET_BYTES];
} session;

static inline request *request_of(lease *lease) {
    return CONTAINER_OF(lease, request, lease);
}

/* session.c. Opening takes the socket, and refuses the client if it must. */
void session_open(server *server, int socket);
void session_close(session *session);

/* It has something to say, or to read. */
void session_mark_dirty(session *session);

/* A share of each busy session's requests, so that a flood holds up nobody; then the answers. The
 * second gives the time when a session that had more than its share may go on, or NEVER_NS. */
void sessions_serve(server *server);
uint64_t sessions_flush(server *server);

/* requests.c. A failure is a protocol error. */
bool message_handle(session *session, const message *message, error *error);

/* answers.c: fills the outgoing packet with what the client has yet to hear. */
void answers_write(session *session);

/* Whether a request has come far enough to be worth a message. */
bool answers_wanted(const request *request);

/* queries.c */
void query_answer(session *session, const message *message);

/* cells.c */
void cells_init(server *server);
bool cells_handle(session *session, const message *message, error *error);
bool cells_restore(request *request, const message *message, error *error);
void cells_close(session *session);

/* requests.c */
request *request_create(session *session, uint64_t id, lease_kind kind, const char *name,
                        urgency urgency);
request *request_find(const session *session, uint64_t id);
void request_destroy(request *request);
void request_tell(request *request);

/* Tells the client, once, if the content is no longer what it was given. */
void request_check(request *request);
void requests_check_all(server *server);

/* Passes the store's events on. Tells whether there was any. */
bool requests_take_events(server *server);

/* Retries the requests that are due, or all. Gives the time when more are, or NEVER_NS. */
uint64_t requests_retry(server *server, bool all);

#endif
