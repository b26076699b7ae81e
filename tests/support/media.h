/* A decoder's input from bytes in memory. */
#ifndef SUPPORT_MEDIA_H
#define SUPPORT_MEDIA_H

#include "formats/common/media.h"

static inline media_input media_input_of_memory(const void *bytes, size_t size_bytes) {
    return (media_input){.size_bytes = size_bytes, .window = bytes, .window_bytes = size_bytes};
}

#endif
