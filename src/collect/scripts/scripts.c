/*
 * Gives samples the frames of interpreters that keep them on the heap, where a later read would be
 * wrong. Nothing is loaded or started until the target turns out to have such an interpreter.
 */
#include "collect/collector.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/scripts/gil_queue.h"
#include "collect/scripts/in_kernel.h"
#include "collect/scripts/pinned.h"
#include "runtime/python/python.h"

/* Code is named when its first sample is drained, and must not have been freed by then. */
#define DRAIN_PAUSE (50 * MILLISECOND)
/* Nothing is captured of a program until its first sample is drained, and imports free much. */
#define FIRST_PAUSE MILLISECOND
#define LAUNCH_TIME (50 * MILLISECOND)

enum {
    MOST_EAGER_PROCESSES = 64,
    AGE_PER_PAUSE = 16,
};

struct script_capture {
    struct collection *collection;
    struct attachment *attachment;
    bool has_chosen;
    bool has_met_scripts; /* since the last poll */
    uint64_t last_exec;   /* when a command, or something that it started, last began a program */
    struct gil_queue gil;
    struct kernel_capture *in_kernel;
    struct pinned_readers *pinned;
};

static void choose_method(struct script_capture *capture)
{
    struct attachment *attachment = capture->attachment;
    struct error error;
    capture->has_chosen = true;
    if (attachment->filter && (capture->in_kernel = kernel_capture_open(attachment, &error)))
        return;
    if (attachment->filter)
        emit_notice(attachment->emitter, NOTICE_INFO, "script-bpf",
                    "Python frames are read without BPF, as %s", error.text);
    capture->pinned = pinned_readers_open(&attachment->rings, &error);
    attachment->wakes_at_samples = capture->pinned != NULL;
    if (!capture->pinned)
        emit_notice(attachment->emitter, NOTICE_WARNING, "script-frames",
                    "Python functions are not shown, as %s; use sudo, or raise `ulimit -u`",
                    error.text);
}

/* Whether the thread's frames need capturing, which begins now if it has not. */
static bool follow(struct script_capture *capture, const struct thread *thread)
{
    const struct hosted_runtime *hosted =
        runtimes_find(ingest_runtimes(capture->attachment->ingest), thread);
    if (!hosted || hosted->kind != &python_runtime)
        return false;
    const struct python_probe *probe = python_claim_probe(hosted->state);
    if (probe && !capture->has_chosen)
        choose_method(capture);
    if (probe)
        gil_queue_add(&capture->gil, thread->process, python_statics_of(&hosted->host));
    if (probe && capture->in_kernel)
        kernel_capture_add(capture->in_kernel, thread, probe);
    if (probe && capture->pinned)
        pinned_readers_add(capture->pinned, thread->process->pid, probe);
    return true;
}

static void scripts_see(void *state, const struct perf_record *record)
{
    struct script_capture *capture = state;
    struct ingest *ingest = capture->attachment->ingest;
    if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC) &&
        capture->attachment->target->kind == TARGET_COMMAND &&
        (capture->last_exec == 0 || text_starts_with(record->name, "python")))
        capture->last_exec = record->time;
    if (record->type != PERF_RECORD_SAMPLE || !record->sample.callchain.at ||
        capture->collection->config.trace_only ||
        !follow(capture, tasks_find_fresh(ingest_tasks(ingest), record->pid, record->tid)))
        return;
    struct cursor chain = capture->in_kernel ? kernel_capture_take(capture->in_kernel, record)
                          : capture->pinned  ? pinned_readers_take(capture->pinned, record)
                                             : (struct cursor){0};
    runtimes_offer(ingest_runtimes(ingest),
                   (struct frame_capture){record->tid, record->time, chain});
    capture->has_met_scripts = true;
}

static void *scripts_plan(struct collection *collection,
                          __attribute__((unused)) struct error *error)
{
    struct script_capture *capture = xmalloc(sizeof *capture);
    *capture = (struct script_capture){collection, &collection->attachment,
                                       .gil.attachment = &collection->attachment};
    return capture;
}

/* Processes that are named as the target have their frames from the very first sample. */
static bool scripts_prepare(void *state, __attribute__((unused)) struct error *error)
{
    struct script_capture *capture = state;
    struct attachment *attachment = capture->attachment;
    const struct target *target = attachment->target;
    if (capture->collection->config.trace_only)
        return true;
    struct error refusal;
    if (attachment->machine.privileged)
        attachment_filter(attachment, &refusal);
    /* Loading the program takes as long as a short script does. */
    char *const *command = capture->collection->config.target.command;
    if (attachment->filter && target->kind == TARGET_COMMAND &&
        text_starts_with(text_base_name(command[0]), "python"))
        choose_method(capture);
    if (target->kind == TARGET_COMMAND || !target_is_per_thread(target) ||
        target->processes.count > MOST_EAGER_PROCESSES)
        return true;
    struct tasks *tasks = ingest_tasks(attachment->ingest);
    struct pid_list pids = {0};
    target_list_processes(attachment->target, &pids);
    VEC_EACH (pid, &pids.ids) {
        const struct process *process = tasks_read_process(tasks, (uint32_t)*pid);
        const struct thread *thread = tasks_known_thread(tasks, process->pid);
        if (thread)
            follow(capture, thread);
    }
    VEC_FREE(&pids.ids);
    return true;
}

static void scripts_start(void *state)
{
    struct script_capture *capture = state;
    if (capture->pinned)
        pinned_readers_update(capture->pinned, &capture->attachment->waking_layout);
}

static uint64_t scripts_poll(void *state)
{
    struct script_capture *capture = state;
    scripts_start(capture);
    bool has_met_scripts = capture->has_met_scripts;
    capture->has_met_scripts = false;
    gil_queue_look(&capture->gil);
    uint64_t now = capture->attachment->horizon;
    uint64_t age = now - MIN(capture->last_exec, now);
    if (!has_met_scripts && age > LAUNCH_TIME)
        return NEVER;
    return now + MIN(FIRST_PAUSE + age / AGE_PER_PAUSE, DRAIN_PAUSE);
}

static void scripts_tick(void *state)
{
    struct script_capture *capture = state;
    gil_queue_report(&capture->gil);
    if (capture->in_kernel)
        kernel_capture_follow_cpus(capture->in_kernel, capture->attachment);
}

static int scripts_waker(void *state)
{
    struct script_capture *capture = state;
    return capture->pinned ? pinned_readers_waker(capture->pinned) : -1;
}

static void scripts_close(void *state)
{
    struct script_capture *capture = state;
    if (capture->has_chosen) {
        attachment_drain(capture->attachment);
        runtimes_offer(ingest_runtimes(capture->attachment->ingest), (struct frame_capture){0});
    }
    gil_queue_close(&capture->gil);
    kernel_capture_close(capture->in_kernel);
    pinned_readers_close(capture->pinned);
    free(capture);
}

const struct collector scripts_collector = {.plan = scripts_plan,
                                            .prepare = scripts_prepare,
                                            .start = scripts_start,
                                            .see = scripts_see,
                                            .tick = scripts_tick,
                                            .poll = scripts_poll,
                                            .waker = scripts_waker,
                                            .close = scripts_close};
