#include "capture/probe.h"

#include "capture/event_watchpoint.h"
#include "capture/probe_safety.h"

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

/* A path through our descriptor also reaches files that are deleted or in another namespace. */
static char *place_of(const struct probe_plan *plan)
{
    if (!plan->function)
        return xstrdup(plan->name);
    const struct elf_file *file = plan->function->image->file;
    uint64_t offset = 0;
    if (!elf_file_offset_of(file, probe_entry_address(plan->function), &offset))
        return NULL;
    return xasprintf("/proc/self/fd/%d:0x%" PRIx64, file->descriptor, offset);
}

static bool define_tracepoints(struct probe *probe, const struct probe_plan *plan,
                               struct perf_event_attr *entry, struct error *error)
{
    enum probe_space space = plan->function ? PROBE_USER : PROBE_KERNEL;
    char *place = place_of(plan);
    if (!place)
        return FAIL(error, "its code is not in the file; probe another function");
    probe->entry_tracepoint = tracefs_define(plan->tracefs, space, false, place, error);
    if (probe->entry_tracepoint && plan->times_calls)
        probe->return_tracepoint = tracefs_define(plan->tracefs, space, true, place, error);
    free(place);
    entry->type = PERF_TYPE_TRACEPOINT;
    entry->config = probe->entry_tracepoint;
    return probe->entry_tracepoint && (probe->return_tracepoint || !plan->times_calls);
}

static bool describe_breakpoint(const struct probe_plan *plan, struct perf_event_attr *entry,
                                struct error *error)
{
    struct image_symbol function = *plan->function;
    function.symbol.address = probe_entry_address(plan->function);
    entry->type = PERF_TYPE_BREAKPOINT;
    entry->bp_type = HW_BREAKPOINT_X;
    entry->bp_len = EVENT_INSTRUCTION_LENGTH;
    entry->exclude_kernel = entry->exclude_hv = true;
    return event_aim_breakpoint(entry, &function, plan->attachment->target, error);
}

/*
 * A call's stack must be taken before its entry is stamped, or the copying would count as its time.
 * Of the events on one tracepoint the last opened fires first; of breakpoints, the first.
 */
static bool open_events(struct probe *probe, const struct probe_plan *plan,
                        struct perf_event_attr place, bool with_stacks, struct error *error)
{
    struct call_handlers *handlers = &probe->counter.handlers;
    struct set_member entry = {.attr = place, .name = plan->name, .needs_kernel = !plan->function};
    entry.attr.sample_period = 1;
    struct set_member stack = entry;
    struct set_member exit = entry;
    entry.handler = &handlers->entry;
    entry.is_uprobe = plan->function && plan->tracefs;
    callers_ask_for_site(&entry.attr, true);
    exit.handler = &handlers->exit;
    exit.attr.config = probe->return_tracepoint;
    callers_ask_for_site(&exit.attr, false);
    stack.handler = &handlers->stack;
    stack.attr.exclude_callchain_kernel = plan->function != NULL;
    probe_ask_for_stacks(&stack, plan->attachment, plan->sharers);

    struct set_member members[3];
    size_t count = 0;
    if (probe->return_tracepoint)
        members[count++] = exit;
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
    if (plan->tracefs || !plan->function)
        return define_tracepoints(probe, plan, &place, error) &&
               open_events(probe, plan, place, true, error);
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

void probe_close(struct probe *probe, uint64_t stopped_at)
{
    event_set_close(probe->set);
    if (probe->tracefs) {
        tracefs_undefine(probe->tracefs, probe->return_tracepoint);
        tracefs_undefine(probe->tracefs, probe->entry_tracepoint);
    }
    function_counter_finish(&probe->counter, stopped_at);
    free(probe->request);
    free(probe);
}
