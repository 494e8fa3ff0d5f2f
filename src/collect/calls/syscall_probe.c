#include "collect/calls/syscall_probe.h"

/* The stack comes last, and so fires first: see probe.c. */
enum {
    MEMBER_EXIT,
    MEMBER_ENTRY,
    MEMBER_STACK,
    MEMBER_COUNT,
};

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
    struct syscall_probe *probe = xcalloc(1, sizeof *probe);
    syscall_counter_init(&probe->counter, log);
    struct set_member members[MEMBER_COUNT] = {
        [MEMBER_EXIT] = member_for(exit, &probe->counter.handlers.exit),
        [MEMBER_ENTRY] = member_for(entry, &probe->counter.handlers.entry),
        [MEMBER_STACK] = member_for(entry, &probe->counter.handlers.stack),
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
        probe->counter.flags |= CALLS_ARE_LOWER_BOUND;
    return probe->counter.flags & CALLS_ARE_LOWER_BOUND;
}

void syscall_probe_close(struct syscall_probe *probe, uint64_t stopped_at)
{
    if (!probe)
        return;
    event_set_close(probe->set);
    syscall_counter_finish(&probe->counter, stopped_at);
    free(probe);
}
