// It is a file of its own because the kernel's header clashes with <pthread.h>.
#include "common/tasks/slice.h"

#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

// The default is from 0.7 to 3 ms, by the count of cores.
#define LONG_SLICE_NS 5000000

void slice_lengthen(void)
{
    struct sched_attr attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.sched_runtime = LONG_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
