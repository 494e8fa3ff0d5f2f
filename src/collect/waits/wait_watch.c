#include "collect/waits/wait_watch.h"

#include "base/clock.h"
#include "collect/waits/sleeper.h"
#include "collect/waits/wait_pace.h"
#include "perf/event_set.h"

#include <stdio.h>

#define EAGER_INTERVAL MILLISECOND
#define FRUGAL_INTERVAL (4 * MILLISECOND)

enum {
    LOOKS_AT_ONCE = 256,
    LOOK_REST = 8,            /* after looking, rest at least this many times as long */
    SYMBOLS_PER_DRAIN = 4096, /* reading them all takes longer than the rings last */
    SWITCH_DUMP_BYTES = 32768
};

struct wait_watch {
    struct attachment *attachment;
    enum capture_mode mode;
    event_id clock;
    event_id wait_event;
    event_id wall_event;
    bool was_started;
    uint64_t since; /* for the stream: 0 if that is its start */

    struct waits *waits; /* NULL while nothing is collected */
    struct event_set *switches;
    struct event_set *stacks; /* NULL without the privileges */
    uint64_t stacks_period;
    uint64_t lost;
    bool needs_census; /* sleepers are to be listed, as no record may ever name them */

    struct wait_pace pace;
    uint64_t next_look;
    uint64_t reviewed;
    struct wait_kinds kinds;
    struct sleeper_reader sleepers;
    bool has_said_forbidden;
    bool has_thinned;

    struct record_watcher watcher;
    struct ingest_handler handler;
    struct wait_looker looker;
};

static void see_record(struct record_watcher *watcher, const struct perf_record *record)
{
    struct wait_watch *watch = CONTAINER_OF(watcher, struct wait_watch, watcher);
    const struct attachment *attachment = watch->attachment;
    /* An exec from before a delay has ended says nothing of what the thread does now. */
    if (record->type == PERF_RECORD_COMM &&
        (!attachment->is_started || record->time < MAX(watch->since, attachment->started)))
        return;
    if (record->type != PERF_RECORD_SAMPLE) {
        waits_see(watch->waits, record);
        return;
    }
    if (watch->clock && ingest_event_of(attachment->ingest, record) == watch->clock)
        waits_see_clock_sample(watch->waits, record);
    if (watch->pace.method.switch_period == 0 && record->sample.callchain.left > 0)
        waits_see_running_sample(watch->waits, record);
}

static void see_switch_sample(struct ingest_handler *handler, const struct perf_record *record)
{
    struct wait_watch *watch = CONTAINER_OF(handler, struct wait_watch, handler);
    waits_see_switch_sample(watch->waits, record,
                            wait_kind_of_callchain(&watch->kinds, record->sample.callchain));
    if (watch->pace.method.switch_period == watch->stacks_period)
        wait_pace_count_sample(&watch->pace, record->time, watch->stacks_period);
}

static enum look_result look(struct wait_looker *looker, struct wait_look *wanted)
{
    return sleeper_look(&CONTAINER_OF(looker, struct wait_watch, looker)->sleepers, wanted);
}

static bool exists(__attribute__((unused)) struct wait_looker *looker, uint32_t pid, uint32_t tid)
{
    return proc_thread_is_alive((pid_t)pid, (pid_t)tid);
}

struct wait_watch *wait_watch_new(struct attachment *attachment, enum capture_mode mode,
                                  event_id clock)
{
    struct wait_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct wait_watch){
        .attachment = attachment,
        .mode = mode,
        .clock = clock,
        .sleepers = {.ingest = attachment->ingest, .kinds = &watch->kinds},
        .watcher.see = see_record,
        .handler.sample = see_switch_sample,
        .looker = {.look = look, .exists = attachment_is_on_threads(attachment) ? NULL : exists},
    };
    return watch;
}

static void define_events(struct wait_watch *watch, bool is_approximate)
{
    struct event_record event = {.unit = UNIT_NANOSECONDS, .since = watch->since};
    uint32_t flags =
        EVENT_HAS_COUNTS | EVENT_MARKS_CUTS | (is_approximate ? EVENT_IS_APPROXIMATE : 0);
    event.id = watch->wait_event;
    event.kind = EVENT_WAIT;
    event.name = EVENT_NAME_WAIT;
    event.flags = flags | (watch->mode == CAPTURE_OFFCPU ? EVENT_IS_DEFAULT : 0);
    watch->wait_event = emit_event(watch->attachment->emitter, event);
    if (!watch->clock)
        return;
    event.id = watch->wall_event;
    event.kind = EVENT_WALL;
    event.name = EVENT_NAME_WALL;
    event.flags = flags | (watch->mode == CAPTURE_WALL ? EVENT_IS_DEFAULT : 0) |
                  (machine_allows_kernel(&watch->attachment->machine) ? 0 : EVENT_MISSES_KERNEL);
    watch->wall_event = emit_event(watch->attachment->emitter, event);
}

