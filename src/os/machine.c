#include "os/machine.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    CAPABILITY_PERFMON = 38, /* older headers lack it */
    LIMIT_CPU_NUMBER = 65535
};

static int64_t setting(const char *path, int64_t otherwise)
{
    int64_t value;
    return file_read_number(path, &value) ? value : otherwise;
}

static uint64_t status_field(struct buffer *status, const char *label, int base)
{
    const char *found = strstr(buffer_text(status), label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

/* Capabilities inside a user namespace do not count with perf events. */
static bool in_first_user_namespace(void)
{
    struct buffer map = {0};
    bool first = !file_read(&map, "/proc/self/uid_map") || strstr(buffer_text(&map), "4294967295");
    buffer_free(&map);
    return first;
}

static uint64_t lockable_bytes(const struct machine *machine, bool may_lock_all)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (may_lock_all || machine->paranoid < 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    uint64_t per_cpu = (uint64_t)setting("/proc/sys/kernel/perf_event_mlock_kb", 516) * KIB;
    return per_cpu * machine->cpu_count + limit.rlim_cur;
}

struct machine machine_inspect(void)
{
    struct buffer status = {0};
    file_read(&status, "/proc/self/status");
    uint64_t held = status_field(&status, "\nCapEff:", 16);
    uint64_t global = in_first_user_namespace() ? held : 0;
    struct machine machine = {
        .has_perf_events = access("/proc/sys/kernel/perf_event_paranoid", F_OK) == 0,
        .paranoid = (int)setting("/proc/sys/kernel/perf_event_paranoid", 2),
        .ptrace_scope = (int)setting("/proc/sys/kernel/yama/ptrace_scope", 0),
        .privileged = (global >> CAP_SYS_ADMIN & 1) || (global >> CAPABILITY_PERFMON & 1),
        .is_administrator = global >> CAP_SYS_ADMIN & 1,
        .may_trace_others = held >> CAP_SYS_PTRACE & 1,
        .under_seccomp = status_field(&status, "\nSeccomp:", 10) != 0,
        .max_sample_rate = (uint32_t)setting("/proc/sys/kernel/perf_event_max_sample_rate", 100000),
        .cpu_count = (uint32_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
    };
    machine.lockable_bytes = lockable_bytes(&machine, global >> CAP_IPC_LOCK & 1);
    buffer_free(&status);
    return machine;
}

bool machine_allows_kernel(const struct machine *machine)
{
    return machine->privileged || machine->paranoid <= 1;
}

bool machine_allows_all_cpus(const struct machine *machine)
{
    return machine->privileged || machine->paranoid <= 0;
}

bool machine_predates(unsigned long major, unsigned long minor)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    unsigned long own_major = strtoul(system.release, &rest, 10);
    return own_major < major ||
           (own_major == major && *rest == '.' && strtoul(rest + 1, NULL, 10) < minor);
}

void machine_online_cpus(struct cpu_list *cpus)
{
    struct buffer text = {0};
    if (!file_read(&text, "/sys/devices/system/cpu/online") ||
        !cpu_list_parse(buffer_text(&text), cpus)) {
        cpus->numbers.count = 0;
        long count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
        for (int cpu = 0; cpu < count; cpu++)
            VEC_PUSH(&cpus->numbers, cpu);
    }
    buffer_free(&text);
}

static bool parse_cpu(const char **text, unsigned long *cpu)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *cpu = strtoul(*text, &end, 10);
    *text = end;
    return *cpu <= LIMIT_CPU_NUMBER;
}

typedef VEC(bool) cpu_marks;

static bool mark_cpus(const char *text, cpu_marks *marked)
{
    for (;; text++) {
        unsigned long first;
        if (!parse_cpu(&text, &first))
            return false;
        unsigned long last = first;
        if (*text == '-') {
            text++;
            if (!parse_cpu(&text, &last) || last < first)
                return false;
        }
        VEC_EXTEND(marked, last + 1);
        memset(marked->items + first, true, last - first + 1);
        if (*text != ',')
            return *text == '\0' || *text == '\n';
    }
}

bool cpu_list_parse(const char *text, struct cpu_list *cpus)
{
    cpu_marks marked = {0};
    bool valid = mark_cpus(text, &marked);
    for (size_t cpu = 0; valid && cpu < marked.count; cpu++) {
        if (marked.items[cpu])
            VEC_PUSH(&cpus->numbers, (int)cpu);
    }
    VEC_FREE(&marked);
    return valid;
}

bool cpu_list_has(const struct cpu_list *cpus, int cpu)
{
    VEC_EACH (number, &cpus->numbers) {
        if (*number == cpu)
            return true;
    }
    return false;
}

void machine_cpu_model(char *out, size_t size)
{
    out[0] = '\0';
    /* Line by line: the whole file takes long to produce where there are many CPUs. */
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (!out[0] && fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && (text_starts_with(line, "model name") || text_starts_with(line, "Model")))
            snprintf(out, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
    }
    fclose(file);
}

static struct rlimit descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
}

uint64_t machine_raise_descriptor_limit(void)
{
    struct rlimit limit = descriptor_limit();
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return descriptor_limit().rlim_cur;
}

uint64_t machine_free_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    uint64_t used = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        used += entry->d_name[0] != '.';
    closedir(folder);
    uint64_t limit = descriptor_limit().rlim_cur;
    return limit > used ? limit - used : 0;
}
