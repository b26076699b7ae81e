/* The one way to report an error: a status, and a line that says what, where, and what to do. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "assetd.h"

#include <stdarg.h>

enum { ERROR_TEXT_BYTES = 2048 };

typedef struct error {
    assetd_status status;
    char text[ERROR_TEXT_BYTES]; /* printable UTF-8, whatever went into it */
} error;

/* The arguments may include the error's own text, to put a place before a cause. */
void error_set(error *error, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void error_vset(error *error, assetd_status status, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Joins the lines of a text with semicolons. */
void error_set_lines(error *error, assetd_status status, const char *lines);

/* Is false, for `return FAIL(error, ...)`. A macro, so that the analyser sees that too. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

static inline bool fail_no_memory(error *error) {
    return FAIL(error, ASSETD_NO_MEMORY, "out of memory");
}

#endif
