/* Collects a live target's waits: opens the events, looks at sleepers, and limits the cost. */
#include "collect/collector.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "collect/waits/sleeper.h"
#include "collect/waits/wait_pace.h"
#include "collect/waits/wakeups.h"
#include "perf/event_set.h"
#include "stream/waits.h"

#include <stdio.h>

#define EAGER_INTERVAL MILLISECOND
#define FRUGAL_INTERVAL (4 * MILLISECOND)

enum {
    PLANNED_EVENTS = 2,  /* switches and stacks; wake-ups can be done without */
    BUSIEST_PERIOD = 11, /* of stacks; beyond it, a record of each wake-up would be felt */
    LOOKS_AT_ONCE = 256,
    LATE_FRACTION = 3,        /* looks that are overdue for this part of the time mean overload */
    LOOK_REST = 8,            /* after looking, rest at least this many times as long */
    SYMBOLS_PER_DRAIN = 4096, /* reading them all takes longer than the rings last */
};

struct wait_watch {
    struct collection *collection;
    struct attachment *attachment;
    event_id wait_event;
    event_id wall_event;
    event_id blame_event;
    bool was_started;
    uint64_t since; /* for the stream: 0 if that is its start */

    struct waiters *waiters; /* NULL while nothing is collected */
    struct event_set *switches;
    struct event_set *stacks; /* NULL without the privileges */
    uint64_t stacks_period;
    struct wakeups *wakeups; /* likewise */
    uint64_t lost;
    bool needs_census; /* sleepers are to be listed, as no record may ever name them */

    struct wait_pace pace;
    uint64_t next_look;
    uint64_t reviewed;
    uint64_t lateness; /* of the looks since then, summed */
    struct wait_kinds kinds;
    struct object_namer namer;
    struct sleeper_reader sleepers;
    bool has_said_forbidden;
    bool has_thinned;

    struct ingest_handler handler;
    struct wait_looker looker;
};

static void waits_see(void *state, const struct perf_record *record)
{
    struct wait_watch *watch = state;
    if (!watch->waiters)
        return;
    const struct attachment *attachment = watch->attachment;
    /* An exec from before a delay has ended says nothing of what the thread does now. */
    if (record->type == PERF_RECORD_COMM &&
        (!attachment->is_started || record->time < MAX(watch->since, attachment->started)))
        return;
    if (record->type != PERF_RECORD_SAMPLE) {
        waiters_see(watch->waiters, record);
        return;
    }
    if (watch->pace.method.switch_period == 0 && record->sample.callchain.left > 0)
        waiters_see_running_sample(watch->waiters, record);
    event_id clock = watch->collection->clock;
    if (clock && ingest_event_of(attachment->ingest, record) == clock)
        waiters_see_clock_sample(watch->waiters, record);
}

static void see_switch_sample(struct ingest_handler *handler, const struct perf_record *record)
{
    struct wait_watch *watch = CONTAINER_OF(handler, struct wait_watch, handler);
    if (!watch->waiters) /* closing the set delivers its last samples */
        return;
    waiters_see_switch_sample(watch->waiters, record,
                              wait_kind_of_callchain(&watch->kinds, record->sample.callchain));
    if (watch->pace.method.switch_period == watch->stacks_period)
        wait_pace_count_sample(&watch->pace, record->time, watch->stacks_period);
}

static enum look_result look(struct wait_looker *looker, struct wait_look *wanted)
{
    return sleeper_look(&CONTAINER_OF(looker, struct wait_watch, looker)->sleepers, wanted);
}

/* In a system call, the registers still hold its arguments. */
static struct wait_subject identify(struct wait_looker *looker, const struct thread *thread,
                                    const struct perf_record *record,
                                    const struct call_chain *chain)
{
    const struct arch *arch = arch_of_host();
    if (arch && record->sample.user_abi == PERF_SAMPLE_REGS_ABI_32)
        arch = arch->compatible;
    uint64_t arguments[COUNT_OF(arch->perf_arguments)];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (!arch || !perf_sample_register(&record->sample, arch->perf_arguments[i], &arguments[i]))
            return (struct wait_subject){WAIT_FUTEX};
    return object_of_futex(&CONTAINER_OF(looker, struct wait_watch, looker)->namer, thread,
                           arguments, chain);
}

static bool exists(__attribute__((unused)) struct wait_looker *looker, uint32_t pid, uint32_t tid)
{
    return proc_thread_is_alive((pid_t)pid, (pid_t)tid);
}

static void credit_run(struct wait_looker *looker, const struct thread *thread, uint64_t time)
{
    struct collection *collection = CONTAINER_OF(looker, struct wait_watch, looker)->collection;
    if (collection->unsampled)
        unsampled_credit(collection->unsampled, thread->process->pid, thread->tid, (int64_t)time);
}

static void settle_runs(const struct wait_watch *watch)
{
    if (watch->collection->unsampled)
        unsampled_settle(watch->collection->unsampled, watch->attachment->horizon);
}

