/* The daemon's real core under a virtual clock. Everything around the core is played here, from one
 * seed: the files (content.c), the loop (loop.c), workers and the disk (threads.c), and games
 * (clients.c, cells.c). What the core decides is checked against a model that shares no code with
 * it (memory.c, budget.c, quotas.c, needs.c). */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "base/array.h"
#include "core/world.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    GRID = 12,
    CELL_WIDTH = 100,
    CELLS = GRID * GRID,
    FILES = CELLS,
    PLAYED_GRID = 6, /* the corner in which random games stay, so that they meet */
    MOST_SET = 8,
    CLIENTS = 5,
    REQUESTS = 24,
    FOCUS_POINTS = 2,
    MOST_WORKERS = 4,
    FETCHERS = 2,
    MODS = 2,
    RANGE_BYTES = 64 * KIB,
    STREAM_SLOTS = 2, /* the last of a client's requests */
};

/* How a file is asked for. Its ranges have the numbers from PART_RANGE on. */
enum { PART_BYTES, PART_DECODED, PART_RANGE };

typedef struct file {
    char path[8];
    uint64_t most_bytes, version;
    work_kind kind;
    uint64_t mod;      /* 0 is the base */
    uint64_t slowness; /* of its decoding, which the core cannot foresee */
    bool damaged;
    /* Files of one kin, which is not 0, are copies in zips. Every third version has the same size
     * and checksum, and the same bytes too unless the file collides. */
    uint64_t kin;
    bool collides;
} file;

/* A file as it was when a name led to it. */
typedef struct member {
    const file *file;
    uint64_t version, part;
    bool is_kept; /* by a client that keeps its content version */
} member;

typedef struct file_set {
    file *files[MOST_SET];
    size_t count;
    uint64_t part;
} file_set;

/* One version of one file, at the place where the model saw it written. */
typedef struct copy {
    member member;
    uint64_t offset, size_bytes, written_bytes;
    bool loading;
    size_t readers;
    list in_memory;
} copy;

typedef struct load {
    job job;
    member member;
    uint64_t skip_bytes; /* to work through before a range of a compressed file */
    copy *copy;
    bool with_thread, failed, differs, fetched;
    list in_begun, in_finished;
} load;

/* What one thread has used of its budget, by the model's own ticks. */
typedef struct budget {
    uint64_t limit_ns, tick, owed_ns, used_ns;
    uint64_t all_used_ns, overruns;
} budget;

typedef struct thread {
    uint64_t wake_ns;
    load *load; /* that it is busy with until then */
    slice slice;
    uint64_t cost_ns, work_bytes;
    tick_budget tick_budget;
    budget budget;
} thread;

typedef struct request {
    lease lease;
    struct sim *sim;
    struct client *client;
    file_set set;
    member members[MOST_SET]; /* on disk when it was resolved */
    uint64_t resolve_ns;      /* when another thread will have resolved it */
    list in_resolving, in_client;
    copy *read[MOST_SET]; /* what the client reads, from ready until it drops that or lets go */
    bool ready, failed;
    lease_state seen_state;
    uint64_t seen_admission;
    uint64_t asked_ns, done_bytes;
    size_t cell;
} request;

/* A cell as one client knows it. */
typedef struct known_cell {
    request *request; /* from ready until confirmed */
    bool leaving, is_level;
    uint64_t confirm_ns;
    assetd_status failure;
} known_cell;

typedef struct client {
    struct sim *sim;
    account account;
    request *requests[REQUESTS];
    list all; /* those, and its cells' */
    bool burst;
    uint64_t answer_ns;  /* when it answers the daemon's call, or 0 if it has none */
    uint64_t stopped_ns; /* until when it does nothing, as in a debugger */
    uint64_t heard_ns;

    uint64_t mod;
    bool keeps;
    uint64_t kept_versions[FILES];

    file *streamed;
    uint64_t next_range;

    world world;
    bool has_world, unreviewed;
    uint64_t kept_out_ns;      /* since when a cell that should have room has had none, or 0 */
    bool drops;                /* members of its cells */
    uint64_t confirm_after_ns; /* or NEVER_NS */
    focus focus_points[FOCUS_POINTS];
    bool has_focus[FOCUS_POINTS];
    known_cell cells[CELLS];
} client;

/* The machine and the daemon's settings. */
typedef struct setup {
    uint64_t start_ns, cap_bytes, page_bytes, largest_bytes;
    store_settings settings;
    size_t workers;
    bool unwatched, own_burst;
    /* Each is one chance in so many, or 0 for never. */
    uint64_t twin_odds, collision_odds, slow_resolve_odds;
    uint64_t mod_odds, keep_odds, decode_odds, no_wait_odds;
    uint64_t block_odds, stall_odds, read_fault_odds, allocation_fault_odds;
} setup;

typedef struct sim_counts {
    uint64_t steps, slices, loaded_bytes, punches, blocked_reads, revoked_in_flight;
    uint64_t ready, refused, unreadable, out_of_memory, cells_ready, cells_left, kills, evictions;
    uint64_t comparisons, collisions, copies, stepped, drops;
    uint64_t limited, lacked_heap, gave_way, modded, kept, lost, decoded, cut_short, ranges;
    uint64_t waited, started_over, left_out, gave_up;
    uint64_t work_hash; /* of each slice's size, and its tick from the start */
} sim_counts;

