#include "common/grpc/pump.h"

#include "common/base/lock.h"

// A global, since gRPC's sockets are the whole process's.
static struct {
    pthread_mutex_t mutex;
    size_t user_count;
    grpc_completion_queue *queue;
    pthread_t thread;
} pump = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void *run_events(void *queue)
{
    for (;;) {
        grpc_event next =
            grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
        if (next.type == GRPC_QUEUE_SHUTDOWN)
            return NULL;
        struct event *event = next.tag;
        EVENT_TAKE_OVER(event);
        event->run(event, next.success);
    }
}

static bool start_locked(struct error *err)
{
    core_enter();
    pump.queue = grpc_completion_queue_create_for_next(NULL);
    int failure = pthread_create(&pump.thread, NULL, run_events, pump.queue);
    if (failure) {
        grpc_completion_queue_destroy(pump.queue);
        core_leave();
        return error_set_errno(err, failure, "start gRPC's thread");
    }
    pthread_setname_np(pump.thread, "kiln-grpc");
    return true;
}

bool pump_join(grpc_completion_queue **queue, struct error *err)
{
    LOCK_SCOPE(&pump.mutex);
    if (!pump.user_count && !start_locked(err))
        return false;
    pump.user_count++;
    *queue = pump.queue;
    return true;
}

void pump_leave(grpc_completion_queue *queue)
{
    LOCK_SCOPE(&pump.mutex);
    if (!queue || --pump.user_count)
        return;
    grpc_completion_queue_shutdown(queue);
    pthread_join(pump.thread, NULL);
    grpc_completion_queue_destroy(queue);
    core_leave();
}