static bool wants_waits(const struct collection *collection)
{
    return collection->config.mode == CAPTURE_OFFCPU || collection->config.mode == CAPTURE_WALL;
}

static void *waits_plan(struct collection *collection, __attribute__((unused)) struct error *error)
{
    struct wait_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct wait_watch){.collection = collection,
                                 .attachment = &collection->attachment,
                                 .sleepers = {.kinds = &watch->kinds, .namer = &watch->namer},
                                 .handler.sample = see_switch_sample,
                                 .looker = {.look = look, .identify = identify, .ran = credit_run}};
    if (wants_waits(collection)) {
        collection->needs.events += PLANNED_EVENTS;
        collection->needs.large_rings = true;
    }
    return watch;
}

static void define_events(struct wait_watch *watch, bool is_approximate)
{
    enum capture_mode mode = watch->collection->config.mode;
    struct event_record event = {.unit = UNIT_NANOSECONDS, .since = watch->since};
    uint32_t flags =
        EVENT_HAS_COUNTS | EVENT_MARKS_CUTS | (is_approximate ? EVENT_IS_APPROXIMATE : 0);
    event.id = watch->wait_event;
    event.kind = EVENT_WAIT;
    event.name = EVENT_NAME_WAIT;
    event.flags = flags | (mode == CAPTURE_OFFCPU ? EVENT_IS_DEFAULT : 0);
    watch->wait_event = emit_event(watch->attachment->emitter, event);
    if (!watch->collection->clock)
        return;
    event.id = watch->wall_event;
    event.kind = EVENT_WALL;
    event.name = EVENT_NAME_WALL;
    event.flags = flags | (mode == CAPTURE_WALL ? EVENT_IS_DEFAULT : 0) |
                  (machine_allows_kernel(&watch->attachment->machine) ? 0 : EVENT_MISSES_KERNEL);
    watch->wall_event = emit_event(watch->attachment->emitter, event);
}

static void define_blame(struct wait_watch *watch, bool is_approximate)
{
    watch->blame_event = emit_event(
        watch->attachment->emitter,
        (struct event_record){watch->blame_event, EVENT_OTHER,
                              EVENT_MARKS_CUTS | (is_approximate ? EVENT_IS_APPROXIMATE : 0),
                              EVENT_NAME_BLAME, UNIT_NANOSECONDS, .since = watch->since});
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
    ingest_ask_for_stack(&member.attr, watch->attachment->dump_bytes);
    if (arch_of_host()) {
        member.attr.sample_type |= PERF_SAMPLE_REGS_USER;
        member.attr.sample_regs_user |= arch_perf_mask(arch_of_host());
    }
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

/* Starts collecting, unless it does already. What the user did not ask for is done more cheaply. */
static bool begin(struct wait_watch *watch, bool was_asked_for, struct error *error)
{
    struct attachment *attachment = watch->attachment;
    watch->pace.shortest_interval = was_asked_for ? EAGER_INTERVAL : FRUGAL_INTERVAL;
    if (watch->waiters)
        return true;
    bool opened = open_events(watch, error);
    if (opened)
        explain_method(watch);
    watch->was_started = true;
    if (!opened)
        return false;
    wait_pace_start(&watch->pace, watch->stacks != NULL);
    define_blame(watch, !watch->stacks);
    watch->waiters = waiters_new(attachment->ingest, attachment->emitter, watch->wait_event,
                                 watch->blame_event, &watch->looker);
    waiters_set_switch_period(watch->waiters, watch->stacks_period);
    watch->wakeups = watch->stacks ? wakeups_open(attachment, watch->waiters) : NULL;
    wakeups_listen(watch->wakeups, true);
    /* Only the time between the switches adds up with the waits to a thread's life. */
    watch->collection->switches_until = NEVER;
    if (watch->collection->unsampled)
        unsampled_forget(watch->collection->unsampled);
    if (watch->stacks)
        event_set_enable(watch->stacks);
    event_set_enable(watch->switches);
    watch->reviewed = clock_now();
    watch->since = attachment->is_started ? watch->reviewed : 0;
    watch->lost = watch->next_look = 0;
    watch->needs_census = !(attachment->awaits_exec && attachment->starts_at_exec);
    define_events(watch, !watch->stacks);
    define_blame(watch, !watch->stacks);
    return true;
}

static bool waits_open(void *state, struct error *error)
{
    struct wait_watch *watch = state;
    watch->namer.ingest = watch->sleepers.ingest = watch->attachment->ingest;
    watch->looker.exists = attachment_is_on_threads(watch->attachment) ? NULL : exists;
    return !wants_waits(watch->collection) || begin(watch, true, error);
}

static void waits_stop(void *state)
{
    struct wait_watch *watch = state;
    struct waiters *waiters = watch->waiters;
    if (!waiters)
        return;
    /* The switches must be known up to the very end, or an open wait would seem to go on. */
    attachment_drain(watch->attachment);
    waiters_report(waiters, watch->attachment->horizon, true);
    settle_runs(watch);
    watch->collection->switches_until = watch->attachment->horizon;
    watch->waiters = NULL;
    wakeups_close(watch->wakeups);
    watch->wakeups = NULL;
    waiters_free(waiters);
    event_set_close(watch->stacks);
    event_set_close(watch->switches);
    watch->stacks = watch->switches = NULL;
}

static bool waits_request(void *state, const struct sampler_request *request, struct error *error)
{
    struct wait_watch *watch = state;
    if (request->kind != REQUEST_WAITS)
        return true;
    if (request->number != 0) {
        watch->collection->has_news = true;
        return begin(watch, true, error);
    }
    if (watch->waiters) {
        waits_stop(watch);
        emit_notice(watch->attachment->emitter, NOTICE_WARNING, TOPIC_WAITS,
                    "waits are no longer collected, so wall time lacks them from here on");
    }
    return true;
}

/* A screen on a target that hardly runs would stay empty, so its waits are collected unasked. */
static void begin_if_quiet(struct wait_watch *watch)
{
    struct collection *collection = watch->collection;
    const struct target *target = watch->attachment->target;
    if (!collection->is_quiet || !collection->config.waits_when_idle ||
        collection->config.mode == CAPTURE_HEAP || watch->was_started ||
        target->kind == TARGET_CPUS || target->has_cpu_filter)
        return;
    struct error error;
    if (begin(watch, false, &error))
        collection->has_news = true;
    else
        emit_notice(watch->attachment->emitter, NOTICE_WARNING, TOPIC_WAITS,
                    "waits cannot be shown: %s", error.text);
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
            waiters_assume_asleep(watch->waiters, (uint32_t)thread->pid, (uint32_t)thread->tid,
                                  since);
    }
    VEC_FREE(&list.threads);
    watch->needs_census = false;
    watch->next_look = 0;
}

