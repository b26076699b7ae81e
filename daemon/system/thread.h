/* What the calling thread asks of the scheduler. A refusal only costs speed, and is ignored. */
#ifndef SYSTEM_THREAD_H
#define SYSTEM_THREAD_H

#include <sched.h>

/* A batch thread does not preempt the game whose pump woke it. A niced one would miss half its
 * ticks beside busy threads. */
void thread_defer_to_games(void);

/* Moves to a core outside `taken`, if it may use one, and is free to run anywhere again after. */
void thread_leave_cores(const cpu_set_t *taken);

#endif
