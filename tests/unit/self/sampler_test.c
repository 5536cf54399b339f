#include "agent/self/cpu.h"
#include "agent/self/heap.h"
#include "common/base/arena.h"
#include "tests/unit/support/test.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_BYTES (64 * KIB)

__attribute__((constructor)) static void start_heap_sampler(void)
{
    heap_sampler_start(PERIOD_BYTES);
}

static int64_t heap_total(enum heap_value value)
{
    int64_t sum = 0;
    struct heap_site site;
    for (size_t i = 0; heap_sampler_site(i, &site); i++)
        sum += site.values[value];
    return sum;
}

TEST(small_chunks_are_estimated_and_all_that_is_freed_is_forgotten)
{
    struct error err;
    struct arena arenas[100] = {0};
    int64_t before = heap_total(HEAP_ALLOC_BYTES), used = heap_total(HEAP_INUSE_BYTES), taken = 0;
    for (size_t round = 0; round < 1000; round++) {
        for (size_t i = 0; i < COUNT_OF(arenas); i++) {
            EXPECT_OK(arena_alloc(&arenas[i], 1, 100 * i, &err));
            taken += (int64_t)arenas[i].size;
        }
        for (size_t i = 0; i < COUNT_OF(arenas); i++)
            arena_release(&arenas[i]);
    }
    // About 15,000 are sampled, so 6% is seven standard deviations.
    EXPECT(labs(heap_total(HEAP_ALLOC_BYTES) - before - taken) < taken * 6 / 100);
    EXPECT_EQ(heap_total(HEAP_INUSE_BYTES), used);
}

TEST(large_chunks_are_counted_exactly_as_they_grow_and_go)
{
    struct error err;
    struct arena arena = arena_init(NULL);
    int64_t used = heap_total(HEAP_INUSE_BYTES);
    void *first = arena_alloc(&arena, 1, PERIOD_BYTES, &err);
    void *second = arena_alloc(&arena, 1, MIB, &err);
    EXPECT_OK(first && second && arena_resize(&arena, first, PERIOD_BYTES, 3 * MIB, &err));
    EXPECT_EQ(heap_total(HEAP_INUSE_BYTES) - used, arena.size);
    arena_discard(&arena, second, MIB);
    EXPECT_EQ(heap_total(HEAP_INUSE_BYTES) - used, arena.size);
    arena_release(&arena);
    EXPECT_EQ(heap_total(HEAP_INUSE_BYTES), used);
}

struct tally {
    size_t count;
    size_t lone_count; // Of stacks that are only a leaf.
    int64_t cpu_ns;
};

static void add_sample(void *context, const struct cpu_sample *sample)
{
    struct tally *tally = context;
    tally->count++;
    tally->lone_count += sample->depth == 1;
    tally->cpu_ns += sample->cpu_ns;
}

static struct tally sample_until(size_t count, void (*work)(void))
{
    struct tally tally = {0};
    cpu_sampler_set(true);
    while (tally.count < count) {
        work();
        cpu_sampler_drain(add_sample, &tally);
    }
    cpu_sampler_set(false);
    cpu_sampler_drain(add_sample, &tally);
    return tally;
}

static void churn(void)
{
    for (size_t size = 1; size < 10000; size++) {
        void *volatile memory = malloc(size);
        free(memory);
    }
}

static void *wait_for_event(void *event)
{
    return poll(event, 1, -1) == 1 ? event : NULL;
}

TEST(samples_add_up_to_the_cpu_time_and_a_thread_that_waits_is_left_alone)
{
    struct pollfd event = {.fd = eventfd(0, 0), .events = POLLIN};
    pthread_t waiter;
    EXPECT_EQ(pthread_create(&waiter, NULL, wait_for_event, &event), 0);
    clock_t start = clock();
    struct tally tally = sample_until(20, churn);
    int64_t used_ns = (clock() - start) * (NS_PER_SECOND / CLOCKS_PER_SEC);
    void *woken;
    eventfd_write(event.fd, 1);
    pthread_join(waiter, &woken);
    close(event.fd);
    EXPECT(woken == &event);
    EXPECT(labs(used_ns - tally.cpu_ns) < 2 * CPU_PERIOD_NS);
    EXPECT(tally.lone_count < tally.count / 2);
}

// ThreadSanitizer holds a signal back until its own code runs, so none arrives in there.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
// It claims that its caller's frame is at address 8.
void misdescribed(void);
__asm__(".text\n"
        "misdescribed: .cfi_startproc\n"
        "xor %eax, %eax; mov $10000000, %ecx\n"
        ".cfi_def_cfa %rax, 16\n"
        "1: dec %ecx; jnz 1b\n"
        "ret; .cfi_endproc\n");

TEST(wrong_unwinding_tables_cost_only_the_root_of_a_stack)
{
    struct tally tally = sample_until(10, misdescribed);
    EXPECT(tally.lone_count > tally.count / 2);
}
#endif
