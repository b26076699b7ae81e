#include "ctl/pack/compress.h"

#include "base/array.h"
#include "files/piece_checks.h"
#include "files/reader.h"
#include "formats/texture/container.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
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
    /* A texture is cut after its header and around its large mips, so that a range of small mips
     * decodes little else. A frame that would hold less than a header is not worth a cut. */
    LEAST_CUT_TEXTURE_BYTES = 64 << 10,
    LARGE_MIP_BYTES = 16 << 10,
    MOST_FRAMES = 3 * PIECE_BYTES / LARGE_MIP_BYTES, /* of a piece */
    OUT_BYTES = ZSTD_COMPRESSBOUND(PIECE_BYTES) + MOST_FRAMES * ZSTD_COMPRESSBOUND(0),
    MOST_PIECES = 16,
    LEAST_SAVING = 32 /* one part in so many; below that, stored is better, as it loads faster */
};

/* What one thread compresses at a time. */
typedef struct piece {
    pool_job job;
    ZSTD_CCtx *zstd;
    size_t size_bytes, frame_count;
    struct {
        size_t size_bytes, stored_bytes; /* the second may be an error */
    } frames[MOST_FRAMES];
    uint8_t in[PIECE_BYTES], out[OUT_BYTES];
} piece;

struct compressor {
    reader *reader;
    thread_pool *pool;
    bool favours_speed;
    size_t piece_count;
    piece pieces[];
};

static ZSTD_CCtx *create_zstd(int level) {
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd)
        return NULL;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG);
    if (level <= LAST_QUICK_LEVEL)
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, QUICK_MATCH_BYTES);
    return zstd;
}

static void start_zstd(ZSTD_CCtx *zstd, bool checksums) {
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, checksums);
}

compressor *compressor_create(int level, thread_pool *pool) {
    size_t count = pool ? MIN(pool->thread_count, MOST_PIECES) : 1;
    compressor *compressor = calloc(1, sizeof *compressor + count * sizeof(piece));
    if (!compressor)
        return NULL;
    compressor->pool = pool;
    compressor->piece_count = count;
    bool made = (compressor->reader = reader_create()) != NULL;
    for (size_t i = 0; made && i < count; i++)
        made = (compressor->pieces[i].zstd = create_zstd(level)) != NULL;
    if (made)
        return compressor;
    compressor_destroy(compressor);
    return NULL;
}

void compressor_destroy(compressor *compressor) {
    if (!compressor)
        return;
    for (size_t i = 0; i < compressor->piece_count; i++)
        ZSTD_freeCCtx(compressor->pieces[i].zstd);
    reader_destroy(compressor->reader);
    free(compressor);
}

void compressor_favour_speed(compressor *compressor, bool on) {
    compressor->favours_speed = on;
    ZSTD_CCtx_setParameter(compressor->pieces[0].zstd, ZSTD_c_literalCompressionMode,
                           on ? ZSTD_ps_disable : ZSTD_ps_auto);
}

/* One reading of an entry from its start. */
typedef struct pass {
    compressor *compressor;
    compress_sink *sink;
    void *user;
    packed_file *file;
    uint64_t read_bytes;
    container texture; /* if the file is cut at its mips */
    buffer seek_table, piece_checks;
    error *error;
} pass;

static bool emit(pass *pass, const void *bytes, size_t size_bytes) {
    uint64_t offset = pass->file->checks_bytes + pass->file->stored_bytes;
    pass->file->stored_bytes += size_bytes;
    return pass->sink(pass->user, offset, bytes, size_bytes, pass->read_bytes, pass->error);
}

static bool check_zstd(pass *pass, size_t result) {
    return !ZSTD_isError(result) ||
           FAIL(pass->error, ASSETD_NO_MEMORY, "cannot compress \"%s\": %s", pass->file->path,
                ZSTD_getErrorName(result));
}

/* The three ways to write the pieces that were read. */
typedef bool piece_writer(pass *pass, size_t count, bool last);

static bool write_stored(pass *pass, size_t count, bool last) {
    (void)count;
    (void)last;
    return emit(pass, pass->compressor->pieces[0].in, pass->compressor->pieces[0].size_bytes);
}

