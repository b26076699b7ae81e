/* The queue of clients that wait for a change to their parts. On a shared daemon the change moves
 * the client to another namespace. On a private daemon it changes the daemon's own. */
#ifndef NAMESPACE_MOVES_H
#define NAMESPACE_MOVES_H

#include "namespace/space.h"

/* One client. Set `done`, and zero the rest. `to` is NULL after a failure, and a removal never
 * fails. */
typedef struct mover {
    void (*done)(struct mover *mover, space *to, const error *failure);
    struct move *move;
    bool is_waiting;
} mover;

/* A client's first change allocates this, and the later ones reuse it. So a removal needs no memory
 * until its turn, even after the client has gone. */
typedef struct move {
    mover *mover; /* or NULL, once the client has gone */
    space *from;  /* NULL in a removal that no client waits for */
    stack_change change;
    size_t holders; /* of an unmount that is put off: the requests that keep its mount */
    list in_queue;
} move;

typedef struct moves {
    list queue;
    move *running; /* or NULL */
    list sharing;  /* the moves that end with it, and get its result */
    uint64_t last_part_id;
} moves;

void moves_init(moves *moves);

/* After every client has left. */
void moves_free(moves *moves);

/* Does what a client's first change would. Returns false when out of memory. */
bool moves_reserve(mover *mover);

/* Copies the change. Returns false when out of memory, which a removal never is. */
bool moves_add(moves *moves, mover *mover, space *from, stack_change change);

/* The client has gone. A part that it was adding to a private daemon, or removing, is removed. */
void moves_leave(moves *moves, mover *mover);

/* Names a new part of a private daemon, and makes its removal, with one holder. Queue that with
 * moves_unmount, which cannot fail, or free it. NULL is out of memory. */
move *moves_prepare_unmount(moves *moves, part *part);
void moves_unmount(moves *moves, move *unmount);

/* Sets `running` to the next move, and returns it. Returns NULL for none. */
const move *moves_start(moves *moves);

/* Tells the client of the running move. Returns false if that is a removal that has failed, and
 * is in the queue again. */
bool moves_end(moves *moves, space *to, const error *failure);

#endif
