#include "base/fault.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void fault_set(fault *fault, assetd_status status, const char *format, ...) {
    char raw[FAULT_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    fault->status = status;
    text_printable(fault->text, sizeof fault->text, raw);
}
