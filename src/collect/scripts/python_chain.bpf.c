/* Runs at a sample of the target, and writes the thread's Python frames just ahead of it. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "collect/scripts/program_key.h"
#include "runtime/python/walker.h"

/* The few kernel fields that we read. libbpf finds their offsets in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long start_code;
    unsigned long end_code;
    unsigned long start_stack;
};

struct thread_struct___x86 {
    unsigned long fsbase;
};

struct thread_struct___arm {
    struct {
        unsigned long tp_value;
    } uw;
};

struct task_struct___x86 {
    struct mm_struct *mm;
    struct thread_struct___x86 thread;
};

struct task_struct___arm {
    struct thread_struct___arm thread;
};
#pragma clang attribute pop

enum {
    MOST_PROGRAMS = 4096,
    MOST_KNOWN_THREADS = 16384,
    HANDLE_BYTES = 4096, /* a pthread_t is the thread pointer or, on aarch64, just below it */
};

struct scratch {
    struct python_walker walker;
    __u64 thread_pointer;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_PROGRAMS);
    __type(key, struct program_key);
    __type(value, struct python_probe);
} probes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_KNOWN_THREADS);
    __type(key, __u64);
    __type(value, __u64);
} thread_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct scratch);
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} outlets SEC(".maps");

static __always_inline bool walker_read(struct python_walker *walker, __u64 address, void *out,
                                        __u32 size)
{
    (void)walker;
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

static __always_inline bool walker_is_at_thread(struct python_walker *walker)
{
    __u64 handle = walker_word(walker, walker->thread + walker->probe.thread_handle);
    return handle && ((struct scratch *)walker)->thread_pointer - handle < HANDLE_BYTES;
}

static __always_inline __u64 walker_fingerprint(struct python_walker *walker, __u64 code)
{
    return walker_take_fingerprint(walker, code);
}

static __always_inline struct scratch *own_scratch(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&scratches, &only);
}

/* Global functions are verified once, and not for each turn of the loops that call them. */
__noinline int search_once(void)
{
    struct scratch *scratch = own_scratch();
    return scratch && walker_search(&scratch->walker);
}

__noinline int step_once(void)
{
    struct scratch *scratch = own_scratch();
    return scratch && walker_step(&scratch->walker);
}

enum {
    BATCH = 64 /* nor are the loops, if they are nested likewise */
};

__noinline int search_batch(void)
{
    for (int i = 0; i < BATCH; i++)
        if (!search_once())
            return 0;
    return 1;
}

__noinline int step_batch(void)
{
    for (int i = 0; i < BATCH; i++)
        if (!step_once())
            return 0;
    return 1;
}

static __always_inline __u64 thread_pointer_of(struct task_struct___x86 *task)
{
    if (bpf_core_field_exists(task->thread.fsbase))
        return BPF_CORE_READ(task, thread.fsbase);
    return BPF_CORE_READ((struct task_struct___arm *)task, thread.uw.tp_value);
}

static __always_inline void walk(struct python_walker *walker)
{
    __u64 task = bpf_get_current_pid_tgid();
    const __u64 *known = bpf_map_lookup_elem(&thread_states, &task);
    __u64 last = known ? *known : 0;
    if (!walker_start(walker, last))
        for (int i = 0; i < PYTHON_MOST_THREADS / BATCH && search_batch();)
            i++;
    for (int i = 0; i <= PYTHON_MOST_LINKS / BATCH && step_batch();)
        i++;
    __u64 state = walker_found_thread(walker);
    if (state != last)
        bpf_map_update_elem(&thread_states, &task, &state, BPF_ANY);
}

SEC("perf_event")
int capture_chain(void *sample)
{
    struct task_struct___x86 *task = (void *)bpf_get_current_task();
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    struct program_key key = {BPF_CORE_READ(memory, start_code), BPF_CORE_READ(memory, end_code),
                              BPF_CORE_READ(memory, start_stack)};
    const struct python_probe *probe = bpf_map_lookup_elem(&probes, &key);
    struct scratch *scratch = own_scratch();
    if (!probe || !scratch)
        return 1;
    scratch->walker.probe = *probe;
    scratch->thread_pointer = thread_pointer_of(task);
    walk(&scratch->walker);
    __u64 count = scratch->walker.chain.count;
    if (count == 0)
        return 1;
    /* Or the compiler tests a copy less 1, and Linux 6.1 does not see that as a bound. */
    __asm__ volatile("" : "+r"(count));
    if (count <= PYTHON_MOST_LINKS + 1)
        bpf_perf_event_output(sample, &outlets, BPF_F_CURRENT_CPU, &scratch->walker.chain,
                              PYTHON_CHAIN_BYTES(count));
    return 1;
}

char program_license[] SEC("license") = "GPL";
