/* Finds the files that a later source spells in another case. A daemon that ignores case takes them
 * for overridden, but in one pack both spellings would stay, and the exact spelling would win. */
#ifndef PACK_SPELLINGS_H
#define PACK_SPELLINGS_H

#include "mounts/catalog.h"

typedef enum case_rule {
    CASE_UNSTATED, /* such a file is an error */
    CASE_IGNORED,  /* it is left out */
    CASE_KEPT      /* it is packed too */
} case_rule;

/* `entries` came from `catalog`, and their paths from malloc. Their order stays. */
bool spellings_settle(const catalog *catalog, case_rule rule, entry *entries, size_t *count,
                      error *error);

#endif
