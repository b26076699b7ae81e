/* Threads for work that may wait for a disk or take long, other than loading. They start when they
 * are first needed.
 *
 * Each class of task has its own threads, so a short task never waits behind a long one. The long
 * classes have few, since each busy thread takes a core from the loop and from the games. */
#ifndef SYSTEM_BACKGROUND_H
#define SYSTEM_BACKGROUND_H

#include "system/loop.h"

#include <stdatomic.h>

typedef enum task_class {
    TASK_LOOKUP,  /* one path, which mostly waits for the disk */
    TASK_SET,     /* a group or a cell, or one folder's listing */
    TASK_BULK,    /* all of the content */
    TASK_CONTENT, /* making, comparing and freeing snapshots; one at a time, in order */
    TASK_CLASSES
} task_class;

typedef struct task {
    void (*run)(struct task *task);  /* on another thread */
    void (*done)(struct task *task); /* then on the loop's. If this is NULL, `run` frees the task */
    atomic_bool cancelled;           /* if it has not begun, only `done` is called */
    list in_queue;
} task;

typedef struct background background;

background *background_create(loop *loop, error *error);

/* Finishes every task, and ends the threads. A later task runs at once on the caller's thread. */
void background_stop(background *background);

/* After the loop has closed. Accepts NULL. */
void background_destroy(background *background);

/* Any thread may call these. Freeing or closing something large takes the kernel milliseconds. */
void background_post(background *background, task_class class_of_task, task *task);
void background_free(background *background, void *memory, size_t size_bytes);
void background_close(background *background, int descriptor);

/* For the loop: closes a dead daemon's arena, once the game that sent it has had time to close its
 * own descriptor. The last to close it waits while the kernel frees it. */
void background_close_later(background *background, int descriptor);

/* Gives the heap's free pages back to the system. */
void background_trim_heap(background *background);

#endif
