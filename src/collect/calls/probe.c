#include "collect/calls/probe.h"

#include "binary/elf/short_name.h"
#include "collect/calls/uprobe.h"
#include "perf/events/watchpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

enum {
    POINT_VALUES_BYTES = 16,
    LARGEST_CALL_DUMP = 32 * 1024,
    FEWEST_STACKS_PER_SECOND = 20,
    MOST_STACKS_PER_SECOND = 2000,
    DEBUG_REGISTERS = 4,
    BURST_SECONDS = 20, /* how many seconds' worth may come at once */
};

/* The event is defined late, so that a probe that could not be opened leaves no trace. */
static void define_event(struct probe *probe)
{
    if (probe->tally.callers)
        return;
    char *name = xasprintf("calls:%s", probe->tally.name);
    probe->tally.callers = probe->callers.event = call_log_event(probe->log, name);
    free(name);
}

/* The call that a sample at an entry or exit belongs to, as if it began there. */
static struct open_call call_at(struct probe *probe, const struct perf_record *record,
                                struct cursor values)
{
    struct open_call call = {.place = {probe->number, record->pid, record->tid},
                             .name = probe->tally.name,
                             .time = record->time};
    if (probe->in_kernel)
        return call;
    struct call_position position = callers_position(&record->sample);
    call.place = uprobe_place(record, values, position.frame);
    call.place.function = probe->number;
    call.return_address = position.return_address;
    call_log_note_probe(probe->log, record, position.frame, position.return_address);
    return call;
}

static void take_stack(struct ingest_handler *handler, const struct perf_record *record)
{
    struct probe *probe = CONTAINER_OF(handler, struct probe, handlers.stack);
    define_event(probe);
    callers_take_stack(&probe->callers, record, callers_site(&probe->callers, record));
}

static void take_entry(struct ingest_handler *handler, const struct perf_record *record)
{
    struct probe *probe = CONTAINER_OF(handler, struct probe, handlers.entry);
    struct open_calls *open = &probe->log->open;
    struct cursor values = uprobe_values(record);
    cursor_take(&values, probe->is_timed ? POINT_VALUES_BYTES : 0);
    struct open_call call = call_at(probe, record, values);
    probe->is_too_fast |= !rate_limit_take(&probe->pace, record->time);
    struct open_call *earlier = open_calls_find(open, call.place);
    if (earlier && earlier->is_restarting) {
        earlier->is_restarting = false;
        return;
    }
    /* An armed site would have told of a new call, so tail calls have led back here. */
    bool is_led_back =
        earlier && earlier->jumped_at && earlier->return_address == call.return_address &&
        return_sites_watch(probe->sites, record, call.return_address, earlier->jumped_at);
    if (is_led_back)
        probe->tally.flags |= CALLS_MISS_TAIL_CALLS;
    else if (probe->sites)
        return_sites_expect(probe->sites, record, call.return_address);
    define_event(probe);
    probe->tally.count++;
    uint64_t site = callers_site(&probe->callers, record);
    callers_take_entry(&probe->callers, record, site);
    callers_count(&probe->callers, record, site, NULL);
    if (probe->is_timed && !is_led_back) {
        probe->has_opened_calls = true;
        open_calls_enter(open, call);
    } else {
        call.depth = open_calls_depth(open, call.place, call.return_address);
        call_log_list(probe->log, &call, 0);
    }
}

static void end_call(struct probe *probe, struct open_call *call, uint64_t time)
{
    if (time < call->time)
        return;
    probe->has_ended_calls = true;
    uint64_t duration = time - call->time;
    call_log_list(probe->log, call, duration);
    call_tally_time(&probe->tally, duration, open_calls_leave(&probe->log->open, call, duration));
}

static void pass_exit(struct probe *probe, struct open_call *call, enum exit_kind kind,
                      const struct perf_record *record)
{
    if (kind == EXIT_RESTART) {
        call->is_restarting = true;
    } else if (kind == EXIT_RETURN) {
        end_call(probe, call, record->time);
    } else {
        call->jumped_at = record->time;
        if (!return_sites_watch(probe->sites, record, call->return_address, record->time))
            probe->tally.flags |= CALLS_MISS_TAIL_CALLS;
    }
}

/* A call that was left may have had this frame. ARM signs the upper half of an address. */
static struct open_call *find_call(const struct probe *probe, struct call_place place,
                                   uint64_t return_address)
{
    place.function = probe->number;
    struct open_call *call = open_calls_find(&probe->log->open, place);
    return call && (uint32_t)call->return_address == (uint32_t)return_address ? call : NULL;
}

void probe_see_visit(struct probe *probe, const struct site_visit *visit)
{
    struct open_call *call =
        probe->sites ? find_call(probe, visit->place, visit->return_address) : NULL;
    if (call && visit->is_return && call->jumped_at > visit->armed_at)
        end_call(probe, call, visit->time);
    else if (call)
        open_calls_give_up(&probe->log->open, call);
}

static void take_user_exit(struct probe *probe, const struct perf_record *record)
{
    struct cursor values = uprobe_values(record);
    uint64_t index = cursor_u64(&values);
    uint64_t flags = cursor_u64(&values);
    if (values.failed || index >= probe->exits.count)
        return;
    const struct function_exit *exit = &probe->exits.items[index];
    struct open_call here = call_at(probe, record, values);
    struct open_call *call = find_call(probe, here.place, here.return_address);
    if (!function_exit_is_taken(exit, probe->machine, flags))
        probe->is_too_fast |= !rate_limit_take(&probe->pace, record->time);
    else if (call)
        pass_exit(probe, call, exit->kind, record);
}

