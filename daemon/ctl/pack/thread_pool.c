#include "ctl/pack/thread_pool.h"

#include "base/array.h"

#include <sched.h>

static void *work(void *user) {
    thread_pool *pool = user;
    pthread_mutex_lock(&pool->lock);
    size_t thread = pool->numbered_count++;
    while (!pool->is_stopping) {
        if (list_empty(&pool->queue)) {
            pthread_cond_wait(&pool->has_job, &pool->lock);
            continue;
        }
        pool_job *job = CONTAINER_OF(list_take(&pool->queue), pool_job, in_queue);
        pthread_mutex_unlock(&pool->lock);
        job->run(job, thread);
        pthread_mutex_lock(&pool->lock);
        job->is_done = true;
        if (job == pool->awaited)
            pthread_cond_signal(&pool->ended_job);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool thread_pool_start(thread_pool *pool, error *error) {
    *pool = (thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_job = PTHREAD_COND_INITIALIZER,
                          .ended_job = PTHREAD_COND_INITIALIZER};
    list_init(&pool->queue);
    cpu_set_t set;
    int cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : POOL_MOST_THREADS;
    while (pool->thread_count < (size_t)MIN(cores, POOL_MOST_THREADS) &&
           pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) == 0)
        pool->thread_count++;
    return pool->thread_count > 0 || FAIL(error, ASSETD_NO_MEMORY, "cannot start a thread");
}

void thread_pool_stop(thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->has_job);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
}

void thread_pool_add(thread_pool *pool, pool_job *job, void (*run)(pool_job *job, size_t thread)) {
    *job = (pool_job){.run = run};
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->queue, &job->in_queue);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_job);
}

void thread_pool_wait(thread_pool *pool, const pool_job *job) {
    pthread_mutex_lock(&pool->lock);
    pool->awaited = job;
    while (!job->is_done)
        pthread_cond_wait(&pool->ended_job, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
