/* The load budget, on this machine's own clock. */
#include "bench/ticks.h"

int main(void) {
    measure_budgets("budget", 0);
    return 0;
}
