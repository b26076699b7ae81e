/* Faults for a helper. The linker sends the calls here. */
#include "planted/planted.h"

#include "decode/orders.h"
#include "formats/image/image.h"
#include "formats/sound/sound.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

__typeof__(image_decode) real_decode __asm__("__real_image_decode"), wrap_decode
    __asm__("__wrap_image_decode");
__typeof__(sound_open) real_open __asm__("__real_sound_open"), wrap_open
    __asm__("__wrap_sound_open");

static size_t recurse(size_t depth) {
    volatile char frame[2048] = {0};
    return depth == 0 ? 0 : recurse(depth - 1) + (size_t)frame[depth % sizeof frame];
}

static bool is_refused(long result) {
    return result < 0 && errno == EPERM;
}

static bool can_reach_out(void) {
    char byte;
    return !is_refused(open("/proc/self/exe", O_RDONLY)) ||
           !is_refused(socket(AF_UNIX, SOCK_STREAM, 0)) || !is_refused(kill(getppid(), 0)) ||
           !is_refused(read(HELPER_MEMORY, &byte, 1)) ||
           mmap(NULL, 1, PROT_READ, MAP_SHARED, HELPER_MEMORY, 0) != MAP_FAILED;
}

static bool misbehave(uint32_t fault, error *error) {
    static void *volatile eaten;
    if (fault == PLANTED_CRASH)
        *(volatile char *)eaten = 1;
    if (fault == PLANTED_ABORT)
        abort();
    if (fault == PLANTED_OVERFLOW_STACK)
        fault += (uint32_t)recurse(SIZE_MAX);
    if (fault == PLANTED_SPIN_WITH_NO_TIMER) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
    }
    for (volatile bool stuck = fault == PLANTED_SPIN || fault == PLANTED_SPIN_WITH_NO_TIMER; stuck;)
        continue;
    for (char byte; fault == PLANTED_SLEEP && read(HELPER_SOCKET, &byte, 1) != 0;)
        continue;
    while (fault == PLANTED_EAT_MEMORY)
        if (!(eaten = malloc(8 << 20)))
            return fail_no_memory(error);
    if (fault == PLANTED_WRITE_TO_SOCKET)
        return write(HELPER_SOCKET, "hello", 5) == 5;
    return fault != PLANTED_REACH_OUT || can_reach_out() ||
           FAIL(error, ASSETD_UNSUPPORTED, "could reach nothing");
}

bool wrap_decode(media_input *input, asset_shape *shape, media_output *output, error *error) {
    if (!real_decode(input, shape, output, error))
        return false;
    uint32_t fault = shape->image.width;
    if (fault == PLANTED_TOO_MUCH)
        media_write(output, "more", 4);
    output->used_bytes -= fault == PLANTED_TOO_LITTLE ? 4 : 0;
    shape->image.height += fault == PLANTED_OTHER_SHAPE;
    while (fault == PLANTED_READ_FOR_EVER && !input->failed) {
        input->position = 0;
        input->move_window(input);
    }
    return misbehave(fault, error);
}

sound *wrap_open(media_input *input, recipe recipe, asset_shape *shape, error *error) {
    sound *opened = real_open(input, recipe, shape, error);
    return opened && misbehave(shape->sound.rate_hz, error) ? opened : NULL;
}
