/* One client's connection, and its claims.
 *
 * Nothing queues without bound. What a client must hear is kept as state on its claims, and written
 * out only as fast as it reads; until it does, its requests are not read either. A slow, stopped or
 * confused client is never dropped, since it may still be reading the bytes that it leases. */
#ifndef SERVER_SESSION_H
#define SERVER_SESSION_H

#include "server/server.h"

enum { CLIENT_NAME_BYTES = 128 };

/* A lease, as its client knows it. */
typedef struct claim {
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
    } told;
    struct {
        bool reported;
        uint32_t live, idle;
        uint64_t misses;
    } pool;
    unsigned retries;
    uint64_t retry_ns;
    list in_untold, in_server; /* the server's mounts or its retries */
    char name[];
} claim;

typedef struct game_world {
    world world;
    struct session *session;
    uint32_t number;
    uint64_t serial, reviewed_serial, told_serial;
    bool told_settled;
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
    holder holder;
    table claims;
    game_world *worlds[PROTOCOL_WORLDS];
    uint64_t next_cell_id;

    list untold;
    reply reply;
    bool worlds_untold, reload_untold, error_untold;
    error error; /* with a status, the client is no longer listened to */

    size_t in_bytes, in_cursor, out_bytes;
    bool out_blocked;
    char in[PROTOCOL_PACKET_BYTES], out[PROTOCOL_PACKET_BYTES];
} session;

static inline claim *claim_of(lease *lease) {
    return CONTAINER_OF(lease, claim, lease);
}

/* session.c. Opening takes the socket, and refuses the client if it must. */
void session_open(server *server, int socket);
void session_close(session *session);

/* It has something to say, or to read. */
void session_stir(session *session);

/* A share of each busy session's requests, so that a flood holds up nobody; then the answers. The
 * second gives the time when a session that had more than its share may go on, or NEVER_NS. */
void sessions_serve(server *server);
uint64_t sessions_flush(server *server);

/* requests.c. A failure is a protocol error. */
bool request_handle(session *session, const message *message, error *error);

/* answers.c: fills the outgoing packet with what the client has yet to hear. */
void answers_write(session *session);

/* Whether a claim has come far enough to be worth a message. */
bool answers_wanted(const claim *claim);

/* queries.c */
void query_answer(session *session, const message *message);

/* cells.c */
void cells_init(server *server);
bool cells_handle(session *session, const message *message, error *error);
bool cells_restore(claim *claim, const message *message, error *error);
void cells_close(session *session);

/* claims.c */
claim *claim_create(session *session, uint64_t id, lease_kind kind, const char *name,
                    urgency urgency);
claim *claim_find(const session *session, uint64_t id);
void claim_destroy(claim *claim);
void claim_tell(claim *claim);

/* Tells the client, once, if the content is no longer what it was given. */
void claim_check(claim *claim);
void claims_check_all(server *server);

/* Passes the store's news on. Tells whether there was any. */
bool claims_take_news(server *server);

/* Retries the claims that are due, or all. Gives the time when more are, or NEVER_NS. */
uint64_t claims_retry(server *server, bool all);

#endif
