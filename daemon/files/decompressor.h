/* Deflate and zstd behind one call. A decompressor is reused, and makes each codec's state when it
 * first needs it. Zeroed, it is ready for decompressor_start. */
#ifndef FILES_DECOMPRESSOR_H
#define FILES_DECOMPRESSOR_H

#include "files/entry.h"

typedef struct decompressor {
    codec codec;
    bool begun, skips_checksums;
    bool at_end; /* of the deflate stream, or of a zstd frame, which another may follow */
    struct inflate_state *inflater;
    struct ZSTD_DCtx_s *zstd;
    size_t next_bytes; /* the input that zstd asks for next */
    bool may_hold_output;
} decompressor;

typedef struct byte_run {
    uint8_t *at;
    size_t size_bytes;
} byte_run;

static inline void byte_run_skip(byte_run *run, size_t size_bytes) {
    run->at += size_bytes;
    run->size_bytes -= size_bytes;
}

void decompressor_free(decompressor *decompressor);

/* `skips_checksums` is for a caller that has a check of its own for all of the output. */
void decompressor_start(decompressor *decompressor, codec codec, bool skips_checksums);

size_t decompressor_heap_bytes(const decompressor *decompressor);

/* Gives back the memory of a large window. */
void decompressor_trim(decompressor *decompressor);

/* Moves both runs past what it used. `whole` says that they are all of the input and room for all
 * of the output, which is quicker. The error has the cause, without the place. */
bool decompressor_run(decompressor *decompressor, byte_run *in, byte_run *out, bool whole,
                      error *error);

#endif
