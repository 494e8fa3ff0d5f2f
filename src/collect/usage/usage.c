#include "collect/usage/usage.h"

#include "base/clock.h"
#include "base/sums.h"
#include "collect/collector.h"
#include "perf/counter_set.h"

enum {
    SPARE_DESCRIPTORS = 64,
    GLANCED_THREADS = 128,
    SURVEY_REST = 200, /* after a costly survey of /proc, rest this many times as long */
};

/* A target that uses or wants less than this part of one CPU is mostly waiting, or asleep. */
enum {
    QUIET_FRACTION = 5,
    ASLEEP_FRACTION = 50
};

#define QUIET_ENOUGH (300 * MILLISECOND)
#define AT_ONCE (250 * MILLISECOND) /* only the first tick comes this early */
#define CHEAP_SURVEY (2 * MILLISECOND)
/* /proc counts in ticks of 10 ms, so a few earlier ones steady the split of a quiet target. */
#define SPLIT_MEMORY (30 * MILLISECOND)

struct queued_thread {
    struct target_thread thread;
    uint64_t total; /* its time on run queues when last read */
    bool is_active; /* that had risen */
};

struct ledger {
    struct map index; /* tid to position + 1 */
    VEC(struct queued_thread) entries;
};

struct usage_meter {
    struct target *target;
    struct event_spec clock;
    struct counter_set counter; /* of that; empty if it cannot be had, and /proc must do */
    uint64_t counted;
    uint64_t time;

    uint64_t surveyed;
    uint64_t counted_at_survey;
    uint64_t rest_until;
    struct cpu_times ticks;  /* the sum over the target */
    struct cpu_times recent; /* in the proportion in which the counter is divided */
    struct ledger runnable;
    uint32_t threads;
};

static bool has_counter(const struct usage_meter *usage)
{
    return usage->counter.counters.count > 0;
}

static void open_counter(struct usage_meter *usage)
{
    struct target *target = usage->target;
    bool is_cgroup = target->kind == TARGET_CGROUP;
    /* These clocks run on in the kernel, whatever is excluded. */
    usage->clock = (struct event_spec){
        .name = "clock",
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .config = is_cgroup ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK,
                 .exclude_kernel = 1,
                 .exclude_hv = 1}};
    if (!counter_set_open(&usage->counter, &(struct event_list){&usage->clock, 1}, target,
                          target->kind == TARGET_COMMAND, &(struct error){0}) ||
        usage->counter.counters.items[0].state != COUNTER_COUNTED)
        counter_set_close(&usage->counter);
}

static uint64_t read_counter(const struct usage_meter *usage)
{
    uint64_t sum = 0;
    counter_mark mark = {0};
    counter_set_read(&usage->counter, &mark);
    VEC_EACH (reading, &mark)
        sum += reading->value;
    VEC_FREE(&mark);
    return MAX(sum, usage->counted);
}

static void add_times(struct cpu_times *sum, struct cpu_times more)
{
    sum->user += more.user;
    sum->kernel += more.kernel;
}

/* A child's time moves to its parent when it is reaped, so this sum survives its exit. */
static struct cpu_times ticks_of_target(struct target *target)
{
    if (target->kind == TARGET_CPUS)
        return proc_read_cpu_times(&target->cpus);
    struct cpu_times sum = {0};
    struct proc_stat stat;
    VEC_EACH (thread, &target->chosen.threads) {
        if (proc_read_stat(thread->pid, thread->tid, &stat))
            add_times(&sum, stat.own);
    }
    if (target->kind == TARGET_THREADS)
        return sum;
    struct pid_list pids = {0};
    target_list_processes(target, &pids);
    VEC_EACH (pid, &pids.ids) {
        if (proc_read_stat(*pid, 0, &stat)) {
            add_times(&sum, stat.own);
            add_times(&sum, stat.children);
        }
    }
    VEC_FREE(&pids.ids);
    return sum;
}

/* The ticks since the last survey. A jump past `limit` is older time, brought in by a process. */
static struct cpu_times survey_ticks(struct usage_meter *usage, uint64_t limit)
{
    struct cpu_times now = ticks_of_target(usage->target);
    struct cpu_times added = {saturating_rise(usage->ticks.user, now.user),
                              saturating_rise(usage->ticks.kernel, now.kernel)};
    usage->ticks = now;
    return added.user + added.kernel <= limit ? added : (struct cpu_times){0};
}

static void ledger_free(struct ledger *ledger)
{
    map_free(&ledger->index);
    VEC_FREE(&ledger->entries);
}

/* The time spent on run queues in the `span` since the last survey. Also counts the threads. */
static uint64_t survey_threads(struct usage_meter *usage, uint64_t span)
{
    struct thread_list list = {0};
    target_list_threads(usage->target, &list);
    usage->threads = (uint32_t)list.threads.count;
    struct ledger next = {0};
    uint64_t sum = 0;
    /* The scheduler does not say on which CPU a thread waited. */
    for (size_t i = 0; !usage->target->has_cpu_filter && i < list.threads.count; i++) {
        struct target_thread thread = list.threads.items[i];
        uint64_t runnable;
        if (!proc_read_runnable(thread.pid, thread.tid, &runnable))
            continue;
        uint32_t known = map_get(&usage->runnable.index, (uint64_t)thread.tid, 0);
        uint64_t added =
            known ? saturating_rise(usage->runnable.entries.items[known - 1].total, runnable)
                  : MIN(runnable, span);
        sum += added;
        VEC_PUSH(&next.entries, (struct queued_thread){thread, runnable, added > 0});
        map_put(&next.index, (uint64_t)thread.tid, 0, (uint32_t)next.entries.count);
    }
    ledger_free(&usage->runnable);
    usage->runnable = next;
    VEC_FREE(&list.threads);
    return sum;
}

