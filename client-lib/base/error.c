#include "base/error.h"

#include "base/text.h"

#include <stdio.h>

void error_vset(error *error, assetd_status status, const char *format, va_list arguments) {
    char raw[ERROR_TEXT_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    error->status = status;
    text_printable(error->text, sizeof error->text, raw);
}

void error_set(error *error, assetd_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, status, format, arguments);
    va_end(arguments);
}

void error_set_lines(error *error, assetd_status status, const char *lines) {
    error_set(error, status, "%s", "");
    for (text_line line = {.rest = lines}; text_next_line(&line);)
        error_set(error, status, "%s%s%.*s", error->text, *error->text ? "; " : "", line.size_bytes,
                  line.start);
}
