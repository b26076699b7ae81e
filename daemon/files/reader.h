/* Turns an entry into its bytes, a slice at a time. A reader is reused from entry to entry, and
 * may move between threads between calls. */
#ifndef FILES_READER_H
#define FILES_READER_H

#include "files/entry.h"

typedef struct reader reader;

typedef enum reader_result {
    READER_MORE,
    READER_DONE,    /* the size and the CRC were right, and a loose file did not change meanwhile */
    READER_BLOCKED, /* the next input is not in the page cache: call reader_fetch, then go on */
    READER_FAILED
} reader_result;

reader *reader_create(void);
void reader_destroy(reader *reader);
size_t reader_heap_bytes(const reader *reader);

/* The entry must last until the reader stops. This does no I/O. */
void reader_start(reader *reader, const entry *entry);

/* A whole entry is checked at its end. For a caller that may stop before that, each slice makes
 * sure that the zip was not overwritten. Call it right after reader_start. */
void reader_may_stop_early(reader *reader);

/* A reader that is parked keeps its place without its buffer. It must be unparked before any other
 * use, which fails when out of memory. */
void reader_park(reader *reader);
bool reader_unpark(reader *reader);

/* Drops the entry, finished or not. */
void reader_stop(reader *reader);

/* Writes up to `room_bytes` of the next bytes to `out`, and never past the entry's size. Slices
 * need not lie side by side. The call's work is bounded by `room_bytes` whatever the input, so it
 * may make nothing. `made_bytes` counts for every result. Unless `may_block`, it does not wait for
 * the disk. */
reader_result reader_slice(reader *reader, void *out, size_t room_bytes, bool may_block,
                           size_t *made_bytes, error *error);

/* Blocks until the next slice can go on, and reads ahead. The reader may still be blocked after it,
 * as when the disk fails, so in the end let a slice block. Failures show in that slice. */
void reader_fetch(reader *reader);

/* The same for an entry that no reader has started. */
void entry_fetch(const entry *entry);

/* Fills `out` from the entry's start, and may block. Only a whole entry is checked by its CRC. */
bool entry_read(const entry *entry, void *out, size_t size_bytes, error *error);

/* Puts the mount and the path before an error's cause. */
void entry_place_error(const entry *entry, error *error);

#endif
