/* One helper as a process: starting it, talking to it, and ending it. */
#ifndef RECIPES_HELPER_PROCESS_H
#define RECIPES_HELPER_PROCESS_H

#include "decode/orders.h"

#include <time.h>

typedef struct helper_process {
    slot_memory *memory;
    int memory_file, socket;
    _Atomic pid_t pid; /* 0 until it has started */
    clockid_t clock;
} helper_process;

void helper_program_open(void);
void helper_program_close(void);

/* Differs for each build of the program or of a library that it loads. It is 0 until it has been
 * learnt, which starts a helper, and waits for it. */
uint64_t helper_program_version(void);
void helper_program_learn_version(void);

/* Opening only makes its memory. Closing ends the process, and waits for that. */
bool helper_process_open(helper_process *process, error *error);
bool helper_process_start(helper_process *process, uint32_t limit_mib, error *error);
void helper_process_kill(const helper_process *process);
void helper_process_close(helper_process *process);

/* A failure shows as the helper's end, in the next receive. */
void helper_process_send(const helper_process *process, const order *order);

typedef enum hearing { HEARD_NOTHING, HEARD_REPORT, HEARD_END, HEARD_KILLED } hearing;

/* For its end, the error has what the helper wrote in place of a report. */
hearing helper_process_receive(const helper_process *process, uint64_t until_ns, report *report,
                               error *error);

uint64_t helper_process_cpu_ns(const helper_process *process);
uint64_t helper_process_resident_bytes(const helper_process *process);

#endif
