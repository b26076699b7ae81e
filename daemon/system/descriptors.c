#include "system/descriptors.h"

#include "base/array.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Up to 64 paused loads and 64 workers have a file open. The rest is for lookups and reloads. */
enum { KEPT_FOR_LOADS = 192, KEPT_FOR_ASSETCTL = 8 };

void descriptors_raise_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* The limit is read each time, since an operator can change it with prlimit. */
bool descriptor_is_for_assetctl(int descriptor) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
           (rlim_t)descriptor < limit.rlim_cur - MIN(limit.rlim_cur / 2, KEPT_FOR_LOADS);
}

bool descriptor_is_for_games(int descriptor) {
    return descriptor_is_for_assetctl(descriptor + KEPT_FOR_ASSETCTL);
}

int descriptor_move_down(int descriptor) {
    int lowest = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0)
        return descriptor;
    close(MAX(lowest, descriptor));
    return MIN(lowest, descriptor);
}

bool fail_no_descriptor(error *error) {
    return FAIL(error, ASSETD_LIMIT,
                "the daemon has no free descriptor for a client; raise its limit (ulimit -n, or "
                "LimitNOFILE= in its unit)");
}
