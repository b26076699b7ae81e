/* Faults for the quarantine's tests. An image's width picks one. The linker sends the calls here.
 */
#include "base/stopwatch.h"
#include "formats/image/pixels.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CRASH_IN_PROBE = 101, CRASH, ABORT, OVERFLOW_STACK, HANG };

__typeof__(image_set_size) real_set_size __asm__("__real_image_set_size"), wrap_set_size
    __asm__("__wrap_image_set_size");
__typeof__(pixels_expand) real_expand __asm__("__real_pixels_expand"), wrap_expand
    __asm__("__wrap_pixels_expand");
__typeof__(nanosleep) real_sleep __asm__("__real_nanosleep"), wrap_sleep
    __asm__("__wrap_nanosleep");

static void crash(void) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static size_t recurse(size_t depth) {
    volatile char frame[2048] = {0};
    return depth == 0 ? 0 : recurse(depth - 1) + (size_t)frame[depth % sizeof frame];
}

bool wrap_set_size(media_info *info, uint64_t width, uint64_t height, uint64_t most_pixels,
                   error *error) {
    if (width == CRASH_IN_PROBE)
        crash();
    return real_set_size(info, width, height, most_pixels, error);
}

void wrap_expand(const pixel_layout *layout, const uint8_t *in, uint8_t *out, size_t count) {
    if (count == CRASH)
        crash();
    if (count == ABORT)
        abort();
    if (count == OVERFLOW_STACK)
        count += recurse(SIZE_MAX);
    for (volatile bool stuck = count == HANG; stuck;)
        pause();
    real_expand(layout, in, out, count);
}

/* The watcher's seconds pass ten times as fast. */
int wrap_sleep(const struct timespec *time, struct timespec *left) {
    struct timespec tenth = stopwatch_timespec(NS_PER_S / 10);
    return real_sleep(time->tv_sec == 1 ? &tenth : time, left);
}