/* Between the surveys of a large target, its few active threads keep the figure up to date. */
static uint64_t glance_at_threads(struct usage_meter *usage)
{
    uint64_t sum = 0;
    size_t read_count = 0;
    VEC_EACH (entry, &usage->runnable.entries) {
        uint64_t runnable;
        if (!entry->is_active || read_count++ >= GLANCED_THREADS ||
            !proc_read_runnable(entry->thread.pid, entry->thread.tid, &runnable))
            continue;
        sum += saturating_rise(entry->total, runnable);
        entry->total = runnable;
    }
    return sum;
}

static uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
    return whole > 0 ? MIN(value, (uint64_t)((double)value * (double)part / (double)whole)) : 0;
}

static void remember_split(struct usage_meter *usage, struct cpu_times added)
{
    if (added.user + added.kernel == 0)
        return;
    uint64_t held = usage->recent.user + usage->recent.kernel;
    usage->recent = (struct cpu_times){scale(usage->recent.user, SPLIT_MEMORY, held),
                                       scale(usage->recent.kernel, SPLIT_MEMORY, held)};
    add_times(&usage->recent, added);
}

static void survey(struct usage_meter *usage, struct usage_record *record)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t span = record->time - usage->surveyed;
    uint64_t most = has_counter(usage) ? usage->counted - usage->counted_at_survey
                                       : span * usage->target->cpus.numbers.count;
    struct cpu_times added = survey_ticks(usage, 2 * most + 2 * SPLIT_MEMORY);
    remember_split(usage, added);
    record->user = added.user;
    record->kernel = added.kernel;
    record->runnable = survey_threads(usage, span);
    usage->surveyed = record->time;
    usage->counted_at_survey = usage->counted;
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    bool may_rest = cost > CHEAP_SURVEY && has_counter(usage);
    usage->rest_until = may_rest ? record->time + cost * SURVEY_REST : 0;
}

struct usage_meter *usage_open(struct target *target)
{
    struct usage_meter *usage = xcalloc(1, sizeof *usage);
    usage->target = target;
    usage->ticks = ticks_of_target(target);
    remember_split(usage, usage->ticks);
    survey_threads(usage, 0);
    uint64_t places = counter_places_count(target);
    if (target->kind != TARGET_CPUS && machine_free_descriptors() > places + SPARE_DESCRIPTORS)
        open_counter(usage);
    usage->counted = usage->counted_at_survey = read_counter(usage);
    usage->time = usage->surveyed = clock_now();
    return usage;
}

struct usage_record usage_read(struct usage_meter *usage)
{
    uint64_t before = usage->counted;
    usage->counted = read_counter(usage);
    struct usage_record record = {.time = clock_now()};
    record.span = record.time - usage->time;
    usage->time = record.time;

    bool has_run = !has_counter(usage) || usage->counted > usage->counted_at_survey;
    if (has_run && record.time >= usage->rest_until)
        survey(usage, &record);
    else if (usage->counted > before)
        record.runnable = glance_at_threads(usage);
    if (has_counter(usage)) {
        uint64_t used = usage->counted - before;
        record.kernel =
            scale(used, usage->recent.kernel, usage->recent.user + usage->recent.kernel);
        record.user = used - record.kernel;
    }
    record.threads = usage->threads;
    return record;
}

void usage_close(struct usage_meter *usage)
{
    if (!usage)
        return;
    counter_set_close(&usage->counter);
    ledger_free(&usage->runnable);
    free(usage);
}

struct live_usage {
    struct collection *collection;
    struct usage_meter *meter;
    uint64_t quiet_for; /* how long the target has mostly waited */
};

static void *usage_plan(struct collection *collection, __attribute__((unused)) struct error *error)
{
    struct live_usage *live = xmalloc(sizeof *live);
    *live = (struct live_usage){.collection = collection};
    return live;
}

static bool open_meter(void *state, __attribute__((unused)) struct error *error)
{
    struct live_usage *live = state;
    if (!live->meter)
        live->meter = usage_open(live->collection->attachment.target);
    return true;
}

static bool usage_prepare(void *state, struct error *error)
{
    const struct live_usage *live = state;
    return !live->collection->attachment.awaits_exec || open_meter(state, error);
}

static void usage_start(void *state)
{
    struct live_usage *live = state;
    usage_read(live->meter);
}

static void usage_tick(void *state)
{
    struct live_usage *live = state;
    struct collection *collection = live->collection;
    struct usage_record usage = usage_read(live->meter);
    emit_record(collection->attachment.emitter, &(struct record){RECORD_USAGE, .usage = usage});
    collection->time = usage.time;
    uint64_t wanted = usage.user + usage.kernel + usage.runnable;
    live->quiet_for = wanted < usage.span / QUIET_FRACTION ? live->quiet_for + usage.span : 0;
    bool was_asleep_at_once = usage.time - collection->attachment.started < AT_ONCE &&
                              wanted < usage.span / ASLEEP_FRACTION;
    collection->is_quiet = live->quiet_for >= QUIET_ENOUGH || was_asleep_at_once;
}

static void close_meter(void *state)
{
    struct live_usage *live = state;
    usage_close(live->meter);
    free(live);
}

const struct collector usage_collector = {.plan = usage_plan,
                                          .prepare = usage_prepare,
                                          .open = open_meter,
                                          .start = usage_start,
                                          .tick = usage_tick,
                                          .close = close_meter};
