/* Deflate and zstd behind one call. A decoder is reused, and makes each codec's state when it first
 * needs it. Zeroed, it is ready for decoder_start. */
#ifndef FILES_DECOMPRESSOR_H
#define FILES_DECOMPRESSOR_H

#include "files/entry.h"

typedef struct decoder {
    codec codec;
    bool begun, skips_checksums;
    bool at_end; /* of the deflate stream, or of a zstd frame, which another may follow */
    struct inflate_state *inflater;
    struct ZSTD_DCtx_s *zstd;
    size_t next_bytes; /* the input that zstd asks for next */
    bool may_hold_output;
} decoder;

typedef struct byte_run {
    uint8_t *at;
    size_t size_bytes;
} byte_run;

static inline void byte_run_skip(byte_run *run, size_t size_bytes) {
    run->at += size_bytes;
    run->size_bytes -= size_bytes;
}

void decoder_free(decoder *decoder);

/* `skips_checksums` is for a caller that has a check of its own for all of the output. */
void decoder_start(decoder *decoder, codec codec, bool skips_checksums);

size_t decoder_heap_bytes(const decoder *decoder);

/* Gives back the memory of a large window. */
void decoder_trim(decoder *decoder);

/* Moves both runs past what it used. `whole` says that they are all of the input and room for all
 * of the output, which is quicker. The error has the cause, without the place. */
bool decoder_run(decoder *decoder, byte_run *in, byte_run *out, bool whole, error *error);

#endif
