/* Stored bytes are read straight into the output. Compressed ones pass through one small buffer,
 * which stays in the processor's cache. A loose file is open only during a slice, so any number of
 * readers can wait without holding descriptors. */
#include "files/reader.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "files/decompressor.h"
#include "files/disk.h"
#include "files/doubts.h"
#include "files/loose.h"
#include "files/zip_format.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INPUT_BYTES = 272 << 10, /* a whole slice that did not compress, with its header */
    LEAST_READ_BYTES = 4096,
    EXTRA_GUESS_BYTES = 96,     /* a local header's extra fields */
    COPIED_STORED_BYTES = 8192, /* up to here, a copy costs less than a second read */
    FRAME_COST_BYTES = 1024     /* what each turn counts for, so that empty frames are not free */
};

#define NO_LONGER_KEPT                                                                             \
    "has changed since the content version that this client keeps; connect again for the new "     \
    "version"

struct reader {
    const entry *entry;
    bool past_header, may_stop_early;
    uint64_t position;     /* of the next read in the file */
    uint64_t unread_bytes; /* of the stored ones */
    uint64_t made_bytes;
    uint32_t crc;
    decompressor decompressor;
    byte_run input; /* read, and not yet used */
    uint8_t *buffer;
    size_t buffer_bytes;
};

/* One call of reader_slice. Its steps give READER_MORE to go on. */
typedef struct slice {
    reader *reader;
    int file;
    bool may_block;
    byte_run out;
    error *error;
} slice;

void reader_park(reader *reader) {
    reader->position -= reader->input.size_bytes;
    reader->unread_bytes += reader->input.size_bytes;
    free(reader->buffer);
    reader->input = (byte_run){reader->buffer = NULL, reader->buffer_bytes = 0};
}

bool reader_unpark(reader *reader) {
    if (!array_reserve(&reader->buffer, &reader->buffer_bytes, INPUT_BYTES, 1))
        return false;
    reader->input.at = reader->buffer;
    return true;
}

reader *reader_create(void) {
    reader *reader = calloc(1, sizeof *reader);
    if (reader && reader_unpark(reader))
        return reader;
    free(reader);
    return NULL;
}

void reader_destroy(reader *reader) {
    if (!reader)
        return;
    decompressor_free(&reader->decompressor);
    free(reader->buffer);
    free(reader);
}

size_t reader_heap_bytes(const reader *reader) {
    return sizeof *reader + reader->buffer_bytes + decompressor_heap_bytes(&reader->decompressor);
}

/* Only then is there a header before it, and a CRC for it. */
static bool is_whole_in_zip(const entry *entry) {
    return entry->origin->kind == ORIGIN_ZIP && !entry->is_part;
}

void reader_start(reader *reader, const entry *entry) {
    *reader = (struct reader){.entry = entry,
                              .past_header = !is_whole_in_zip(entry),
                              .position = entry->offset,
                              .unread_bytes = entry->stored_bytes,
                              .decompressor = reader->decompressor,
                              .input = {reader->buffer, 0},
                              .buffer = reader->buffer,
                              .buffer_bytes = reader->buffer_bytes};
    decompressor_start(&reader->decompressor, entry->codec, !entry->is_part);
}

void reader_may_stop_early(reader *reader) {
    reader->may_stop_early = true;
}

void reader_stop(reader *reader) {
    reader->entry = NULL;
    decompressor_trim(&reader->decompressor);
}

static reader_result fail(const slice *slice, assetd_status status, const char *cause) {
    error_set(slice->error, status, "%s", cause);
    return READER_FAILED;
}

/* Reads at least one byte at the reader's position, without moving it. */
static reader_result read_some(slice *slice, void *out, size_t size_bytes, size_t *got_bytes) {
    origin *origin = slice->reader->entry->origin;
    uint64_t at = slice->reader->position;
    ssize_t got = disk_read(origin, slice->file, out, size_bytes, at, slice->may_block);
    if (got < 0 && errno == EAGAIN && !slice->may_block)
        return READER_BLOCKED;
    if (got < 0) {
        error_set(slice->error, ASSETD_IO, "cannot be read: %s", strerror(errno));
        return READER_FAILED;
    }
    *got_bytes = (size_t)got;
    return got ? READER_MORE : fail(slice, ASSETD_DAMAGED, "is damaged: its bytes end too soon");
}

static void advance(reader *reader, size_t size_bytes) {
    reader->position += size_bytes;
    reader->unread_bytes -= size_bytes;
}

