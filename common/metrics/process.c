#include "common/metrics/process.h"

#include "common/base/clock.h"

#include <dirent.h>
#include <sys/resource.h>
#include <time.h>
#include <uv.h>

static void write_metric(struct writer *writer, const char *name, const char *kind,
                         const char *help, double value)
{
    writer_printf(writer, "# HELP %s %s\n# TYPE %s %s\n%s %.15g\n", name, help, name, kind, name,
                  value);
}

static bool count_open_files(int64_t *count)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return false;
    *count = -3; // ".", ".." and the folder itself.
    while (readdir(folder))
        ++*count;
    closedir(folder);
    return true;
}

void process_write_metrics(int64_t start_ns, struct writer *writer)
{
    struct timespec cpu;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0)
        write_metric(writer, "process_cpu_seconds_total", "counter", "User and system CPU time.",
                     (double)cpu.tv_sec + (double)cpu.tv_nsec / NS_PER_SECOND);
    size_t resident_bytes;
    if (uv_resident_set_memory(&resident_bytes) == 0)
        write_metric(writer, "process_resident_memory_bytes", "gauge", "Resident memory.",
                     (double)resident_bytes);
    int64_t count;
    if (count_open_files(&count))
        write_metric(writer, "process_open_fds", "gauge", "Open file descriptors.", (double)count);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        write_metric(writer, "process_max_fds", "gauge", "The limit on open file descriptors.",
                     (double)files.rlim_cur);
    write_metric(writer, "process_start_time_seconds", "gauge",
                 "When the process started, in Unix time.", (double)start_ns / NS_PER_SECOND);
}
