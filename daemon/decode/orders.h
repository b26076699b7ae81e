/* What the daemon and a helper say to each other. A helper is the program assetd-decode.
 *
 * A helper has slots, and each slot can have one task. The daemon sends an order for a slot, and
 * the helper runs that task until it has something to report. A task's input and output lie in
 * memory that both have mapped. The daemon trusts no report. */
#ifndef DECODE_ORDERS_H
#define DECODE_ORDERS_H

#include "formats/common/media.h"
#include "protocol/protocol.h"

/* The helper's descriptors. Until its first report, its errors go to the socket too. */
enum { HELPER_SOCKET = 0, HELPER_MEMORY = 1 };
enum { HELPER_SLOTS = 128, SLOT_INPUT_BYTES = 256 << 10, SLOT_TEXT_BYTES = 4096 };

typedef struct slot_memory {
    uint8_t input[SLOT_INPUT_BYTES];
    uint8_t outputs[2][MEDIA_OUTPUT_BYTES]; /* a task fills one while the daemon copies the other */
    char text[SLOT_TEXT_BYTES];             /* the cause of a failure, or a warning */
} slot_memory;

typedef enum task_goal {
    GOAL_SIZE,
    GOAL_WHOLE,
    GOAL_RANGES /* of a sound. After each range, the task waits for an order with the next */
} task_goal;

typedef struct order {
    uint64_t slot;
    uint64_t grant_ns; /* from when the helper wakes. It then pauses, wherever it is */
    uint8_t begins;    /* a new task */
    uint8_t stops;     /* nobody wants the result, so the input has ended */
    uint8_t finds_end; /* after the range, go on to the sound's end, to learn its size */
    uint8_t unused;
    uint32_t goal;
    recipe recipe;
    uint64_t file_bytes;
    uint64_t input_offset, input_bytes; /* what the slot's input has now */
    uint64_t range_offset, range_bytes;
} order;

typedef enum report_kind {
    REPORT_READY = 0x61000011, /* the helper is confined. Raise this with any change here */
    REPORT_PAUSED,             /* the next order must be for the same slot */
    REPORT_HUNGRY,             /* for the input at `input_offset` */
    REPORT_OUTPUT,
    REPORT_DONE, /* with the last output */
    REPORT_FAILED
} report_kind;

#define SIZE_UNKNOWN UINT64_MAX

typedef struct report {
    uint32_t kind;
    uint16_t status, output; /* which of the two */
    uint64_t input_offset, output_bytes;
    asset_shape shape;
    uint64_t whole_bytes; /* when it is done. SIZE_UNKNOWN for a range that did not meet the end */
    uint64_t version;     /* when it is ready: of the program and all of its libraries */
} report;

/* Whether the slot is free after this report. */
static inline bool report_ends_task(const report *report, const order *order) {
    return report->kind == REPORT_FAILED ||
           (report->kind == REPORT_DONE && (order->goal != GOAL_RANGES || order->stops));
}

#endif
