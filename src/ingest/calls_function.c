/* The samples of a function probe: entries, returns and thinned stacks. */
#include "ingest/calls.h"

#include <math.h>

/* The event is defined late, so that a probe that could not be opened leaves no trace. */
static void define_event(struct function_counter *counter)
{
    if (counter->tally.callers)
        return;
    char *name = xasprintf(EVENT_PREFIX_CALLS "%s", counter->tally.name);
    counter->tally.callers = counter->callers.event = call_log_event(counter->log, name);
    free(name);
}

/* Newer kernels deliver some probes by a system call, which is then ours and not the target's. */
static struct calling_thread *thread_of(struct function_counter *counter,
                                        const struct perf_record *record)
{
    struct calling_thread *thread = open_calls_thread(&counter->log->open, record->tid);
    if (!counter->in_kernel)
        thread->system_call_time = 0;
    return thread;
}

/* The call that a sample on the function's first instruction stands for. */
static struct open_call begin_call(struct function_counter *counter, struct calling_thread *thread,
                                   const struct perf_record *record)
{
    struct open_call call = {.function = counter->number, .time = record->time};
    if (!counter->in_kernel) {
        struct call_position position = callers_position(&record->sample);
        call.frame = position.frame;
        call.return_address = position.return_address;
    }
    define_event(counter);
    open_calls_settle(thread, &call);
    return call;
}

static uint64_t site_of(struct function_counter *counter, const struct perf_record *record,
                        const struct open_call *call)
{
    /* After a tail call, only the open call knows the true return address. */
    return hash_pair(callers_site(&counter->callers, record), call->return_address);
}

static void take_stack(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.stack);
    struct calling_thread *thread = thread_of(counter, record);
    struct open_call call = begin_call(counter, thread, record);
    callers_take_stack(&counter->callers, record, site_of(counter, record, &call));
}

static void take_entry(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.entry);
    struct calling_thread *thread = thread_of(counter, record);
    struct open_call call = begin_call(counter, thread, record);
    counter->tally.count++;
    counter->is_too_fast |= !allowance_take(&counter->pace, record->time);
    uint64_t site = site_of(counter, record, &call);
    callers_take_entry(&counter->callers, record, site);
    callers_count(&counter->callers, record, site, NULL);
    call.is_listed = call_log_admits(counter->log, record->time);
    open_calls_enter(thread, call, counter->is_timed);
    if (!counter->is_timed && call.is_listed)
        call_log_list(counter->log, record,
                      (struct call_record){.name = counter->tally.name,
                                           .depth = (uint32_t)thread->calls.count,
                                           .time = call.time});
}

static void take_return(struct ingest_handler *handler, const struct perf_record *record)
{
    struct function_counter *counter =
        CONTAINER_OF(handler, struct function_counter, handlers.exit);
    struct calling_thread *thread = thread_of(counter, record);
    uint64_t sp = counter->in_kernel ? 0 : callers_position(&record->sample).sp;
    struct open_call call;
    if (!open_calls_leave(thread, counter->number, sp, &call) || record->time < call.time)
        return;
    uint64_t duration = record->time - call.time;
    call_tally_time(&counter->tally, duration, call.recursive);
    open_calls_note_recursion(thread, counter->number, duration);
    if (call.is_listed)
        call_log_list(counter->log, record,
                      (struct call_record){.name = counter->tally.name,
                                           .depth = (uint32_t)thread->calls.count,
                                           .time = call.time,
                                           .duration = duration});
}

void function_counter_init(struct function_counter *counter, struct call_log *log, const char *name,
                           bool in_kernel)
{
    *counter = (struct function_counter){
        .handlers = {.entry = {take_entry}, .exit = {take_return}, .stack = {take_stack}},
        .log = log,
        .number = ++log->last_function,
        .in_kernel = in_kernel,
        .pace = {.burst = INFINITY},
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
    counter->tally.flags |= CALLS_HAVE_STOPPED;
    if (counter->tally.callers)
        function_counter_send(counter, now);
    callers_finish(&counter->callers);
    call_tally_free(&counter->tally);
}
