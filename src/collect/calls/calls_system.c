/* The samples of raw_syscalls:sys_enter and sys_exit. As in strace -c, a call counts at its end. */
#include "collect/calls/calls.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/calls/syscall_names.h"

enum {
    TRACEPOINT_HEADER_BYTES = 8,
    NUMBER_LOST = -1, /* at the exit of a call that replaces the registers */
    HIGHEST_ERRNO = 4095,
    MOST_NUMBERS = 2048, /* a target can make up any number of them */
};

static enum syscall_abi abi_of(const struct calling_thread *thread)
{
#if defined(__x86_64__)
    return thread->is_32_bit ? SYSCALLS_I386 : SYSCALLS_X86_64;
#elif defined(__aarch64__)
    return thread->is_32_bit ? SYSCALLS_UNKNOWN : SYSCALLS_AARCH64;
#else
    (void)thread;
    return SYSCALLS_UNKNOWN;
#endif
}

static struct call_tally *tally_of(struct syscall_counter *counter, enum syscall_abi abi,
                                   int32_t number)
{
    uint32_t position = map_get(&counter->index, (uint32_t)number, abi);
    if (position)
        return &counter->tallies.items[position - 1];
    if (counter->tallies.count > MOST_NUMBERS)
        return &VEC_LAST(&counter->tallies);
    struct short_text known = syscall_name(abi, (uint32_t)number);
    const char *name = number == NUMBER_LOST ? "rt_sigreturn" : known.text;
    VEC_PUSH(&counter->tallies,
             (struct call_tally){
                 .name = xstrdup(counter->tallies.count == MOST_NUMBERS ? MARKER_OTHER : name),
                 .callers = counter->callers.event});
    map_put(&counter->index, (uint32_t)number, abi, (uint32_t)counter->tallies.count);
    return &VEC_LAST(&counter->tallies);
}

static void take_stack(struct ingest_handler *handler, const struct perf_record *record)
{
    struct syscall_counter *counter = CONTAINER_OF(handler, struct syscall_counter, handlers.stack);
    callers_take_stack(&counter->callers, record, callers_site(&counter->callers, record));
}

static void take_entry(struct ingest_handler *handler, const struct perf_record *record)
{
    struct syscall_counter *counter = CONTAINER_OF(handler, struct syscall_counter, handlers.entry);
    struct calling_thread *thread = open_calls_thread(&counter->log->open, record->tid);
    thread->system_call_time = record->time;
    thread->system_call_site = callers_site(&counter->callers, record);
    thread->is_32_bit = record->sample.user_abi == PERF_SAMPLE_REGS_ABI_32;
    callers_take_entry(&counter->callers, record, thread->system_call_site);
}

static void time_call(struct syscall_counter *counter, struct call_tally *tally,
                      const struct calling_thread *thread, const struct perf_record *record)
{
    struct open_call call = {.place = {.pid = record->pid, .tid = record->tid},
                             .name = tally->name,
                             .time = thread->system_call_time,
                             .is_listed = call_log_admits(counter->log, record->time)};
    call.depth = open_calls_depth(&counter->log->open, call.place, 0);
    call_tally_time(tally, record->time - call.time, 0);
    call_log_list(counter->log, &call, record->time - call.time);
}

/*
 * Whether an exit without an entry is no call of this thread: a newborn leaves the call that its
 * parent made, and our probes may have the thread make calls for them.
 */
static bool is_foreign(enum syscall_abi abi, int32_t number, long result)
{
    struct short_text name = syscall_name(abi, (uint32_t)number);
    return number == NUMBER_LOST || text_list_has("uprobe,uretprobe", name.text) ||
           (result == 0 && text_list_has("clone,clone3,fork,vfork", name.text));
}

static void take_exit(struct ingest_handler *handler, const struct perf_record *record)
{
    struct syscall_counter *counter = CONTAINER_OF(handler, struct syscall_counter, handlers.exit);
    struct cursor fields = record->sample.raw;
    cursor_take(&fields, TRACEPOINT_HEADER_BYTES);
    int32_t number = (int32_t)cursor_word(&fields, sizeof(long));
    long result = (long)cursor_word(&fields, sizeof(long));
    struct calling_thread *thread = open_calls_thread(&counter->log->open, record->tid);
    bool has_entry = thread->system_call_time != 0 && thread->system_call_time <= record->time;
    if (!has_entry)
        thread->is_32_bit = record->sample.user_abi == PERF_SAMPLE_REGS_ABI_32;
    if (fields.failed || (!has_entry && is_foreign(abi_of(thread), number, result)))
        return;
    struct call_tally *tally = tally_of(counter, abi_of(thread), number);
    tally->count++;
    if (result < 0 && result >= -HIGHEST_ERRNO)
        call_tally_fail(tally, (uint32_t)-result);
    if (has_entry)
        time_call(counter, tally, thread, record);
    callers_count(&counter->callers, record, has_entry ? thread->system_call_site : 0, tally->name);
    thread->system_call_time = 0;
}

/* A record without a name tells when system calls were traced, for their rates. */
static void mark_span(struct call_log *log, uint32_t flags, uint64_t now)
{
    struct calls_record mark = {.name = "", .flags = CALLS_ARE_SYSTEM_CALLS | flags, .time = now};
    emit_record(log->emitter, &(struct record){.kind = RECORD_CALLS, .calls = mark});
}

void syscall_counter_init(struct syscall_counter *counter, struct call_log *log)
{
    *counter = (struct syscall_counter){
        .handlers = {.entry = {take_entry}, .exit = {take_exit}, .stack = {take_stack}},
        .log = log,
        .flags = CALLS_ARE_SYSTEM_CALLS,
        .callers = {.ingest = log->ingest,
                    .emitter = log->emitter,
                    .event = call_log_event(log, EVENT_NAME_SYSTEM_CALLS)}};
    open_calls_distrust(&log->open, false);
    mark_span(log, 0, clock_now());
}

void syscall_counter_send(struct syscall_counter *counter, uint64_t now)
{
    VEC_EACH (tally, &counter->tallies) {
        tally->flags = counter->flags;
        call_tally_send(tally, counter->log->emitter, now);
    }
    callers_send(&counter->callers, now);
}

void syscall_counter_finish(struct syscall_counter *counter, uint64_t now)
{
    syscall_counter_send(counter, now);
    mark_span(counter->log, CALLS_HAVE_STOPPED, now);
    callers_finish(&counter->callers);
    VEC_EACH (tally, &counter->tallies)
        call_tally_free(tally);
    VEC_FREE(&counter->tallies);
    map_free(&counter->index);
}
