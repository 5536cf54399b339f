#include "agent/self/order.h"
#include "agent/self/report.h"
#include "common/base/lock.h"
#include "common/base/log.h"

#include <time.h>

#define DRAIN_PERIOD_NS (500 * NS_PER_MS)
#define MAX_ORDERS 16

struct profiler {
    struct profiler_options options;
    pthread_t thread;
    bool has_thread;

    // The thread's.
    struct binaries binaries;
    struct space space;
    bool has_space;
    struct order *running;
    struct order interval; // The CPU profile that is to be sent next.
    struct arena interval_arena;
    struct heap_marks marks;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct order *arrived;
    size_t order_count; // Those that have arrived and not been finished.
    bool is_stopping;
};

// Libraries may be loaded at any time. Without /proc, frames have no names.
static void refresh_names(struct profiler *profiler)
{
    struct error err;
    bool is_first = !profiler->has_space;
    profiler->has_space = true;
    if (((is_first && !space_open(&profiler->space, &profiler->binaries, 0, &err)) ||
         !space_refresh(&profiler->space, NULL, &err)) &&
        is_first)
        log_write(LOG_WARN, "self-profiling: %s", err.message);
}

static void take_sample(void *context, const struct cpu_sample *sample)
{
    struct profiler *profiler = context;
    for (struct order *order = profiler->running; order; order = order->next) {
        if (order->kind == ORDER_CPU)
            cpu_report_add(&order->profile, &profiler->space, sample);
    }
}

static void begin(struct profiler *profiler, struct order *order)
{
    struct clock *clock = profiler->options.clock;
    refresh_names(profiler);
    order->end_ns = clock_steady_ns(clock) + order->duration_ns;
    order->profile = cpu_report_init(clock_now_ns(clock), order->arena, &order->error);
    order->next = profiler->running;
    profiler->running = order;
}

static void end(struct profiler *profiler, struct order *order)
{
    struct clock *clock = profiler->options.clock;
    const struct heap_report report = {clock_now_ns(clock), NULL, order->kind == ORDER_ALLOCS};
    int64_t lasted_ns = order->duration_ns + clock_steady_ns(clock) - order->end_ns;
    struct bytes pprof = {0};
    bool ok = order->kind == ORDER_CPU ? cpu_report_finish(&order->profile, lasted_ns, &pprof)
                                       : heap_report_write(report, &profiler->space, order->arena,
                                                           &pprof, &order->error);
    if (order != &profiler->interval) {
        LOCK_SCOPE(&profiler->mutex);
        profiler->order_count--;
    }
    order->finish(order, pprof, ok ? NULL : &order->error);
}

static bool send_named(struct profiler *profiler, const char *name, struct bytes pprof,
                       struct error *err)
{
    struct labels own = profiler->options.labels;
    struct label *items = ARENA_ARRAY(&profiler->interval_arena, struct label, own.count + 2, err);
    if (!items)
        return false;
    items[0] = (struct label){BYTES(LABEL_NAME), bytes_of(name)};
    items[1] = (struct label){BYTES("__delta__"), BYTES("false")};
    memcpy(items + 2, own.items, own.count * sizeof *items);
    sender_send(profiler->options.sender, (struct labels){items, own.count + 2}, pprof);
    return true;
}

static void send_interval(struct order *order, struct bytes pprof, const struct error *err)
{
    struct profiler *profiler = CONTAINER_OF(order, struct profiler, interval);
    const struct heap_report report = {clock_now_ns(profiler->options.clock), &profiler->marks,
                                       false};
    if (err ||
        (order->profile.values.count &&
         !send_named(profiler, "process_cpu", pprof, &order->error)) ||
        !heap_report_write(report, &profiler->space, order->arena, &pprof, &order->error) ||
        !send_named(profiler, "memory", pprof, &order->error))
        log_write(LOG_WARN, "self-profiling: a profile is lost: %s", order->error.message);
    arena_release(order->arena);
    *order = (struct order){0};
}

static void end_due(struct profiler *profiler, bool is_last)
{
    int64_t steady_ns = clock_steady_ns(profiler->options.clock);
    for (struct order **place = &profiler->running, *order; (order = *place);) {
        if (is_last || order->end_ns <= steady_ns || (order->canceled && *order->canceled)) {
            *place = order->next;
            end(profiler, order);
        } else {
            place = &order->next;
        }
    }
}

