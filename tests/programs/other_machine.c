/*
 * Preloaded, pretends to other CPUs and PMUs.
 *
 * ONLINE_CPUS names a file that stands for the kernel's list. Each CPU beyond the real ones shares
 * one of those. It stays silent unless BUSY_CPUS is set, when it samples that CPU once more.
 *
 * The PMU types below count as cpu-clock, and refuse what their real counterparts refuse.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PMU_OF_FIRST_CPU = 9001,
    PMU_WITH_GUESTS,
    PMU_WITHOUT_GUESTS,
};

static int refusal(const struct perf_event_attr *attr, int cpu)
{
    if (attr->type == PMU_OF_FIRST_CPU && cpu > 0)
        return ENOENT;
    if (attr->type == PMU_WITH_GUESTS && attr->exclude_guest)
        return EINVAL;
    return attr->type == PMU_WITHOUT_GUESTS && !attr->exclude_guest ? EOPNOTSUPP : 0;
}

static struct perf_event_attr stand_in(struct perf_event_attr attr, int cpu, int real_cpus)
{
    if (attr.type >= PMU_OF_FIRST_CPU) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.precise_ip = 0;
    }
    if (cpu < real_cpus)
        return attr;
    attr.mmap = attr.mmap2 = attr.comm = attr.task = attr.ksymbol = attr.context_switch = 0;
    if (!getenv("BUSY_CPUS")) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
    }
    return attr;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_perf_event_open)
        return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    const struct perf_event_attr *asked = (void *)words[0];
    int cpu = (int)words[2];
    int real_cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    if (refusal(asked, cpu) != 0) {
        errno = refusal(asked, cpu);
        return -1;
    }
    struct perf_event_attr attr = stand_in(*asked, cpu, real_cpus);
    return real(number, &attr, words[1], cpu < 0 ? -1 : cpu % real_cpus, words[3], words[4]);
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    const char *list = getenv("ONLINE_CPUS");
    if (list && strcmp(path, "/sys/devices/system/cpu/online") == 0)
        path = list;
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
