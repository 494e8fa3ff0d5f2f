#include "collect/calls/probe.h"

#include "binary/elf/go_table.h"
#include "perf/events/watchpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

enum {
    LARGEST_CALL_DUMP = 32 * 1024,
    FEWEST_STACKS_PER_SECOND = 20,
    MOST_STACKS_PER_SECOND = 2000,
    DEBUG_REGISTERS = 4,
};

void probe_ask_for_stacks(struct set_member *member, const struct attachment *attachment,
                          size_t sharers)
{
    uint32_t dump = MIN(attachment->dump_bytes, LARGEST_CALL_DUMP);
    /* A full ring costs exact counts, so stacks may fill one only twice a second. */
    size_t rate = 2 * attachment->rings.size / MAX(dump, 1) / sharers;
    rate = MIN(MAX(rate, FEWEST_STACKS_PER_SECOND), MOST_STACKS_PER_SECOND);
    member->attr.freq = true;
    member->attr.sample_freq = MIN(rate, attachment->machine.max_sample_rate);
    ingest_ask_for_stack(&member->attr, dump);
    if (dump == 0)
        callers_ask_for_site(&member->attr, true);
}

/* Go keeps the running goroutine in a register, and that begins with the bounds of its stack. */
static const char *goroutine_values(const struct elf_file *file)
{
    if (!go_built(file))
        return "";
    if (file->machine == EM_AARCH64)
        return "g=%x28:u64 low=+0(%x28):u64 high=+8(%x28):u64";
    return file->machine == EM_X86_64 ? "g=%r14:u64 low=+0(%r14):u64 high=+8(%r14):u64" : "";
}

static bool define_uprobe(struct tracefs *tracefs, const struct elf_file *file, uint64_t address,
                          const char *values, uint64_t *tracepoint, struct error *error)
{
    uint64_t offset = 0;
    if (!elf_file_offset_of(file, address, &offset))
        return FAIL(error, "its code is not in the file; probe another function");
    /* A path through our descriptor also reaches files that are deleted or in another namespace. */
    char *place = xasprintf("/proc/self/fd/%d:0x%" PRIx64, file->descriptor, offset);
    bool is_defined =
        tracefs_define(tracefs, (struct probe_spot){PROBE_USER, .place = place, .values = values},
                       tracepoint, error);
    free(place);
    return is_defined;
}

/* Exits share a tracepoint, so that they cost no more descriptors or time to remove than one. */
static bool define_user_probes(struct probe *probe, const struct probe_plan *plan,
                               struct error *error)
{
    const struct elf_file *file = plan->function->image->file;
    const char *goroutine = goroutine_values(file);
    struct function_counter *counter = &probe->counter;
    counter->machine = file->machine;
    bool is_defined = define_uprobe(plan->tracefs, file, plan->points->entry, goroutine,
                                    &probe->entry_tracepoint, error);
    for (size_t i = 0; is_defined && plan->times_calls && i < plan->points->exits.count; i++) {
        const struct exit_point *point = &plan->points->exits.items[i];
        char *values = xasprintf("exit=\\%zu:u64 cpu_flags=%%%s:u64 %s", i,
                                 file->machine == EM_AARCH64 ? "pstate" : "flags", goroutine);
        is_defined = define_uprobe(
            plan->tracefs, point->image->file, point->exit.code.address, values,
            point->exit.is_beyond ? &probe->beyond_tracepoint : &probe->exit_tracepoint, error);
        VEC_PUSH(&counter->exits, point->exit);
        free(values);
    }
    return is_defined;
}

static bool define_kernel_probes(struct probe *probe, const struct probe_plan *plan,
                                 struct error *error)
{
    struct probe_spot entry = {PROBE_KERNEL, .place = plan->name};
    struct probe_spot exit = {PROBE_KERNEL, .on_return = true, .place = plan->name};
    return tracefs_define(plan->tracefs, entry, &probe->entry_tracepoint, error) &&
           tracefs_define(plan->tracefs, exit, &probe->exit_tracepoint, error);
}

static struct set_member exit_member(struct probe *probe, const struct probe_plan *plan,
                                     uint64_t tracepoint)
{
    struct set_member exit = {.attr = {.size = sizeof exit.attr,
                                       .type = PERF_TYPE_TRACEPOINT,
                                       .config = tracepoint,
                                       .sample_period = 1,
                                       .sample_type = PERF_SAMPLE_RAW},
                              .name = plan->name,
                              .needs_kernel = !plan->function,
                              .handler = &probe->counter.handlers.exit};
    callers_ask_for_position(&exit.attr);
    return exit;
}

/* These have a set of their own, which can go if other callers keep them too busy. */
static void follow_jumps(struct probe *probe, const struct probe_plan *plan)
{
    if (!probe->beyond_tracepoint)
        return;
    struct set_member exit = exit_member(probe, plan, probe->beyond_tracepoint);
    exit.is_uprobe = true;
    probe->beyond_set = event_set_open(plan->attachment, &exit, 1, &(struct error){0});
    probe->counter.follows_jumps = probe->beyond_set != NULL;
    if (probe->beyond_set)
        event_set_enable(probe->beyond_set);
}