/* About what fills the room, going by the rest of the entry's ratio. */
static size_t input_wanted(const slice *slice) {
    const reader *reader = slice->reader;
    uint64_t left_bytes = reader->entry->size_bytes - reader->made_bytes;
    size_t room_bytes = MIN(slice->out.size_bytes, INPUT_BYTES);
    uint64_t wanted = room_bytes + room_bytes / 32 + LEAST_READ_BYTES;
    if (reader->entry->codec == CODEC_STORED)
        wanted = reader->unread_bytes <= COPIED_STORED_BYTES ? COPIED_STORED_BYTES : 0;
    else if (left_bytes > slice->out.size_bytes && reader->unread_bytes < left_bytes)
        wanted = (uint64_t)((double)wanted * (double)reader->unread_bytes / (double)left_bytes) +
                 LEAST_READ_BYTES;
    return (size_t)MIN(MIN(wanted, reader->unread_bytes), INPUT_BYTES);
}

static size_t header_guess_bytes(const entry *entry) {
    return ZIP_LOCAL_BYTES + strlen(entry->path) + EXTRA_GUESS_BYTES;
}

/* Given all of its input at once, a decompressor writes straight to the output, and not through a
 * window of its own. So an entry that fits the room is read whole, if there is memory for that. */
static size_t first_read_bytes(slice *slice) {
    reader *reader = slice->reader;
    const entry *entry = reader->entry;
    uint64_t whole_bytes = header_guess_bytes(entry) + entry->stored_bytes;
    if (entry->codec != CODEC_STORED && entry->size_bytes == slice->out.size_bytes &&
        entry->stored_bytes <= entry->size_bytes &&
        array_reserve(&reader->buffer, &reader->buffer_bytes, (size_t)whole_bytes, 1))
        return (size_t)whole_bytes;
    return MIN(header_guess_bytes(entry) + input_wanted(slice), INPUT_BYTES);
}

/* One read takes the local header and the data behind it. */
static reader_result read_header(slice *slice) {
    reader *reader = slice->reader;
    size_t wanted = first_read_bytes(slice);
    size_t got_bytes;
    reader_result result = read_some(slice, reader->buffer, wanted, &got_bytes);
    if (result == READER_MORE && got_bytes < ZIP_LOCAL_BYTES && !slice->may_block) {
        /* The header straddles the end of what is cached, which is too rare to wait apart for. */
        slice->may_block = true;
        result = read_some(slice, reader->buffer, wanted, &got_bytes);
    }
    if (result != READER_MORE)
        return result;
    const uint8_t *header = reader->buffer;
    if (got_bytes < ZIP_LOCAL_BYTES || zip_32(header) != ZIP_LOCAL_MARK)
        return fail(slice, ASSETD_DAMAGED, "is damaged: its header is missing");
    size_t header_bytes = zip_local_header_bytes(header);
    reader->past_header = true;
    reader->position += header_bytes;
    if (got_bytes > header_bytes) {
        reader->input = (byte_run){reader->buffer + header_bytes,
                                   (size_t)MIN(got_bytes - header_bytes, reader->unread_bytes)};
        advance(reader, reader->input.size_bytes);
    }
    return READER_MORE;
}

static void count_made(slice *slice, size_t size_bytes) {
    reader *reader = slice->reader;
    if (is_whole_in_zip(reader->entry))
        reader->crc = crc32_gzip_refl(reader->crc, slice->out.at, size_bytes);
    reader->made_bytes += size_bytes;
    byte_run_skip(&slice->out, size_bytes);
}

static reader_result copy_stored(slice *slice) {
    reader *reader = slice->reader;
    while (slice->out.size_bytes > 0) {
        size_t got_bytes = MIN(reader->input.size_bytes, slice->out.size_bytes);
        if (got_bytes > 0) {
            memcpy(slice->out.at, reader->input.at, got_bytes);
            byte_run_skip(&reader->input, got_bytes);
        } else {
            reader_result result =
                read_some(slice, slice->out.at, slice->out.size_bytes, &got_bytes);
            if (result != READER_MORE)
                return result;
            advance(reader, got_bytes);
        }
        count_made(slice, got_bytes);
    }
    return reader->made_bytes == reader->entry->size_bytes ? READER_DONE : READER_MORE;
}

static reader_result refill(slice *slice) {
    reader *reader = slice->reader;
    if (reader->input.size_bytes > 0 || reader->unread_bytes == 0)
        return READER_MORE;
    size_t got_bytes;
    reader_result result = read_some(slice, reader->buffer, input_wanted(slice), &got_bytes);
    if (result == READER_MORE) {
        reader->input = (byte_run){reader->buffer, got_bytes};
        advance(reader, got_bytes);
    }
    return result;
}

/* Once the declared size is made, the decompressor gets one spare byte, which it must leave alone.
 */
