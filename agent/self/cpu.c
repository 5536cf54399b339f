// Stacks are unwound by libgcc from .eh_frame, since the system's libraries have no frame pointers.
// With glibc 2.35 or later that takes no lock and no memory, and so is safe in a signal handler.
#include "agent/self/cpu.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unwind.h>

#define SLOT_COUNT 256

enum slot_state {
    SLOT_FREE,
    SLOT_FILLING,
    SLOT_FULL,
};

// A signal handler has no context but globals.
static struct slot {
    _Atomic(enum slot_state) state;
    struct cpu_sample sample;
} slots[SLOT_COUNT];
static atomic_size_t next_slot;
static _Atomic(int64_t) counted_ns;
static struct sigaction old_segv, old_bus;
static _Thread_local sigjmp_buf *volatile escape;

static int64_t process_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct cpu_sample *sample = context;
    int was_interrupted;
    uint64_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (was_interrupted)
        sample->depth = 0; // Those so far were the handler's.
    if (address)
        sample->addresses[sample->depth++] = address - !was_interrupted;
    return sample->depth < CPU_MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Hand-written assembly may describe its frames wrongly. That must cost a stack's root, and not
// the process.
static void unwind(struct cpu_sample *sample)
{
    sigjmp_buf here;
    sample->depth = 0;
    if (sigsetjmp(here, 0) == 0) {
        escape = &here;
        _Unwind_Backtrace(add_frame, sample);
    }
    escape = NULL;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool is_sent = info->si_code <= 0;
    if (escape && !is_sent)
        siglongjmp(*escape, 1);
    // A real fault happens again on return.
    sigaction(number, number == SIGSEGV ? &old_segv : &old_bus, NULL);
    if (is_sent)
        raise(number);
}

static void on_tick(int number)
{
    (void)number;
    struct slot *slot = &slots[next_slot++ % SLOT_COUNT];
    if (!atomic_compare_exchange_strong(&slot->state, &(enum slot_state){SLOT_FREE}, SLOT_FILLING))
        return;
    int old_errno = errno;
    int64_t now_ns = process_cpu_ns();
    int64_t before_ns = counted_ns;
    while (before_ns < now_ns && !atomic_compare_exchange_weak(&counted_ns, &before_ns, now_ns)) {
    }
    slot->sample.cpu_ns = MAX(now_ns - before_ns, 0);
    unwind(&slot->sample);
    slot->state = SLOT_FULL;
    errno = old_errno;
}

static void guard(int number, struct sigaction *old)
{
    const struct sigaction own = {.sa_sigaction = on_fault,
                                  .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    struct sigaction current;
    sigaction(number, NULL, &current);
    if (current.sa_sigaction != on_fault)
        sigaction(number, &own, old);
}

static void install(void)
{
    // The unwinder sets its tables up at its first call, which a signal must not interrupt.
    unwind(&(struct cpu_sample){0});
    guard(SIGSEGV, &old_segv);
    guard(SIGBUS, &old_bus);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
}

void cpu_sampler_set(bool is_on)
{
    static bool was_on;
    if (is_on == was_on)
        return;
    if (is_on)
        install();
    was_on = is_on;
    counted_ns = process_cpu_ns();
    const struct timeval period = {.tv_usec = is_on ? CPU_PERIOD_NS / 1000 : 0};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

void cpu_sampler_drain(void (*take)(void *context, const struct cpu_sample *sample), void *context)
{
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++) {
        if (slot->state == SLOT_FULL) {
            take(context, &slot->sample);
            slot->state = SLOT_FREE;
        }
    }
}
