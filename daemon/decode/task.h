/* One task of a helper: it decodes one file, and asks the daemon for whatever it needs. */
#ifndef DECODE_TASK_H
#define DECODE_TASK_H

#include "decode/orders.h"
#include "formats/common/media.h"

typedef struct task {
    order order; /* the latest */
    report report;
    slot_memory *memory;
    /* Sends the report, and returns with the next order. Other tasks may run meanwhile. */
    void (*ask)(struct task *task);
    media_input input;
    media_output output;
} task;

/* Returns with the last report yet to be sent. */
void task_run(task *task);

#endif
