#include "gauges.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_US = 100000 };

static void take(const char *line, const char *name, double *figure) {
    size_t length = strlen(name);
    if (strncmp(line, name, length) == 0 && line[length] == ' ')
        *figure = strtod(line + length, NULL);
}

static void ask(gauges *gauges) {
    FILE *metrics = popen("exec \"$ASSETCTL\" metrics 2>/dev/null", "re");
    if (!metrics)
        return;
    figures now = gauges_read(gauges);
    for (char line[256]; fgets(line, sizeof line, metrics);) {
        take(line, "assetd_memory_cap_bytes", &now.cap_bytes);
        take(line, "assetd_memory_committed_bytes", &now.committed_bytes);
        take(line, "assetd_memory_leased_bytes", &now.leased_bytes);
        take(line, "assetd_loaded_bytes_total", &now.loaded_bytes);
        take(line, "assetd_evictions_total", &now.evictions);
        take(line, "assetd_budget_limit_seconds{budget=\"load\"}", &now.budget_s);
        take(line, "assetd_budget_p50_seconds{budget=\"load\"}", &now.tick_p50_s);
        take(line, "assetd_budget_p99_seconds{budget=\"load\"}", &now.tick_p99_s);
    }
    if (pclose(metrics) != 0)
        return;
    now.peak_bytes = fmax(now.peak_bytes, now.committed_bytes);
    now.readings++;
    pthread_mutex_lock(&gauges->lock);
    gauges->latest = now;
    pthread_mutex_unlock(&gauges->lock);
}

static void *keep_asking(void *argument) {
    gauges *gauges = argument;
    for (; !gauges->stopping; usleep(PAUSE_US))
        ask(gauges);
    return NULL;
}

bool gauges_start(gauges *gauges, const char *assetctl, const char *socket) {
    *gauges = (struct gauges){.lock = PTHREAD_MUTEX_INITIALIZER};
    /* In the environment, the paths need no quoting for the shell. */
    return setenv("ASSETCTL", assetctl, 1) == 0 && setenv("ASSETD_SOCKET", socket, 1) == 0 &&
           pthread_create(&gauges->thread, NULL, keep_asking, gauges) == 0;
}

figures gauges_read(gauges *gauges) {
    pthread_mutex_lock(&gauges->lock);
    figures latest = gauges->latest;
    pthread_mutex_unlock(&gauges->lock);
    return latest;
}

void gauges_stop(gauges *gauges) {
    gauges->stopping = true;
    pthread_join(gauges->thread, NULL);
    ask(gauges);
}
