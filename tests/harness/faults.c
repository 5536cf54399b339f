// Preloaded into a kiln by faults.py, which steers it through a file that both have mapped.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.

enum slot {
    ALLOCATIONS_LEFT, // Each counts down, and the call that takes it from 1 to 0 fails.
    CHANGES_LEFT,
    CLOCK_STEP_SECONDS,
    SLOT_COUNT,
};

static _Atomic int64_t unmapped[SLOT_COUNT];
static _Atomic int64_t *slots = unmapped;

__attribute__((constructor)) static void map_slots(void)
{
    const char *path = getenv("KILN_FAULTS");
    int file = path ? open(path, O_RDWR) : -1;
    slots = mmap(NULL, sizeof unmapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (slots == MAP_FAILED)
        abort();
    close(file);
}

static bool is_due(enum slot slot)
{
    return slots[slot] > 0 && atomic_fetch_sub(&slots[slot], 1) == 1;
}

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *_Atomic real;                                                     \
        if (!real)                                                                                 \
            real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        atomic_load(&real);                                                                        \
    })

bool arena_should_fail(const void *arena);
bool arena_should_fail(const void *arena)
{
    (void)arena;
    return is_due(ALLOCATIONS_LEFT);
}

// The libraries' own allocations never fail: most of them would abort.
static bool refuses(const void *caller)
{
    Dl_info place;
    return slots[ALLOCATIONS_LEFT] > 0 && dladdr(caller, &place) &&
           place.dli_fname == program_invocation_name && is_due(ALLOCATIONS_LEFT);
}

void *malloc(size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : REAL(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : REAL(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : REAL(realloc)(old, size);
}

static bool fails(void)
{
    if (!is_due(CHANGES_LEFT))
        return false;
    errno = EIO;
    return true;
}

// Half of it is written first. Sockets, pipes and the log are spared.
static bool write_fails(int file, const void *data, size_t size)
{
    struct stat status;
    if (file <= STDERR_FILENO || slots[CHANGES_LEFT] <= 0 || fstat(file, &status) != 0 ||
        !S_ISREG(status.st_mode) || !fails())
        return false;
    if (REAL(write)(file, data, size / 2) >= 0)
        errno = EIO;
    return true;
}

ssize_t write(int file, const void *data, size_t size)
{
    return write_fails(file, data, size) ? -1 : REAL(write)(file, data, size);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset)
{
    return fails() ? -1 : REAL(pwrite)(file, data, size, offset);
}

// No test that uses this cuts the power, so a sync that succeeds can skip the wait for the disk.
int fsync(int file)
{
    (void)file;
    return fails() ? -1 : 0;
}

int fdatasync(int file)
{
    return fsync(file);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return fails() ? -1 : REAL(renameat)(from_folder, from, to_folder, to);
}

int unlink(const char *path)
{
    return unlinkat(AT_FDCWD, path, 0);
}

int unlinkat(int folder, const char *path, int flags)
{
    return fails() ? -1 : REAL(unlinkat)(folder, path, flags);
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    int result = REAL(clock_gettime)(clock, out);
    if (clock == CLOCK_REALTIME)
        out->tv_sec += slots[CLOCK_STEP_SECONDS];
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