// Waits until there is work, and returns the new orders.
static struct order *await(struct profiler *profiler, bool *is_last)
{
    int64_t wait_ns = DRAIN_PERIOD_NS;
    for (const struct order *order = profiler->running; order; order = order->next) {
        int64_t left_ns = order->end_ns - clock_steady_ns(profiler->options.clock);
        wait_ns = MAX(MIN(wait_ns, left_ns), 0);
    }
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + wait_ns) / NS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + wait_ns) % NS_PER_SECOND;
    LOCK_SCOPE(&profiler->mutex);
    if (!profiler->arrived && !profiler->is_stopping) {
        if (profiler->running)
            pthread_cond_clockwait(&profiler->changed, &profiler->mutex, CLOCK_MONOTONIC, &until);
        else
            pthread_cond_wait(&profiler->changed, &profiler->mutex);
    }
    struct order *arrived = profiler->arrived;
    profiler->arrived = NULL;
    *is_last = profiler->is_stopping;
    return arrived;
}

static void *run(void *subject)
{
    struct profiler *profiler = subject;
    for (bool is_last = false; !is_last;) {
        if (profiler->options.sender && !profiler->interval.finish) {
            profiler->interval = (struct order){ORDER_CPU, profiler->options.interval_ns,
                                                &profiler->interval_arena, .finish = send_interval};
            begin(profiler, &profiler->interval);
        }
        cpu_sampler_set(profiler->running != NULL);
        struct order *arrived = await(profiler, &is_last);
        cpu_sampler_drain(take_sample, profiler);
        for (struct order *order; (order = arrived);) {
            arrived = order->next;
            begin(profiler, order);
        }
        end_due(profiler, is_last);
    }
    cpu_sampler_set(false);
    return NULL;
}

bool profiler_order(struct profiler *profiler, struct order *order, struct error *err)
{
    LOCK_SCOPE(&profiler->mutex);
    if (profiler->is_stopping)
        return error_set(err, CODE_UNAVAILABLE, "kiln is stopping");
    if (profiler->order_count == MAX_ORDERS)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "%d profiles are being recorded already",
                         MAX_ORDERS);
    profiler->order_count++;
    order->next = profiler->arrived;
    profiler->arrived = order;
    pthread_cond_signal(&profiler->changed);
    return true;
}

struct budget *profiler_budget(const struct profiler *profiler)
{
    return profiler->options.budget;
}

bool profiler_create(const struct profiler_options *options, struct profiler **out,
                     struct error *err)
{
    struct profiler *profiler = calloc(1, sizeof *profiler);
    if (!profiler)
        return error_set(err, CODE_RESOURCE_EXHAUSTED, "no memory for the profiler");
    profiler->options = *options;
    profiler->binaries.budget = options->budget;
    profiler->interval_arena = arena_init(options->budget);
    pthread_mutex_init(&profiler->mutex, NULL);
    pthread_cond_init(&profiler->changed, NULL);
    int failure = pthread_create(&profiler->thread, NULL, run, profiler);
    if (failure) {
        profiler_destroy(profiler);
        return error_set_errno(err, failure, "start the thread that profiles kiln");
    }
    pthread_setname_np(profiler->thread, "kiln-profiler");
    profiler->has_thread = true;
    *out = profiler;
    return true;
}

void profiler_stop(struct profiler *profiler)
{
    if (!profiler || !profiler->has_thread)
        return;
    pthread_mutex_lock(&profiler->mutex);
    profiler->is_stopping = true;
    pthread_cond_signal(&profiler->changed);
    pthread_mutex_unlock(&profiler->mutex);
    pthread_join(profiler->thread, NULL);
    profiler->has_thread = false;
}

void profiler_destroy(struct profiler *profiler)
{
    if (!profiler)
        return;
    profiler_stop(profiler);
    if (profiler->has_space)
        space_release(&profiler->space);
    pthread_cond_destroy(&profiler->changed);
    pthread_mutex_destroy(&profiler->mutex);
    free(profiler);
}