static void follow_wakeups(struct wait_watch *watch)
{
    wakeups_listen(watch->wakeups, watch->stacks_period <= BUSIEST_PERIOD ||
                                       waiters_tally(watch->waiters).unowned > 0);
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
        waiters_set_switch_period(watch->waiters, period);
        follow_wakeups(watch);
    } else {
        watch->pace.method.switch_period = watch->stacks_period;
    }
    event_set_enable(watch->stacks);
    if (watch->stacks_period > 1 && !watch->has_thinned) {
        watch->has_thinned = true;
        define_events(watch, true);
        define_blame(watch, true);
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
    waiters_distrust(watch->waiters, watch->attachment->horizon);
    watch->needs_census = true;
}

static void look_at_sleepers(struct wait_watch *watch)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_more =
        waiters_look(watch->waiters, watch->attachment->horizon, LOOKS_AT_ONCE) == LOOKS_AT_ONCE;
    uint64_t rest = (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * LOOK_REST;
    uint64_t pause = wait_pace_pause(&watch->pace);
    /* The first look at a program is slow, as it opens the files; that calls for no long rest. */
    rest = MIN(rest, 2 * FRUGAL_INTERVAL);
    watch->next_look = pause || has_more ? clock_now() + MAX(pause, rest) : NEVER;
}

static uint64_t waits_poll(void *state)
{
    struct wait_watch *watch = state;
    begin_if_quiet(watch);
    if (!watch->waiters || !watch->attachment->is_started)
        return NEVER;
    if (watch->stacks && watch->pace.method.switch_period != watch->stacks_period)
        change_period(watch);
    follow_losses(watch);
    if (watch->needs_census)
        take_census(watch);
    wait_pace_hurry(&watch->pace, waiters_tally(watch->waiters));
    uint64_t now = watch->attachment->horizon;
    uint64_t interval = watch->pace.method.look_interval;
    if (watch->next_look > 0 && now > watch->next_look)
        watch->lateness += now - watch->next_look;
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

static void waits_tick(void *state)
{
    struct wait_watch *watch = state;
    if (!watch->waiters)
        return;
    uint64_t now = watch->attachment->horizon;
    follow_losses(watch);
    waiters_set_looks_late(watch->waiters,
                           watch->lateness * LATE_FRACTION > now - MIN(now, watch->reviewed));
    watch->lateness = 0;
    waiters_report(watch->waiters, now, false);
    settle_runs(watch);
    follow_wakeups(watch);
    wait_pace_review(&watch->pace, waiters_take_tally(watch->waiters),
                     now - MIN(now, watch->reviewed));
    watch->reviewed = now;
    if (watch->next_look == NEVER)
        watch->next_look = now;
    if (watch->sleepers.was_forbidden && !watch->has_said_forbidden)
        explain_forbidden(watch);
}

static void waits_close(void *state)
{
    struct wait_watch *watch = state;
    waits_stop(watch);
    wait_kinds_free(&watch->kinds);
    object_namer_free(&watch->namer);
    buffer_free(&watch->sleepers.stack);
    free(watch);
}

const struct collector waits_collector = {.plan = waits_plan,
                                          .open = waits_open,
                                          .see = waits_see,
                                          .tick = waits_tick,
                                          .poll = waits_poll,
                                          .request = waits_request,
                                          .stop = waits_stop,
                                          .close = waits_close};
