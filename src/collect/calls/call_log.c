#include "collect/calls/call_log.h"

enum {
    LISTED_AT_ONCE = 10000,
    LISTED_PER_SECOND = 1000,
    SLOWEST_KEPT = 20, /* of each name */
    MOST_HELD = 8192,
};

struct slowest_calls {
    uint64_t durations[SLOWEST_KEPT]; /* rising */
};

struct held_call {
    uint32_t name; /* in `call_names`; 0 once it has been sent */
    uint32_t pid;
    uint32_t tid;
    uint32_t depth;
    uint64_t time;
    uint64_t duration;
};

static void list_unfinished(struct open_calls *open, const struct open_call *call)
{
    call_log_list(CONTAINER_OF(open, struct call_log, open), call, 0);
}

static void release_thread(__attribute__((unused)) struct task_slot *slot, void *state)
{
    free(state);
}

struct call_log call_log_make(struct ingest *ingest, struct emitter *emitter)
{
    return (struct call_log){.ingest = ingest,
                             .emitter = emitter,
                             .open.abandon = list_unfinished,
                             .slot = {release_thread},
                             .listing = {.per_second = LISTED_PER_SECOND, .burst = LISTED_AT_ONCE}};
}

struct calling_thread *call_log_thread(struct call_log *log, const struct perf_record *record)
{
    struct thread *thread = tasks_find(ingest_tasks(log->ingest), record->pid, record->tid);
    struct calling_thread *state = task_state(&thread->states, &log->slot);
    if (!state) {
        state = xcalloc(1, sizeof *state);
        task_set_state(&thread->states, &log->slot, state);
    }
    return state;
}

void call_log_note_probe(struct call_log *log, const struct perf_record *record, uint64_t frame,
                         uint64_t return_address)
{
    struct calling_thread *thread = call_log_thread(log, record);
    thread->probed_frame = frame;
    thread->probed_return_address = return_address;
    /* Newer kernels deliver some probes by a system call, which is ours and not the target's. */
    thread->system_call_time = 0;
}

void call_log_distrust(struct call_log *log, bool functions_too)
{
    const struct tasks *tasks = ingest_tasks(log->ingest);
    for (size_t i = 0; i < tasks_thread_count(tasks); i++) {
        struct calling_thread *thread = task_state(&tasks_thread_at(tasks, i)->states, &log->slot);
        if (!thread)
            continue;
        thread->system_call_time = 0;
        if (functions_too)
            thread->probed_return_address = 0;
    }
    if (functions_too)
        open_calls_forget_all(&log->open);
}

event_id call_log_event(struct call_log *log, const char *name)
{
    uint32_t id = intern_add(&log->event_names, name, strlen(name));
    if (id > log->events.count) {
        struct event_record event = {.name = name, .unit = UNIT_COUNT, .flags = EVENT_MARKS_CUTS};
        VEC_PUSH(&log->events, emit_event(log->emitter, event));
    }
    return log->events.items[id - 1];
}

static void send_call(struct call_log *log, const struct held_call *call)
{
    struct call_record listed = {.name = intern_text(&log->call_names, call->name),
                                 .thread = ingest_thread(log->ingest, call->pid, call->tid),
                                 .depth = call->depth,
                                 .time = call->time,
                                 .duration = call->duration};
    emit_record(log->emitter, &(struct record){.kind = RECORD_CALL, .call = listed});
}

/* Enters a call among the slowest of its name, if it is one of them. */
static bool ranks_as_slow(struct call_log *log, const struct held_call *call)
{
    VEC_EXTEND(&log->slowest, call->name);
    uint64_t *durations = log->slowest.items[call->name - 1].durations;
    if (call->duration <= durations[0])
        return false;
    size_t at = 0;
    for (; at + 1 < SLOWEST_KEPT && durations[at + 1] < call->duration; at++)
        durations[at] = durations[at + 1];
    durations[at] = call->duration;
    return true;
}

static void hold(struct call_log *log, const struct held_call *call)
{
    if (log->held_count == 0)
        emit_notice(log->emitter, NOTICE_INFO, "call listing",
                    "single calls have gaps after the first %d, but the slowest are kept; the "
                    "counts are whole",
                    LISTED_AT_ONCE);
    VEC_EXTEND(&log->held, MOST_HELD);
    log->held.items[log->held_count++ % MOST_HELD] = *call;
}

/* Calls are held in the order of their ends, so those inside `parent` are among the last. */
static void send_children(struct call_log *log, const struct held_call *parent)
{
    for (size_t back = 1; back <= MIN(log->held_count, MOST_HELD); back++) {
        struct held_call *call = &log->held.items[(log->held_count - back) % MOST_HELD];
        if (call->duration > 0 && call->time + call->duration < parent->time)
            return;
        if (call->name != 0 && call->tid == parent->tid && call->time >= parent->time) {
            send_call(log, call);
            call->name = 0;
        }
    }
}

void call_log_list(struct call_log *log, const struct open_call *open, uint64_t duration)
{
    if (duration < log->time_filter && !open->is_listed)
        return;
    struct held_call call = {intern_add(&log->call_names, open->name, strlen(open->name)),
                             open->place.pid,
                             open->place.tid,
                             open->depth,
                             open->time,
                             duration};
    if (ranks_as_slow(log, &call)) {
        send_children(log, &call);
    } else if (!rate_limit_take(&log->listing, call.time + duration) && !open->is_listed) {
        hold(log, &call);
        return;
    }
    open_calls_list_outer(open);
    send_call(log, &call);
}

void call_log_free(struct call_log *log)
{
    tasks_release_slot(ingest_tasks(log->ingest), &log->slot);
    open_calls_free(&log->open);
    intern_free(&log->event_names);
    intern_free(&log->call_names);
    VEC_FREE(&log->slowest);
    VEC_FREE(&log->held);
    VEC_FREE(&log->events);
}

void call_tally_time(struct call_tally *tally, uint64_t duration, uint64_t recursive)
{
    histogram_add(&tally->latencies, histogram_bucket(duration), 1);
    tally->total += duration - MIN(recursive, duration);
    tally->longest = MAX(tally->longest, duration);
}

void call_tally_fail(struct call_tally *tally, uint32_t number)
{
    VEC_EACH (error, &tally->errors) {
        if (error->key == number) {
            error->count++;
            return;
        }
    }
    VEC_PUSH(&tally->errors, (struct tally){.key = number, .count = 1});
}

void call_tally_send(struct call_tally *tally, struct emitter *emitter, uint64_t time)
{
    if (tally->was_sent && tally->sent_flags == tally->flags && tally->count == 0 &&
        tally->latencies.count == 0)
        return;
    struct calls_record calls = {.name = tally->name,
                                 .flags = tally->flags,
                                 .callers = tally->callers,
                                 .time = time,
                                 .count = tally->count,
                                 .total = tally->total,
                                 .longest = tally->longest,

                                 .errors = {tally->errors.items, (uint32_t)tally->errors.count}};
    emit_calls(emitter, calls, &tally->latencies);
    histogram_free(&tally->latencies);
    tally->count = tally->total = tally->longest = 0;
    tally->errors.count = 0;
    tally->was_sent = true;
    tally->sent_flags = tally->flags;
}

void call_tally_free(struct call_tally *tally)
{
    free(tally->name);
    histogram_free(&tally->latencies);
    VEC_FREE(&tally->errors);
}
