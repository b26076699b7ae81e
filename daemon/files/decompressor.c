#include "files/decompressor.h"

#include "base/array.h"
#include "files/entry.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for a parameter's name, and no function */
#include <zstd.h>
#include <zstd_errors.h>

enum { KEPT_ZSTD_BYTES = 9 << 20 };

void decompressor_free(decompressor *decompressor) {
    free(decompressor->inflater);
    ZSTD_freeDCtx(decompressor->zstd);
}

void decompressor_start(decompressor *decompressor, codec codec, bool skips_checksums) {
    decompressor->codec = codec;
    decompressor->skips_checksums = skips_checksums;
    decompressor->begun = decompressor->at_end = false;
}

void decompressor_trim(decompressor *decompressor) {
    if (ZSTD_sizeof_DCtx(decompressor->zstd) > KEPT_ZSTD_BYTES) {
        ZSTD_freeDCtx(decompressor->zstd);
        decompressor->zstd = NULL;
    }
}

static bool run_deflate(decompressor *decompressor, byte_run *in, byte_run *out, bool whole,
                        error *error) {
    if (!decompressor->inflater)
        decompressor->inflater = malloc(sizeof *decompressor->inflater);
    struct inflate_state *state = decompressor->inflater;
    if (!state)
        return fail_no_memory(error);
    if (!decompressor->begun)
        isal_inflate_init(state);
    state->next_in = in->at;
    state->avail_in = (uint32_t)in->size_bytes;
    state->next_out = out->at;
    state->avail_out = (uint32_t)MIN(out->size_bytes, INT32_MAX);
    bool at_once = whole && !decompressor->begun;
    int result = at_once ? isal_inflate_stateless(state) : isal_inflate(state);
    if (result != ISAL_DECOMP_OK)
        return FAIL(error, ASSETD_DAMAGED, "is damaged: its deflate data %s",
                    result == ISAL_OUT_OVERFLOW ? "makes more than the size that it declares"
                    : result == ISAL_END_INPUT  ? "ends too soon"
                                                : "is not valid");
    decompressor->at_end = at_once || state->block_state == ISAL_BLOCK_FINISH;
    byte_run_skip(in, decompressor->at_end ? in->size_bytes : in->size_bytes - state->avail_in);
    byte_run_skip(out, (size_t)(state->next_out - out->at));
    return true;
}

static bool fail_zstd(size_t result, error *error) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return fail_no_memory(error);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return FAIL(error, ASSETD_LIMIT,
                    "needs a zstd window above the limit of %d MiB; compress it with a smaller one",
                    1 << (CONTENT_WINDOW_LOG - 20));
    return FAIL(error, ASSETD_DAMAGED, "is damaged: its zstd data is not valid (%s)",
                ZSTD_getErrorName(result));
}

/* libzstd also takes the formats from before its 1.0, whose decoders have no cap on the window.
 * Their first byte tells them apart. */
static bool starts_a_frame(uint8_t byte) {
    return byte == (ZSTD_MAGICNUMBER & 0xff) ||
           (byte & 0xf0) == (ZSTD_MAGIC_SKIPPABLE_START & 0xf0);
}

static bool feed_zstd(decompressor *decompressor, byte_run *in, size_t in_bytes, byte_run *out,
                      error *error) {
    ZSTD_inBuffer input = {in->at, in_bytes, 0};
    ZSTD_outBuffer output = {out->at, out->size_bytes, 0};
    size_t result = ZSTD_decompressStream(decompressor->zstd, &output, &input);
    if (ZSTD_isError(result))
        return fail_zstd(result, error);
    decompressor->at_end = result == 0;
    decompressor->next_bytes = result;
    decompressor->may_hold_output = !decompressor->at_end && output.pos == output.size;
    byte_run_skip(in, input.pos);
    byte_run_skip(out, output.pos);
    return true;
}

/* All of the next frame if it is there and its bytes fit, and otherwise only its first byte. */
static size_t first_feed_bytes(const byte_run *in, const byte_run *out) {
    if (ZSTD_getFrameContentSize(in->at, in->size_bytes) > out->size_bytes)
        return 1;
    size_t frame_bytes = ZSTD_findFrameCompressedSize(in->at, in->size_bytes);
    return ZSTD_isError(frame_bytes) ? 1 : frame_bytes;
}

/* Given a whole frame and room for it, libzstd itself decodes straight into the output. Otherwise
 * it gets one block at a time: with more it decodes ahead, and a slice could cost twice its size.
 */
static bool run_zstd(decompressor *decompressor, byte_run *in, byte_run *out, bool whole,
                     error *error) {
    if (!decompressor->zstd) {
        decompressor->zstd = ZSTD_createDCtx();
        if (!decompressor->zstd)
            return fail_no_memory(error);
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, CONTENT_WINDOW_LOG);
    }
    if (!decompressor->begun) {
        ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_forceIgnoreChecksum,
                               decompressor->skips_checksums);
    }
    if (!decompressor->begun || decompressor->at_end) {
        if (!starts_a_frame(in->at[0]))
            return FAIL(error, ASSETD_DAMAGED, "is damaged: its data is not a zstd frame");
        return feed_zstd(decompressor, in, whole ? in->size_bytes : first_feed_bytes(in, out), out,
                         error);
    }
    size_t room_bytes = out->size_bytes;
    if (decompressor->may_hold_output && !feed_zstd(decompressor, in, 0, out, error))
        return false;
    return out->size_bytes < room_bytes || decompressor->at_end ||
           feed_zstd(decompressor, in, MIN(in->size_bytes, decompressor->next_bytes), out, error);
}

size_t decompressor_heap_bytes(const decompressor *decompressor) {
    return ZSTD_sizeof_DCtx(decompressor->zstd) +
           (decompressor->inflater ? sizeof *decompressor->inflater : 0);
}

bool decompressor_run(decompressor *decompressor, byte_run *in, byte_run *out, bool whole,
                      error *error) {
    if (in->size_bytes == 0 && (!decompressor->begun || decompressor->at_end))
        return true;
    bool done = decompressor->codec == CODEC_ZSTD
                    ? run_zstd(decompressor, in, out, whole, error)
                    : run_deflate(decompressor, in, out, whole, error);
    decompressor->begun = true;
    return done;
}
