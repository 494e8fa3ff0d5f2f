/* Collects allocations: from a preloaded library in a command, and from probes in a process. */
#include "collect/collector.h"

#include "base/clock.h"
#include "collect/heap/library.h"
#include "collect/heap/mailbox.h"
#include "collect/heap/probes.h"

#include <inttypes.h>

#define FLUSH_PAUSE (50 * MILLISECOND)
/* What the last processes of a run have not freed is its result, so their end must not wipe it. */
#define LINGERING (500 * MILLISECOND)

struct ended_process {
    uint32_t pid;
    uint64_t time;
};

struct heap_watch {
    struct collection *collection;
    struct attachment *attachment;
    struct mailbox *mailbox; /* or NULL */
    struct heap_probes *probes;
    struct ledger *ledger; /* NULL in other modes */
    VEC(struct ended_process) ended;
    uint64_t flushed;
    uint64_t stopped; /* or 0 */
};

static bool launches(const struct target_spec *spec)
{
    return spec->command && spec->command[0] && !spec->processes && !spec->threads && !spec->user &&
           !spec->cpus && !spec->cgroup && !spec->all_cpus;
}

static bool plan_heap(struct heap_watch *watch, struct error *error)
{
    struct capture_config *config = &watch->collection->config;
    if (!launches(&config->target)) {
        watch->collection->needs.events += HEAP_PROBE_EVENTS;
        watch->collection->needs.large_rings = true;
        return config->target.processes ||
               FAIL_USAGE(error, "a heap belongs to a process; give -p PID or -- COMMAND");
    }
    if (!library_suits(config->target.command[0], error) ||
        !(watch->mailbox = mailbox_open(config->every_allocation, error)))
        return false;
    config->target.environment = mailbox_environment(watch->mailbox);
    return true;
}

static void *heap_plan(struct collection *collection, struct error *error)
{
    struct heap_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct heap_watch){collection, &collection->attachment};
    if (collection->config.mode != CAPTURE_HEAP || plan_heap(watch, error))
        return watch;
    free(watch);
    return NULL;
}

static bool heap_open(void *state, struct error *error)
{
    struct heap_watch *watch = state;
    struct attachment *attachment = watch->attachment;
    bool is_whole = watch->collection->config.every_allocation;
    if (watch->collection->config.mode != CAPTURE_HEAP)
        return true;
    watch->ledger = ledger_new(attachment->ingest, attachment->emitter, !is_whole);
    if (!is_whole)
        emit_notice(attachment->emitter, NOTICE_INFO, "heap",
                    "the heap's figures are estimates from a sample of its blocks; "
                    "--every-allocation counts them all");
    if (watch->mailbox)
        mailbox_connect(watch->mailbox, attachment->ingest, watch->ledger, attachment->dump_bytes);
    else
        watch->probes = heap_probes_open(attachment, watch->ledger, is_whole, error);
    return watch->mailbox || watch->probes;
}

/* A process outlives its main thread if it has others. */
static void release_ended(struct heap_watch *watch, uint64_t until)
{
    size_t kept = 0;
    VEC_EACH (process, &watch->ended) {
        if (process->time <= until && proc_live_thread((pid_t)process->pid) == 0)
            ledger_release(watch->ledger, process->pid);
        else
            watch->ended.items[kept++] = *process;
    }
    watch->ended.count = kept;
}

static void catch_up(struct heap_watch *watch, uint64_t time)
{
    if (watch->mailbox)
        mailbox_read(watch->mailbox, time);
    if (time < watch->flushed + FLUSH_PAUSE)
        return;
    release_ended(watch, time - LINGERING);
    ledger_flush(watch->ledger, watch->flushed = time);
}

static void heap_see(void *state, const struct perf_record *record)
{
    struct heap_watch *watch = state;
    if (!watch->ledger || watch->stopped)
        return;
    catch_up(watch, record->time);
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid)
        VEC_PUSH(&watch->ended, (struct ended_process){record->pid, record->time});
    if (!perf_record_is_exec(record))
        return;
    release_ended(watch, record->time);
    ledger_release(watch->ledger, record->pid);
    if (watch->mailbox)
        mailbox_forget(watch->mailbox, record->pid);
}

static uint64_t heap_poll(void *state)
{
    struct heap_watch *watch = state;
    if (!watch->ledger || watch->stopped)
        return NEVER;
    catch_up(watch, watch->attachment->horizon);
    return watch->mailbox ? mailbox_pace(watch->mailbox, clock_now()) : NEVER;
}

static void heap_tick(void *state)
{
    struct heap_watch *watch = state;
    if (watch->probes && !watch->stopped)
        heap_probes_review(watch->probes);
    uint64_t lost = watch->mailbox ? mailbox_lost(watch->mailbox) : 0;
    if (lost > 0)
        emit_notice(watch->attachment->emitter, NOTICE_WARNING, "heap-lost",
                    "%" PRIu64
                    " allocations and frees were lost while stacktop was held up, so the "
                    "heap's figures are wrong; run it again",
                    lost);
}

static void heap_stop(void *state)
{
    struct heap_watch *watch = state;
    if (!watch->ledger)
        return;
    attachment_drain(watch->attachment);
    catch_up(watch, watch->attachment->horizon);
    watch->stopped = watch->attachment->horizon;
    ledger_flush(watch->ledger, watch->stopped);
    if (watch->mailbox && !mailbox_was_greeted(watch->mailbox))
        emit_notice(
            watch->attachment->emitter, NOTICE_WARNING, "heap",
            "the command did not load the library that follows allocations, as happens with "
            "file capabilities, another user or a static interpreter; attach with `sudo stacktop "
            "--mode heap -p PID`");
}

static void heap_close(void *state)
{
    struct heap_watch *watch = state;
    heap_probes_close(watch->probes);
    mailbox_close(watch->mailbox);
    ledger_free(watch->ledger);
    VEC_FREE(&watch->ended);
    free(watch);
}

const struct collector heap_collector = {.plan = heap_plan,
                                         .open = heap_open,
                                         .see = heap_see,
                                         .tick = heap_tick,
                                         .poll = heap_poll,
                                         .stop = heap_stop,
                                         .close = heap_close};