static void learn_kernel_functions(struct wait_watch *watch)
{
    FILE *symbols = watch->kinds.ranges.count > 0 ? NULL : fopen("/proc/kallsyms", "re");
    if (!symbols)
        return;
    char line[1024];
    for (size_t count = 1;
         fgets(line, sizeof line, symbols) && wait_kinds_add_symbol(&watch->kinds, line); count++) {
        if (count % SYMBOLS_PER_DRAIN == 0)
            attachment_drain(watch->attachment);
    }
    fclose(symbols);
}

static struct event_set *open_stacks(struct wait_watch *watch, uint64_t period, struct error *error)
{
    struct set_member member = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                         .sample_period = period},
                                .name = "context-switches",
                                .needs_kernel = true,
                                .handler = &watch->handler};
    /* They come in bursts, and each takes its whole dump size in the ring. */
    ingest_ask_for_stack(&member.attr, MIN(watch->attachment->dump_bytes, SWITCH_DUMP_BYTES));
    return event_set_open(watch->attachment, &member, 1, error);
}

static void explain_method(struct wait_watch *watch)
{
    struct emitter *emitter = watch->attachment->emitter;
    if (!watch->stacks)
        emit_notice(emitter, NOTICE_WARNING, TOPIC_WAITS,
                    "the stacks of waits are approximate, though their lengths are exact: short "
                    "waits are sampled, and preemptions take the last running stack; use sudo");
    else if (watch->kinds.ranges.count == 0)
        emit_notice(emitter, NOTICE_WARNING, TOPIC_WAITS,
                    "the kinds of waits are unknown, as kernel addresses are hidden; use sudo, and "
                    "keep kernel.kptr_restrict below 2");
    else if (watch->was_started)
        emit_notice(emitter, NOTICE_INFO, TOPIC_WAITS, "%s", "");
}

static bool open_events(struct wait_watch *watch, struct error *error)
{
    struct attachment *attachment = watch->attachment;
    if (attachment->target->has_cpu_filter)
        return FAIL(error, "waits cannot be followed on some CPUs only, as threads wake on others; "
                           "drop -C");
    if (machine_predates(4, 17))
        return FAIL(error, "this kernel is too old to tell a preempted thread from a waiting one; "
                           "use Linux 4.18 or later, or --mode cpu");
    bool may_sample = machine_allows_kernel(&attachment->machine);
    if (may_sample)
        learn_kernel_functions(watch);
    /* The event is defined first, so that lost switches are counted against it. */
    define_events(watch, !may_sample);
    struct set_member member = {
        .attr = perf_dummy_attr(), .name = "context switches", .event = watch->wait_event};
    member.attr.context_switch = 1;
    watch->switches = event_set_open(attachment, &member, 1, error);
    if (!watch->switches)
        return false;
    struct error ignored;
    watch->stacks = may_sample ? open_stacks(watch, 1, &ignored) : NULL;
    watch->stacks_period = watch->stacks ? 1 : 0;
    return true;
}

bool wait_watch_start(struct wait_watch *watch, bool was_asked_for, struct error *error)
{
    struct attachment *attachment = watch->attachment;
    uint64_t interval = was_asked_for ? EAGER_INTERVAL : FRUGAL_INTERVAL;
    watch->pace.shortest_interval = interval;
    if (watch->waits)
        return true;
    bool opened = open_events(watch, error);
    if (opened)
        explain_method(watch);
    watch->was_started = true;
    if (!opened)
        return false;
    watch->pace.method = (struct wait_method){watch->stacks_period, watch->stacks ? 0 : interval};
    watch->waits =
        waits_new(attachment->ingest, attachment->emitter, watch->wait_event, &watch->looker);
    waits_set_switch_period(watch->waits, watch->stacks_period);
    if (!machine_allows_kernel(&attachment->machine))
        waits_complete_clock(watch->waits, watch->clock);
    attachment_watch(attachment, &watch->watcher);
    if (watch->stacks)
        event_set_enable(watch->stacks);
    event_set_enable(watch->switches);
    watch->reviewed = clock_now();
    watch->since = attachment->is_started ? watch->reviewed : 0;
    watch->lost = watch->next_look = 0;
    watch->needs_census = !(attachment->awaits_exec && attachment->starts_at_exec);
    define_events(watch, !watch->stacks);
    return true;
}

bool wait_watch_stop(struct wait_watch *watch)
{
    if (!watch->waits)
        return false;
    /* The switches must be known up to the very end, or an open wait would seem to go on. */
    attachment_drain(watch->attachment);
    waits_report(watch->waits, watch->attachment->horizon, true);
    attachment_unwatch(watch->attachment, &watch->watcher);
    event_set_close(watch->stacks);
    event_set_close(watch->switches);
    waits_free(watch->waits);
    watch->stacks = watch->switches = NULL;
    watch->waits = NULL;
    return true;
}

