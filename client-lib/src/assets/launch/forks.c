#include "src/assets/launch/forks.h"

#include <pthread.h>

unsigned client_fork_depth;
static bool is_counting;

static void count_fork(void) {
    client_fork_depth++;
}

static void start_counting(void) {
    is_counting = pthread_atfork(NULL, NULL, count_fork) == 0;
}

bool client_count_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_counting);
    return is_counting;
}