static bool write_one_frame(pass *pass, size_t count, bool last) {
    (void)count;
    piece *piece = pass->compressor->pieces;
    ZSTD_inBuffer in = {piece->in, piece->size_bytes, 0};
    size_t unflushed;
    do {
        ZSTD_outBuffer out = {piece->out, sizeof piece->out, 0};
        unflushed =
            ZSTD_compressStream2(piece->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (!check_zstd(pass, unflushed) || !emit(pass, piece->out, out.pos))
            return false;
    } while (last ? unflushed > 0 : in.pos < in.size);
    return true;
}

/* The first start or end of a large mip that is at least a header past `at`. */
static uint64_t next_cut(const container *texture, uint64_t at) {
    uint64_t least = at + CONTAINER_HEAD_BYTES, cut = at == 0 ? least : UINT64_MAX;
    for (uint32_t i = 0; i < 2U * texture->shape.texture.mip_count; i++) {
        const container_mip *mip = &texture->mips[i / 2];
        uint64_t edge = mip->offset + i % 2 * mip->stored_bytes;
        if (edge < least && texture->run_count > 1)
            edge += roundup(least - edge, texture->stride_bytes);
        if (edge >= least && mip->stored_bytes >= LARGE_MIP_BYTES)
            cut = MIN(cut, edge);
    }
    return cut;
}

/* The piece is the last that was read. */
static void cut_piece(const pass *pass, piece *piece) {
    piece->frame_count = 0;
    for (uint64_t at = pass->read_bytes - piece->size_bytes; at < pass->read_bytes;) {
        uint64_t end = MIN(at + SEEK_FRAME_BYTES, pass->read_bytes);
        if (pass->file->is_cut_at_mips)
            end = MIN(end, next_cut(&pass->texture, at));
        piece->frames[piece->frame_count++].size_bytes = (size_t)(end - at);
        at = end;
    }
}

static void compress_frames(pool_job *job, size_t thread) {
    (void)thread;
    piece *piece = CONTAINER_OF(job, struct piece, job);
    start_zstd(piece->zstd, true);
    for (size_t i = 0, in = 0, out = 0; i < piece->frame_count; i++) {
        size_t result = ZSTD_compress2(piece->zstd, piece->out + out, OUT_BYTES - out,
                                       piece->in + in, piece->frames[i].size_bytes);
        piece->frames[i].stored_bytes = result;
        if (ZSTD_isError(result))
            break;
        in += piece->frames[i].size_bytes;
        out += result;
    }
}

/* The caller takes the first piece. */
static void compress_in_parallel(compressor *compressor, size_t count) {
    for (size_t i = 1; i < count; i++)
        thread_pool_add(compressor->pool, &compressor->pieces[i].job, compress_frames);
    compress_frames(&compressor->pieces[0].job, 0);
    for (size_t i = 1; i < count; i++)
        thread_pool_wait(compressor->pool, &compressor->pieces[i].job);
}

/* bsdtar 3.6 takes the end of a frame for the end of the entry if a block of its input ends there
 * too. So each frame ends at an odd offset. The writer starts the entry at an even one, and a frame
 * grows by a byte when it names dictionary 0, which means none. */
static bool emit_frame(pass *pass, const uint8_t *frame, size_t size_bytes) {
    enum { FLAGS_AT = 4, FLAG_SHORT_DICTIONARY = 0x01, FLAG_NO_WINDOW_BYTE = 0x20 };
    if ((pass->file->stored_bytes + size_bytes) % 2 == 1)
        return emit(pass, frame, size_bytes);
    uint8_t head[FLAGS_AT + 3] = {0};
    size_t head_bytes = FLAGS_AT + (frame[FLAGS_AT] & FLAG_NO_WINDOW_BYTE ? 1 : 2);
    memcpy(head, frame, head_bytes);
    head[FLAGS_AT] |= FLAG_SHORT_DICTIONARY;
    return emit(pass, head, head_bytes + 1) &&
           emit(pass, frame + head_bytes, size_bytes - head_bytes);
}

static bool write_frames(pass *pass, size_t count, bool last) {
    piece *pieces = pass->compressor->pieces;
    buffer *table = &pass->seek_table;
    compress_in_parallel(pass->compressor, count);
    for (const piece *piece = pieces; piece < pieces + count; piece++) {
        for (size_t i = 0, out = 0; i < piece->frame_count;
             out += piece->frames[i++].stored_bytes) {
            uint64_t before_bytes = pass->file->stored_bytes;
            if (!check_zstd(pass, piece->frames[i].stored_bytes) ||
                !emit_frame(pass, piece->out + out, piece->frames[i].stored_bytes))
                return false;
            seek_table_add(table, (uint32_t)(pass->file->stored_bytes - before_bytes),
                           (uint32_t)piece->frames[i].size_bytes);
        }
        for (size_t at = 0; at < piece->size_bytes; at += CHECKED_PIECE_BYTES) {
            uint32_t crc = crc32_gzip_refl(0, piece->in + at,
                                           MIN(piece->size_bytes - at, CHECKED_PIECE_BYTES));
            buffer_add(&pass->piece_checks, &crc, sizeof crc);
        }
    }
    if (last)
        seek_table_finish(table);
    if (table->failed || pass->piece_checks.failed)
        return fail_no_memory(pass->error);
    return !last || emit(pass, table->data, table->size_bytes);
}

/* Pieces are always full, so that how a source happens to be stored cannot show in the pack. */
static reader_result read_piece(pass *pass, piece *piece) {
    reader_result result = READER_MORE;
    for (piece->size_bytes = 0; result == READER_MORE;) {
        if (piece->size_bytes == PIECE_BYTES && pass->read_bytes < pass->file->size_bytes)
            break;
        size_t made_bytes;
        result = reader_slice(pass->compressor->reader, piece->in + piece->size_bytes,
                              PIECE_BYTES - piece->size_bytes, true, &made_bytes, pass->error);
        piece->size_bytes += made_bytes;
        pass->read_bytes += made_bytes;
    }
    pass->file->crc = crc32_gzip_refl(pass->file->crc, piece->in, piece->size_bytes);
    cut_piece(pass, piece);
    return result;
}

static bool run(pass *pass, const entry *entry, piece_writer *write) {
    compressor *compressor = pass->compressor;
    size_t most_pieces = write == write_frames ? compressor->piece_count : 1;
    pass->file->compressed = write != write_stored;
    pass->file->stored_bytes = pass->read_bytes = pass->file->crc = 0;
    reader_start(compressor->reader, entry);
    reader_result result = READER_MORE;
    while (result == READER_MORE) {
        size_t count = 0;
        while (result == READER_MORE && count < most_pieces)
            result = read_piece(pass, &compressor->pieces[count++]);
        if (result != READER_FAILED && !write(pass, count, result == READER_DONE))
            result = READER_FAILED;
    }
    reader_stop(compressor->reader);
    buffer_free(&pass->seek_table);
    return result == READER_DONE;
}

static bool saves_enough(const packed_file *file) {
    return file->stored_bytes < file->size_bytes - file->size_bytes / LEAST_SAVING;
}

/* A file that cannot be read fails in its pass, and a damaged texture is packed as it is. */
static bool has_mips(const entry *entry, container *texture) {
    uint8_t head[CONTAINER_HEAD_BYTES];
    error ignored;
    return entry->size_bytes >= LEAST_CUT_TEXTURE_BYTES &&
           entry_read(entry, head, sizeof head, &ignored) &&
           container_parse(head, entry->size_bytes, false, texture, &ignored) &&
           texture->shape.texture.mip_count > 1;
}

/* An entry that can have no checks in its header stays in frames, whatever they save. */
static bool write_seekable(pass *pass, const entry *entry) {
    size_t checks_bytes = piece_checks_bytes(entry->size_bytes);
    uint16_t head[] = {PIECE_CHECKS_ID, (uint16_t)(checks_bytes - PIECE_CHECKS_HEAD_BYTES)};
    buffer_add(&pass->piece_checks, head, sizeof head);
    bool done = run(pass, entry, write_frames);
    if (done && checks_bytes > 0 && !saves_enough(pass->file)) {
        pass->file->checks_bytes = checks_bytes;
        done = pass->sink(pass->user, 0, pass->piece_checks.data, checks_bytes, 0, pass->error) &&
               run(pass, entry, write_stored);
    }
    buffer_free(&pass->piece_checks);
    return done;
}

bool compress(compressor *compressor, const entry *entry, compress_sink *sink, void *user,
              packed_file *file, error *error) {
    /* bsdtar 3.6 rejects an entry whose frame ends just as its 128 KiB buffer fills. */
    static const uint8_t empty_frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 0x00, 0x01, 0x00, 0x00};
    pass pass = {compressor, sink, user, file, .error = error};
    file->is_cut_at_mips = !compressor->favours_speed && has_mips(entry, &pass.texture);
    if (file->is_cut_at_mips ||
        (entry->size_bytes > SEEK_UNSPLIT_BYTES && !compressor->favours_speed))
        return write_seekable(&pass, entry);
    start_zstd(compressor->pieces[0].zstd, false);
    ZSTD_CCtx_setPledgedSrcSize(compressor->pieces[0].zstd, entry->size_bytes);
    if (!run(&pass, entry, write_one_frame) || (entry->size_bytes % ZSTD_BLOCKSIZE_MAX == 0 &&
                                                !emit(&pass, empty_frame, sizeof empty_frame)))
        return false;
    return saves_enough(file) || run(&pass, entry, write_stored);
}
