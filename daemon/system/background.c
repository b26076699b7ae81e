#include "system/background.h"

#include "system/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 4, SLOW_TO_FREE_BYTES = 4 << 20 };

/* Many games hand over the same arena, and closing it is cheap while any of these still has it. */
enum { MOST_DELAYED = 16, DELAY_MS = 500 };

static const struct {
    const char *name;
    size_t most_threads;
    bool trims_heap; /* when it runs out of tasks */
} classes[TASK_CLASSES] = {
    [TASK_LOOKUP] = {"assetd-lookup", MOST_THREADS, false},
    [TASK_SET] = {"assetd-set", 2, false},
    [TASK_BULK] = {"assetd-bulk", 1, true},
    [TASK_CONTENT] = {"assetd-content", 1, true},
};

typedef struct task_queue {
    background *background;
    list tasks;
    size_t task_count, thread_count, idle_count;
    pthread_cond_t posted;
    pthread_t threads[MOST_THREADS];
} task_queue;

struct background {
    uv_async_t async;
    uv_timer_t delay;
    int delayed[MOST_DELAYED]; /* descriptors to close */
    size_t delayed_count;

    pthread_mutex_t lock; /* guards the rest */
    task_queue queues[TASK_CLASSES];
    list finished;
    bool stopping;
};

/* Returns whether the task is still there, and waits for its `done`. */
static bool run(task *task) {
    bool stays = task->done != NULL;
    if (!task->cancelled)
        task->run(task);
    return stays;
}

static void finish(background *background, task *task) {
    pthread_mutex_lock(&background->lock);
    list_append(&background->finished, &task->in_queue);
    pthread_mutex_unlock(&background->lock);
    uv_async_send(&background->async);
}

static void *run_thread(void *argument) {
    task_queue *queue = argument;
    background *background = queue->background;
    bool trims_heap = classes[queue - background->queues].trims_heap, trim_is_due = false;
    pthread_mutex_lock(&background->lock);
    while (queue->task_count > 0 || !background->stopping) {
        list *link = list_take(&queue->tasks);
        if (!link && !trim_is_due) {
            queue->idle_count++;
            pthread_cond_wait(&queue->posted, &background->lock);
            queue->idle_count--;
            continue;
        }
        queue->task_count -= link != NULL;
        pthread_mutex_unlock(&background->lock);
        if (!link)
            own_heap_trim();
        else if (run(CONTAINER_OF(link, task, in_queue)))
            finish(background, CONTAINER_OF(link, task, in_queue));
        trim_is_due = link && trims_heap;
        pthread_mutex_lock(&background->lock);
    }
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

/* Returns whether the class has any thread. */
static bool provide_thread(task_queue *queue, task_class class_of_task) {
    pthread_t *thread = &queue->threads[queue->thread_count];
    if (queue->task_count >= queue->idle_count &&
        queue->thread_count < classes[class_of_task].most_threads &&
        pthread_create(thread, NULL, run_thread, queue) == 0) {
        pthread_setname_np(*thread, classes[class_of_task].name);
        queue->thread_count++;
    }
    return queue->thread_count > 0;
}

static bool enqueue(background *background, task_class class_of_task, task *task) {
    task_queue *queue = &background->queues[class_of_task];
    pthread_mutex_lock(&background->lock);
    bool queued = !background->stopping && provide_thread(queue, class_of_task);
    if (queued) {
        list_append(&queue->tasks, &task->in_queue);
        queue->task_count++;
    }
    pthread_mutex_unlock(&background->lock);
    if (queued)
        pthread_cond_signal(&queue->posted);
    return queued;
}

/* Where the system refuses a thread, a stall is better than a failure. */
void background_post(background *background, task_class class_of_task, task *task) {
    if (!enqueue(background, class_of_task, task) && run(task))
        finish(background, task);
}

static bool collect(background *background) {
    list finished;
    list_init(&finished);
    pthread_mutex_lock(&background->lock);
    list_splice(&finished, &background->finished);
    pthread_mutex_unlock(&background->lock);
    bool any = !list_empty(&finished);
    for (list *link; (link = list_take(&finished));) {
        task *done = CONTAINER_OF(link, task, in_queue);
        done->done(done);
    }
    return any;
}

static void on_finished(uv_async_t *async) {
    collect(async->data);
}

background *background_create(loop *loop, error *error) {
    background *made = malloc(sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (background){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&made->finished);
    for (task_queue *queue = made->queues; queue < made->queues + TASK_CLASSES; queue++) {
        *queue = (task_queue){.background = made, .posted = PTHREAD_COND_INITIALIZER};
        list_init(&queue->tasks);
    }
    if (!loop_add_async(loop, &made->async, on_finished, made, error)) {
        free(made);
        return NULL;
    }
    uv_timer_init(&loop->uv, &made->delay);
    return made;
}

static void close_delayed(uv_timer_t *delay) {
    background *background = CONTAINER_OF(delay, struct background, delay);
    while (background->delayed_count > 0)
        background_close(background, background->delayed[--background->delayed_count]);
}

void background_stop(background *background) {
    close_delayed(&background->delay);
    pthread_mutex_lock(&background->lock);
    background->stopping = true;
    pthread_mutex_unlock(&background->lock);
    for (task_queue *queue = background->queues; queue < background->queues + TASK_CLASSES;
         queue++) {
        pthread_cond_broadcast(&queue->posted);
        while (queue->thread_count > 0)
            pthread_join(queue->threads[--queue->thread_count], NULL);
    }
    while (collect(background))
        continue;
}

void background_destroy(background *background) {
    free(background);
}

typedef struct disposal {
    task task;
    void *memory;
    int descriptor;
} disposal;

static void dispose_now(void *memory, int descriptor) {
    free(memory);
    if (descriptor >= 0)
        close(descriptor);
}

static void run_disposal(task *task) {
    disposal *own = CONTAINER_OF(task, disposal, task);
    dispose_now(own->memory, own->descriptor);
    free(own);
}

static void dispose(background *background, void *memory, int descriptor) {
    disposal *made = malloc(sizeof *made);
    if (!made) {
        dispose_now(memory, descriptor);
        return;
    }
    *made = (disposal){.task.run = run_disposal, .memory = memory, .descriptor = descriptor};
    if (!enqueue(background, TASK_CONTENT, &made->task))
        run_disposal(&made->task);
}

void background_free(background *background, void *memory, size_t size_bytes) {
    if (size_bytes < SLOW_TO_FREE_BYTES)
        free(memory);
    else
        dispose(background, memory, -1);
}

void background_close(background *background, int descriptor) {
    dispose(background, NULL, descriptor);
}

void background_close_later(background *background, int descriptor) {
    if (background->delayed_count == MOST_DELAYED) {
        close(descriptor);
        return;
    }
    background->delayed[background->delayed_count++] = descriptor;
    uv_timer_start(&background->delay, close_delayed, DELAY_MS, 0);
}

void background_trim_heap(background *background) {
    dispose(background, NULL, -1);
}
