#include "collect/calls/probe.h"

#include "binary/elf/go_table.h"
#include "binary/elf/short_name.h"
#include "perf/events/watchpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

enum {
    PROBE_HEADER_BYTES = 16, /* a tracepoint's common fields, and the probe's address */
    LARGEST_CALL_DUMP = 32 * 1024,
    FEWEST_STACKS_PER_SECOND = 20,
    MOST_STACKS_PER_SECOND = 2000,
    DEBUG_REGISTERS = 4,
    STRAY_SHARE = 10,   /* other calls of a tail call's target may cost a tenth of the limit */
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

static struct cursor values_of(const struct perf_record *record)
{
    struct cursor values = record->sample.raw;
    cursor_take(&values, PROBE_HEADER_BYTES);
    return values;
}

/*
 * Go moves a stack when it grows, and a goroutine from thread to thread, but a frame keeps its
 * distance from the stack's top. In assembly and C the register may hold anything.
 */
static void place_in_goroutine(struct call_place *place, struct cursor values, uint64_t sp)
{
    uint64_t goroutine = cursor_u64(&values);
    uint64_t low = cursor_u64(&values);
    uint64_t high = cursor_u64(&values);
    if (values.failed || sp < low || sp >= high)
        return;
    place->goroutine = goroutine;
    place->frame = UINT64_MAX - (high - sp);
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
    call.place.frame = position.frame;
    call.return_address = position.return_address;
    place_in_goroutine(&call.place, values, position.sp);
    struct calling_thread *thread = call_log_thread(probe->log, record);
    thread->probed_frame = position.frame;
    thread->probed_return_address = position.return_address;
    /* Newer kernels deliver some probes by a system call, which is ours and not the target's. */
    thread->system_call_time = 0;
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
    struct open_call call = call_at(probe, record, values_of(record));
    probe->is_too_fast |= !rate_limit_take(&probe->pace, record->time);
    struct open_call *earlier = open_calls_find(open, call.place);
    if (earlier && earlier->is_restarting) {
        earlier->is_restarting = false;
        return;
    }
    define_event(probe);
    probe->tally.count++;
    uint64_t site = callers_site(&probe->callers, record);
    callers_take_entry(&probe->callers, record, site);
    callers_count(&probe->callers, record, site, NULL);
    call.is_listed = call_log_admits(probe->log, record->time);
    if (probe->is_timed) {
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

static void tell_of_jump(struct probe *probe)
{
    if (probe->told_of_jumps)
        return;
    probe->told_of_jumps = true;
    emit_notice(probe->log->emitter, NOTICE_WARNING, probe->tally.name,
                "some calls of %s are timed only up to their tail call, whose target is unknown or "
                "too busy to probe; probe a caller for the whole time",
                short_name_brief(probe->tally.name).text);
}

static void pass_exit(struct probe *probe, struct open_call *call, const struct call_exit *exit,
                      uint64_t time)
{
    if (exit->code.kind == EXIT_RESTART) {
        call->is_restarting = true;
    } else if (exit->is_followed && probe->follows_jumps) {
        call->has_jumped = true;
    } else {
        if (exit->code.kind == EXIT_TAIL_JUMP)
            tell_of_jump(probe);
        end_call(probe, call, time);
    }
}

static void take_user_exit(struct probe *probe, const struct perf_record *record)
{
    struct cursor values = values_of(record);
    uint64_t index = cursor_u64(&values);
    uint64_t flags = cursor_u64(&values);
    if (values.failed || index >= probe->exits.count)
        return;
    const struct call_exit *exit = &probe->exits.items[index];
    struct open_call here = call_at(probe, record, values);
    struct open_call *call = open_calls_find(&probe->log->open, here.place);
    /* A call that was left may have had this frame. ARM signs the upper half of an address. */
    if (call && (uint32_t)call->return_address != (uint32_t)here.return_address)
        call = NULL;
    if (exit->is_beyond && !(call && call->has_jumped))
        probe->has_too_many_strays |= !rate_limit_take(&probe->stray_pace, record->time);
    else if (!function_exit_is_taken(&exit->code, probe->machine, flags))
        probe->is_too_fast |= !rate_limit_take(&probe->pace, record->time);
    else if (call)
        pass_exit(probe, call, exit, record->time);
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
    probe->machine = file->machine;
    bool is_defined = define_uprobe(plan->tracefs, file, plan->points->entry, goroutine,
                                    &probe->entry_tracepoint, error);
    for (size_t i = 0; is_defined && plan->times_calls && i < plan->points->exits.count; i++) {
        const struct exit_point *point = &plan->points->exits.items[i];
        char *values = xasprintf("exit=\\%zu:u64 cpu_flags=%%%s:u64 %s", i,
                                 file->machine == EM_AARCH64 ? "pstate" : "flags", goroutine);
        is_defined = define_uprobe(
            plan->tracefs, point->image->file, point->exit.code.address, values,
            point->exit.is_beyond ? &probe->beyond_tracepoint : &probe->exit_tracepoint, error);
        VEC_PUSH(&probe->exits, point->exit);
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
                              .handler = &probe->handlers.exit};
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
    probe->follows_jumps = probe->beyond_set != NULL;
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
    struct call_handlers *handlers = &probe->handlers;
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
        .stray_pace = {.per_second = rate / STRAY_SHARE,
                       .burst = rate / STRAY_SHARE * BURST_SECONDS},
        .tally = {.name = xstrdup(plan->name)},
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

void probe_stop_following(struct probe *probe)
{
    event_set_close(probe->beyond_set);
    probe->beyond_set = NULL;
    probe->follows_jumps = false;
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
    open_calls_forget_function(&probe->log->open, probe->number);
    if (probe->has_opened_calls && !probe->has_ended_calls)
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