static reader_result decode_once(slice *slice, size_t *used_bytes) {
    reader *reader = slice->reader;
    uint64_t left_bytes = reader->entry->size_bytes - reader->made_bytes;
    uint8_t spare;
    byte_run out = left_bytes ? slice->out : (byte_run){&spare, 1};
    size_t room_bytes = out.size_bytes;
    size_t input_bytes = reader->input.size_bytes;
    bool whole = reader->unread_bytes == 0 && left_bytes <= MIN(room_bytes, INT32_MAX);
    if (!decompressor_run(&reader->decompressor, &reader->input, &out, whole, slice->error))
        return READER_FAILED;
    size_t made_bytes = room_bytes - out.size_bytes;
    *used_bytes = input_bytes - reader->input.size_bytes;
    if (made_bytes > left_bytes)
        return fail(slice, ASSETD_DAMAGED, "is damaged: it makes more than the size it declares");
    count_made(slice, made_bytes);
    bool drained = reader->unread_bytes == 0 && reader->input.size_bytes == 0;
    bool ended = reader->decompressor.at_end && (drained || reader->entry->codec == CODEC_DEFLATE);
    if (ended && made_bytes == left_bytes)
        return READER_DONE;
    if (ended || (made_bytes == 0 && *used_bytes == 0))
        return fail(slice, ASSETD_DAMAGED, "is damaged: its data ends too soon");
    return READER_MORE;
}

static reader_result decode(slice *slice) {
    reader *reader = slice->reader;
    uint64_t allowed_bytes = (uint64_t)slice->out.size_bytes + LEAST_READ_BYTES;
    reader_result result = READER_MORE;
    for (uint64_t spent_bytes = 0; result == READER_MORE && spent_bytes < allowed_bytes;) {
        if (slice->out.size_bytes == 0 && reader->made_bytes < reader->entry->size_bytes)
            break;
        size_t used_bytes = 0;
        result = refill(slice);
        if (result == READER_MORE)
            result = decode_once(slice, &used_bytes);
        spent_bytes += MAX(used_bytes, FRAME_COST_BYTES);
    }
    return result;
}

static reader_result fail_flawed(const slice *slice) {
    const entry *entry = slice->reader->entry;
    if (entry->flaw == FLAW_ENCRYPTED)
        return fail(slice, ASSETD_UNSUPPORTED, "is encrypted; zip it again without a password");
    if (entry->flaw == FLAW_GONE)
        return fail(slice, ASSETD_IO, NO_LONGER_KEPT);
    if (entry->flaw == FLAW_LINK)
        return fail(slice, ASSETD_UNSUPPORTED,
                    "is a symbolic link that leads to nothing in its zip; zip the file itself");
    if (entry->flaw == FLAW_PLACE)
        return fail(slice, ASSETD_DAMAGED, "is damaged: its bytes lie outside the archive");
    if (entry->flaw == FLAW_EXPANSION)
        return fail(slice, ASSETD_DAMAGED,
                    "is damaged: its stored bytes cannot expand to the size that it declares");
    const char *known = entry->method == 9    ? " (Deflate64)"
                        : entry->method == 12 ? " (bzip2)"
                        : entry->method == 14 ? " (LZMA)"
                                              : "";
    error_set(slice->error, ASSETD_UNSUPPORTED,
              "uses the unsupported compression method %u%s; zip it again with deflate or zstd",
              entry->method, known);
    return READER_FAILED;
}

/* Renaming another file over a pack changes its ctime, and does no harm. */
static bool was_overwritten(const origin *origin) {
    struct stat now;
    return fstat(origin->descriptor, &now) == 0 &&
           (now.st_size != origin->opened.st_size ||
            memcmp(&now.st_mtim, &origin->opened.st_mtim, sizeof now.st_mtim) != 0);
}

static reader_result slice_zip(slice *slice) {
    const reader *reader = slice->reader;
    const entry *entry = reader->entry;
    if (entry->flaw)
        return fail_flawed(slice);
    slice->file = entry->origin->descriptor;
    reader_result result = reader->past_header ? READER_MORE : read_header(slice);
    if (result == READER_MORE)
        result = entry->codec == CODEC_STORED ? copy_stored(slice) : decode(slice);
    if (result == READER_DONE && !entry->is_part && reader->crc != entry->crc) {
        error_set(slice->error, ASSETD_DAMAGED, "is damaged: its CRC is %08x, and should be %08x",
                  reader->crc, entry->crc);
        result = READER_FAILED;
    }
    /* No CRC covers a part. */
    bool needs_proof = (entry->is_part || reader->may_stop_early) && result != READER_BLOCKED;
    if ((result == READER_FAILED || needs_proof) && was_overwritten(entry->origin))
        return fail(slice, ASSETD_IO,
                    "cannot be read: the archive was overwritten after it was mounted; replace a "
                    "pack by renaming the new one over it");
    return result;
}

