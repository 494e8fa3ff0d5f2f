/* Runs at each tick of a clock, before any stack is copied. Returning 0 drops the sample. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The few kernel fields that we read. libbpf finds their offsets in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *prev;
};

struct perf_event_attr {
    __u64 config1;
};

enum perf_event_state {
    PERF_EVENT_STATE_INACTIVE = 0 /* enabled; the states below it are not */
};

struct perf_event {
    struct list_head event_entry;
    enum perf_event_state state;
    struct perf_event_attr attr;
};

struct perf_event_context {
    struct list_head event_list;
};

struct task_struct {
    struct perf_event_context *perf_event_ctxp;
};

/* Before Linux 6.2, a task had one context for hardware events and one for software events. */
struct task_struct___split {
    struct perf_event_context *perf_event_ctxp[2];
};
#pragma clang attribute pop

enum {
    MOST_EVENTS = 512 /* on one task, from before ours */
};

const volatile __u64 mark = 0;

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} follower SEC(".maps");

static __always_inline struct perf_event_context *context_of_task(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    if (bpf_core_field_exists(task->perf_event_ctxp))
        return BPF_CORE_READ(task, perf_event_ctxp);
    return BPF_CORE_READ((struct task_struct___split *)task, perf_event_ctxp[1]);
}

/* Goes from the oldest event on, as the marked ones are the first that we open. */
static __always_inline int is_marked(struct perf_event_context *context)
{
    if (!context)
        return 0;
    struct list_head *head = __builtin_preserve_access_index(&context->event_list);
    struct list_head *entry = head;
    for (int i = 0; i < MOST_EVENTS; i++) {
        entry = BPF_CORE_READ(entry, prev);
        if (!entry || entry == head)
            break;
        struct perf_event *event = (void *)entry;
        event = (void *)entry - __builtin_preserve_field_info(event->event_entry, 0);
        if (BPF_CORE_READ(event, attr.config1) == mark)
            return (int)BPF_CORE_READ(event, state) >= PERF_EVENT_STATE_INACTIVE;
    }
    return 0;
}

SEC("perf_event")
int keep_target(void *sample)
{
    if (mark && !is_marked(context_of_task()))
        return 0;
    bpf_tail_call(sample, &follower, 0);
    return 1;
}

char program_license[] SEC("license") = "GPL";
