#include "recipes/feed.h"

#include "base/array.h"
#include "files/origin.h"

/* A header is short, and there can be many streams. */
enum { FIRST_LOOK_BYTES = 16 << 10, STREAM_WINDOW_BYTES = 64 << 10 };

void feed_aim(feed *feed, uint64_t offset) {
    uint64_t most_bytes = feed->goal == GOAL_WHOLE    ? SLOT_INPUT_BYTES
                          : feed->goal == GOAL_RANGES ? STREAM_WINDOW_BYTES
                                                      : MAX(4 * feed->size_bytes, FIRST_LOOK_BYTES);
    feed->offset = offset;
    feed->size_bytes = MIN(MIN(most_bytes, SLOT_INPUT_BYTES), feed->entry->size_bytes - offset);
    feed->filled_bytes = 0;
}

bool feed_lacks_check(const feed *feed) {
    return feed->goal == GOAL_WHOLE && feed->entry->origin->kind == ORIGIN_ZIP && !feed->is_checked;
}

uint64_t feed_next_bytes(const feed *feed) {
    uint64_t end = feed->offset + feed->size_bytes;
    bool is_in_place = feed->position <= feed->offset + feed->filled_bytes &&
                       (feed->goal == GOAL_WHOLE || feed->entry->codec == CODEC_STORED);
    return is_in_place ? MAX(MIN(end - feed->position, SLICE_BYTES), 1)
                       : MIN(feed->entry->size_bytes + 1, SLICE_BYTES / 2);
}

/* It only goes forward, so what lies before the window passes through the window. */
static reader_result read_in_order(feed *feed, uint8_t *window, portion *portion, error *error) {
    if (feed->position > feed->offset + feed->filled_bytes)
        reader_leave(&feed->reader, portion->spare);
    if (!feed->reader) {
        feed->position = 0;
        if (!(feed->reader = reader_take(portion->spare, feed->entry, error)))
            return READER_FAILED;
    }
    bool skips = feed->position < feed->offset;
    uint64_t wanted_bytes = skips ? MIN(feed->offset - feed->position, SLOT_INPUT_BYTES)
                                  : feed->size_bytes - feed->filled_bytes;
    size_t made_bytes;
    reader_result result = reader_slice(feed->reader, window + feed->filled_bytes,
                                        (size_t)MIN(wanted_bytes, portion->room_bytes),
                                        portion->may_block, &made_bytes, error);
    feed->position += made_bytes;
    feed->filled_bytes += skips ? 0 : made_bytes;
    feed->is_checked |= result == READER_DONE;
    portion->work_bytes = made_bytes;
    if (result == READER_DONE || (result == READER_BLOCKED && feed->position == 0))
        reader_leave(&feed->reader, portion->spare);
    bool is_full = feed->position == feed->offset + feed->size_bytes &&
                   feed->position < feed->entry->size_bytes;
    return result == READER_MORE && is_full ? READER_DONE : result;
}

static reader_result read_range(feed *feed, uint8_t *window, portion *portion, error *error) {
    uint64_t at = feed->offset + feed->filled_bytes;
    if (!feed->range_reader || feed->position != at) {
        range_reader_close(feed->range_reader);
        feed->position = at;
        feed->range_reader =
            range_reader_open(&feed->pool, feed->entry, at, feed->entry->size_bytes - at,
                              feed->goal == GOAL_RANGES ? CHECK_FIRST : CHECK_IF_FREE);
        if (!feed->range_reader) {
            fail_no_memory(error);
            return READER_FAILED;
        }
    }
    size_t made_bytes;
    reader_result result =
        range_reader_slice(feed->range_reader, window + feed->filled_bytes,
                           (size_t)MIN(feed->size_bytes - feed->filled_bytes, portion->room_bytes),
                           portion->may_block, &made_bytes, &portion->work_bytes, error);
    feed->position += made_bytes;
    feed->filled_bytes += made_bytes;
    return result != READER_FAILED && feed->filled_bytes == feed->size_bytes ? READER_DONE : result;
}

reader_result feed_slice(feed *feed, uint8_t *window, portion *portion, error *error) {
    return (feed->goal == GOAL_WHOLE ? read_in_order : read_range)(feed, window, portion, error);
}

void feed_fetch(feed *feed) {
    if (feed->range_reader)
        range_reader_fetch(feed->range_reader);
    else if (feed->reader)
        reader_fetch(feed->reader);
    else
        entry_fetch(feed->entry);
}

void feed_close(feed *feed) {
    reader_destroy(feed->reader);
    range_reader_close(feed->range_reader);
    range_pool_clear(&feed->pool);
}
