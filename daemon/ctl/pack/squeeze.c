#include "ctl/pack/squeeze.h"

#include "content/reader.h"

#include <isa-l/crc.h>
#include <stdlib.h>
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

struct squeezer {
    ZSTD_CCtx *zstd;
    reader *reader;
    uint8_t in[PIECE_BYTES], out[PIECE_BYTES];
};

squeezer *squeezer_create(int level, int threads) {
    squeezer *squeezer = malloc(sizeof *squeezer);
    if (!squeezer)
        return NULL;
    squeezer->zstd = ZSTD_createCCtx();
    squeezer->reader = reader_create();
    if (!squeezer->zstd || !squeezer->reader) {
        squeezer_destroy(squeezer);
        return NULL;
    }
    ZSTD_CCtx_setParameter(squeezer->zstd, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(squeezer->zstd, ZSTD_c_windowLog, WINDOW_LOG);
    if (level <= LAST_QUICK_LEVEL)
        ZSTD_CCtx_setParameter(squeezer->zstd, ZSTD_c_minMatch, QUICK_MATCH_BYTES);
    /* A libzstd built without threads refuses these two, and works alone. */
    ZSTD_CCtx_setParameter(squeezer->zstd, ZSTD_c_nbWorkers, threads);
    ZSTD_CCtx_setParameter(squeezer->zstd, ZSTD_c_jobSize, JOB_BYTES);
    return squeezer;
}

void squeezer_destroy(squeezer *squeezer) {
    if (!squeezer)
        return;
    ZSTD_freeCCtx(squeezer->zstd);
    reader_destroy(squeezer->reader);
    free(squeezer);
}

/* One reading of an entry from its start. */
typedef struct pass {
    squeezer *squeezer;
    const squeeze_sink *sink;
    packed_file *file;
    uint64_t read_bytes;
    error *error;
} pass;

static bool emit(pass *pass, const void *bytes, size_t size_bytes) {
    pass->file->stored_bytes += size_bytes;
    return pass->sink->write(pass->sink->user, bytes, size_bytes, pass->read_bytes, pass->error);
}

static bool compress(pass *pass, size_t size_bytes, bool last) {
    squeezer *squeezer = pass->squeezer;
    ZSTD_inBuffer in = {squeezer->in, size_bytes, 0};
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {squeezer->out, sizeof squeezer->out, 0};
        unflushed =
            ZSTD_compressStream2(squeezer->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(unflushed))
            return FAIL(pass->error, ASSETD_NO_MEMORY, "cannot compress \"%s\": %s",
                        pass->file->path, ZSTD_getErrorName(unflushed));
        if (!emit(pass, squeezer->out, out.pos))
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
        result = reader_slice(pass->squeezer->reader, pass->squeezer->in + *size_bytes,
                              PIECE_BYTES - *size_bytes, true, &made_bytes, pass->error);
        *size_bytes += made_bytes;
        pass->read_bytes += made_bytes;
    }
    return result;
}

static bool run(pass *pass, const entry *entry, bool compressed) {
    squeezer *squeezer = pass->squeezer;
    packed_file *file = pass->file;
    file->compressed = compressed;
    file->stored_bytes = pass->read_bytes = file->crc = 0;
    reader_start(squeezer->reader, entry);
    reader_result result = READER_MORE;
    while (result == READER_MORE) {
        size_t size_bytes;
        result = read_piece(pass, &size_bytes);
        if (result == READER_FAILED)
            break;
        file->crc = crc32_gzip_refl(file->crc, squeezer->in, size_bytes);
        if (compressed ? !compress(pass, size_bytes, result == READER_DONE)
                       : !emit(pass, squeezer->in, size_bytes))
            result = READER_FAILED;
    }
    reader_stop(squeezer->reader);
    return result == READER_DONE;
}

bool squeeze(squeezer *squeezer, const entry *entry, const squeeze_sink *sink, packed_file *file,
             error *error) {
    /* bsdtar 3.6 rejects an entry whose frame ends just as its 128 KiB buffer fills. */
    static const uint8_t empty_frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 0x00, 0x01, 0x00, 0x00};
    pass pass = {.squeezer = squeezer, .sink = sink, .file = file, .error = error};
    ZSTD_CCtx_reset(squeezer->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(squeezer->zstd, entry->size_bytes);
    if (!run(&pass, entry, true) || (entry->size_bytes % ZSTD_BLOCKSIZE_MAX == 0 &&
                                     !emit(&pass, empty_frame, sizeof empty_frame)))
        return false;
    if (file->stored_bytes < entry->size_bytes - entry->size_bytes / LEAST_SAVING)
        return true;
    return sink->rewind(sink->user, error) && run(&pass, entry, false);
}
