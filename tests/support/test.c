#include "support/test.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void test_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: failed: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void test_require_text(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        test_fail(file, line, "\"%s\" lacks \"%s\"", text ? text : "(null)", part);
}
