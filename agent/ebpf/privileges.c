#include "agent/ebpf/privileges.h"

#include "common/base/log.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOST_PID_NAMESPACE 0xeffffffc

static bool has(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1;
}

bool privileges_check(struct error *err)
{
    bool has_bpf = has(CAP_BPF) || has(CAP_SYS_ADMIN);
    bool has_perfmon = has(CAP_PERFMON) || has(CAP_SYS_ADMIN);
    if (!has_bpf || !has_perfmon)
        return error_set(err, CODE_PERMISSION_DENIED, "run as root, or grant %s",
                         has_bpf       ? "CAP_PERFMON"
                         : has_perfmon ? "CAP_BPF"
                                       : "CAP_BPF and CAP_PERFMON");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_set_errno(err, errno,
                               "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys: "
                               "read /sys/kernel/btf/vmlinux");
    if (!has(CAP_SYS_PTRACE) || !(has(CAP_DAC_READ_SEARCH) || has(CAP_DAC_OVERRIDE)))
        log_write(LOG_WARN, "eBPF: other users' programs will have no names and short stacks; "
                            "grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (!has(CAP_CHECKPOINT_RESTORE) && !has(CAP_SYS_ADMIN))
        log_write(LOG_WARN, "eBPF: programs that were deleted after they started will have no "
                            "names; grant CAP_CHECKPOINT_RESTORE");
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != HOST_PID_NAMESPACE)
        log_write(LOG_WARN, "eBPF: only the processes of this PID namespace will be seen; for the "
                            "node's, set hostPID: true, or docker's --pid=host");
    return true;
}
