#include "memory/discard.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Many games hand over the same arena, and closing it is cheap while any of these still has it. */
enum { MOST_WAITING = 16, DELAY_US = 500000 };

/* Each is a descriptor plus one, or 0. They outlive the server, as their threads may. */
static atomic_int waiting[MOST_WAITING];

static void *close_after_delay(void *argument) {
    atomic_int *slot = argument;
    usleep(DELAY_US);
    close(*slot - 1);
    *slot = 0;
    return NULL;
}

void discard_later(int descriptor) {
    for (atomic_int *slot = waiting; slot < waiting + MOST_WAITING; slot++) {
        if (*slot != 0)
            continue;
        *slot = descriptor + 1;
        pthread_t thread;
        if (pthread_create(&thread, NULL, close_after_delay, slot) == 0) {
            pthread_detach(thread);
            return;
        }
        *slot = 0;
        break;
    }
    close(descriptor);
}
