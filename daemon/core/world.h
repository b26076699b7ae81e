/* Which cells each game wants, from its focus points and levels, and each cell's way in and out.
 *
 * A review (review.c) works out the interest in each cell, and cell_state.c acts on it:
 *
 *     NEW -> AHEAD -> LOADING -> ACTIVE -> LEAVING -> (confirmed) NEW, or forgotten
 *                      |   ^
 *                      v   |  memory came free, under the cap or the client's limits
 *                     REFUSED, or FAILED until the content changes
 *
 * A cell that was asked to leave does leave, even if it is wanted again meanwhile. It comes back
 * from the cache, and so no step has to be undone halfway. */
#ifndef CORE_WORLD_H
#define CORE_WORLD_H

#include "core/cell_index.h"
#include "core/lease.h"

typedef struct focus {
    uint32_t id;
    double at[3], velocity[3], radius, margin;
} focus;

typedef enum interest {
    INTEREST_NONE,
    INTEREST_AHEAD,  /* worth fetching */
    INTEREST_MARGIN, /* worth keeping */
    INTEREST_WANTED
} interest;

typedef enum cell_phase {
    CELL_NEW,
    CELL_AHEAD,
    CELL_LOADING,
    CELL_REFUSED,
    CELL_FAILED,
    CELL_ACTIVE,
    CELL_LEAVING
} cell_phase;

/* One cell in one world. It goes by name, so that it outlives a reload of the manifest. */
typedef struct cell_state {
    struct world *world;
    cell_phase phase;
    interest interest;
    bool ahead;     /* whatever its interest */
    bool is_level;  /* wanted by name */
    bool was_level; /* so it needs no grace */
    bool refusal_sent;
    double nearness; /* its distance, as a share of the radius */
    lease *lease;
    lease *replaced;       /* its prefetch lease, until `lease` has been admitted */
    uint64_t refused_ns;   /* when it was first refused, or 0 */
    uint64_t leaving_ns;   /* when it was asked to leave */
    uint64_t grace_end_ns; /* or NEVER_NS */

    /* Of its last refusal. */
    limit limit;
    uint64_t refused_round; /* its lease's */
    uint64_t retry_ns;      /* when it tries again even if nothing was released, or NEVER_NS */
    uint64_t refused_bytes; /* that it lacks under the cap */
    list in_world, in_grace, in_leaving;
    char name[];
} cell_state;

/* A look at all of a world's cells, which takes many steps if they are many. Only review.c reads
 * more than `pass`. */
typedef struct review {
    size_t pass; /* counts from 1, and is 0 between reviews */
    bool moved, retries_failed, retries_refused, complete;
    bool settled, has_refused, lacks_room;
    bool lacks_heap; /* so it has left cells out */
    uint64_t serial, due_ns;
    list *next_cell;

    focus *focus_points; /* as they were when it began */
    size_t focus_count, focus_capacity, next_focus;
    int step_ahead; /* 0 is the focus itself */
    size_t search_cursor;

    cell_state **asking; /* a heap of the cells that need a lease */
    size_t asking_count, asking_capacity;
    cell_state *asked;
    uint64_t ahead_bytes;
} review;

typedef struct world {
    struct worlds *worlds;
    account *account;
    const cell_index *index;
    uint64_t grace_ns, lookahead_ns;
    focus *focus_points;
    size_t focus_count, focus_capacity, level_count;
    table by_name;
    list cells;

    uint64_t serial,
        reviewed_serial;  /* of the last world_apply, and the last that has had effect */
    bool moved;           /* its interests must be worked out again */
    bool dirty;           /* a cell has something to do */
    bool content_changed; /* so a cell that failed may load now */
    bool settled;
    bool has_refused, lacks_room; /* the second, if the cap refused one of those cells */
    bool incomplete;              /* its last review lacked heap */
    uint64_t refused_round, due_ns;
    uint64_t retry_ns; /* refused cells wait until then */
    review review;
    list in_worlds;
} world;

typedef struct worlds_host {
    void *user;
    /* Returns an idle lease for a cell, or NULL. */
    lease *(*open)(void *user, world *world, const char *cell, urgency urgency);
    void (*close)(void *user, lease *lease);
    /* The client must hear of this lease: it is ready, or its cell is leaving, or it has failed. A
     * failed lease has no cell any more, and is the host's to close. */
    void (*tell)(void *user, lease *lease);
    /* A review has ended, so `settled` and `reviewed_serial` are current. */
    void (*reviewed)(void *user, world *world);
} worlds_host;

typedef struct worlds {
    worlds_host host;
    store *store;
    list all;
    list in_grace; /* oldest first */
    list leaving;  /* those whose memory is expected soon, oldest first */
    uint64_t leaving_bytes, refused_bytes;
} worlds;

void worlds_init(worlds *worlds, const worlds_host *host, store *store);

/* Does a bounded part of what is due. Returns the time when more is, or NEVER_NS. */
uint64_t worlds_step(worlds *worlds);

/* The index must last until the world is given another. */
void world_open(world *world, worlds *worlds, account *account, const cell_index *index);

/* The world is reviewed again, and retries what failed. */
void world_use_index(world *world, const cell_index *index);

/* Closes a step's worth of its cells. Returns true once the world is closed. */
bool world_close_step(world *world);

/* These take effect after the next world_apply. False is out of memory. */
bool world_set_focus(world *world, const focus *focus);
void world_remove_focus(world *world, uint32_t id);
bool world_set_level(world *world, const char *name, bool on);
void world_apply(world *world, uint64_t serial);

/* Adopts a cell that the client has from an earlier daemon. It must have none of that name. False
 * is out of memory. */
bool world_restore(world *world, const char *name, lease *lease, bool leaving);

cell_state *cell_state_find(const world *world, const char *name);

/* For a lease in the events that has a cell. */
void cell_state_notice(cell_state *cell);

/* The client has let go of the cell, asked or not. */
void cell_state_confirm(cell_state *cell);

#endif
