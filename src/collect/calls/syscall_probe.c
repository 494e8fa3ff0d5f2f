/* The samples of raw_syscalls:sys_enter and sys_exit. As in strace -c, a call counts at its end. */
#include "collect/calls/syscall_probe.h"

#include "base/clock.h"
#include "base/nearest.h"
#include "base/span.h"
#include "base/text.h"
#include "collect/calls/syscall_names.h"

#include <fnmatch.h>
#include <string.h>

enum {
    TRACEPOINT_HEADER_BYTES = 8,
    NUMBER_LOST = -1, /* at the exit of a call that replaces the registers */
    HIGHEST_ERRNO = 4095,
    MOST_NUMBERS = 2048, /* a target can make up any number of them */
};

/* The stack comes last, and so fires first: see probe.c. */
enum {
    MEMBER_EXIT,
    MEMBER_ENTRY,
    MEMBER_STACK,
    MEMBER_COUNT,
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

#define UNWANTED UINT32_MAX /* in the index, for a position */

/* Whether a list of patterns has one that fits. perf also takes the names of tracepoints. */
static bool is_listed(const char *list, const char *name)
{
    static const char prefix[] = "syscalls:sys_enter_";
    struct buffer word = {0};
    bool found = false;
    for (struct span rest = span_of(list); rest.size > 0 && !found;) {
        const char *pattern = span_copy(span_take_until(&rest, ','), &word);
        pattern += text_starts_with(pattern, prefix) ? strlen(prefix) : 0;
        found = fnmatch(pattern, name, 0) == 0;
    }
    buffer_free(&word);
    return found;
}

static bool is_wanted(const char *names, const char *name)
{
    return !names || (names[0] == '!' ? !is_listed(names + 1, name) : is_listed(names, name));
}

static bool check_pattern(const char *pattern, struct error *error)
{
    struct nearest nearest = {.typed = pattern};
    for (int is_32_bit = 0; is_32_bit <= 1; is_32_bit++) {
        enum syscall_abi abi = abi_of(&(struct calling_thread){.is_32_bit = is_32_bit});
        for (uint32_t number = 0; number < MOST_NUMBERS; number++) {
            struct short_text name = syscall_name(abi, number);
            if (is_listed(pattern, name.text))
                return true;
            nearest_offer(&nearest, name.text);
        }
    }
    return FAIL_USAGE(error, "no system call matches '%.100s'; %s", pattern,
                      nearest_advice(&nearest, "for a function, use --function"));
}

bool syscall_probe_choose(struct syscall_probe *probe, const char *names, struct error *error)
{
    probe->names = names;
    if (!names)
        return true;
    struct buffer word = {0};
    bool is_good = true;
    for (struct span rest = span_of(names + (names[0] == '!')); rest.size > 0 && is_good;)
        is_good = check_pattern(span_copy(span_take_until(&rest, ','), &word), error);
    buffer_free(&word);
    return is_good;
}

/* NULL if the user has asked for other calls only. */
static struct call_tally *tally_of(struct syscall_probe *probe, enum syscall_abi abi,
                                   int32_t number)
{
    uint32_t position = map_get(&probe->index, (uint32_t)number, abi);
    if (position)
        return position == UNWANTED ? NULL : &probe->tallies.items[position - 1];
    struct short_text known = syscall_name(abi, (uint32_t)number);
    const char *name = number == NUMBER_LOST ? "rt_sigreturn" : known.text;
    if (!is_wanted(probe->names, name)) {
        if (probe->index.count < MOST_NUMBERS)
            map_put(&probe->index, (uint32_t)number, abi, UNWANTED);
        return NULL;
    }
    if (probe->tallies.count > MOST_NUMBERS)
        return &VEC_LAST(&probe->tallies);
    VEC_PUSH(&probe->tallies,
             (struct call_tally){
                 .name = xstrdup(probe->tallies.count == MOST_NUMBERS ? MARKER_OTHER : name),
                 .callers = probe->callers.event});
    map_put(&probe->index, (uint32_t)number, abi, (uint32_t)probe->tallies.count);
    return &VEC_LAST(&probe->tallies);
}

static void take_stack(struct ingest_handler *handler, const struct perf_record *record)
{
    struct syscall_probe *probe = CONTAINER_OF(handler, struct syscall_probe, handlers.stack);
    callers_take_stack(&probe->callers, record, callers_site(&probe->callers, record));
}

static void take_entry(struct ingest_handler *handler, const struct perf_record *record)
{
    struct syscall_probe *probe = CONTAINER_OF(handler, struct syscall_probe, handlers.entry);
    struct calling_thread *thread = call_log_thread(probe->log, record);
    thread->system_call_time = record->time;
    thread->system_call_site = callers_site(&probe->callers, record);
    thread->is_32_bit = record->sample.user_abi == PERF_SAMPLE_REGS_ABI_32;
    callers_take_entry(&probe->callers, record, thread->system_call_site);
}

static void time_call(struct syscall_probe *probe, struct call_tally *tally,
                      const struct calling_thread *thread, const struct perf_record *record)
{
    struct open_call call = {.place = {.pid = record->pid, .tid = record->tid},
                             .name = tally->name,
                             .time = thread->system_call_time};
    call.depth = open_calls_depth(&probe->log->open, call.place, 0);
    call_tally_time(tally, record->time - call.time, 0);
    call_log_list(probe->log, &call, record->time - call.time);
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
    struct syscall_probe *probe = CONTAINER_OF(handler, struct syscall_probe, handlers.exit);
    struct cursor fields = record->sample.raw;
    cursor_take(&fields, TRACEPOINT_HEADER_BYTES);
    int32_t number = (int32_t)cursor_word(&fields, sizeof(long));
    long result = (long)cursor_word(&fields, sizeof(long));
    struct calling_thread *thread = call_log_thread(probe->log, record);
    bool has_entry = thread->system_call_time != 0 && thread->system_call_time <= record->time;
    if (!has_entry)
        thread->is_32_bit = record->sample.user_abi == PERF_SAMPLE_REGS_ABI_32;
    if (fields.failed || (!has_entry && is_foreign(abi_of(thread), number, result)))
        return;
    struct call_tally *tally = tally_of(probe, abi_of(thread), number);
    if (!tally) {
        thread->system_call_time = 0;
        return;
    }
    tally->count++;
    if (result < 0 && result >= -HIGHEST_ERRNO)
        call_tally_fail(tally, (uint32_t)-result);
    if (has_entry)
        time_call(probe, tally, thread, record);
    callers_count(&probe->callers, record, has_entry ? thread->system_call_site : 0, tally->name);
    thread->system_call_time = 0;
}

/* A record without a name tells when system calls were traced, for their rates. */
static void mark_span(struct call_log *log, uint32_t flags, uint64_t now)
{
    struct calls_record mark = {.name = "", .flags = CALLS_ARE_SYSTEM_CALLS | flags, .time = now};
    emit_record(log->emitter, &(struct record){.kind = RECORD_CALLS, .calls = mark});
}

void syscall_probe_send(struct syscall_probe *probe, uint64_t now)
{
    VEC_EACH (tally, &probe->tallies) {
        tally->flags = probe->flags;
        call_tally_send(tally, probe->log->emitter, now);
    }
    callers_send(&probe->callers, now);
}

static struct set_member member_for(uint64_t tracepoint, struct ingest_handler *handler)
{
    struct set_member member = {.attr = {.size = sizeof member.attr,
                                         .type = PERF_TYPE_TRACEPOINT,
                                         .config = tracepoint,
                                         .sample_period = 1},
                                .name = "system calls",
                                .needs_kernel = true,
                                .handler = handler};
    callers_ask_for_site(&member.attr, false);
    return member;
}

struct syscall_probe *syscall_probe_open(struct attachment *attachment, struct call_log *log,
                                         struct tracefs *tracefs, struct error *error)
{
    if (!tracefs_open(tracefs, error)) {
        error_prefix(error, "cannot count system calls");
        return NULL;
    }
    uint64_t entry = tracefs_tracepoint(tracefs, "raw_syscalls/sys_enter");
    uint64_t exit = tracefs_tracepoint(tracefs, "raw_syscalls/sys_exit");
    if (!entry || !exit) {
        FAIL(error, "this kernel has no tracepoints for system calls; use strace -c instead");
        return NULL;
    }
    struct syscall_probe *probe = xmalloc(sizeof *probe);
    *probe = (struct syscall_probe){
        .handlers = {.entry = {take_entry}, .exit = {take_exit}, .stack = {take_stack}},
        .log = log,
        .flags = CALLS_ARE_SYSTEM_CALLS,
        .callers = {.ingest = log->ingest,
                    .emitter = log->emitter,
                    .event = call_log_event(log, "syscalls")}};
    call_log_distrust(log, false);
    mark_span(log, 0, clock_now());
    struct set_member members[MEMBER_COUNT] = {
        [MEMBER_EXIT] = member_for(exit, &probe->handlers.exit),
        [MEMBER_ENTRY] = member_for(entry, &probe->handlers.entry),
        [MEMBER_STACK] = member_for(entry, &probe->handlers.stack),
    };
    members[MEMBER_EXIT].attr.sample_type |= PERF_SAMPLE_RAW;
    callers_ask_for_site(&members[MEMBER_ENTRY].attr, true);
    members[MEMBER_STACK].attr.exclude_callchain_kernel = true;
    probe_ask_for_stacks(&members[MEMBER_STACK], attachment, 1);
    probe->set = event_set_open(attachment, members, MEMBER_COUNT, error);
    if (!probe->set) {
        syscall_probe_close(probe, clock_now());
        return NULL;
    }
    event_set_enable(probe->set);
    return probe;
}

bool syscall_probe_check_loss(struct syscall_probe *probe)
{
    if (event_set_lost(probe->set, MEMBER_EXIT) > 0)
        probe->flags |= CALLS_ARE_LOWER_BOUND;
    return probe->flags & CALLS_ARE_LOWER_BOUND;
}

void syscall_probe_close(struct syscall_probe *probe, uint64_t stopped_at)
{
    if (!probe)
        return;
    event_set_close(probe->set);
    syscall_probe_send(probe, stopped_at);
    mark_span(probe->log, CALLS_HAVE_STOPPED, stopped_at);
    callers_finish(&probe->callers);
    VEC_EACH (tally, &probe->tallies)
        call_tally_free(tally);
    VEC_FREE(&probe->tallies);
    map_free(&probe->index);
    free(probe);
}
