/* Every read goes through a plain reader, on a part: the entry, narrowed to some of its bytes. */
#include "base/array.h"
#include "files/origin.h"
#include "files/range_state.h"
#include "files/zip_format.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <string.h>

/* The last of a zstd frame's first bytes says whether the frame has a checksum. */
enum { FRAME_START_BYTES = 5, FRAME_HAS_CHECKSUM = 4 };

/* Parts */

static void start_part(range_reader *reader, range_stage stage, const entry *part) {
    reader->stage = stage;
    reader->part = *part;
    reader->part_ended = reader->checks_pieces = false;
    reader->window_bytes = 0;
    reader_start(reader->reader, &reader->part);
}

static entry part_of(const entry *whole, uint64_t offset, uint64_t size_bytes) {
    entry part = *whole;
    part.is_part = true;
    part.codec = CODEC_STORED;
    part.offset = offset;
    part.size_bytes = part.stored_bytes = size_bytes;
    return part;
}

static void start_stored(range_reader *reader, range_stage stage, uint64_t at,
                         uint64_t size_bytes) {
    entry part = part_of(reader->entry, reader->data_at + at, size_bytes);
    start_part(reader, stage, &part);
}

static void start_stored_body(range_reader *reader) {
    start_stored(reader, AT_BODY, reader->next_bytes, reader->end_bytes - reader->next_bytes);
    reader->window_end_bytes = reader->next_bytes;
}

static void start_whole(range_reader *reader, bool checks) {
    start_part(reader, AT_BODY, reader->entry);
    reader->window_end_bytes = 0;
    reader->goes_forward = !checks;
    reader->checks = checks || reader->end_bytes == reader->entry->size_bytes;
    if (!checks)
        reader_may_stop_early(reader->reader);
}

static void start_frames(range_reader *reader) {
    seek_point first = reader->search.first, end = reader->search.end;
    entry part = part_of(reader->entry, reader->data_at + first.stored_bytes,
                         end.stored_bytes - first.stored_bytes);
    part.codec = CODEC_ZSTD;
    part.size_bytes = end.size_bytes - first.size_bytes;
    start_part(reader, AT_BODY, &part);
    reader->window_end_bytes = first.size_bytes;
    reader->checks = true;
}

static void start_pieces(range_reader *reader) {
    uint64_t first = reader->next_bytes / CHECKED_PIECE_BYTES * CHECKED_PIECE_BYTES;
    uint64_t end =
        MIN(roundup(reader->end_bytes, (uint64_t)CHECKED_PIECE_BYTES), reader->entry->size_bytes);
    start_stored(reader, AT_BODY, first, end - first);
    reader->window_end_bytes = first;
    reader->checks = reader->checks_pieces = true;
    reader->piece_crc = 0;
}

static void start_after_pass(range_reader *reader) {
    if (reader->entry->codec == CODEC_STORED)
        start_stored_body(reader);
    else
        start_whole(reader, false);
}

static bool is_short(const range_reader *reader) {
    return reader->entry->size_bytes <= SEEK_UNSPLIT_BYTES &&
           (reader->when == CHECK_BY_END || reader->when == CHECK_IF_FREE);
}

/* For an entry that has no checks for its pieces. */
static void start_pass(range_reader *reader) {
    reader->stage = AT_PASS;
    if (is_short(reader))
        start_whole(reader, true);
    else if (reader->when == CHECK_IF_FREE)
        start_after_pass(reader);
}

/* Finding the range */

void range_start(range_reader *reader) {
    const entry *entry = reader->entry;
    bool is_whole = reader->next_bytes == 0 && reader->end_bytes == entry->size_bytes;
    reader->data_at = entry->offset;
    reader->checks = reader->goes_forward = false;
    if (entry->origin->kind != ORIGIN_ZIP ||
        (reader->next_bytes == reader->end_bytes && !entry->flaw))
        start_stored_body(reader);
    else if (entry->flaw || (reader->when != CHECK_FIRST && is_whole))
        start_whole(reader, true);
    else if (entry->codec == CODEC_DEFLATE || (entry->codec == CODEC_STORED && is_short(reader)) ||
             (entry->codec == CODEC_ZSTD && entry->stored_bytes < SEEK_FOOTER_BYTES))
        start_pass(reader);
    else
        start_stored(reader, AT_HEADER, 0, ZIP_LOCAL_BYTES);
}

/* What is wrong with a header or a table shows when the whole entry is read. */
static void take_header(range_reader *reader) {
    const entry *entry = reader->entry;
    size_t checks_bytes = piece_checks_bytes(entry->size_bytes);
    reader->data_at += zip_local_header_bytes(reader->window);
    struct entry checks = part_of(entry, reader->data_at - checks_bytes, checks_bytes);
    if (zip_32(reader->window) != ZIP_LOCAL_MARK)
        start_whole(reader, true);
    else if (entry->codec == CODEC_STORED && checks_bytes > 0 &&
             zip_16(reader->window + 28) >= checks_bytes)
        start_part(reader, AT_CHECKS, &checks);
    else if (entry->codec == CODEC_STORED)
        start_pass(reader);
    else
        start_stored(reader, AT_FOOTER, entry->stored_bytes - SEEK_FOOTER_BYTES, SEEK_FOOTER_BYTES);
}

