#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(error *error, assetd_status status, const char *format, ...) {
    char raw[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    error->status = status;
    text_printable(error->text, sizeof error->text, raw);
}
