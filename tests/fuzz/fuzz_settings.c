/* Any bytes as a configuration file: they load within the table's ranges, or fail with a place. */
#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    int file = memfd_create("settings", MFD_CLOEXEC);
    if (file < 0 || write(file, data, size_bytes) != (ssize_t)size_bytes)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    settings settings;
    error error;
    bool sound = settings_load(&settings, 3, (char *[]){"assetd", "--config", path, NULL}, &error)
                     ? settings.cap_bytes >= 65536 && settings.tick_hz && settings.workers
                     : strncmp(error.text, path, strlen(path)) == 0 && !settings.wrong_usage;
    if (!sound)
        abort();
    settings_free(&settings);
    close(file);
    return 0;
}