static uint8_t *piece_checks_of(const range_reader *reader) {
    return reader->window + 2 * WINDOW_BYTES;
}

/* Another program's extra fields are not these. */
static void take_checks(range_reader *reader) {
    size_t size_bytes = reader->window_bytes;
    memcpy(piece_checks_of(reader), reader->window, size_bytes);
    if (zip_16(reader->window) == PIECE_CHECKS_ID &&
        zip_16(reader->window + 2) == size_bytes - PIECE_CHECKS_HEAD_BYTES)
        start_pieces(reader);
    else
        start_pass(reader);
}

static void take_footer(range_reader *reader) {
    seek_search *search = &reader->search;
    *search = (seek_search){.from_bytes = reader->next_bytes, .to_bytes = reader->end_bytes};
    if (seek_search_begin(search, reader->window, reader->entry->stored_bytes))
        start_stored(reader, AT_ROWS, search->rows_at, search->rows_bytes);
    else
        start_pass(reader);
}

static void take_rows(range_reader *reader) {
    size_t left_bytes = reader->window_bytes % reader->search.row_bytes;
    size_t whole_bytes = reader->window_bytes - left_bytes;
    seek_search_feed(&reader->search, reader->window, whole_bytes);
    memmove(reader->window, reader->window + whole_bytes, left_bytes);
    reader->window_bytes = left_bytes;
    if (!reader->part_ended)
        return;
    if (seek_search_is_sound(&reader->search, reader->entry->size_bytes) &&
        (reader->when != CHECK_FIRST || reader->search.largest_bytes <= WINDOW_BYTES))
        start_stored(reader, AT_FRAME, reader->search.first.stored_bytes, FRAME_START_BYTES);
    else
        start_pass(reader);
}

/* Another program's frames may have no checksums. */
static void take_frame(range_reader *reader) {
    if (reader->window[FRAME_START_BYTES - 1] & FRAME_HAS_CHECKSUM)
        start_frames(reader);
    else
        start_pass(reader);
}

/* Slices */

/* One call of range_reader_slice. */
typedef struct slice {
    range_reader *reader;
    uint8_t *out;
    size_t room_bytes, work_bytes;
    bool may_block;
    error *error;
} slice;

static reader_result read_part(slice *slice, uint8_t *out, size_t room_bytes, size_t *made_bytes) {
    reader_result result = reader_slice(slice->reader->reader, out, room_bytes, slice->may_block,
                                        made_bytes, slice->error);
    /* A call that makes nothing may still have worked through as much input. */
    slice->work_bytes += result == READER_MORE ? room_bytes : *made_bytes;
    slice->reader->part_ended = result == READER_DONE;
    return result == READER_DONE ? READER_MORE : result;
}

static reader_result find_step(slice *slice) {
    range_reader *reader = slice->reader;
    size_t made_bytes;
    reader_result result = read_part(slice, reader->window + reader->window_bytes,
                                     WINDOW_BYTES - reader->window_bytes, &made_bytes);
    reader->window_bytes += made_bytes;
    if (result != READER_MORE)
        return result;
    if (reader->stage == AT_ROWS)
        take_rows(reader);
    else if (reader->part_ended && reader->stage == AT_CHECKS)
        take_checks(reader);
    else if (reader->part_ended && reader->stage == AT_FRAME)
        take_frame(reader);
    else if (reader->part_ended)
        (reader->stage == AT_HEADER ? take_header : take_footer)(reader);
    return READER_MORE;
}

static reader_result pass_step(slice *slice) {
    range_reader *reader = slice->reader;
    if (!reader->pass && !(reader->pass = entry_check_join(reader->entry))) {
        fail_no_memory(slice->error);
        return READER_FAILED;
    }
    size_t made_bytes;
    reader_result result =
        entry_check_slice(reader->pass, reader->entry, reader->window, WINDOW_BYTES,
                          slice->may_block, &made_bytes, slice->error);
    slice->work_bytes += result == READER_MORE ? WINDOW_BYTES : made_bytes;
    if (result != READER_DONE)
        return result;
    entry_check_leave(reader->pass);
    reader->pass = NULL;
    start_after_pass(reader);
    return READER_MORE;
}

/* A piece or a frame is checked at its end, so the part's latest bytes may not be checked yet. */
static size_t held_back_bytes(const range_reader *reader) {
    bool holds = reader->when == CHECK_FIRST && reader->checks && !reader->goes_forward;
    return holds && !reader->part_ended ? MIN(reader->window_bytes, WINDOW_BYTES) : 0;
}

static void count_made(slice *slice, size_t size_bytes) {
    slice->out += size_bytes;
    slice->room_bytes -= size_bytes;
    slice->reader->next_bytes += size_bytes;
}

