/* The one way to make a blob: a maker applies a recipe to a file, a slice at a time. Each slice is
 * one kind of work, so that its cost can be planned. A maker may move between threads between
 * slices. Its errors name the mount and the path. */
#ifndef RECIPES_MAKER_H
#define RECIPES_MAKER_H

#include "core/tick_budget.h"
#include "files/range_reader.h"
#include "recipes/source.h"

/* One slice of a maker. */
typedef struct portion {
    /* What the caller gives. */
    char *room;
    size_t room_bytes; /* the slice does about this much work, also if it makes nothing */
    uint64_t until_ns; /* for WORK_DECODE */
    bool may_block, is_urgent;
    bool may_run_ahead; /* there is no budget, so a helper may go on between slices */
    reader **spare;     /* the thread's: a maker may take it, and may leave one */

    /* What comes of it. */
    const char *bytes; /* in the room, or in the maker's own memory until its next slice */
    size_t made_bytes, work_bytes;
    uint64_t helper_ns;
    bool starts_over; /* forget the bytes that were made before */
    bool is_fresh;    /* with READER_DONE: the blob was decoded or published, and not read back */
    bool is_resized;  /* with READER_DONE: the size was wrong, and source_recall has the true one */
    const char *warning; /* with READER_DONE: why the file was read only in part, or NULL */
} portion;

typedef struct maker {
    const struct maker_kind *kind;
    work_kind next_work;
    uint64_t next_bytes; /* that the next slice should work through, or 0 for what it makes */
    bool next_makes_nothing;
    /* If not, a maker that is blocked holds nothing, since a whole backlog can wait for the disk.
     */
    bool has_begun;
} maker;

typedef struct maker_kind {
    reader_result (*slice)(maker *maker, portion *portion, error *error);
    void (*fetch)(maker *maker); /* after READER_BLOCKED, on a thread that may wait */
    void (*end)(maker *maker);   /* at any time, and in no time */
    /* Makes the maker that takes over after a failure, or is NULL if none does. */
    maker *(*instead)(const maker *failed);
} maker_kind;

/* These do no I/O, and return NULL when out of memory. The sources must outlast the maker. */

/* The source must have its size. */
maker *maker_create(const blob_source *source);

/* Makes no bytes. It learns the size of each source that lacks one, and keeps `*current` at it. */
maker *sizer_create(blob_source *sources, size_t count, const blob_source *_Atomic *current);

/* As the kind's, but it may put another maker in its place. */
reader_result maker_slice(maker **maker, portion *portion, error *error);

/* Accepts NULL. */
void maker_end(maker *maker);

work_kind work_of_reading(const entry *entry);

/* Frees what makers keep for later. Call it as helpers_tidy, which it includes. */
void makers_tidy(void);
void makers_close(void);

/* For a thread that has no budget. Learns the size, and with `take` makes the blob and passes it
 * on in pieces. After a piece with no bytes, the blob starts again. The error has no place. */
typedef void piece_taker(void *user, const void *bytes, size_t size_bytes);
bool make_now(blob_source *source, piece_taker *take, void *user, error *warning, error *error);

/* For the makers. */
maker *file_maker_create(const blob_source *source, const entry *entry);
maker *decoder_create(const blob_source *source);
maker *measurer_create(blob_source *source);
maker *container_maker_create(const blob_source *source, blob_source *measured);
range_reader *range_take(const entry *entry, uint64_t offset_bytes, uint64_t size_bytes,
                         range_check when);
reader *reader_take(reader **spare, const entry *entry, error *error);
void reader_leave(reader **own, reader **spare);
void file_makers_trim(void);
void decoders_expire(uint64_t before_ns);

#endif