static bool describe_breakpoint(const struct probe_plan *plan, struct perf_event_attr *entry,
                                struct error *error)
{
    struct image_symbol function = *plan->function;
    function.symbol.address = plan->points->entry;
    entry->type = PERF_TYPE_BREAKPOINT;
    entry->bp_type = HW_BREAKPOINT_X;
    entry->bp_len = EVENT_INSTRUCTION_LENGTH;
    entry->exclude_kernel = entry->exclude_hv = true;
    return event_aim_breakpoint(entry, &function, plan->attachment->target, error);
}

/*
 * A call's stack must be taken before its entry is stamped, or the copying would count as its time.
 * And an entry must come before an exit on the same instruction. Of the uprobes and events on one
 * instruction the last opened fires first; of breakpoints, the first.
 */
static bool open_events(struct probe *probe, const struct probe_plan *plan,
                        struct perf_event_attr place, bool with_stacks, struct error *error)
{
    struct call_handlers *handlers = &probe->counter.handlers;
    struct set_member entry = {.attr = place, .name = plan->name, .needs_kernel = !plan->function};
    entry.attr.sample_period = 1;
    struct set_member stack = entry;
    entry.handler = &handlers->entry;
    entry.is_uprobe = plan->function && plan->tracefs;
    callers_ask_for_site(&entry.attr, true);
    if (entry.is_uprobe)
        entry.attr.sample_type |= PERF_SAMPLE_RAW;
    stack.handler = &handlers->stack;
    stack.attr.exclude_callchain_kernel = plan->function != NULL;
    probe_ask_for_stacks(&stack, plan->attachment, plan->sharers);

    struct set_member members[3];
    size_t count = 0;
    if (probe->exit_tracepoint)
        members[count++] = exit_member(probe, plan, probe->exit_tracepoint);
    if (with_stacks && !plan->tracefs)
        members[count++] = stack;
    probe->entry_member = count;
    members[count++] = entry;
    if (with_stacks && plan->tracefs)
        members[count++] = stack;
    probe->set = event_set_open(plan->attachment, members, count, error);
    return probe->set != NULL;
}

static bool arm(struct probe *probe, const struct probe_plan *plan, struct error *error)
{
    struct perf_event_attr place = {.size = sizeof place};
    if (plan->tracefs || !plan->function) {
        if (!(plan->function ? define_user_probes : define_kernel_probes)(probe, plan, error))
            return false;
        follow_jumps(probe, plan);
        place.type = PERF_TYPE_TRACEPOINT;
        place.config = probe->entry_tracepoint;
        return open_events(probe, plan, place, true, error);
    }
    if (!describe_breakpoint(plan, &place, error))
        return false;
    /* Stacks take a second debug register; without them, the direct callers are still known. */
    if ((2 * plan->sharers <= DEBUG_REGISTERS && open_events(probe, plan, place, true, error)) ||
        open_events(probe, plan, place, false, error))
        return true;
    if (errno == ENOSPC)
        FAIL(error,
             "the CPU's few breakpoints are all in use; probe at most %d functions, or run "
             "with sudo",
             DEBUG_REGISTERS);
    return false;
}

struct probe *probe_open(const struct probe_plan *plan, struct error *error)
{
    struct probe *probe = xcalloc(1, sizeof *probe);
    probe->request = xstrdup(plan->request);
    probe->tracefs = plan->tracefs;
    if (plan->function) {
        probe->device = plan->function->image->device;
        probe->inode = plan->function->image->inode;
        probe->address = plan->function->symbol.address;
    }
    function_counter_init(&probe->counter, plan->log, plan->name, !plan->function);
    probe->counter.is_timed = plan->times_calls;
    if (!arm(probe, plan, error)) {
        error_prefix(error, plan->name);
        probe_close(probe, clock_now());
        return NULL;
    }
    event_set_enable(probe->set);
    return probe;
}

bool probe_check_loss(struct probe *probe)
{
    if (probe->set && event_set_lost(probe->set, probe->entry_member) > 0)
        probe->counter.tally.flags |= CALLS_ARE_LOWER_BOUND;
    return probe->counter.tally.flags & CALLS_ARE_LOWER_BOUND;
}

void probe_stop_following(struct probe *probe)
{
    event_set_close(probe->beyond_set);
    probe->beyond_set = NULL;
    probe->counter.follows_jumps = false;
}

void probe_close(struct probe *probe, uint64_t stopped_at)
{
    event_set_close(probe->set);
    probe_stop_following(probe);
    if (probe->tracefs) {
        tracefs_undefine(probe->tracefs, probe->beyond_tracepoint);
        tracefs_undefine(probe->tracefs, probe->exit_tracepoint);
        tracefs_undefine(probe->tracefs, probe->entry_tracepoint);
    }
    function_counter_finish(&probe->counter, stopped_at);
    free(probe->request);
    free(probe);
}
