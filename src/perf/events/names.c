/* perf's names for the kernel's generic hardware, software and cache events, and raw codes. */
#include "perf/events/families_internal.h"

#include "base/text.h"

#include <string.h>

enum {
    SOFTWARE_CGROUP_SWITCHES = 11, /* not in the headers of older kernels */
    RAW_CODE_DIGITS = 16,
};

struct generic_event {
    const char *name;
    const char *alias;
    uint64_t config;
    const char *description;
};

static const struct generic_event hardware_events[] = {
    {"cycles", "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES, "CPU cycles"},
    {"instructions", NULL, PERF_COUNT_HW_INSTRUCTIONS, "instructions retired"},
    {"cache-references", NULL, PERF_COUNT_HW_CACHE_REFERENCES, "accesses to the last-level cache"},
    {"cache-misses", NULL, PERF_COUNT_HW_CACHE_MISSES, "misses in the last-level cache"},
    {"branches", "branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches retired"},
    {"branch-misses", NULL, PERF_COUNT_HW_BRANCH_MISSES, "mispredicted branches"},
    {"bus-cycles", NULL, PERF_COUNT_HW_BUS_CYCLES, "bus cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
     "cycles stalled on fetching or decoding"},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
     "cycles stalled on execution or memory"},
    {"ref-cycles", NULL, PERF_COUNT_HW_REF_CPU_CYCLES, "cycles at the nominal frequency"},
    {0},
};

static const struct generic_event software_events[] = {
    {"cpu-clock", NULL, PERF_COUNT_SW_CPU_CLOCK, "time on a CPU (the default)"},
    {"task-clock", NULL, PERF_COUNT_SW_TASK_CLOCK, "time on a CPU, by the task's own clock"},
    {"page-faults", "faults", PERF_COUNT_SW_PAGE_FAULTS, "page faults"},
    {"minor-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN, "page faults served from memory"},
    {"major-faults", NULL, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "page faults that needed I/O"},
    {"context-switches", "cs", PERF_COUNT_SW_CONTEXT_SWITCHES, "times a thread left its CPU"},
    {"cpu-migrations", "migrations", PERF_COUNT_SW_CPU_MIGRATIONS, "moves to another CPU"},
    {"cgroup-switches", NULL, SOFTWARE_CGROUP_SWITCHES, "switches to a task of another cgroup"},
    {"alignment-faults", NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS, "unaligned accesses fixed up"},
    {"emulation-faults", NULL, PERF_COUNT_SW_EMULATION_FAULTS, "instructions emulated"},
    {"dummy", NULL, PERF_COUNT_SW_DUMMY, "counts nothing"},
    {0},
};

/* Each row lists its spellings, the usual one first; rows are in the kernel's order. */
typedef const char *const spellings[6];

static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};

/* The singular and the plural come first. */
static spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};

static spellings results[] = {
    {"refs", "Reference", "ops", "access"},
    {"misses", "miss"},
};

static bool cache_has_operation(size_t cache, size_t operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* Steps over a word of `rows` and its dash, and stores its row. Does nothing if there is none. */
static bool take_word(const char **text, spellings *rows, size_t count, size_t *row)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *const *word = rows[i]; *word; word++) {
            size_t length = strlen(*word);
            if (strncasecmp(*text, *word, length) != 0)
                continue;
            const char *rest = *text + length;
            if (*rest == '\0' || (*rest == '-' && rest[1])) {
                *text = rest + (*rest == '-');
                *row = i;
                return true;
            }
        }
    }
    return false;
}

static bool find_cache(const char *name, struct event_spec *spec)
{
    size_t cache = 0;
    size_t operation = PERF_COUNT_HW_CACHE_OP_READ;
    size_t result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    if (!take_word(&name, caches, COUNT_OF(caches), &cache))
        return false;
    take_word(&name, operations, COUNT_OF(operations), &operation);
    take_word(&name, results, COUNT_OF(results), &result);
    if (*name || !cache_has_operation(cache, operation))
        return false;
    spec->attr.type = PERF_TYPE_HW_CACHE;
    spec->attr.config = cache | operation << 8 | result << 16;
    return true;
}

static bool find_in(const struct generic_event *event, uint32_t type, const char *name,
                    struct event_spec *spec)
{
    while (event->name && !text_equal(name, event->name) && !text_equal(name, event->alias))
        event++;
    if (!event->name)
        return false;
    spec->attr.type = type;
    spec->attr.config = event->config;
    spec->falls_to_clock = type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES;
    spec->needs_kernel =
        type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                       event->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                       event->config == SOFTWARE_CGROUP_SWITCHES);
    return true;
}

static bool find_raw(const char *name, struct event_spec *spec)
{
    if (*name != 'r')
        return false;
    const char *digits = name + (text_starts_with(name, "r0x") ? 3 : 1);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > RAW_CODE_DIGITS || digits[length])
        return false;
    spec->attr.type = PERF_TYPE_RAW;
    spec->attr.config = strtoull(digits, NULL, 16);
    return true;
}

bool event_find_generic(const char *name, struct event_spec *spec)
{
    return find_in(hardware_events, PERF_TYPE_HARDWARE, name, spec) ||
           find_in(software_events, PERF_TYPE_SOFTWARE, name, spec) || find_cache(name, spec) ||
           find_raw(name, spec);
}

static void add_cache_names(struct event_catalog *catalog)
{
    char name[64];
    struct catalog_entry entry = {.family = FAMILY_CACHE, .name = name};
    for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
        for (size_t operation = 0; operation < COUNT_OF(operations); operation++) {
            if (!cache_has_operation(cache, operation))
                continue;
            snprintf(name, sizeof name, "%s-%s", caches[cache][0], operations[operation][1]);
            event_catalog_add(catalog, entry);
            snprintf(name, sizeof name, "%s-%s-misses", caches[cache][0], operations[operation][0]);
            event_catalog_add(catalog, entry);
        }
    }
}

void event_generic_catalog(struct event_catalog *catalog, enum event_family family)
{
    if (family == FAMILY_CACHE) {
        add_cache_names(catalog);
        return;
    }
    const struct generic_event *event =
        family == FAMILY_HARDWARE ? hardware_events : software_events;
    for (; event->name; event++)
        event_catalog_add(
            catalog, (struct catalog_entry){family, event->name, event->alias, event->description});
}
