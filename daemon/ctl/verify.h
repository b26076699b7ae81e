/* What `verify` and `check` share. */
#ifndef CTL_VERIFY_H
#define CTL_VERIFY_H

#include "mounts/catalog.h"

typedef struct verify_totals {
    long long file_count, size_bytes;
} verify_totals;

typedef void verify_reporter(void *user, const char *problem);

/* Reads every entry of a catalog's one mount, and adds them to `totals`. */
void verify_mount(const catalog *catalog, verify_totals *totals, verify_reporter *report,
                  void *user);

#endif
