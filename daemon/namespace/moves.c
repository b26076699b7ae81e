#include "namespace/moves.h"

#include <stdlib.h>
#include <string.h>

void moves_init(moves *moves) {
    *moves = (struct moves){0};
    list_init(&moves->queue);
    list_init(&moves->sharing);
}

static void clear(move *move) {
    free((char *)move->change.part.text);
    move->change.part.text = NULL;
    origin_release(move->change.part.kept_list);
    move->change.part.kept_list = NULL;
    space_release(move->from);
    move->from = NULL;
}

void moves_free(moves *moves) {
    while (moves->running || moves_start(moves)) {
        clear(moves->running);
        free(moves->running);
        moves->running = NULL;
    }
}

bool moves_reserve(mover *mover) {
    return mover->move || (mover->move = calloc(1, sizeof(move)));
}

bool moves_add(moves *moves, mover *mover, space *from, stack_change change) {
    if (!moves_reserve(mover))
        return false;
    if (change.kind == CHANGE_ADD && !(change.part.text = strdup(change.part.text)))
        return false;
    *mover->move = (move){.mover = mover, .from = space_retain(from), .change = change};
    origin_retain(change.part.kept_list);
    mover->is_waiting = true;
    list_append(&moves->queue, &mover->move->in_queue);
    return true;
}

move *moves_prepare_unmount(moves *moves, part *part) {
    move *made = malloc(sizeof *made);
    part->id = ++moves->last_part_id;
    if (made)
        *made = (move){.change.part.id = part->id, .holders = 1};
    return made;
}

void moves_unmount(moves *moves, move *unmount) {
    unmount->change.kind = CHANGE_REMOVE;
    list_append(&moves->queue, &unmount->in_queue);
}

/* An overlay ends with its last client, but a private daemon's own namespace needs one more move.
 */
static void retire(moves *moves, move *move) {
    bool has_part_left = move->from && move->change.part.id;
    clear(move);
    if (has_part_left)
        moves_unmount(moves, move);
    else
        free(move);
}

void moves_leave(moves *moves, mover *mover) {
    move *move = mover->move;
    if (!move)
        return;
    move->mover = NULL;
    list_remove(&move->in_queue);
    if (move != moves->running)
        retire(moves, move);
}

static bool keeps_newest(const move *move) {
    const part *part = &move->change.part;
    return move->change.kind == CHANGE_ADD && part->kind == PART_VERSION && !part->version;
}

/* One look at the files serves all clients that asked before it began. One that asks later needs
 * the next, since a file may have changed behind this one. */
static void gather_sharing(moves *moves, const move *first) {
    LIST_EACH (link, &moves->queue) {
        const move *each = CONTAINER_OF(link, move, in_queue);
        if (!keeps_newest(each) || each->change.is_passing != first->change.is_passing)
            continue;
        list_remove(link);
        list_append(&moves->sharing, link);
    }
}

const move *moves_start(moves *moves) {
    list *link = list_take(&moves->queue);
    moves->running = link ? CONTAINER_OF(link, move, in_queue) : NULL;
    if (link && keeps_newest(moves->running))
        gather_sharing(moves, moves->running);
    return moves->running;
}

static void finish(move *move, space *to, const error *failure) {
    if (to)
        to->is_passing &= move->change.is_passing;
    clear(move);
    move->mover->is_waiting = false;
    move->mover->done(move->mover, to, failure);
}

bool moves_end(moves *moves, space *to, const error *failure) {
    move *move = moves->running;
    mover *mover = move->mover;
    moves->running = NULL;
    if (!to && move->change.kind == CHANGE_REMOVE && (mover || !move->from)) {
        list_append(&moves->queue, &move->in_queue);
        return false;
    }
    if (mover)
        finish(move, to, failure);
    else
        retire(moves, move);
    for (list *link; (link = list_take(&moves->sharing));)
        finish(CONTAINER_OF(link, struct move, in_queue), to, failure);
    return true;
}
