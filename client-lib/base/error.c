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
