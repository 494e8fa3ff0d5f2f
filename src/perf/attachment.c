#include "perf/attachment.h"

#include "base/clock.h"
#include "base/units.h"
#include "binary/symbolize/kallsyms.h"
#include "perf/attachment_internal.h"

#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 256, /* for the target's binaries and our outputs */
    EAGER_PROCESSES = 16,    /* more than these are read when they are first sampled */
    REMEMBERED_GAPS = 4096,
    MOST_PAIRS = 2048,   /* of a thread and a CPU, where privileges allow better */
    LIKELY_THREADS = 64, /* which a small target may yet start */
};

static bool belongs_to_target(struct attachment *attachment, const struct perf_record *record)
{
    struct target *target = attachment->target;
    if (record->type == PERF_RECORD_FORK) {
        if (target_has_thread(target, (pid_t)record->other.pid, (pid_t)record->other.tid))
            return true;
        /* Somebody else's child may get the number of one of ours that has gone. */
        if (record->pid == record->tid)
            map_remove(&target->processes, record->pid, 0);
        return false;
    }
    if (record->type == PERF_RECORD_LOST || record->type == KSYMBOL_RECORD)
        return true;
    if (!target_has_thread(target, (pid_t)record->pid, (pid_t)record->tid))
        return false;
    /* Events on whole CPUs cannot wait for the exec, and what comes before it is our own doing. */
    attachment->has_seen_exec |= perf_record_is_exec(record);
    return attachment->has_seen_exec || target->kind != TARGET_COMMAND;
}

static bool kernel_counts_losses(const struct attachment *attachment)
{
    return attachment->tracker &&
           event_set_attr(attachment->tracker, 0)->read_format & PERF_READ_LOST;
}

static void follow_processes(struct attachment *attachment, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_FORK)
        target_add_process(attachment->target, (pid_t)record->pid);
    if (record->pid != record->tid || !attachment_is_on_threads(attachment))
        return;
    if (record->type == PERF_RECORD_EXIT)
        map_put(&attachment->ended, record->pid, 0, 1);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
        map_remove(&attachment->ended, record->pid, 0);
}

static bool admit(struct ingest_hooks *hooks, struct perf_record *record)
{
    struct attachment *attachment = CONTAINER_OF(hooks, struct attachment, hooks);
    if (attachment->filters_cpus && !belongs_to_target(attachment, record))
        return false;
    VEC_EACH (set, &attachment->sets) {
        if (!event_set_admit(*set, record))
            return false;
    }
    if (record->type != PERF_RECORD_SAMPLE)
        follow_processes(attachment, record);
    if (attachment->watcher)
        attachment->watcher->see(attachment->watcher, record);
    return record->type != PERF_RECORD_LOST || !kernel_counts_losses(attachment);
}

/* Reading a stack maps in its untouched pages, so that the kernel's next copy gets past them. */
static void touch_stack(struct ingest_hooks *hooks, uint32_t pid, uint32_t tid, uint64_t address)
{
    struct attachment *attachment = CONTAINER_OF(hooks, struct attachment, hooks);
    if (map_get(&attachment->touched_pages, address, pid))
        return;
    if (attachment->touched_pages.count >= REMEMBERED_GAPS)
        map_clear(&attachment->touched_pages);
    map_put(&attachment->touched_pages, address, pid, 1);
    void *copy = xmalloc(attachment->dump_bytes);
    if (proc_read_memory((pid_t)tid, address, copy, attachment->dump_bytes) < 0)
        proc_read_code((pid_t)tid, address, copy, attachment->dump_bytes);
    free(copy);
}

static bool choose_dump(struct attachment *attachment, const struct capture_config *config,
                        struct error *error)
{
    if (config->call_graph == CALL_GRAPH_FRAME_POINTER || config->call_graph == CALL_GRAPH_LBR)
        return true;
    size_t ring = attachment->rings.size;
    uint32_t asked = (MIN(config->dump_bytes, LIMIT_DUMP_BYTES) + 7) & ~7U;
    if (asked > ring / 2)
        return FAIL(error,
                    "stack dumps of %s do not fit sample buffers of %s; raise -m and `ulimit -l`, "
                    "or ask for less with --call-graph dwarf,BYTES",
                    units_bytes(asked).text, units_bytes(ring).text);
    attachment->dump_bytes = asked ? asked : rings_choose_dump(ring);
    return true;
}