/* File times move in steps of a few milliseconds, and a second write within one step would leave
 * the version as it is. So a file is read only once the step of its last change is over. */
static bool outwait_clock_step(const slice *slice) {
    struct stat status;
    if (fstat(slice->file, &status) != 0)
        return true;
    uint64_t changed_ns =
        (uint64_t)status.st_ctim.tv_sec * NS_PER_S + (uint64_t)status.st_ctim.tv_nsec;
    for (; changed_ns == stopwatch_read(CLOCK_REALTIME_COARSE); usleep(500))
        if (!slice->may_block)
            return false;
    return true;
}

static reader_result slice_loose(slice *slice) {
    const entry *entry = slice->reader->entry;
    const char *name = entry->path + entry->origin->prefix_bytes;
    slice->file = slice->may_block ? loose_open_waiting(entry->origin, name)
                                   : loose_open(entry->origin, name, O_RDONLY);
    if (slice->file < 0 && errno == EWOULDBLOCK && !slice->may_block)
        return READER_BLOCKED;
    if (slice->file < 0) {
        error_set(slice->error, ASSETD_IO, "cannot be opened: %s",
                  errno == EXDEV ? "a symbolic link leads out of the mount" : strerror(errno));
        return READER_FAILED;
    }
    reader_result result = slice->reader->made_bytes > 0 || outwait_clock_step(slice)
                               ? copy_stored(slice)
                               : READER_BLOCKED;
    /* A write moves the file's times before its bytes, so one look after the read is enough. */
    struct stat status;
    if (fstat(slice->file, &status) != 0 ||
        (entry->is_kept ? file_identity(version_of_file(&status)) != entry->version
                        : version_of_file(&status) != entry->file_version)) {
        doubts_send(entry->origin, entry->path);
        result = fail(slice, ASSETD_IO,
                      entry->is_kept ? NO_LONGER_KEPT
                                     : "changed while it was being loaded; ask for it again");
    }
    close(slice->file);
    return result;
}

static reader_result slice_memory(slice *slice) {
    reader *reader = slice->reader;
    if (reader->entry->codec != CODEC_STORED) {
        if (reader->unread_bytes > 0)
            reader->input = (byte_run){reader->entry->origin->bytes, (size_t)reader->unread_bytes};
        reader->unread_bytes = 0;
        return decode(slice);
    }
    if (slice->out.size_bytes > 0)
        reader->input = (byte_run){(uint8_t *)reader->entry->origin->bytes + reader->entry->offset +
                                       reader->made_bytes,
                                   slice->out.size_bytes};
    return copy_stored(slice);
}

void entry_place_error(const entry *entry, error *error) {
    error_set(error, error->status, "%s: \"%.900s\": %s", entry->origin->name,
              entry->path + entry->origin->prefix_bytes, error->text);
}

reader_result reader_slice(reader *reader, void *out, size_t room_bytes, bool may_block,
                           size_t *made_bytes, error *error) {
    const entry *entry = reader->entry;
    const origin *origin = entry->origin;
    uint64_t before_bytes = reader->made_bytes;
    slice slice = {.reader = reader,
                   .may_block = may_block,
                   .out = {out, (size_t)MIN(room_bytes, entry->size_bytes - before_bytes)},
                   .error = error};
    reader_result result = origin->kind == ORIGIN_ZIP         ? slice_zip(&slice)
                           : origin->kind == ORIGIN_DIRECTORY ? slice_loose(&slice)
                                                              : slice_memory(&slice);
    *made_bytes = (size_t)(reader->made_bytes - before_bytes);
    if (result == READER_FAILED)
        entry_place_error(entry, error);
    return result;
}

bool entry_read(const entry *entry, void *out, size_t size_bytes, error *error) {
    reader *reader = reader_create();
    if (!reader)
        return fail_no_memory(error);
    reader_start(reader, entry);
    bool is_whole = size_bytes == entry->size_bytes;
    reader_result result = READER_MORE;
    for (size_t at = 0, made_bytes; result == READER_MORE && (is_whole || at < size_bytes);
         at += made_bytes)
        result = reader_slice(reader, (char *)out + at, size_bytes - at, true, &made_bytes, error);
    reader_destroy(reader);
    return result != READER_FAILED;
}

static bool is_on_disk(const entry *entry) {
    return entry->origin->kind != ORIGIN_MEMORY && !entry->flaw;
}

void reader_fetch(reader *reader) {
    const entry *entry = reader->entry;
    if (is_on_disk(entry))
        disk_fetch(entry, reader->position,
                   reader->unread_bytes + (reader->past_header ? 0 : header_guess_bytes(entry)));
}

void entry_fetch(const entry *entry) {
    if (is_on_disk(entry))
        disk_fetch(entry, entry->offset, entry->stored_bytes + header_guess_bytes(entry));
}
