/* A process can start with stdin, stdout or stderr closed. The next file that it opens then takes
 * that number, and gets whatever the process prints. */
#ifndef BASE_STANDARD_DESCRIPTORS_H
#define BASE_STANDARD_DESCRIPTORS_H

#include <fcntl.h>
#include <unistd.h>

/* For a program. Writes to those that were closed still fail. */
static inline void fill_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* For the library, which leaves the game's three alone. Takes a new descriptor or -1, and returns
 * it under a higher number if it needs one and one is free. */
static inline int above_standard_descriptors(int descriptor) {
    int moved = descriptor >= 0 && descriptor <= STDERR_FILENO
                    ? fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                    : -1;
    if (moved < 0)
        return descriptor;
    close(descriptor);
    return moved;
}

#endif