/* Each event takes a descriptor for every thread and CPU, which a large target may not leave. */
static void plan_descriptors(struct attachment *attachment, size_t planned_events)
{
    attachment->thread_limit = SIZE_MAX;
    if (!target_is_per_thread(attachment->target))
        return;
    attachment->mark = clock_now() ^ (uint64_t)getpid() << 40;
    struct thread_list list = {0};
    target_list_threads(attachment->target, &list);
    size_t threads = list.threads.count;
    VEC_FREE(&list.threads);
    uint64_t available = machine_free_descriptors();
    available -= MIN(SPARE_DESCRIPTORS, available / 3);
    size_t fitting = (size_t)(available / (attachment->rings.each.count * (planned_events + 1)));
    bool fits = threads <= MAX(fitting, 1);
    if (machine_allows_all_cpus(&attachment->machine)) {
        size_t pairs = MAX(threads, LIKELY_THREADS) * attachment->rings.each.count;
        attachment->lacks_descriptors = !fits;
        attachment->filters_cpus = !fits || pairs >= MOST_PAIRS;
        if (threads > available / 2) /* the mark then takes one for each thread */
            attachment->mark = 0;
        return;
    }
    if (fits)
        return;
    attachment->thread_limit = MAX(fitting, 1);
    emit_notice(attachment->emitter, NOTICE_WARNING, "descriptors",
                "only the busiest %zu of %zu threads are sampled, for want of file descriptors; "
                "raise `ulimit -n`, or use sudo",
                attachment->thread_limit, threads);
}

struct ranked_thread {
    struct target_thread thread;
    uint64_t running;
};

static int busiest_first(const void *first, const void *second)
{
    return COMPARE(((const struct ranked_thread *)second)->running,
                   ((const struct ranked_thread *)first)->running);
}

void attachment_list_threads(struct attachment *attachment, struct thread_list *list)
{
    target_list_threads(attachment->target, list);
    if (list->threads.count <= attachment->thread_limit)
        return;
    VEC(struct ranked_thread) ranked = {0};
    VEC_EACH (thread, &list->threads) {
        struct proc_stat stat = {0};
        proc_read_stat(thread->pid, thread->tid, &stat);
        VEC_PUSH(&ranked, (struct ranked_thread){*thread, stat.own.user + stat.own.kernel});
    }
    VEC_SORT(&ranked, busiest_first);
    list->threads.count = attachment->thread_limit;
    for (size_t i = 0; i < MIN(list->threads.count, ranked.count); i++)
        list->threads.items[i] = ranked.items[i].thread;
    VEC_FREE(&ranked);
}

static void find_idle_code(struct attachment *attachment)
{
    struct kallsyms kernel = {0};
    if (kallsyms_read_running(&kernel) == KALLSYMS_READ)
        attachment->idle_code = idle_code_find(&kernel.table);
    kallsyms_free(&kernel);
}

static void tell_of_large_rings(const struct attachment *attachment)
{
    const struct rings *rings = &attachment->rings;
    if (rings->size * rings->each.count > RINGS_BUDGET)
        emit_notice(attachment->emitter, NOTICE_INFO, "rings",
                    "the sample buffers of %zu CPUs lock %s, which --memory does not cover; -m "
                    "sets their size",
                    rings->each.count, units_bytes(rings->size * rings->each.count).text);
}

bool attachment_open(struct attachment *attachment, struct target *target, struct emitter *emitter,
                     const struct capture_config *config, size_t planned_events,
                     struct error *error)
{
    *attachment = (struct attachment){
        .target = target,
        .emitter = emitter,
        .machine = machine_inspect(),
        .call_graph = config->call_graph,
        .awaits_exec = target->kind == TARGET_COMMAND,
        .starts_at_exec = config->delay == 0,
        .hooks = {.admit = admit, .stack_gap = touch_stack},
    };
    struct ingest_options options = {.live = true,
                                     .libunwind_only = config->call_graph == CALL_GRAPH_LIBUNWIND,
                                     .hooks = &attachment->hooks};
    attachment->ingest = ingest_new(&options, emitter);
    if (!rings_open(&attachment->rings, &target->cpus, config->ring_pages, &attachment->machine,
                    error) ||
        !choose_dump(attachment, config, error))
        return false;
    tell_of_large_rings(attachment);
    machine_online_cpus(&attachment->online);
    if (target->kind == TARGET_CPUS)
        find_idle_code(attachment);
    plan_descriptors(attachment, planned_events);
    attachment->tracker = event_set_open_tracker(attachment, error);
    return attachment->tracker != NULL;
}

struct sample_filter *attachment_filter(struct attachment *attachment, struct error *error)
{
    if (!attachment->filter && !attachment->filter_refusal.text[0])
        attachment->filter = sample_filter_open(attachment->mark, &attachment->filter_refusal);
    if (!attachment->filter)
        *error = attachment->filter_refusal;
    return attachment->filter;
}

void attachment_start(struct attachment *attachment)
{
    attachment->is_started = true;
    VEC_EACH (set, &attachment->sets)
        event_set_resume(*set);
    attachment->started = clock_now();
    const struct target *target = attachment->target;
    if (target->kind == TARGET_COMMAND || target->roots.ids.count > EAGER_PROCESSES)
        return;
    VEC_EACH (pid, &target->roots.ids)
        ingest_read_process(attachment->ingest, (uint32_t)*pid);
}

