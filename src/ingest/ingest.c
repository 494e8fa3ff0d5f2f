#include "base/clock.h"
#include "ingest/ingest_internal.h"
#include "os/clocks.h"

enum {
    MISC_FORK_IS_MADE_UP = 1 << 13 /* perf's own, for a process that it found running */
};

static const uint64_t SWEEP_INTERVAL = 500 * MILLISECOND;
static const uint64_t EXIT_CHECK_INTERVAL = 10 * SECOND;
static const size_t MOST_LIVE_TABLE_BYTES = 4 * MIB;
static const size_t MOST_FILE_TABLE_BYTES = 256 * MIB;

struct ingest *ingest_new(const struct ingest_options *options, struct emitter *emitter)
{
    struct ingest *ingest = xcalloc(1, sizeof *ingest);
    ingest->emitter = emitter;
    ingest->hooks = options->hooks;
    ingest->arch = arch_of_host();
    ingest->is_live = options->live;
    ingest->clock_offset = options->live ? (uint64_t)clocks_namespace_offset() : 0;
    ingest->tasks.modules =
        (struct modules){emitter, options->live ? &live_system : &recorded_system, options->symfs};
    ingest->kernel.space = address_space_new(&ingest->tasks.modules, &ingest->tasks.totals);
    ingest->cuts = (struct cut_tally){.emitter = emitter, .is_live = options->live};
    ingest->unwinder.libunwind_only = options->libunwind_only;
    if (options->live)
        runtimes_open(&ingest->runtimes, &ingest->tasks);
    return ingest;
}

void ingest_free(struct ingest *ingest)
{
    if (!ingest)
        return;
    VEC_EACH (event, &ingest->events)
        free(*event);
    VEC_FREE(&ingest->events);
    registry_free(&ingest->event_of_id);
    kernel_code_free(&ingest->kernel);
    runtimes_close(&ingest->runtimes);
    tasks_free(&ingest->tasks);
    unwinder_free(&ingest->unwinder);
    VEC_FREE(&ingest->chain.places);
    VEC_FREE(&ingest->last_places);
    VEC_FREE(&ingest->last_stacks);
    free(ingest);
}

void ingest_describe_origin(struct ingest *ingest, const struct ingest_origin *origin)
{
    if (origin->machine && origin->machine[0])
        ingest->arch = arch_named(origin->machine);
    ingest->tasks.modules.is_this_host = origin->is_this_host;
    ingest->tasks.modules.is_this_kernel = origin->is_this_kernel;
}

void ingest_set_build_id(struct ingest *ingest, const char *path, struct build_id id)
{
    modules_set_build_id(&ingest->tasks.modules, path, id);
}

void ingest_set_probe_passage(struct ingest *ingest, struct probe_passage *passage)
{
    ingest->unwinder.passage = passage;
}

bool ingest_judged_every_stack(const struct ingest *ingest)
{
    return !ingest->met_unjudged_stack;
}

void ingest_ask_for_stack(struct perf_event_attr *attr, uint32_t dump_bytes)
{
    const struct arch *arch = arch_of_host();
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (arch && dump_bytes > 0) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user |= arch_perf_mask(arch);
        attr->sample_stack_user = dump_bytes;
    } else if (arch && arch->has_link_register) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user |= (uint64_t)1 << arch->perf_numbers[arch->registers.return_address];
    }
}

struct ingest_event *ingest_add_event(struct ingest *ingest, const struct perf_event_attr *attr,
                                      event_id event, struct ingest_handler *handler)
{
    struct ingest_event *added = xmalloc(sizeof *added);
    *added = (struct ingest_event){perf_layout_of(attr), attr->freq ? 1 : attr->sample_period,
                                   event, handler};
    if (ingest->events.count == 0)
        ingest->common_layout = added->layout;
    VEC_PUSH(&ingest->events, added);
    return added;
}

void ingest_add_id(struct ingest *ingest, struct ingest_event *event, uint64_t id)
{
    registry_put(&ingest->event_of_id, id, event);
}

void ingest_remove_event(struct ingest *ingest, struct ingest_event *event)
{
    for (size_t i = ingest->event_of_id.entries.count; i-- > 0;)
        registry_remove(&ingest->event_of_id, ingest->event_of_id.entries.items[i].key, event);
    VEC_REMOVE(&ingest->events, event);
    free(event);
}

/* A file of one event needs no ids, and what perf makes up has the id 0. */
static const struct ingest_event *event_of(const struct ingest *ingest, uint64_t id)
{
    const struct ingest_event *event = registry_get(&ingest->event_of_id, id);
    if (event || ingest->events.count == 0)
        return event;
    bool is_only = ingest->events.count == 1 && !ingest->is_live;
    return id == 0 || is_only ? ingest->events.items[0] : NULL;
}

static uint64_t on_our_clock(const struct ingest *ingest, uint64_t time)
{
    return time > 0 ? time + ingest->clock_offset : 0;
}

uint64_t ingest_time_of(const struct ingest *ingest, struct cursor bytes)
{
    const struct ingest_event *event =
        event_of(ingest, perf_record_id(&ingest->common_layout, bytes));
    return on_our_clock(ingest,
                        perf_record_time(event ? &event->layout : &ingest->common_layout, bytes));
}

struct cursor ingest_unused_part(const struct ingest *ingest, struct cursor bytes)
{
    const struct ingest_event *event =
        event_of(ingest, perf_record_id(&ingest->common_layout, bytes));
    struct perf_record record;
    if (!event || !(event->layout.sample_type & PERF_SAMPLE_STACK_USER) ||
        !perf_record_decode(&event->layout, bytes, &record) || record.type != PERF_RECORD_SAMPLE ||
        record.sample.user_stack_asked == 0)
        return cursor_over(bytes.at + bytes.left, 0);
    struct cursor stack = record.sample.user_stack;
    return cursor_over(stack.at + stack.left, (size_t)record.sample.user_stack_asked - stack.left);
}

