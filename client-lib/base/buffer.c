#include "base/buffer.h"

#include "base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_free(buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_clear(buffer *buffer) {
    buffer->size_bytes = 0;
    buffer->failed = false;
    if (buffer->data)
        buffer->data[0] = '\0';
}

/* Gives the place for `size_bytes` more, or NULL. */
static char *extend(buffer *buffer, size_t size_bytes) {
    size_t total_bytes = buffer->size_bytes + size_bytes;
    if (buffer->failed ||
        !array_reserve(&buffer->data, &buffer->capacity_bytes, total_bytes + 1, 1)) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data[total_bytes] = '\0';
    buffer->size_bytes = total_bytes;
    return buffer->data + total_bytes - size_bytes;
}

bool buffer_add(buffer *buffer, const void *bytes, size_t size_bytes) {
    char *place = extend(buffer, size_bytes);
    if (place && size_bytes > 0)
        memcpy(place, bytes, size_bytes);
    return place != NULL;
}

bool buffer_printf(buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *place = length < 0 ? NULL : extend(buffer, (size_t)length);
    if (!place) {
        buffer->failed = true;
        return false;
    }
    va_start(arguments, format);
    vsnprintf(place, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return true;
}
