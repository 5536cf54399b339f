#include "common/tasks/pool.h"

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/tasks/queue.h"
#include "common/tasks/slice.h"

#include <stdlib.h>

struct lane {
    struct pool *pool;
    pthread_t *threads;
    size_t thread_count;
    pthread_cond_t work_queued;
    struct task_queue queue; // Guarded by the pool's mutex.
};

struct pool {
    struct tasks tasks;
    struct lane lanes[TASK_CLASS_COUNT];
    pthread_cond_t drained;

    pthread_mutex_t mutex;
    size_t unfinished_count; // Queued or running.
    bool stopping;
};

// A write passes through three threads, and should wait behind none of these.
static const bool runs_long[TASK_CLASS_COUNT] = {[TASK_READ] = true,
                                                 [TASK_PEER] = true,
                                                 [TASK_BACKGROUND] = true,
                                                 [TASK_COMPACT] = true,
                                                 [TASK_WATCH] = true};

static void finish_locked(struct pool *pool)
{
    if (--pool->unfinished_count == 0)
        pthread_cond_signal(&pool->drained);
}

static void *serve_lane(void *argument)
{
    struct lane *lane = argument;
    struct pool *pool = lane->pool;
    if (runs_long[lane - pool->lanes])
        slice_lengthen();
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        struct task *task = task_queue_pop(&lane->queue);
        if (!task) {
            pthread_cond_wait(&lane->work_queued, &pool->mutex);
            continue;
        }
        pthread_mutex_unlock(&pool->mutex);
        task->run(task);
        pthread_mutex_lock(&pool->mutex);
        finish_locked(pool);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static void pool_submit(struct tasks *tasks, enum task_class kind, struct task *task)
{
    struct pool *pool = CONTAINER_OF(tasks, struct pool, tasks);
    pthread_mutex_lock(&pool->mutex);
    task_queue_push(&pool->lanes[kind].queue, task);
    pool->unfinished_count++;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->lanes[kind].work_queued);
}

static bool pool_withdraw(struct tasks *tasks, enum task_class kind, struct task *task)
{
    struct pool *pool = CONTAINER_OF(tasks, struct pool, tasks);
    LOCK_SCOPE(&pool->mutex);
    if (!task_queue_remove(&pool->lanes[kind].queue, task))
        return false;
    finish_locked(pool);
    return true;
}

static bool pool_wait(struct tasks *tasks, struct latch *latch, int64_t timeout_ns)
{
    (void)tasks;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += timeout_ns % NS_PER_SECOND;
    until.tv_sec += timeout_ns / NS_PER_SECOND + until.tv_nsec / NS_PER_SECOND;
    until.tv_nsec %= NS_PER_SECOND;
    LOCK_SCOPE(&latch->mutex);
    for (int failure = 0; latch->count && !failure;)
        failure = timeout_ns == INT64_MAX ? pthread_cond_wait(&latch->finished, &latch->mutex)
                                          : pthread_cond_clockwait(&latch->finished, &latch->mutex,
                                                                   CLOCK_MONOTONIC, &until);
    return !latch->count;
}

static size_t pool_width(struct tasks *tasks, enum task_class kind)
{
    const struct pool *pool = CONTAINER_OF(tasks, struct pool, tasks);
    return MIN(pool->lanes[kind].thread_count, pool->lanes[TASK_WRITE].thread_count);
}

static bool start_lane(struct lane *lane, const char *name, size_t width, struct error *err)
{
    lane->threads = calloc(width, sizeof *lane->threads);
    if (!lane->threads)
        return error_set(err, CODE_UNAVAILABLE, "no memory for %zu threads", width);
    for (; lane->thread_count < width; lane->thread_count++) {
        pthread_t *thread = &lane->threads[lane->thread_count];
        int failure = pthread_create(thread, NULL, serve_lane, lane);
        if (failure)
            return error_set_errno(err, failure, "start thread %s", name);
        pthread_setname_np(*thread, name);
    }
    return true;
}

bool pool_create(size_t cores, size_t readers, struct tasks **out, struct error *err)
{
    static const struct tasks_ops ops = {pool_submit, pool_withdraw, pool_wait, pool_width};
    static const char *const names[TASK_CLASS_COUNT] = {
        [TASK_WRITE] = "kiln-write",   [TASK_READ] = "kiln-read",
        [TASK_COMMIT] = "kiln-commit", [TASK_BACKGROUND] = "kiln-background",
        [TASK_UPLOAD] = "kiln-upload", [TASK_COMPACT] = "kiln-compact",
        [TASK_PEER] = "kiln-peer",     [TASK_RING] = "kiln-ring",
        [TASK_SEND] = "kiln-send",     [TASK_WATCH] = "kiln-watch",
    };
    const size_t widths[TASK_CLASS_COUNT] = {
        [TASK_WRITE] = cores, [TASK_READ] = readers, [TASK_PEER] = cores};
    ASSERT(cores > 0 && readers > 0);
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return error_set(err, CODE_UNAVAILABLE, "no memory for the worker pool");
    *pool = (struct pool){
        .tasks = {&ops}, .drained = PTHREAD_COND_INITIALIZER, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (size_t kind = 0; kind < TASK_CLASS_COUNT; kind++)
        pool->lanes[kind] = (struct lane){.pool = pool, .work_queued = PTHREAD_COND_INITIALIZER};
    for (size_t kind = 0; kind < TASK_CLASS_COUNT; kind++) {
        if (!start_lane(&pool->lanes[kind], names[kind], MAX(widths[kind], 1), err)) {
            pool_destroy(&pool->tasks);
            return false;
        }
    }
    *out = &pool->tasks;
    return true;
}

void pool_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;
    struct pool *pool = CONTAINER_OF(tasks, struct pool, tasks);
    pthread_mutex_lock(&pool->mutex);
    while (pool->unfinished_count)
        pthread_cond_wait(&pool->drained, &pool->mutex);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->mutex);
    for (size_t kind = 0; kind < TASK_CLASS_COUNT; kind++) {
        struct lane *lane = &pool->lanes[kind];
        pthread_cond_broadcast(&lane->work_queued);
        for (size_t i = 0; i < lane->thread_count; i++)
            pthread_join(lane->threads[i], NULL);
        free(lane->threads);
    }
    free(pool);
}
