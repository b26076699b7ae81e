#include "load/old_arenas.h"

#include "base/array.h"
#include "system/descriptors.h"
#include "system/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of this user's, and again of other users', which anyone can make. */
enum { MOST_ARENAS = 64 };

/* Nothing says when a lock ends, so passes repeat. They take a small share of the loop's time. */
enum { STEP_NS = 250000, LEAST_REST_NS = 100000000, REST_FACTOR = 200 };

typedef struct old_arena {
    arena arena; /* it is not mapped */
    old_books books;
    bool is_writable;
    uint64_t offset, looking_ns; /* how far this pass has come, and its time beside punching */
    uint64_t due_ns;
    list in_all;
} old_arena;

static old_arena *arena_at(list *link) {
    return CONTAINER_OF(link, old_arena, in_all);
}

old_books *old_arenas_find(const list *all, uint64_t inode) {
    LIST_EACH (link, all) {
        if (arena_at(link)->books.inode == inode)
            return &arena_at(link)->books;
    }
    return NULL;
}

static bool has_room(const list *all, bool is_writable) {
    size_t count = 0;
    LIST_EACH (link, all)
        count += arena_at(link)->is_writable == is_writable;
    return count < MOST_ARENAS;
}

void old_arenas_add(list *all, const arena *live, int descriptor) {
    struct stat about, own;
    if (!is_arena(descriptor) || fstat(descriptor, &about) != 0 || fstat(live->file, &own) != 0 ||
        about.st_dev != own.st_dev || about.st_ino == own.st_ino ||
        old_arenas_find(all, about.st_ino))
        return;
    bool is_writable = about.st_uid == own.st_uid;
    /* Another user's cannot be opened again. A copy keeps the client's lock, which then does not
     * show, so that arena is kept only while it is charged. */
    int file =
        is_writable ? arena_reopen(descriptor, O_RDWR) : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return;
    old_arena *made =
        has_room(all, is_writable) && descriptor_is_for_games(file) ? malloc(sizeof *made) : NULL;
    if (!made) {
        close(file);
        return;
    }
    *made = (old_arena){
        .arena = {.file = file,
                  .size_bytes = (uint64_t)about.st_size,
                  .page_bytes = live->page_bytes},
        .books = {.inode = about.st_ino, .committed_bytes = (uint64_t)about.st_blocks * 512},
        .is_writable = is_writable,
        .due_ns = stopwatch_now_ns() + (is_writable ? 0 : NS_PER_S)};
    list_append(all, &made->in_all);
    if (!is_writable)
        log_line("an old arena is of the user %u, so none of it is freed until its games let go; "
                 "run each daemon as the same user as the last",
                 about.st_uid);
}

void old_arenas_close(list *all) {
    for (list *link; (link = list_take(all));) {
        close(arena_at(link)->arena.file);
        free(arena_at(link));
    }
}

/* Finds any one lock on the range. A range of no bytes has no end. In doubt, all is locked. */
static bool find_lock(const old_arena *old, range within, range *locked) {
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = (off_t)within.offset, .l_len = (off_t)within.size_bytes};
    if (fcntl(old->arena.file, F_OFD_GETLK, &lock) != 0)
        lock = (struct flock){.l_type = F_RDLCK};
    *locked =
        (range){(uint64_t)lock.l_start, lock.l_len ? (uint64_t)lock.l_len : old->arena.size_bytes};
    return lock.l_type != F_UNLCK;
}

/* Moves the pass on, and gives the pages with no lock that it has passed, if any. Locks only ever
 * shrink, so those pages stay free. */
static range pass_on(old_arena *old, uint64_t most_bytes) {
    uint64_t page_bytes = old->arena.page_bytes;
    range unread = {arena_next_committed(&old->arena, old->offset),
                    roundup(most_bytes, page_bytes)};
    for (range locked; find_lock(old, unread, &locked);) {
        if (locked.offset < unread.offset + page_bytes) {
            old->offset = roundup(locked.offset + locked.size_bytes, page_bytes);
            return (range){0};
        }
        unread.size_bytes = (locked.offset - unread.offset) / page_bytes * page_bytes;
    }
    old->offset = unread.offset + unread.size_bytes;
    return unread;
}

/* What is charged stays, so that a client cannot have others pay for pages that have gone. */
static uint64_t uncharged_bytes(const old_arena *old) {
    const old_books *books = &old->books;
    uint64_t bytes = books->committed_bytes - MIN(books->committed_bytes, books->leased_bytes);
    return old->is_writable ? bytes / old->arena.page_bytes * old->arena.page_bytes : 0;
}

static void free_slice(old_arena *old, store *store, uint64_t *freed_bytes) {
    tick_budget *budget = &store->unload_budget;
    work work = {.kind = WORK_PUNCH};
    uint64_t start_ns = store->now_ns, had_bytes = old->books.committed_bytes;
    uint64_t most_bytes =
        tick_budget_slice(budget, start_ns, work, MIN(uncharged_bytes(old), SLICE_BYTES));
    if (most_bytes == 0) {
        old->due_ns = tick_budget_next_tick_ns(budget);
        return;
    }
    range unread = pass_on(old, most_bytes);
    old->looking_ns += stopwatch_now_ns() - start_ns;
    if (unread.size_bytes > 0)
        arena_punch(&old->arena, unread.offset, unread.size_bytes);
    old->books.committed_bytes = arena_committed_bytes(&old->arena);
    *freed_bytes += had_bytes - MIN(had_bytes, old->books.committed_bytes);
    store->now_ns = stopwatch_now_ns();
    tick_budget_charge(budget, store->now_ns - start_ns);
}

/* Returns false if nobody needs the arena any more. */
static bool end_pass(old_arena *old, uint64_t now_ns) {
    old->due_ns = now_ns + MAX(LEAST_REST_NS, old->looking_ns * REST_FACTOR);
    old->offset = old->looking_ns = 0;
    old->books.committed_bytes = arena_committed_bytes(&old->arena);
    return old->books.leased_bytes > 0 ||
           (old->is_writable && find_lock(old, (range){0}, &(range){0}));
}

uint64_t old_arenas_step(list *all, store *store, background *background, uint64_t *freed_bytes) {
    uint64_t stop_ns = store->now_ns + STEP_NS, due_ns = NEVER_NS;
    LIST_EACH (link, all) {
        old_arena *old = arena_at(link);
        bool stays = true;
        while (stays && old->due_ns <= store->now_ns && store->now_ns < stop_ns) {
            if (old->offset < old->arena.size_bytes && uncharged_bytes(old) > 0)
                free_slice(old, store, freed_bytes);
            else
                stays = end_pass(old, store->now_ns);
        }
        due_ns = MIN(due_ns, old->due_ns);
        if (!stays) {
            background_close(background, old->arena.file);
            list_remove(link);
            free(old);
        }
    }
    return due_ns;
}

uint64_t old_arenas_committed_bytes(const list *all) {
    uint64_t bytes = 0;
    LIST_EACH (link, all)
        bytes += arena_committed_bytes(&arena_at(link)->arena);
    return bytes;
}
