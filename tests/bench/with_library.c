/* A game that decodes on its own thread, from files that are in its memory already. */
#include "bench/race.h"

#include <stdlib.h>

static const void *take(const course *course, size_t index) {
    size_t size_bytes;
    return course->corpus->decoder->decode(course->corpus->files[index].source, &size_bytes);
}

static void drop(const course *course, size_t index, const void *bytes) {
    (void)course, (void)index;
    free((void *)bytes);
}

const contestant with_library = {.name = "the library", .take = take, .drop = drop};