static void take_exit(struct ingest_handler *handler, const struct perf_record *record)
{
    struct probe *probe = CONTAINER_OF(handler, struct probe, handlers.exit);
    if (!probe->in_kernel) {
        take_user_exit(probe, record);
        return;
    }
    struct call_place place = {probe->number, record->pid, record->tid};
    struct open_call *call = open_calls_find(&probe->log->open, place);
    if (call)
        end_call(probe, call, record->time);
}

void probe_send(struct probe *probe, uint64_t now)
{
    define_event(probe);
    call_tally_send(&probe->tally, probe->log->emitter, now);
    callers_send(&probe->callers, now);
}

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

static bool define_point(struct probe *probe, const struct probe_plan *plan, uint64_t address,
                         struct error *error)
{
    char *values = xasprintf("point=\\%zu:u64 cpu_flags=%%%s:u64", probe->exits.count,
                             probe->machine == EM_AARCH64 ? "pstate" : "flags");
    bool is_defined =
        uprobe_define(plan->tracefs, plan->function->image->file, address,
                      plan->times_calls ? values : "", &probe->entry_tracepoint, error);
    free(values);
    return is_defined;
}

/*
 * The kernel is slow to remove a tracepoint, so the exits share the entry's, and filters tell them
 * apart. The entry comes last, which makes it fire before an exit on the same instruction.
 */
static bool define_user_probes(struct probe *probe, const struct probe_plan *plan,
                               struct error *error)
{
    probe->machine = plan->function->image->file->machine;
    for (size_t i = 0; plan->times_calls && i < plan->points->each.count; i++) {
        const struct function_exit *exit = &plan->points->each.items[i];
        if (!define_point(probe, plan, exit->address, error))
            return false;
        VEC_PUSH(&probe->exits, *exit);
        if (exit->kind == EXIT_TAIL_JUMP)
            probe->sites = plan->sites;
    }
    return define_point(probe, plan, plan->points->entry, error);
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
                                     const char *filter)
{
    struct set_member exit = {
        .attr = {.size = sizeof exit.attr,
                 .type = PERF_TYPE_TRACEPOINT,
                 .config = probe->in_kernel ? probe->exit_tracepoint : probe->entry_tracepoint,
                 .sample_period = 1,
                 .sample_type = PERF_SAMPLE_RAW},
        .name = plan->name,
        .filter = filter,
        .needs_kernel = !plan->function,
        .handler = &probe->handlers.exit};
    callers_ask_for_position(&exit.attr);
    return exit;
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
    struct call_handlers *handlers = &probe->handlers;
    struct set_member entry = {.attr = place, .name = plan->name, .needs_kernel = !plan->function};
    entry.attr.sample_period = 1;
    char is_entry[32];
    char is_exit[32];
    snprintf(is_entry, sizeof is_entry, "point == %zu", probe->exits.count);
    snprintf(is_exit, sizeof is_exit, "point != %zu", probe->exits.count);
    entry.filter = probe->exits.count > 0 ? is_entry : NULL;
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
    if (probe->is_timed)
        members[count++] = exit_member(probe, plan, entry.filter ? is_exit : NULL);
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
    struct call_log *log = plan->log;
    double rate = plan->calls_per_second;
    struct probe *probe = xmalloc(sizeof *probe);
    *probe = (struct probe){
        .request = xstrdup(plan->request),
        .tracefs = plan->tracefs,
        .handlers = {.entry = {take_entry}, .exit = {take_exit}, .stack = {take_stack}},
        .log = log,
        .number = ++log->last_function,
        .is_timed = plan->times_calls,
        .in_kernel = !plan->function,
        .pace = {.per_second = rate, .burst = rate * BURST_SECONDS},
        .tally = {.name = xstrdup(plan->name), .flags = plan->times_calls ? CALLS_HAVE_EXITS : 0},
        .callers = {
            .ingest = log->ingest, .emitter = log->emitter, .keeps_kernel = !plan->function}};
    if (plan->function) {
        probe->device = plan->function->image->device;
        probe->inode = plan->function->image->inode;
        probe->address = plan->function->symbol.address;
    }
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
        probe->tally.flags |= CALLS_ARE_LOWER_BOUND;
    return probe->tally.flags & CALLS_ARE_LOWER_BOUND;
}

void probe_close(struct probe *probe, uint64_t stopped_at)
{
    event_set_close(probe->set);
    if (probe->tracefs) {
        tracefs_undefine(probe->tracefs, probe->exit_tracepoint);
        tracefs_undefine(probe->tracefs, probe->entry_tracepoint);
    }
    open_calls_forget_function(&probe->log->open, probe->number);
    if (probe->has_opened_calls && !probe->has_ended_calls &&
        !(probe->tally.flags & CALLS_MISS_TAIL_CALLS))
        emit_notice(probe->log->emitter, NOTICE_WARNING, probe->tally.name,
                    "%s has no latencies, since no call returned: each was left by an exception, "
                    "longjmp or thread exit, or was unfinished",
                    short_name_brief(probe->tally.name).text);
    probe->tally.flags |= CALLS_HAVE_STOPPED;
    if (probe->tally.callers)
        probe_send(probe, stopped_at);
    callers_finish(&probe->callers);
    call_tally_free(&probe->tally);
    VEC_FREE(&probe->exits);
    free(probe->request);
    free(probe);
}
