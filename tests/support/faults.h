/* Fails the Nth allocation or read that our own code makes in a test program. The linker sends
 * those calls here; libraries keep the real ones, unless they are handed our malloc. */
#ifndef SUPPORT_FAULTS_H
#define SUPPORT_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind { FAULT_ALLOCATION, FAULT_READ, FAULT_KINDS } fault_kind;

/* Counts from 1. $ASSETD_FAIL_ALLOCATION and $ASSETD_FAIL_READ do this at a program's start, and
 * it then says "injected fault" on stderr when the call comes. */
void faults_arm(fault_kind kind, uint64_t nth);

/* Stops, and tells whether the Nth call came. */
bool faults_disarm(fault_kind kind);

/* All calls of the kind so far. */
uint64_t faults_calls(fault_kind kind);

#endif
