/* What the planted helper does to an image of that width, or to a sound of that rate. */
#ifndef PLANTED_PLANTED_H
#define PLANTED_PLANTED_H

enum {
    PLANTED_CRASH = 101,
    PLANTED_ABORT,
    PLANTED_OVERFLOW_STACK,
    PLANTED_SPIN,
    PLANTED_SLEEP,
    PLANTED_SPIN_WITH_NO_TIMER,
    PLANTED_EAT_MEMORY,
    PLANTED_TOO_MUCH,
    PLANTED_TOO_LITTLE,
    PLANTED_OTHER_SHAPE,
    PLANTED_WRITE_TO_SOCKET,
    PLANTED_REACH_OUT,
    PLANTED_END
};

#endif
