#include "ctl/pack/compress.h"

#include "content/reader.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for a parameter's name, and no function */
#include <zstd.h>

enum {
    PIECE_BYTES = 1 << 20,
    /* The window is cold at each tick. This one streams about 5% faster than 1 MiB, for 1.5% more
     * bytes. */
    WINDOW_LOG = 18,
    /* Fewer and longer matches decode about a tenth faster, for 2% more bytes. The levels above
     * these are chosen for size alone. */
    QUICK_MATCH_BYTES = 6,
    LAST_QUICK_LEVEL = 12,
    JOB_BYTES = 4 << 20,
    LEAST_SAVING = 32 /* one part in so many; below that, stored is better, as it loads faster */
};

struct compressor {
    ZSTD_CCtx *zstd;
    reader *reader;
    uint8_t in[PIECE_BYTES], out[PIECE_BYTES];
};

compressor *compressor_create(int level, int threads) {
    compressor *compressor = malloc(sizeof *compressor);
    if (!compressor)
        return NULL;
    compressor->zstd = ZSTD_createCCtx();
    compressor->reader = reader_create();
    if (!compressor->zstd || !compressor->reader) {
        compressor_destroy(compressor);
        return NULL;
    }
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_windowLog, WINDOW_LOG);
    if (level <= LAST_QUICK_LEVEL)
        ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_minMatch, QUICK_MATCH_BYTES);
    /* A libzstd built without threads refuses these two, and works alone. */
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_nbWorkers, threads);
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_jobSize, JOB_BYTES);
    return compressor;
}

void compressor_destroy(compressor *compressor) {
    if (!compressor)
        return;
    ZSTD_freeCCtx(compressor->zstd);
    reader_destroy(compressor->reader);
    free(compressor);
}

void compressor_favour_speed(compressor *compressor, bool on) {
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_literalCompressionMode,
                           on ? ZSTD_ps_disable : ZSTD_ps_auto);
}

/* One reading of an entry from its start. */
typedef struct pass {
    compressor *compressor;
    const compress_sink *sink;
    packed_file *file;
    uint64_t read_bytes;
    error *error;
} pass;

static bool emit(pass *pass, const void *bytes, size_t size_bytes) {
    pass->file->stored_bytes += size_bytes;
    return pass->sink->write(pass->sink->user, bytes, size_bytes, pass->read_bytes, pass->error);
}

static bool compress_piece(pass *pass, size_t size_bytes, bool last) {
    compressor *compressor = pass->compressor;
    ZSTD_inBuffer in = {compressor->in, size_bytes, 0};
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {compressor->out, sizeof compressor->out, 0};
        unflushed =
            ZSTD_compressStream2(compressor->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(unflushed))
            return FAIL(pass->error, ASSETD_NO_MEMORY, "cannot compress \"%s\": %s",
                        pass->file->path, ZSTD_getErrorName(unflushed));
        if (!emit(pass, compressor->out, out.pos))
            return false;
    } while (last ? unflushed > 0 : in.pos < in.size);
    return true;
}

/* Pieces are always full, so that how a source happens to be stored cannot show in the pack. */
static reader_result read_piece(pass *pass, size_t *size_bytes) {
    reader_result result = READER_MORE;
    for (*size_bytes = 0; result == READER_MORE;) {
        if (*size_bytes == PIECE_BYTES && pass->read_bytes < pass->file->size_bytes)
            break;
        size_t made_bytes;
        result = reader_slice(pass->compressor->reader, pass->compressor->in + *size_bytes,
                              PIECE_BYTES - *size_bytes, true, &made_bytes, pass->error);
        *size_bytes += made_bytes;
        pass->read_bytes += made_bytes;
    }
    return result;
}

static bool run(pass *pass, const entry *entry, bool compressed) {
    compressor *compressor = pass->compressor;
    packed_file *file = pass->file;
    file->compressed = compressed;
    file->stored_bytes = pass->read_bytes = file->crc = 0;
    reader_start(compressor->reader, entry);
    reader_result result = READER_MORE;
    while (result == READER_MORE) {
        size_t size_bytes;
        result = read_piece(pass, &size_bytes);
        if (result == READER_FAILED)
            break;
        file->crc = crc32_gzip_refl(file->crc, compressor->in, size_bytes);
        if (compressed ? !compress_piece(pass, size_bytes, result == READER_DONE)
                       : !emit(pass, compressor->in, size_bytes))
            result = READER_FAILED;
    }
    reader_stop(compressor->reader);
    return result == READER_DONE;
}

bool compress(compressor *compressor, const entry *entry, const compress_sink *sink,
              packed_file *file, error *error) {
    /* bsdtar 3.6 rejects an entry whose frame ends just as its 128 KiB buffer fills. */
    static const uint8_t empty_frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 0x00, 0x01, 0x00, 0x00};
    pass pass = {.compressor = compressor, .sink = sink, .file = file, .error = error};
    ZSTD_CCtx_reset(compressor->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(compressor->zstd, entry->size_bytes);
    if (!run(&pass, entry, true) || (entry->size_bytes % ZSTD_BLOCKSIZE_MAX == 0 &&
                                     !emit(&pass, empty_frame, sizeof empty_frame)))
        return false;
    if (file->stored_bytes < entry->size_bytes - entry->size_bytes / LEAST_SAVING)
        return true;
    return sink->rewind(sink->user, error) && run(&pass, entry, false);
}
