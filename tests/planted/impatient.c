/* For the daemon beside the planted helper, so that a hang does not take ten seconds. */
#include "base/stopwatch.h"
#include "recipes/helpers.h"

__attribute__((constructor)) static void shorten_hangs(void) {
    helpers_hang_ns = 150 * NS_PER_MS;
}