struct tasks *ingest_tasks(struct ingest *ingest)
{
    return &ingest->tasks;
}

struct runtimes *ingest_runtimes(struct ingest *ingest)
{
    return &ingest->runtimes;
}

thread_id ingest_thread(struct ingest *ingest, uint32_t pid, uint32_t tid)
{
    return tasks_thread_id(&ingest->tasks, tasks_find_fresh(&ingest->tasks, pid, tid));
}

event_id ingest_event_of(const struct ingest *ingest, const struct perf_record *record)
{
    const struct ingest_event *event = event_of(ingest, record->id);
    return event ? event->stream_event : 0;
}

bool ingest_is_code(struct ingest *ingest, const struct perf_record *record, uint64_t address)
{
    struct process *process = tasks_find_fresh(&ingest->tasks, record->pid, record->tid)->process;
    return process->space.code.find(&process->space.code, address) != NULL;
}

void ingest_emit_sample(struct ingest *ingest, const struct perf_record *record, event_id event,
                        uint64_t weight, const char *detail)
{
    stack_id stack = ingest_stack(ingest, record);
    emit_sample(ingest->emitter, (struct sample_record){
                                     event, ingest_thread(ingest, record->pid, record->tid), stack,
                                     record->cpu_plus_one, record->time, weight, 1, detail});
}

static void take_mapping(struct ingest *ingest, const struct perf_record *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        kernel_code_map(&ingest->kernel, &record->mapping);
    else if (record->mapping.executable && mode != PERF_RECORD_MISC_GUEST_KERNEL)
        tasks_map(&ingest->tasks, tasks_find(&ingest->tasks, record->pid, record->tid),
                  &record->mapping);
}

static void take_name(struct ingest *ingest, const struct perf_record *record)
{
    struct thread *thread = tasks_find(&ingest->tasks, record->pid, record->tid);
    thread_rename(thread, record->name);
    if (perf_record_is_exec(record))
        tasks_exec(&ingest->tasks, thread);
}

static void take_loss(struct ingest *ingest, const struct perf_record *record)
{
    const struct ingest_event *event = event_of(ingest, record->id);
    struct lost_record lost = {event ? event->stream_event : 0, LOST_IN_KERNEL, record->time,
                               record->lost};
    emit_record(ingest->emitter, &(struct record){.kind = RECORD_LOST, .lost = lost});
    if (record->type == PERF_RECORD_LOST)
        ingest_distrust(ingest);
}

static void take_side_record(struct ingest *ingest, const struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        take_mapping(ingest, record);
        break;
    case KSYMBOL_RECORD:
        kernel_code_add_symbol(&ingest->kernel, &record->mapping);
        break;
    case PERF_RECORD_FORK:
        tasks_fork(&ingest->tasks, &(struct task_birth){record->pid, record->tid, record->other.pid,
                                                        record->other.tid, record->time,
                                                        record->misc & MISC_FORK_IS_MADE_UP});
        break;
    case PERF_RECORD_COMM:
        take_name(ingest, record);
        break;
    case PERF_RECORD_EXIT:
        tasks_exit(&ingest->tasks, record->tid);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        take_loss(ingest, record);
        break;
    default:
        break;
    }
}

bool ingest_record(struct ingest *ingest, struct cursor bytes)
{
    const struct ingest_event *event =
        event_of(ingest, perf_record_id(&ingest->common_layout, bytes));
    struct perf_record record;
    if (!perf_record_decode(event ? &event->layout : &ingest->common_layout, bytes, &record) ||
        (!event && record.type == PERF_RECORD_SAMPLE))
        return false;
    record.time = on_our_clock(ingest, record.time);
    ingest->latest = MAX(ingest->latest, record.time);
    bool is_sample = event && record.type == PERF_RECORD_SAMPLE;
    if (is_sample && !(event->layout.sample_type & PERF_SAMPLE_PERIOD))
        record.sample.period = event->period;
    if (ingest->hooks && ingest->hooks->admit && !ingest->hooks->admit(ingest->hooks, &record))
        return true;
    if (!is_sample)
        take_side_record(ingest, &record);
    else if (event->handler)
        event->handler->sample(event->handler, &record);
    else if (event->stream_event)
        ingest_emit_sample(ingest, &record, event->stream_event, record.sample.period, NULL);
    return true;
}

void ingest_read_process(struct ingest *ingest, uint32_t pid)
{
    tasks_read_process(&ingest->tasks, pid);
}

void ingest_distrust(struct ingest *ingest)
{
    tasks_distrust(&ingest->tasks);
}

void ingest_tidy(struct ingest *ingest)
{
    size_t most = ingest->is_live ? MOST_LIVE_TABLE_BYTES : MOST_FILE_TABLE_BYTES;
    if (emitter_bytes(ingest->emitter) > most)
        emit_epoch(ingest->emitter);
    if (ingest->latest - ingest->swept_at < SWEEP_INTERVAL)
        return;
    ingest->swept_at = ingest->latest;
    tasks_sweep(&ingest->tasks);
    /* Records that are still on their way may speak of a thread that has just gone. */
    if (ingest->latest - ingest->checked_at >= EXIT_CHECK_INTERVAL &&
        clock_now() - ingest->latest < SWEEP_INTERVAL) {
        if (ingest->checked_at != 0)
            tasks_find_exits(&ingest->tasks);
        ingest->checked_at = ingest->latest;
    }
}
