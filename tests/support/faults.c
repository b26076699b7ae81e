#include "support/faults.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>

static _Atomic uint64_t calls[FAULT_KINDS], failing[FAULT_KINDS];
static bool announce;

void faults_arm(fault_kind kind, uint64_t nth) {
    failing[kind] = calls[kind] + nth;
}

bool faults_disarm(fault_kind kind) {
    uint64_t target = atomic_exchange(&failing[kind], 0);
    return target != 0 && calls[kind] >= target;
}

uint64_t faults_calls(fault_kind kind) {
    return calls[kind];
}

__attribute__((constructor)) static void arm_from_environment(void) {
    static const char *const names[] = {"ASSETD_FAIL_ALLOCATION", "ASSETD_FAIL_READ"};
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        const char *nth = getenv(names[kind]);
        if (nth) {
            faults_arm(kind, strtoull(nth, NULL, 10));
            announce = true;
        }
    }
}

static bool fails(fault_kind kind) {
    if (++calls[kind] != failing[kind])
        return false;
    if (announce)
        fputs("injected fault\n", stderr);
    errno = kind == FAULT_ALLOCATION ? ENOMEM : EIO;
    return true;
}

/* The parameters and arguments come in their own brackets. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, kind, failure, parameters, arguments)                                     \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters {                                                                  \
        return fails(kind) ? (failure) : real_##name arguments;                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(void *, malloc, FAULT_ALLOCATION, NULL, (size_t size), (size))
WRAP(void *, calloc, FAULT_ALLOCATION, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, FAULT_ALLOCATION, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, FAULT_ALLOCATION, NULL, (size_t align, size_t size), (align, size))
WRAP(char *, strdup, FAULT_ALLOCATION, NULL, (const char *text), (text))
WRAP(char *, strndup, FAULT_ALLOCATION, NULL, (const char *text, size_t size), (text, size))
WRAP(ssize_t, pread64, FAULT_READ, -1, (int file, void *out, size_t size, off_t at),
     (file, out, size, at))
WRAP(ssize_t, preadv64v2, FAULT_READ, -1,
     (int file, const struct iovec *out, int count, off_t at, int flags),
     (file, out, count, at, flags))
