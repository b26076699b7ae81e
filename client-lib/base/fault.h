/* The one way to report an error: a status, and a line that says what, where, and what to do. */
#ifndef BASE_FAULT_H
#define BASE_FAULT_H

#include "assetd.h"

enum { FAULT_TEXT_BYTES = 2048 };

typedef struct fault {
    assetd_status status;
    char text[FAULT_TEXT_BYTES]; /* printable UTF-8, whatever went into it */
} fault;

/* The arguments may include the fault's own text, to put a place before a cause. */
void fault_set(fault *fault, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Is false, for `return FAIL(fault, ...)`. A macro, so that the analyser sees that too. */
#define FAIL(...) (fault_set(__VA_ARGS__), false)

static inline bool fail_no_memory(fault *fault) {
    return FAIL(fault, ASSETD_NO_MEMORY, "out of memory");
}

#endif
