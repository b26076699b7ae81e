/* A game that asks for a corpus's files in order, ahead of their use, and releases them in order.
 * Files are numbered from 0, and past the corpus's end they come round again. */
#ifndef BENCH_CONVEYOR_H
#define BENCH_CONVEYOR_H

#include "assetd.h"
#include "bench/corpus.h"

typedef struct conveyor {
    assetd_client *client;
    const corpus *corpus;
    size_t window_bytes; /* the most that it holds at once, unless that is a single file */
    assetd_asset *handles;
    size_t asked, released, held_bytes;
} conveyor;

conveyor conveyor_create(assetd_client *client, const corpus *corpus, size_t window_bytes);

/* Asks for the files below `end` that fit in the window. It only queues. */
void conveyor_fill(conveyor *conveyor, size_t end);

/* The bytes, or NULL until they are in. */
const void *conveyor_peek(conveyor *conveyor, size_t number);
const void *conveyor_await(conveyor *conveyor, size_t number);

void conveyor_release_oldest(conveyor *conveyor);

/* Keeps the window full of waiting requests, round a corpus that is larger than the cap. */
void conveyor_refill(conveyor *conveyor);
size_t conveyor_waiting_bytes(conveyor *conveyor);

#endif
