/* Which cells each game wants, from its focus points and levels, and each cell's way in and out.
 *
 * A review (review.c) works out the interest in each cell, and cell_state.c acts on it:
 *
 *     NEW -> AHEAD -> LOADING -> ACTIVE -> LEAVING -> (confirmed) NEW, or forgotten
 *                      |   ^
 *                      v   |  there may be room now, under the cap or the client's limits
 *                     REFUSED, or FAILED until the content changes
 *
 * A world asks for its nearest cells first, and stops at the first that gets no room. The cells
 * from there on are left out. A far cell, which is no level and contains no focus, gives way to
 * what is more urgent (crowding.c).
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

/* What a survey of the focus points finds out about a cell. */
typedef struct need {
    interest interest;
    bool ahead;      /* whatever its interest */
    double distance; /* to the nearest focus that wants it */
    double rank;     /* to the nearest focus, or less if that is coming closer */
    double lead;     /* how much nearer than another cell it must be, to take that one's room */
} need;

/* A cell's tries that made others leave, and got it no room. */
typedef struct vain_tries {
    bool has_taken; /* in the try under way */
    unsigned count;
    double rank; /* at the last */
} vain_tries;

/* One cell in one world. It goes by name, so that it outlives a reload of the manifest. */
typedef struct cell_state {
    struct world *world;
    cell_phase phase;
    need need, surveyed; /* the second is for the review under way */
    bool is_level;       /* wanted by name */
    bool was_level;      /* so it needs no grace */
    lease *lease;
    lease *replaced;       /* its prefetch lease, until `lease` has been admitted */
    uint64_t leaving_ns;   /* when it was asked to leave, or will be at the end of its grace */
    uint64_t grace_end_ns; /* or NEVER_NS */

    /* While it can give way. */
    heap *givers;
    heap_node in_givers;
    double giving_rank; /* as of the last review, or INFINITY in its grace time */

    /* While it is left out. */
    limit limit;       /* that refused it, or none for the cap */
    bool is_told;      /* of that refusal */
    bool is_oversized; /* so farther cells may use the room that it cannot */
    vain_tries vain;
    urgency refused_urgency;
    uint64_t refused_round; /* the cap's, or 0 to try again in any round */
    uint64_t retry_ns;      /* it does not try before then */
    double retry_rank;      /* unless it has come nearer than this */
    uint64_t lacking_bytes; /* that it would add, or 0 if that is not known */
    list in_world, in_leaving;
    char name[];
} cell_state;

/* What a game hears of a review. */
typedef struct world_summary {
    bool settled;
    uint32_t wanted_count, loaded_count, left_out_count;
    double complete_radius;
} world_summary;

/* Cells let go before any asks for memory. The first two passes are for a world that has moved. */
typedef enum review_pass {
    BETWEEN_REVIEWS,
    REVIEW_FORGET,
    REVIEW_SURVEY,
    REVIEW_UPDATE,
    REVIEW_ASK,
    REVIEW_SUM_UP,
    REVIEW_ENDED
} review_pass;

/* A look at all of a world's cells, which takes many steps if they are many. */
typedef struct review {
    review_pass pass;
    bool moved, retries_failed, complete;
    bool follows_drop; /* so no cell need pause before it asks again */
    bool lacks_heap;   /* so it has left cells out */
    bool lacks_cap;    /* the cap keeps one of its cells out */
    bool is_barred;    /* it has stopped asking, at a cell that got no room */
    world_summary summary;
    uint64_t refused_count, unknown_count, left_out_bytes;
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
    const char *layer; /* of the cells that its focus points want. Borrowed, or NULL */
    uint64_t grace_ns, lookahead_ns;
    int32_t priority;
    bool is_waited; /* its game waits for it, so its cells load outside the budget */
    focus *focus_points;
    size_t focus_count, focus_capacity, level_count;
    table by_name;
    list cells;

    heap active_givers, loading_givers; /* its far cells, farthest first */

    bool awaits_apply;        /* its focus points are not known yet, so it is not reviewed */
    uint64_t serial;          /* of the last world_apply */
    uint64_t reviewed_serial; /* the last that has had effect */
    world_summary summary;    /* of that review */
    bool moved;               /* its interests must be worked out again */
    bool dirty;               /* a cell has something to do */
    bool content_changed;     /* so a cell that failed may load now */
    bool incomplete;          /* its last review lacked heap */
    double widest_radius;     /* of the focus points that it last surveyed */
    uint64_t due_ns;
    uint64_t held_up_ns; /* since when a lack of heap has held it up, or 0 */

    uint64_t drop_count; /* its account's, at the last survey */
    bool has_refused;
    bool has_told_refusal;  /* of a far cell, since it last had all of its cells */
    uint64_t refused_round; /* the cap's, when it last asked for cells */
    uint64_t retry_ns;      /* a new round is no reason for a review until then */
    uint64_t typical_bytes; /* what the last refused cell lacked */
    uint64_t left_out_bytes, left_out_cap_bytes; /* its share of those in the two rooms */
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
    /* A review has ended, so `summary` and `reviewed_serial` are current. */
    void (*reviewed)(void *user, world *world);
} worlds_host;

typedef struct worlds {
    worlds_host host;
    store *store;
    list all;
    list leaving; /* the cells whose memory is expected soon, oldest first */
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
void world_apply(world *world, uint64_t serial, bool is_waited);

/* Adopts a cell that the client has from an earlier daemon. It must have none of that name. False
 * is out of memory. */
bool world_restore(world *world, const char *name, lease *lease, bool leaving);

cell_state *cell_state_find(const world *world, const char *name);

/* For a lease in the events that has a cell. */
void cell_state_notice(cell_state *cell);

/* The client has let go of the cell, asked or not. */
void cell_state_confirm(cell_state *cell);

#endif