struct ingest_reader {
    struct ring_reader base;
    struct ingest *ingest;
};

static uint64_t time_of(struct ring_reader *reader, struct cursor record)
{
    return ingest_time_of(CONTAINER_OF(reader, struct ingest_reader, base)->ingest, record);
}

static void take(struct ring_reader *reader, struct cursor record)
{
    ingest_record(CONTAINER_OF(reader, struct ingest_reader, base)->ingest, record);
}

static void count_losses(struct attachment *attachment)
{
    bool has_overflowed = false;
    VEC_EACH (ring, &attachment->rings.each)
        has_overflowed |= ring->overflowed;
    if (!has_overflowed)
        return;
    bool tracker_lost = false;
    VEC_EACH (set, &attachment->sets) {
        bool lost = event_set_count_losses(*set);
        tracker_lost |= lost && (*set)->is_tracker;
    }
    if (tracker_lost)
        ingest_distrust(attachment->ingest);
    if (tracker_lost || !kernel_counts_losses(attachment))
        target_find_children(attachment->target);
    VEC_EACH (ring, &attachment->rings.each)
        ring->overflowed = false;
}

size_t attachment_drain(struct attachment *attachment)
{
    struct ingest_reader reader = {{time_of, take}, attachment->ingest};
    uint64_t now = clock_now();
    size_t count = rings_drain(&attachment->rings, now, &reader.base);
    attachment->horizon = now;
    /* The kernel's own report of a loss waits for the next record, which may never come. */
    count_losses(attachment);
    VEC_EACH (set, &attachment->sets)
        event_set_settle(*set);
    return count;
}

bool attachment_is_on_threads(const struct attachment *attachment)
{
    return target_is_per_thread(attachment->target) && !attachment->filters_cpus;
}

bool attachment_is_settling(const struct attachment *attachment)
{
    VEC_EACH (set, &attachment->sets) {
        if ((*set)->unsure_until && (*set)->is_running)
            return true;
    }
    return false;
}

/* The kernel takes our events off a process that gains privileges, and reports that as its exit. */
static void report_escapes(struct attachment *attachment)
{
    for (size_t i = 0; i < attachment->ended.capacity; i++) {
        const struct map_entry *entry = &attachment->ended.entries[i];
        struct proc_stat stat;
        if (entry->value && proc_read_stat((pid_t)entry->key, 0, &stat) && !stat.is_exiting)
            emit_notice(attachment->emitter, NOTICE_WARNING, "escaped",
                        "%s (pid %d) is no longer sampled or counted, as it is setuid or has file "
                        "capabilities; attach to it with `sudo stacktop -p %d`",
                        stat.name, (int)entry->key, (int)entry->key);
    }
    map_free(&attachment->ended);
}

static bool cover_cpu(struct attachment *attachment, int cpu, struct error *error)
{
    struct rings *rings = &attachment->rings;
    size_t at = 0;
    while (at < rings->each.count && rings->each.items[at].cpu != cpu)
        at++;
    bool is_new = at == rings->each.count;
    if (is_new && !rings_add(rings, cpu, error))
        return false;
    if (is_new)
        VEC_PUSH(&attachment->target->cpus.numbers, cpu);
    attachment->arrivals++;
    bool is_covered = true;
    VEC_EACH (set, &attachment->sets)
        is_covered &= event_set_cover_cpu(*set, &rings->each.items[at], is_new, error);
    return is_covered;
}

static void follow_cpus(struct attachment *attachment)
{
    const struct target *target = attachment->target;
    struct cpu_list online = {0};
    machine_online_cpus(&online);
    VEC_EACH (cpu, &online.numbers) {
        struct error error;
        if (cpu_list_has(&attachment->online, *cpu) ||
            (target->has_cpu_filter && !cpu_list_has(&target->cpus, *cpu)))
            continue;
        ingest_distrust(attachment->ingest); /* what was mapped there went unseen */
        if (!cover_cpu(attachment, *cpu, &error))
            emit_notice(attachment->emitter, NOTICE_WARNING, "new-cpu",
                        "CPU %d came online, and is not sampled: %s", *cpu, error.text);
    }
    VEC_FREE(&attachment->online.numbers);
    attachment->online = online;
}

void attachment_maintain(struct attachment *attachment)
{
    follow_cpus(attachment);
    report_escapes(attachment);
    VEC_EACH (set, &attachment->sets) {
        event_set_report_throttling(*set);
        event_set_report_evictions(*set);
    }
    ingest_tidy(attachment->ingest);
}

void attachment_close(struct attachment *attachment)
{
    event_set_close(attachment->tracker);
    sample_filter_close(attachment->filter);
    rings_close(&attachment->rings);
    ingest_free(attachment->ingest);
    VEC_FREE(&attachment->sets);
    VEC_FREE(&attachment->online.numbers);
    map_free(&attachment->touched_pages);
    map_free(&attachment->ended);
    *attachment = (struct attachment){0};
}
