/* Fills a slot's input from a file, at whatever place its task asks for. */
#ifndef RECIPES_FEED_H
#define RECIPES_FEED_H

#include "decode/orders.h"
#include "recipes/maker.h"

/* A whole file is checked at its end, a stream's bytes before they are used, and a look for the
 * size not at all. Zeroed but for the first two fields, it is ready. */
typedef struct feed {
    const entry *entry;
    task_goal goal;
    uint64_t offset, size_bytes, filled_bytes; /* of the window */
    uint64_t position;                         /* of the reader */
    bool is_checked;
    reader *reader; /* for GOAL_WHOLE */
    range_reader *range_reader;
    range_pool pool;
} feed;

/* The next slices fill the window from there. */
void feed_aim(feed *feed, uint64_t offset);

/* READER_DONE says that the window is full. */
reader_result feed_slice(feed *feed, uint8_t *window, portion *portion, error *error);

/* Whether the rest of the file has yet to be read for its CRC. Aim at its end for that. */
bool feed_lacks_check(const feed *feed);

/* How much the next slice would work through. */
uint64_t feed_next_bytes(const feed *feed);

void feed_fetch(feed *feed);
void feed_close(feed *feed);

#endif
