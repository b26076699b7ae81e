/* The load budget at 400 days of uptime. The program starts itself again in a time namespace. */
#include "base/stopwatch.h"
#include "bench/ticks.h"
#include "support/files.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { UPTIME_S = 400 * 24 * 60 * 60 };

int main(int argc, char **argv) {
    if (argc > 1) {
        REQUIRE(stopwatch_now_ns() >= UPTIME_S * NS_PER_S);
        measure_budgets("400days", 2);
        return 0;
    }
    const char *unshare =
        format("unshare %s --time --monotonic %d --boottime %d --fork",
               geteuid() == 0 ? "" : "--user --map-root-user", UPTIME_S, UPTIME_S);
    shell_result trial = shell("%s true", unshare);
    if (trial.status != 0) {
        printf("400days: NOT MEASURED, for want of a time namespace: %s", trial.err);
        return 0;
    }
    return system(format("%s '%s' inside", unshare, argv[0])) != 0;
}
