/* A decoder's input, read from an entry through one small window. */
#ifndef LOAD_ENTRY_INPUT_H
#define LOAD_ENTRY_INPUT_H

#include "files/range_reader.h"
#include "formats/common/input.h"

enum { ENTRY_WINDOW_BYTES = 384 << 10 };

typedef struct entry_input {
    media_input input;
    entry entry;
    reader *reader; /* its next byte is the one after the window */
    /* A sound's decoder may skip part of the file, which is then neither read nor checked. */
    bool may_jump;
    bool checks_first;    /* it may stop anywhere, so it gets only bytes that have been checked */
    range_reader *jumped; /* in place of `reader`, after a jump or with `checks_first` */
    range_pool pool;
    bool read_to_end;
    uint64_t farthest_bytes; /* that the window has reached */
    size_t pull_bytes;       /* what the next read takes, if a decoder runs out within a step */
    uint64_t allowed_bytes;  /* how much more a decoder may take that way */
    error error;             /* why `input.failed` is set, with the place */
    uint8_t window[ENTRY_WINDOW_BYTES];
    char path[];
} entry_input;

/* It keeps a copy of the entry, and does no I/O. Returns NULL when out of memory. */
entry_input *entry_input_create(const entry *entry);
void entry_input_destroy(entry_input *input);

/* As reader_fetch. */
void entry_input_fetch(entry_input *input);

/* Whether the next step could run out of the window, and so wait for the disk. */
bool entry_input_is_low(const entry_input *input);

/* Reads about that much more into the window. */
reader_result entry_input_read_ahead(entry_input *input, size_t size_bytes, bool may_block);

/* The same, but it drops what was read. A zip's CRC is checked at the entry's end. */
reader_result entry_input_drain(entry_input *input, size_t size_bytes, bool may_block);

#endif
