/* Turns an entry into its pixels or samples, a slice at a time, as a reader turns it into bytes.
 * Decoders run under the quarantine's guard, and errors name the mount and the path. */
#ifndef LOAD_DECODING_H
#define LOAD_DECODING_H

#include "formats/media.h"
#include "load/entry_input.h"

/* May wait for the disk. */
bool decoding_probe(const entry *entry, media_kind kind, media_info *info, error *error);

typedef struct decoding {
    entry_input *input;
    media_task task;
    void *decoder; /* from the first step on */
    bool decoded;  /* all that is left is to check the rest of the file */
    bool is_range;
} decoding;

/* `out` has room for the info's size. This does no I/O. Returns NULL when out of memory. */
decoding *decoding_create(const entry *entry, const media_info *info, void *out);

/* Makes it decode part of a sound, before its first slice or after READER_DONE. */
void decoding_set_range(decoding *decoding, uint64_t offset_bytes, uint64_t size_bytes, void *out);

/* Whether decoding_destroy may take too long for a slice or for the loop. */
bool decoding_is_heavy(const decoding *decoding);
void decoding_destroy(decoding *decoding);

/* Goes on until `task.done_bytes` has risen by `size_bytes`, or another step might take it past
 * `most_ns`. */
reader_result decoding_slice(decoding *decoding, uint64_t size_bytes, uint64_t most_ns,
                             bool may_block, error *error);

/* After READER_BLOCKED, on a thread that may wait. Failures show in the next slice. */
void decoding_fetch(decoding *decoding);

#endif
