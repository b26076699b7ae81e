/* The one thread that routes and decides. It never waits for a disk, and its work between two polls
 * is bounded: what takes longer is a chore, done here in steps, or a task (background.h).
 *
 * Callbacks only take in what happened. The step, which runs before each wait, acts on it in one
 * fixed order, so nothing is re-entered and answers leave in batches. */
#ifndef SYSTEM_LOOP_H
#define SYSTEM_LOOP_H

#include "base/error.h"
#include "base/list.h"

#include <uv.h>

typedef enum chore_result {
    CHORE_DONE, /* the chore may have freed itself */
    CHORE_MORE,
    CHORE_YIELD /* more, but it has given clients enough to read for now */
} chore_result;

/* Work that takes many steps, each of about a tenth of a millisecond. list_remove cancels it. */
typedef struct chore {
    chore_result (*step)(struct chore *chore);
    list in_loop;
} chore;

/* Returns the time when it must run again if nothing happens, or NEVER_NS. */
typedef uint64_t loop_step(void *user);

typedef struct loop {
    uv_loop_t uv;
    uv_prepare_t before_wait;
    uv_idle_t hurry; /* keeps the loop from sleeping */
    uv_poll_t *timer_poll;
    int timer;
    uint64_t timer_ns;
    bool is_open;
    list chores;
    loop_step *step;
    void *user;
} loop;

/* Close the loop after a failure too. Closing closes every handle that is still on it. */
bool loop_open(loop *loop, error *error);
void loop_close(loop *loop);

void loop_run(loop *loop, loop_step *step, void *user);
void loop_stop(loop *loop);

/* Calls back on `events` until loop_unpoll, which accepts NULL. Returns NULL on failure. */
uv_poll_t *loop_poll(loop *loop, int descriptor, int events, uv_poll_cb callback, void *data);
void loop_unpoll(uv_poll_t *poll);

/* Other threads wake the loop by uv_async_send on the handle. */
bool loop_add_async(loop *loop, uv_async_t *async, uv_async_cb callback, void *data, error *error);

/* Does nothing if the loop has the chore already. */
void loop_add_chore(loop *loop, chore *chore);

/* Gives the chores steps in turn until `stop_ns`. The loop does not sleep while any is left. */
void loop_do_chores(loop *loop, uint64_t stop_ns);

#endif
