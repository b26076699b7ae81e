/* The threads of `pack`: one for each core. One other thread gives them jobs, and waits. */
#ifndef PACK_THREAD_POOL_H
#define PACK_THREAD_POOL_H

#include "base/error.h"
#include "base/list.h"

#include <pthread.h>

enum { POOL_MOST_THREADS = 64 };

typedef struct pool_job {
    void (*run)(struct pool_job *job, size_t thread); /* `thread` is below `thread_count` */
    list in_queue;
    bool is_done;
} pool_job;

typedef struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t has_job, ended_job;
    list queue;
    const pool_job *awaited;
    bool is_stopping;
    size_t thread_count, numbered_count;
    pthread_t threads[POOL_MOST_THREADS];
} thread_pool;

bool thread_pool_start(thread_pool *pool, error *error);

/* Waits for the jobs that have begun, and drops the others. */
void thread_pool_stop(thread_pool *pool);

/* Jobs begin in the order in which they were added. */
void thread_pool_add(thread_pool *pool, pool_job *job, void (*run)(pool_job *job, size_t thread));
void thread_pool_wait(thread_pool *pool, const pool_job *job);

#endif
