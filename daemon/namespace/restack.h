/* Finds or builds the overlay that a client of a shared daemon has after one change to its parts.
 */
#ifndef NAMESPACE_RESTACK_H
#define NAMESPACE_RESTACK_H

#include "namespace/overlays.h"

/* Fill in the first six fields, and zero the rest. */
typedef struct restacking {
    overlays *overlays;
    const settings *settings;
    const snapshot *base, *from;
    const stack_change *change; /* it must leave a part */
    bool may_build;             /* limits.namespaces allows one more overlay */

    /* The result is one of these. */
    const overlay *found;
    snapshot *built;
    error error;
} restacking;

/* May wait for the disk. A removal fails only when out of memory. */
void restack(restacking *job);

#endif
