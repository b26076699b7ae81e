/* Which cells each game wants, from its focus points and levels, and each cell's way in and out.
 *
 * world.c works out the interest in each cell, and cell_state.c acts on it:
 *
 *     NEW -> AHEAD -> LOADING -> ACTIVE -> LEAVING -> (confirmed) NEW, or forgotten
 *                      |   ^
 *                      v   |  memory came free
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
    cell_phase state;
    interest interest;
    bool ahead;     /* whatever its interest */
    bool is_level;  /* wanted by name */
    bool was_level; /* so it needs no grace */
    bool refusal_sent;
    double nearness; /* its distance, as a share of the radius */
    lease *lease;
    uint64_t since_ns;      /* when it was first refused, or asked to leave */
    uint64_t grace_end_ns;  /* or NEVER_NS */
    uint64_t seen_releases; /* the store's, when it last asked for memory */
    uint64_t refused_bytes;
    list in_world, in_grace, in_leaving;
    char name[];
} cell_state;

typedef struct world {
    struct worlds *worlds;
    account *account;
    uint64_t grace_ns, lookahead_ns;
    focus *focus_points;
    size_t focus_count, focus_capacity, level_count;
    table by_name;
    list cell_states;
    bool moved; /* its interests must be worked out again */
    bool dirty; /* a cell state has something to do */
    bool settled;
    bool has_refused;
    bool incomplete; /* an allocation failed during its last review */
    uint64_t seen_releases, due_ns;
    uint64_t retry_ns; /* refused cells wait until then */
    list in_worlds;
} world;

typedef struct worlds_host {
    void *user;
    /* Gives an idle lease for a cell, or NULL. */
    lease *(*open)(void *user, world *world, const char *cell, urgency urgency);
    void (*close)(void *user, lease *lease);
    /* The client must hear of this lease: it is ready, or its cell state is leaving, or it has
     * failed. A failed one has no cell state any more, and is the host's to close. */
    void (*tell)(void *user, lease *lease);
    /* The world has been looked at, and `settled` is current. */
    void (*reviewed)(void *user, world *world);
} worlds_host;

typedef struct worlds {
    worlds_host host;
    store *store;
    const cell_index *cell_index;
    list all;
    list in_grace; /* oldest first */
    list leaving;  /* those whose memory is expected soon, oldest first */
    uint64_t leaving_bytes, refused_bytes;
} worlds;

void worlds_init(worlds *worlds, const worlds_host *host, store *store,
                 const cell_index *cell_index);

/* Cells or their content have changed: look at every world again, and retry what failed. */
void worlds_refresh(worlds *worlds);

/* Does what is due. Gives the time when more is, or NEVER_NS. */
uint64_t worlds_step(worlds *worlds);

void world_open(world *world, worlds *worlds, account *account);
void world_close(world *world);

/* These take effect at the next step after `moved` is set. False is out of memory. */
bool world_set_focus(world *world, const focus *focus);
void world_remove_focus(world *world, uint32_t id);
bool world_set_level(world *world, const char *cell, bool on);

/* Adopts a cell that the client has from an earlier daemon. False if it has one of that name, or
 * when out of memory. */
bool world_restore(world *world, const char *cell, lease *lease, bool leaving);

/* For a lease in the events that has a cell state. */
void cell_state_notice(cell_state *cell_state);

/* The client has let go of the cell, asked or not. */
void cell_state_confirm(cell_state *cell_state);

/* Between world.c and cell_state.c. */
cell_state *cell_state_find(const world *world, const char *cell);
cell_state *cell_state_create(world *world, const char *cell);
void cell_state_destroy(cell_state *cell_state);
void cell_state_ask_to_leave(cell_state *cell_state);

/* Stops counting on cells that were asked to leave long ago. Gives the time when that next matters,
 * or NEVER_NS. */
uint64_t cell_states_give_up_waiting(worlds *worlds);

/* Brings a cell state that is not wanted into line. It may destroy the cell state. */
void cell_state_review_unwanted(cell_state *cell_state);
void cell_state_review_wanted(cell_state *cell_state);

/* Starts the prefetch lease of a new cell state. */
void cell_state_prefetch(cell_state *cell_state);
bool cell_state_is_settled(const cell_state *cell_state);
uint64_t cell_state_due_ns(const cell_state *cell_state);

#endif
