#include "perf/perf_open.h"

#include "base/file.h"
#include "os/machine.h"
#include "os/proc.h"
#include "os/users.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_once(struct perf_event_attr *attr, struct perf_place place, int leader)
{
    attr->size = sizeof *attr;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    return (int)syscall(SYS_perf_event_open, attr, place.task, place.cpu, leader, flags);
}

#define FLAGS_AT (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))

bool perf_has_flag(const struct perf_event_attr *attr, enum late_flag flag)
{
    return ((const uint8_t *)attr)[FLAGS_AT + flag / 8] >> flag % 8 & 1;
}

void perf_set_flag(struct perf_event_attr *attr, enum late_flag flag, bool is_set)
{
    if (perf_has_flag(attr, flag) != is_set)
        ((uint8_t *)attr)[FLAGS_AT + flag / 8] ^= (uint8_t)(1U << flag % 8);
}

bool perf_drop_newest_option(struct perf_event_attr *attr)
{
    if (attr->inherit && (attr->sample_type & PERF_SAMPLE_READ)) /* Linux 6.12 */
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_READ;
    else if (attr->read_format & PERF_READ_LOST) /* 6.0 */
        attr->read_format &= ~(uint64_t)PERF_READ_LOST;
    else if (perf_has_flag(attr, LATE_BUILD_ID))
        perf_set_flag(attr, LATE_BUILD_ID, false);
    else if (perf_has_flag(attr, LATE_KSYMBOL))
        perf_set_flag(attr, LATE_KSYMBOL, false);
    else
        return false;
    return true;
}

static int open_with_known_options(struct perf_event_attr *attr, struct perf_event_attr tried,
                                   struct perf_place place, int leader)
{
    int descriptor = open_once(&tried, place, leader);
    while (descriptor < 0 && errno == EINVAL && perf_drop_newest_option(&tried))
        descriptor = open_once(&tried, place, leader);
    if (descriptor >= 0)
        *attr = tried;
    return descriptor;
}

/* AMD's precise events refuse to leave guests out, and Apple's PMU refuses not to. */
int perf_open(struct perf_event_attr *attr, struct perf_place place, int leader)
{
    int descriptor = open_with_known_options(attr, *attr, place, leader);
    int number = errno;
    if (descriptor >= 0 || attr->type == PERF_TYPE_SOFTWARE || attr->exclude_host ||
        number != (attr->exclude_guest ? EINVAL : EOPNOTSUPP))
        return descriptor;
    struct perf_event_attr other = *attr;
    other.exclude_guest = !attr->exclude_guest;
    descriptor = open_with_known_options(attr, other, place, leader);
    errno = number;
    return descriptor;
}

int perf_open_or_user_only(struct perf_event_attr *attr, struct perf_place place, int leader)
{
    int descriptor = perf_open(attr, place, leader);
    if (descriptor >= 0 || !perf_is_forbidden(errno) || attr->exclude_user)
        return descriptor;
    struct perf_event_attr user_only = *attr;
    user_only.exclude_kernel = 1;
    user_only.exclude_hv = 1;
    user_only.exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    descriptor = perf_open(&user_only, place, leader);
    if (descriptor >= 0)
        *attr = user_only;
    return descriptor;
}