typedef struct sim {
    setup setup;
    uint64_t random, now_ns;
    sim_counts counts;

    file files[FILES], mod_files[MODS * FILES];
    file_set cell_sets[CELLS];
    char cell_names[CELLS][8];
    client clients[CLIENTS];
    size_t live_requests, live_loads;
    list resolving;

    store store;
    cell_index cell_index;
    worlds worlds;
    uint64_t loop_wake_ns, loop_free_ns, spins;
    budget room_budget, unload_budget;
    void (*play)(struct sim *sim); /* what the clients do at `play_ns`, which it moves on */
    uint64_t play_ns;

    queue queue;
    thread threads[MOST_WORKERS + FETCHERS];
    list begun, finished;

    list copies;
    bool *pages; /* which the system has supplied */
    uint64_t committed_bytes;
} sim;

#define PICK(random, ...)                                                                          \
    ((const uint64_t[]){__VA_ARGS__})[random_next(random) % COUNT_OF(((uint64_t[]){__VA_ARGS__}))]

/* runs.c: each run ends the process at the first broken promise, and says how to repeat it. */
sim_counts run_seed(uint64_t seed);
sim_counts run_seeds(uint64_t first, uint64_t count);
sim_counts run_ten_years(void);
void run_uptimes(void);
/* A quiet machine, on which a budget can be both kept and used. */
setup calm_setup(uint64_t start_ns, uint64_t load_ns);

/* sim.c */
#define EXPECT(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))
_Noreturn void sim_fail(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
void sim_name_run(const char *seed);
sim *sim_create(const setup *setup, uint64_t seed);
sim_counts sim_finish(sim *sim);
void *sim_allocate(size_t size_bytes); /* zeroed, and out of the reach of injected faults */
uint64_t below(sim *sim, uint64_t limit);
bool one_in(sim *sim, uint64_t odds);

/* content.c */
void content_init(sim *sim);
file_set random_set(sim *sim, size_t count);
member content_find(const sim *sim, const client *client, const file *named, uint64_t part);
/* A zip keeps an old version, and a folder does not. */
bool member_is_lost(const member *member);
/* With no watch, a lease may get the version of a loose file that other leases have. */
uint64_t member_offset(const member *member);
uint64_t member_bytes(const member *member);
uint64_t set_most_bytes(const sim *sim, const client *client, const file_set *set);
/* Equal for equal bytes. */
uint64_t bytes_id(const member *member);
void member_describe(const member *member, wanted *wanted);

/* loop.c */
extern const lease_resolver loop_resolver;
store_host loop_host(sim *sim);
void loop_wake(sim *sim, uint64_t when_ns);
void sim_run_until(sim *sim, uint64_t end_ns);
/* The clients stop asking. All must be answered, and then nothing may wake. */
void sim_settle(sim *sim);

/* threads.c */
void threads_init(sim *sim);
void threads_wake(sim *sim, uint64_t when_ns);
void thread_step(sim *sim, thread *thread);

/* budget.c */
uint64_t budget_tick(const sim *sim, uint64_t time_ns);
uint64_t budget_owed_ns(const sim *sim, budget *budget, uint64_t now_ns);
void budget_spend(const sim *sim, budget *budget, uint64_t now_ns, uint64_t cost_ns,
                  const char *what);
/* For time that another thread spent on this one's behalf. */
void budget_owe(budget *budget, uint64_t cost_ns);
void budget_expect_unbudgeted(const sim *sim, const job *job);

/* memory.c */
copy *memory_place(sim *sim, const load *load);
void memory_write(sim *sim, copy *copy, uint64_t size_bytes, bool last);
void memory_end_load(copy *copy);
void memory_punch(sim *sim, range range);
bool memory_differs(sim *sim, const load *load);
copy *memory_read(sim *sim, uint64_t offset);
void memory_check(const sim *sim);
void memory_expect_shared(const sim *sim);
void memory_audit(const sim *sim);

/* quotas.c */
uint64_t client_read_bytes(const client *client);
void quotas_admit(sim *sim, request *asked);
void quotas_check(const sim *sim);
void quotas_expect_crowded(const sim *sim, const request *refused);

/* needs.c */
void needs_check(sim *sim);
/* Whether all that is asked for could pass the cap, or this client's quota. */
bool needs_may_lack_room(const sim *sim, const client *client);
/* Whether a cell that is left out should have been given room. */
bool needs_cell_is_kept_out(const sim *sim, const client *client);
void needs_check_admission(const sim *sim, const request *admitted);
void needs_check_refusal(const sim *sim, const request *refused);

/* crowds.c: demand of up to 20 times the cap. */
sim_counts run_queues(uint64_t seed);
sim_counts run_flight(uint64_t seed);

/* clients.c */
request *request_create(sim *sim, client *client, file_set set, urgency urgency);
void request_drop(sim *sim, request *request, size_t index); /* of any index */
void request_notice(sim *sim, request *request);
void request_destroy(sim *sim, request *request);
void client_ask(sim *sim, client *client, size_t slot, file_set set, urgency urgency);
void client_release(sim *sim, client *client, size_t slot);
void client_kill(sim *sim, client *client);
/* Asks for the next range of its stream, in one of the STREAM_SLOTS. */
void client_read_ahead(sim *sim, client *client, size_t slot, uint64_t within_ns);
void client_speak(sim *sim, client *client);
void clients_answer_calls(sim *sim);
void clients_play(sim *sim);
void clients_expect_answered(const sim *sim);

/* cells.c */
/* From the nearest focus that has the cell in range: 0 for a level, and INFINITY for none. */
double cells_distance(const client *client, size_t cell);
void cells_init(sim *sim);
void cells_set_focus(sim *sim, client *client, focus focus);
void cells_open(sim *sim, client *client);
void cells_set_level(sim *sim, client *client, size_t cell, bool on);
void cells_play(sim *sim, client *client);
void cells_close(client *client);
void cells_confirm(sim *sim);
uint64_t cells_next_confirm_ns(const sim *sim);
void cells_expect_settled(const sim *sim, const client *client);

#endif