bool wait_watch_was_started(const struct wait_watch *watch)
{
    return watch->was_started;
}

static void take_census(struct wait_watch *watch)
{
    struct thread_list list = {0};
    attachment_list_threads(watch->attachment, &list);
    uint64_t since = MAX(watch->since, watch->attachment->started);
    if (watch->lost > 0)
        since = watch->attachment->horizon;
    VEC_EACH (thread, &list.threads) {
        if (event_set_covers(watch->switches, thread->tid))
            waits_assume_asleep(watch->waits, (uint32_t)thread->pid, (uint32_t)thread->tid, since);
    }
    VEC_FREE(&list.threads);
    watch->needs_census = false;
    watch->next_look = 0;
}

static void change_period(struct wait_watch *watch)
{
    uint64_t period = watch->pace.method.switch_period;
    struct error ignored;
    event_set_disable(watch->stacks);
    struct event_set *next = open_stacks(watch, period, &ignored);
    if (next) {
        event_set_close(watch->stacks);
        watch->stacks = next;
        watch->stacks_period = period;
        waits_set_switch_period(watch->waits, period);
    } else {
        watch->pace.method.switch_period = watch->stacks_period;
    }
    event_set_enable(watch->stacks);
    if (watch->stacks_period > 1 && !watch->has_thinned) {
        watch->has_thinned = true;
        define_events(watch, true);
        emit_notice(watch->attachment->emitter, NOTICE_WARNING, "waits-thinned",
                    "the target switches so often that the stacks of its waits are thinned; each "
                    "thread's total stays exact, and the shares are estimates");
    }
}

static void follow_losses(struct wait_watch *watch)
{
    uint64_t lost = event_set_lost(watch->switches, 0);
    if (lost == watch->lost)
        return;
    watch->lost = lost;
    waits_distrust(watch->waits, watch->attachment->horizon);
    watch->needs_census = true;
}

static void look_at_sleepers(struct wait_watch *watch)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_more =
        waits_look(watch->waits, watch->attachment->horizon, LOOKS_AT_ONCE) == LOOKS_AT_ONCE;
    uint64_t rest = (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * LOOK_REST;
    uint64_t pause = wait_pace_pause(&watch->pace);
    /* The first look at a program is slow, as it opens the files; that calls for no long rest. */
    rest = MIN(rest, 2 * FRUGAL_INTERVAL);
    watch->next_look = pause || has_more ? clock_now() + MAX(pause, rest) : NEVER;
}

uint64_t wait_watch_poll(struct wait_watch *watch)
{
    if (!watch->waits || !watch->attachment->is_started)
        return NEVER;
    if (watch->stacks && watch->pace.method.switch_period != watch->stacks_period)
        change_period(watch);
    follow_losses(watch);
    if (watch->needs_census)
        take_census(watch);
    wait_pace_hurry(&watch->pace, waits_tally(watch->waits));
    uint64_t now = watch->attachment->horizon;
    uint64_t interval = watch->pace.method.look_interval;
    if (now >= watch->next_look || (interval && watch->next_look == NEVER))
        look_at_sleepers(watch);
    return watch->next_look;
}

static void explain_forbidden(struct wait_watch *watch)
{
    const struct machine *machine = &watch->attachment->machine;
    const char *why = "as their processes are protected; that takes root with CAP_SYS_PTRACE";
    if (machine->ptrace_scope == 1 && !machine->may_trace_others)
        why = "as kernel.yama.ptrace_scope is 1; use sudo, or launch with `stacktop -- COMMAND`";
    else if (machine->ptrace_scope > 1)
        why = "as kernel.yama.ptrace_scope is above 1; use sudo, which helps unless it is 3";
    emit_notice(watch->attachment->emitter, NOTICE_WARNING, "waits-forbidden",
                "the stacks of some sleeping threads cannot be read, %s", why);
    watch->has_said_forbidden = true;
}

void wait_watch_tick(struct wait_watch *watch)
{
    if (!watch->waits)
        return;
    uint64_t now = watch->attachment->horizon;
    follow_losses(watch);
    waits_report(watch->waits, now, false);
    wait_pace_review(&watch->pace, waits_take_tally(watch->waits), now - MIN(now, watch->reviewed));
    watch->reviewed = now;
    if (watch->next_look == NEVER)
        watch->next_look = now;
    if (watch->sleepers.was_forbidden && !watch->has_said_forbidden)
        explain_forbidden(watch);
}

void wait_watch_free(struct wait_watch *watch)
{
    if (!watch)
        return;
    wait_watch_stop(watch);
    wait_kinds_free(&watch->kinds);
    buffer_free(&watch->sleepers.stack);
    free(watch);
}