struct perf_event_attr perf_dummy_attr(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

bool perf_is_unsupported(int number)
{
    return number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == ENXIO;
}

bool perf_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool perf_is_forbidden(int number)
{
    return number == EACCES || number == EPERM;
}

int perf_try_place(struct perf_place place)
{
    struct perf_event_attr attr = perf_dummy_attr();
    int descriptor = perf_open(&attr, place, -1);
    int number = descriptor < 0 ? errno : 0;
    file_close(&descriptor);
    return number;
}

static bool needs_privileges(const struct machine *machine, const char *what, int level,
                             struct error *error)
{
    return FAIL(error,
                "%s needs privileges while kernel.perf_event_paranoid is %d; use sudo, or run "
                "`sudo sysctl kernel.perf_event_paranoid=%d`",
                what, machine->paranoid, level);
}

static bool explain_total_refusal(const struct machine *machine, int number, struct error *error)
{
    /* That level is a distribution's own, and CAP_PERFMON does not get past it. */
    if (number == EACCES && machine->paranoid > 2 && !machine->is_administrator)
        return needs_privileges(
            machine, machine->privileged ? "even with CAP_PERFMON, all profiling" : "all profiling",
            2, error);
    if (machine->under_seccomp && (number == EPERM || number == EACCES || number == ENOSYS))
        return FAIL(error, "a seccomp filter forbids perf_event_open, as most containers do; "
                           "profile from the host, or start the container with --cap-add PERFMON "
                           "or --security-opt seccomp=unconfined");
    if (number == ENOSYS || !machine->has_perf_events)
        return FAIL(error, "this kernel or sandbox has no perf events; use a kernel built with "
                           "CONFIG_PERF_EVENTS");
    if (number == EINVAL || number == E2BIG || number == ENOENT)
        return FAIL(error, "this kernel's perf events are too old; use Linux 4.18 or later");
    return FAIL(error, "a security policy (SELinux, AppArmor) forbids perf events; use sudo, or "
                       "allow perf_event in the policy");
}

static bool explain_task_refusal(int task, struct error *error)
{
    struct proc_status status;
    if (proc_read_status(task, &status) &&
        (status.real_user != getuid() || status.effective_user != getuid())) {
        char owner[PROC_NAME_BYTES];
        user_name(status.real_user != getuid() ? status.real_user : status.effective_user, owner,
                  sizeof owner);
        return FAIL(error, "process %d belongs to another user (%s); run as that user, or use sudo",
                    status.process, owner);
    }
    return FAIL(error,
                "process %d is protected from inspection (it changed its user or group, or made "
                "itself non-dumpable); use sudo",
                task);
}

static bool explain_permission(const struct machine *machine, const struct perf_event_attr *attr,
                               struct perf_place place, const char *name, struct error *error)
{
    if (place.is_cgroup || place.task == PERF_ANY) {
        const char *what = place.is_cgroup ? "profiling a cgroup" : "profiling whole CPUs";
        if (!machine_allows_all_cpus(machine))
            return needs_privileges(machine, what, 0, error);
    } else if (perf_is_forbidden(perf_try_place((struct perf_place){place.task, PERF_ANY}))) {
        return explain_task_refusal(place.task, error);
    }
    if (machine->privileged)
        return FAIL(error,
                    "the kernel forbids the event %s, perhaps by lockdown or a security "
                    "policy; choose another event",
                    name);
    if (attr->type == PERF_TYPE_TRACEPOINT && machine->paranoid >= 0)
        return needs_privileges(machine, name, -1, error);
    if (!machine_allows_kernel(machine))
        return needs_privileges(machine, name, 1, error);
    return FAIL(error, "the event %s needs CAP_PERFMON or CAP_SYS_ADMIN; use sudo", name);
}

static bool explain_invalid(const struct machine *machine, const struct perf_event_attr *attr,
                            const char *name, struct error *error)
{
    if (attr->freq && attr->sample_freq > machine->max_sample_rate)
        return FAIL(error,
                    "%" PRIu64 " Hz is above the kernel's limit of %u Hz; lower the frequency, or "
                    "raise kernel.perf_event_max_sample_rate",
                    (uint64_t)attr->sample_freq, machine->max_sample_rate);
    return FAIL(error,
                "the kernel rejects the event %s with these settings; drop its modifiers or group, "
                "or see `stacktop list`",
                name);
}

static bool explain_descriptors(struct error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return FAIL(error,
                "too many open files (the limit is %" PRIu64
                ", and each event takes one per thread "
                "and CPU); raise it with `ulimit -n`, or choose threads with -t",
                (uint64_t)limit.rlim_cur);
}

/* The kernel's half of the address space is the upper one. CAP_PERFMON is not enough for it. */
static bool is_barred_kernel_breakpoint(int number, const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT && attr->bp_addr > INT64_MAX &&
           (number == EINVAL || perf_is_forbidden(number)) &&
           (attr->exclude_kernel || geteuid() != 0);
}

static bool explain_event(int number, const struct perf_event_attr *attr, const char *name,
                          struct error *error)
{
    if (number == ENOSYS && (attr->sample_type & PERF_SAMPLE_STACK_USER))
        return FAIL(error, "this kernel cannot copy stacks into samples; use --call-graph fp");
    if (number == EINTR && attr->type == PERF_TYPE_TRACEPOINT)
        return FAIL(error,
                    "ftrace is using the probe %s, which cannot serve both; disable it in tracefs "
                    "first",
                    name);
    if (number == EOPNOTSUPP)
        return FAIL(error,
                    "this machine cannot sample the event %s that way; drop its modifiers, "
                    "or use -e cpu-clock",
                    name);
    if (perf_is_unsupported(number))
        return FAIL(error, "the event %s is not supported on this machine; see `stacktop list`",
                    name);
    if (number == ENOSPC)
        return FAIL(error, "no hardware slot is left for the event %s; use fewer at once", name);
    if (number == EBUSY)
        return FAIL(error, "another program holds the counters for the event %s; stop it first",
                    name);
    return FAIL(error, "cannot open the event %s: %s; see `stacktop doctor`", name,
                strerror(number));
}

bool perf_explain(int number, const struct perf_event_attr *attr, struct perf_place place,
                  const char *name, struct error *error)
{
    if (number == EMFILE || number == ENFILE)
        return explain_descriptors(error);
    if (number == ESRCH)
        return FAIL(error, "the target has exited; choose a running process");
    struct machine machine = machine_inspect();
    int basic = perf_try_place((struct perf_place){.cpu = PERF_ANY});
    if (basic != 0 && basic != EMFILE)
        return explain_total_refusal(&machine, basic, error);
    if (is_barred_kernel_breakpoint(number, attr))
        return FAIL(error,
                    "%s watches a kernel address, which needs CAP_SYS_ADMIN; use sudo, and no :u",
                    name);
    if (perf_is_forbidden(number))
        return explain_permission(&machine, attr, place, name, error);
    if (place.is_cgroup &&
        (number == EBADF || (number == ENOENT && attr->type == PERF_TYPE_SOFTWARE)))
        return FAIL(error, "that is no cgroup with the perf_event controller; name one of the "
                           "unified hierarchy, as in /proc/PID/cgroup");
    if (number == EINVAL)
        return explain_invalid(&machine, attr, name, error);
    return explain_event(number, attr, name, error);
}
