/* Settings can mislead, under seccomp or in a user namespace, so each right is tried for real. */
#include "cli/commands/doctor.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/dwarf/debuginfod.h"
#include "binary/symbolize/kallsyms.h"
#include "os/machine.h"
#include "perf/config.h"
#include "perf/perf_open.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

static const uint64_t AMPLE_RING_BYTES = 2 * MIB;

enum {
    AMPLE_THREADS = 500
};

/* Opens an event and closes it again. Returns 0, or the errno of the refusal. */
static int try_event(struct perf_event_attr *attr, struct perf_place place)
{
    attr->size = sizeof *attr;
    attr->disabled = attr->exclude_hv = 1;
    int descriptor = perf_open(attr, place, -1);
    int refusal = descriptor < 0 ? errno : 0;
    file_close(&descriptor);
    return refusal;
}

static bool check_sampling(const struct machine *machine)
{
    struct perf_place self = {.task = 0, .cpu = PERF_ANY};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = 1};
    int refusal = try_event(&attr, self);
    if (refusal != 0) {
        struct error error = {0};
        perf_explain(refusal, &attr, self, "cpu-clock", &error);
        doctor_say(FINDING_GAP, "sampling", "%s", error.text);
        return false;
    }
    doctor_say(FINDING_OK, "sampling", "of %s",
               machine->privileged ? "any process" : "your own processes");
    if (try_event(&attr, (struct perf_place){.task = PERF_ANY, .cpu = MAX(sched_getcpu(), 0)}) == 0)
        doctor_say(FINDING_OK, "whole system", "-a, -C and --cgroup work");
    else
        doctor_say(FINDING_GAP, "whole system",
                   "-a, -C and --cgroup are refused; run as root, or: "
                   "sysctl kernel.perf_event_paranoid=0");
    attr.exclude_kernel = 0;
    if (try_event(&attr, self) == 0)
        doctor_say(FINDING_OK, "kernel stacks",
                   "time in the kernel is sampled, and waits have stacks");
    else
        doctor_say(FINDING_GAP, "kernel stacks",
                   "time in the kernel is not sampled; run as root, or: "
                   "sysctl kernel.perf_event_paranoid=1");
    return true;
}

static void check_counters(void)
{
    struct perf_place self = {.task = 0, .cpu = PERF_ANY};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .exclude_kernel = 1};
    if (try_event(&attr, self) != 0) {
        doctor_say(FINDING_GAP, "PMU",
                   "no hardware counters, so no cycles or cache misses (cpu-clock "
                   "needs none); in a virtual machine, turn on its virtual PMU");
        return;
    }
    attr.sample_period = 1000000;
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK;
    doctor_say(FINDING_OK, "PMU", "hardware counters work, %s --call-graph lbr",
               try_event(&attr, self) == 0 ? "and so does" : "but not");
}

static void check_limits(const struct machine *machine)
{
    if (machine->max_sample_rate >= DEFAULT_FREQUENCY)
        doctor_say(FINDING_OK, "sample rate", "up to %s Hz",
                   units_count(machine->max_sample_rate).text);
    else
        doctor_say(FINDING_GAP, "sample rate",
                   "limited to %u Hz; sysctl kernel.perf_event_max_sample_rate=10000",
                   machine->max_sample_rate);
    uint32_t cpus = MAX(machine->cpu_count, 1);
    uint64_t ring = machine->lockable_bytes / cpus;
    if (machine->lockable_bytes == UINT64_MAX)
        doctor_say(FINDING_OK, "locked memory", "no limit");
    else if (ring >= AMPLE_RING_BYTES)
        doctor_say(FINDING_OK, "locked memory", "%s for each CPU", units_bytes(ring).text);
    else
        doctor_say(FINDING_GAP, "locked memory",
                   "only %s for each CPU, so deep stacks may be cut or samples lost; "
                   "raise `ulimit -l`, or kernel.perf_event_mlock_kb",
                   units_bytes(ring).text);
    uint64_t descriptors = machine_raise_descriptor_limit();
    if (descriptors / cpus >= AMPLE_THREADS)
        doctor_say(FINDING_OK, "open files", "up to %s", units_count(descriptors).text);
    else
        doctor_say(FINDING_GAP, "open files",
                   "only %s, and attaching takes some for each thread and CPU; "
                   "raise `ulimit -Hn`",
                   units_count(descriptors).text);
}

static void check_kernel_names(void)
{
    struct kallsyms symbols = {0};
    enum kallsyms_result result = kallsyms_read_running(&symbols);
    if (result == KALLSYMS_READ)
        doctor_say(FINDING_OK, "kernel names", "%s functions",
                   units_count(symbols.table.symbols.count).text);
    else
        doctor_say(FINDING_GAP, "kernel names", "%s", kallsyms_explain(result));
    kallsyms_free(&symbols);
}

static void check_tracing(const struct machine *machine)
{
    if (machine->ptrace_scope == 0 || (machine->may_trace_others && machine->ptrace_scope < 3))
        doctor_say(FINDING_OK, "sleeping stacks",
                   "threads that were asleep before the attach get stacks");
    else
        doctor_say(
            FINDING_GAP, "sleeping stacks",
            "Yama hides the stacks of threads that were asleep before the attach; "
            "launch the command with stacktop, run as root, or: sysctl kernel.yama.ptrace_scope=0");
    if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
        doctor_say(FINDING_GAP, "probes",
                   "this kernel has no uprobes, so four functions at most can be "
                   "traced; use one with CONFIG_UPROBE_EVENTS");
    else if (machine->privileged)
        doctor_say(FINDING_OK, "probes", "functions and system calls can be traced");
    else
        doctor_say(FINDING_GAP, "probes", "uprobes and tracepoints need privileges; run as root");
}

static void check_build(void)
{
    if (debuginfod_is_enabled())
        doctor_say(FINDING_OK, "debuginfod",
                   "missing debug files are fetched from DEBUGINFOD_URLS");
    else
        doctor_say(FINDING_NOTE, "debuginfod",
                   "off; set DEBUGINFOD_URLS to fetch missing debug files");
    doctor_say(FINDING_NOTE, "this build", "%s", STACKTOP_FEATURES);
}

bool doctor_check_machine(void)
{
    struct machine machine = machine_inspect();
    struct utsname system = {0};
    uname(&system);
    printf("Machine: Linux %s, %s, %u CPU%s\n", system.release, system.machine, machine.cpu_count,
           machine.cpu_count == 1 ? "" : "s");
    doctor_say(FINDING_NOTE, "privileges", "%s, kernel.perf_event_paranoid is %d%s",
               machine.privileged ? "root or CAP_PERFMON" : "an ordinary user", machine.paranoid,
               machine.under_seccomp ? ", under seccomp" : "");
    bool can_sample = check_sampling(&machine);
    if (can_sample) {
        check_counters();
        check_limits(&machine);
    }
    check_kernel_names();
    check_tracing(&machine);
    check_build();
    return can_sample;
}
