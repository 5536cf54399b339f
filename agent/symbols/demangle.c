// A short symbol can stand for a name of any length, or keep the library busy for years without a
// byte of output. The library cannot be told to stop, but it keeps its state on the stack, so a
// full buffer or a timer jumps out of it.
#include "agent/symbols/demangle.h"

#include "common/base/clock.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

// A real symbol takes microseconds.
#define MAX_CPU_NS (20 * NS_PER_MS)

enum outcome {
    RUNNING,
    FULL,
    LATE
};

struct output {
    uint8_t *buffer;
    size_t size;
};

static _Thread_local sigjmp_buf *volatile way_out;

static void on_timer(int number)
{
    (void)number;
    if (way_out)
        siglongjmp(*way_out, LATE);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGVTALRM, &action, NULL);
}

static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;
    size_t taken = MIN(size, NAME_MAX_BYTES - output->size);
    if (taken)
        memcpy(output->buffer + output->size, text, taken);
    output->size += taken;
    if (taken < size)
        siglongjmp(*way_out, FULL);
}

static bool expand(const char *symbol, struct output *output)
{
    // Rust's older symbols are valid C++ too.
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    output->size = 0;
    return cplus_demangle_v3_callback(symbol, 0, append, output);
}

static bool expand_within_limits(const char *symbol, timer_t timer, struct output *output)
{
    sigjmp_buf here;
    volatile bool ok = false;
    switch (sigsetjmp(here, true)) {
    case RUNNING:
        way_out = &here;
        ok = !timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_CPU_NS}, NULL) &&
             expand(symbol, output);
        break;
    case FULL:
        ok = true;
        break;
    default:
        break;
    }
    way_out = NULL;
    return ok;
}

struct bytes demangle(struct bytes symbol, uint8_t buffer[NAME_MAX_BYTES])
{
    symbol.size = MIN(symbol.size, SYMBOL_MAX_BYTES);
    symbol = bytes_take_until(&symbol, '@');
    struct bytes unchanged = bytes_slice(symbol, 0, MIN(symbol.size, NAME_MAX_BYTES));
    if (!bytes_has_prefix(symbol, BYTES("_Z")) && !bytes_has_prefix(symbol, BYTES("_R")))
        return unchanged;
    char text[SYMBOL_MAX_BYTES + 1];
    memcpy(text, symbol.data, symbol.size);
    text[symbol.size] = '\0';

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return unchanged;
    struct output output = {0};
    output.buffer = buffer;
    bool ok = expand_within_limits(text, timer, &output);
    timer_delete(timer);
    return ok && output.size ? (struct bytes){buffer, output.size} : unchanged;
}
