/* The samples of a function probe: entries, exits and thinned stacks. */
#include "collect/calls/calls.h"

#include <math.h>

enum {
    PROBE_HEADER_BYTES = 16 /* a tracepoint's common fields, and the probe's address */
};

/* The event is defined late, so that a probe that could not be opened leaves no trace. */
static void define_event(struct function_counter *counter)
{
    if (counter->tally.callers)
        return;
    char *name = xasprintf(EVENT_PREFIX_CALLS "%s", counter->tally.name);
    counter->tally.callers = counter->callers.event = call_log_event(counter->log, name);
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
static struct open_call call_at(struct function_counter *counter, const struct perf_record *record,
                                struct cursor values)
{
    struct open_call call = {.place = {counter->number, record->pid, record->tid},
                             .name = counter->tally.name,
                             .time = record->time};
    if (counter->in_kernel)
        return call;
    struct call_position position = callers_position(&record->sample);
    call.place.frame = position.frame;
    call.return_address = position.return_address;
    place_in_goroutine(&call.place, values, position.sp);
    struct calling_thread *thread = open_calls_thread(&counter->log->open, record->tid);
    thread->probed_frame = position.frame;
    thread->probed_return_address = position.return_address;
    /* Newer kernels deliver some probes by a system call, which is ours and not the target's. */
    thread->system_call_time = 0;
    return call;
}

static void take_stack(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.stack);
    define_event(counter);
    callers_take_stack(&counter->callers, record, callers_site(&counter->callers, record));
}

static void take_entry(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.entry);
    struct open_calls *open = &counter->log->open;
    struct open_call call = call_at(counter, record, values_of(record));
    counter->is_too_fast |= !rate_limit_take(&counter->pace, record->time);
    struct open_call *earlier = open_calls_find(open, call.place);
    if (earlier && earlier->is_restarting) {
        earlier->is_restarting = false;
        return;
    }
    define_event(counter);
    counter->tally.count++;
    uint64_t site = callers_site(&counter->callers, record);
    callers_take_entry(&counter->callers, record, site);
    callers_count(&counter->callers, record, site, NULL);
    call.is_listed = call_log_admits(counter->log, record->time);
    if (counter->is_timed) {
        counter->has_opened_calls = true;
        open_calls_enter(open, call);
    } else {
        call.depth = open_calls_depth(open, call.place, call.return_address);
        call_log_list(counter->log, &call, 0);
    }
}

static void end_call(struct function_counter *counter, struct open_call *call, uint64_t time)
{
    if (time < call->time)
        return;
    counter->has_ended_calls = true;
    uint64_t duration = time - call->time;
    call_log_list(counter->log, call, duration);
    call_tally_time(&counter->tally, duration,
                    open_calls_leave(&counter->log->open, call, duration));
}

static void tell_of_jump(struct function_counter *counter)
{
    if (counter->told_of_jumps)
        return;
    counter->told_of_jumps = true;
    emit_notice(counter->log->emitter, NOTICE_WARNING, counter->tally.name,
                "some calls of %s are timed only up to their tail call, whose target is unknown or "
                "too busy to probe; probe a caller for the whole time",
                counter->tally.name);
}

static void pass_exit(struct function_counter *counter, struct open_call *call,
                      const struct call_exit *exit, uint64_t time)
{
    if (exit->code.kind == EXIT_RESTART) {
        call->is_restarting = true;
    } else if (exit->is_followed && counter->follows_jumps) {
        call->has_jumped = true;
    } else {
        if (exit->code.kind == EXIT_TAIL_JUMP)
            tell_of_jump(counter);
        end_call(counter, call, time);
    }
}

static void take_user_exit(struct function_counter *counter, const struct perf_record *record)
{
    struct cursor values = values_of(record);
    uint64_t index = cursor_u64(&values);
    uint64_t flags = cursor_u64(&values);
    if (values.failed || index >= counter->exits.count)
        return;
    const struct call_exit *exit = &counter->exits.items[index];
    struct open_call here = call_at(counter, record, values);
    struct open_call *call = open_calls_find(&counter->log->open, here.place);
    /* A call that was left may have had this frame. ARM signs the upper half of an address. */
    if (call && (uint32_t)call->return_address != (uint32_t)here.return_address)
        call = NULL;
    if (exit->is_beyond && !(call && call->has_jumped))
        counter->has_too_many_strays |= !rate_limit_take(&counter->stray_pace, record->time);
    else if (!function_exit_is_taken(&exit->code, counter->machine, flags))
        counter->is_too_fast |= !rate_limit_take(&counter->pace, record->time);
    else if (call)
        pass_exit(counter, call, exit, record->time);
}

static void take_exit(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.exit);
    if (!counter->in_kernel) {
        take_user_exit(counter, record);
        return;
    }
    struct call_place place = {counter->number, record->pid, record->tid};
    struct open_call *call = open_calls_find(&counter->log->open, place);
    if (call)
        end_call(counter, call, record->time);
}

void function_counter_init(struct function_counter *counter, struct call_log *log, const char *name,
                           bool in_kernel)
{
    *counter = (struct function_counter){
        .handlers = {.entry = {take_entry}, .exit = {take_exit}, .stack = {take_stack}},
        .log = log,
        .number = ++log->last_function,
        .in_kernel = in_kernel,
        .pace = {.burst = INFINITY},
        .stray_pace = {.burst = INFINITY},
        .tally = {.name = xstrdup(name)},
        .callers = {.ingest = log->ingest, .emitter = log->emitter, .keeps_kernel = in_kernel}};
}

void function_counter_send(struct function_counter *counter, uint64_t now)
{
    define_event(counter);
    call_tally_send(&counter->tally, counter->log->emitter, now);
    callers_send(&counter->callers, now);
}

void function_counter_finish(struct function_counter *counter, uint64_t now)
{
    open_calls_forget_function(&counter->log->open, counter->number);
    if (counter->has_opened_calls && !counter->has_ended_calls)
        emit_notice(counter->log->emitter, NOTICE_WARNING, counter->tally.name,
                    "%s has no latencies, since no call returned: each was left by an exception, "
                    "longjmp or thread exit, or was unfinished",
                    counter->tally.name);
    counter->tally.flags |= CALLS_HAVE_STOPPED;
    if (counter->tally.callers)
        function_counter_send(counter, now);
    callers_finish(&counter->callers);
    call_tally_free(&counter->tally);
    VEC_FREE(&counter->exits);
}
