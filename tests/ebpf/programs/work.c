// Spends its time as 6 : 3 : 1 in three functions, or does what its argument names. It prints a
// line once it runs, and ends by itself.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))
// The count after a call keeps it from becoming a jump.
#define CALL(call) ((call), calls++)
#define SPIN(units)                                                                                \
    for (volatile long i = 0; i < (units)*1000000L;)                                               \
    i = i + 1

static volatile long calls;

FUNCTION void heavy(void)
{
    SPIN(6);
}

FUNCTION void medium(void)
{
    SPIN(3);
}

FUNCTION void light(void)
{
    SPIN(1);
}

FUNCTION void work(void)
{
    CALL(heavy());
    CALL(medium());
    CALL(light());
}

FUNCTION int compare(const void *a, const void *b)
{
    SPIN(1);
    return memcmp(a, b, 1);
}

FUNCTION void sort(void)
{
    char letters[] = "unwinding";
    CALL(qsort(letters, sizeof letters, 1, compare));
}

FUNCTION void on_signal(int number)
{
    (void)number;
    CALL(light());
}

FUNCTION void read_zeros(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    calls += read(fd, buffer, sizeof buffer);
    close(fd);
}

FUNCTION void tell_time(void)
{
    struct timespec now;
    CALL(clock_gettime(CLOCK_MONOTONIC, &now));
}

FUNCTION void long_nap(void)
{
    CALL(usleep(30000));
}

FUNCTION void short_nap(void)
{
    CALL(usleep(10000));
}

FUNCTION void hang(void)
{
    CALL(pause());
}

FUNCTION void descend(int depth) // NOLINT(misc-no-recursion)
{
    CALL(depth ? descend(depth - 1) : light());
}

FUNCTION void use_library(void)
{
    double (*gamma)(double) = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "tgamma");
    for (int i = 0; i < 100000; i++)
        CALL(gamma(i % 100 + 0.5));
}

// As OpenSSL's digests do, it moves the stack pointer, and keeps the old one just below the new.
void move_stack(void);
__asm__(".pushsection .text; .type move_stack, @function; move_stack: .cfi_startproc\n"
        "mov %rsp, %rax; mov %rax, -72(%rsp); lea -64(%rsp), %rsp\n"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 0x08\n"
        "mov $100000000, %ecx; 1: dec %ecx; jnz 1b; mov %rax, %rsp; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc; .size move_stack, . - move_stack; .popsection");

int main(int argc, char **argv)
{
    const char *task = argc > 1 ? argv[1] : "work";
    alarm(300);
    signal(SIGUSR1, on_signal);
    puts("running");
    fflush(stdout);
    // A line of input ends the task, and starts the next that was named.
    for (fcntl(0, F_SETFL, O_NONBLOCK);;) {
        if (!strcmp(task, "work"))
            work();
        else if (!strcmp(task, "sort"))
            sort();
        else if (!strcmp(task, "signal"))
            raise(SIGUSR1);
        else if (!strcmp(task, "kernel"))
            read_zeros();
        else if (!strcmp(task, "assembly"))
            move_stack();
        else if (!strcmp(task, "deep"))
            descend(200);
        else if (!strcmp(task, "library"))
            use_library();
        else if (!strcmp(task, "hang"))
            hang();
        else if (!strcmp(task, "nap"))
            long_nap(), short_nap();
        else if (!strcmp(task, "clock"))
            for (int i = 0; i < 100000; i++)
                tell_time();
        else
            return execv(task, argv + 1);
        char line;
        if (argc > 2 && read(0, &line, 1) == 1) {
            argc--;
            task = (++argv)[1];
        }
    }
}