static void empty_window(slice *slice) {
    range_reader *reader = slice->reader;
    if (reader->stage != AT_BODY ||
        reader->next_bytes + held_back_bytes(reader) >= reader->window_end_bytes)
        return;
    size_t held_bytes = (size_t)(reader->window_end_bytes - reader->next_bytes);
    size_t size_bytes = MIN(held_bytes - held_back_bytes(reader), slice->room_bytes);
    if (size_bytes > 0)
        memcpy(slice->out, reader->window + reader->window_bytes - held_bytes, size_bytes);
    count_made(slice, size_bytes);
}

/* `bytes` are the part's next ones, which start at `window_end_bytes` of the entry. */
static bool check_pieces(range_reader *reader, const uint8_t *bytes, size_t size_bytes,
                         error *error) {
    for (uint64_t at = reader->window_end_bytes, end = at + size_bytes; at < end;) {
        uint64_t piece = at / CHECKED_PIECE_BYTES;
        uint64_t piece_end = MIN((piece + 1) * CHECKED_PIECE_BYTES, reader->entry->size_bytes);
        size_t taken_bytes = (size_t)(MIN(piece_end, end) - at);
        reader->piece_crc = crc32_gzip_refl(reader->piece_crc, bytes, taken_bytes);
        bytes += taken_bytes;
        if ((at += taken_bytes) < piece_end)
            break;
        if (reader->piece_crc !=
            zip_32(piece_checks_of(reader) + PIECE_CHECKS_HEAD_BYTES + 4 * piece)) {
            error_set(error, ASSETD_DAMAGED,
                      "is damaged: the CRC of its 128 KiB from byte %" PRIu64 " is wrong",
                      piece * CHECKED_PIECE_BYTES);
            entry_place_error(reader->entry, error);
            return false;
        }
        reader->piece_crc = 0;
    }
    return true;
}

/* A reader that goes forward ends just at its range's end, since parking empties its window. */
static size_t window_room_bytes(const range_reader *reader) {
    return reader->goes_forward && !reader->checks
               ? (size_t)MIN(reader->end_bytes - reader->window_end_bytes, WINDOW_BYTES)
               : WINDOW_BYTES;
}

/* A frame is quickest when it has room for all of itself, so the window takes what the output has
 * no such room for. */
static reader_result body_step(slice *slice) {
    range_reader *reader = slice->reader;
    bool direct = reader->when != CHECK_FIRST && reader->next_bytes == reader->window_end_bytes &&
                  slice->room_bytes > 0 &&
                  (reader->part.codec == CODEC_STORED || slice->room_bytes >= WINDOW_BYTES);
    size_t made_bytes, kept_bytes = held_back_bytes(reader);
    memmove(reader->window, reader->window + reader->window_bytes - kept_bytes, kept_bytes);
    uint8_t *out = direct ? slice->out : reader->window + kept_bytes;
    reader_result result =
        read_part(slice, out, direct ? slice->room_bytes : window_room_bytes(reader), &made_bytes);
    if (reader->checks_pieces && result != READER_FAILED &&
        !check_pieces(reader, out, made_bytes, slice->error))
        return READER_FAILED;
    reader->window_bytes = direct ? 0 : kept_bytes + made_bytes;
    reader->window_end_bytes += made_bytes;
    if (direct)
        count_made(slice, made_bytes);
    return result;
}

static bool is_done(const range_reader *reader) {
    return reader->stage == AT_BODY && reader->next_bytes == reader->end_bytes &&
           (reader->part_ended || !reader->checks);
}

reader_result range_reader_slice(range_reader *reader, void *out, size_t room_bytes, bool may_block,
                                 size_t *made_bytes, size_t *work_bytes, error *error) {
    uint64_t before_bytes = reader->next_bytes;
    room_bytes = (size_t)MIN(room_bytes, reader->end_bytes - before_bytes);
    slice slice = {reader, out, room_bytes, .may_block = may_block, .error = error};
    reader_result result = READER_MORE;
    empty_window(&slice);
    while (result == READER_MORE && !is_done(reader) &&
           slice.work_bytes < MAX(room_bytes, WINDOW_BYTES) &&
           (slice.room_bytes > 0 || reader->next_bytes == reader->end_bytes)) {
        result = reader->stage == AT_BODY   ? body_step(&slice)
                 : reader->stage == AT_PASS ? pass_step(&slice)
                                            : find_step(&slice);
        if (result != READER_FAILED)
            empty_window(&slice);
    }
    if (result == READER_FAILED)
        reader->stage = STOPPED;
    *made_bytes = (size_t)(reader->next_bytes - before_bytes);
    *work_bytes = slice.work_bytes;
    return is_done(reader) ? READER_DONE : result;
}

void range_reader_fetch(range_reader *reader) {
    if (reader->pass)
        entry_check_fetch(reader->pass, reader->entry);
    else if (reader->stage != AT_PASS)
        reader_fetch(reader->reader);
}
