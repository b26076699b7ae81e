/* Growing bytes, always followed by a zero byte once there are any. Zeroed, it is empty. After a
 * failed allocation it takes nothing more, so a caller may add many times and check once. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct buffer {
    char *data;
    size_t size_bytes, capacity_bytes;
    bool failed;
} buffer;

void buffer_free(buffer *buffer);

/* Empties it and forgets a failure, keeping the allocation. */
void buffer_clear(buffer *buffer);

bool buffer_add(buffer *buffer, const void *bytes, size_t size_bytes);
bool buffer_printf(buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
