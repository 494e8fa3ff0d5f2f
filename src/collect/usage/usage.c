#include "collect/usage/usage.h"

#include "base/clock.h"
#include "base/sums.h"
#include "os/clocks.h"
#include "perf/counter_set.h"

enum {
    SPARE_DESCRIPTORS = 64,
    GLANCED_THREADS = 128,
    MOST_OVER_COUNTER = 4, /* a process that does nothing spends most of its time in its exit */
    SURVEY_REST = 200,     /* after a costly survey of /proc, rest this many times as long */
};

#define CHEAP_SURVEY (2 * MILLISECOND)
/* /proc counts in ticks of 10 ms, so a few earlier ones steady the split of a quiet target. */
#define SPLIT_MEMORY (30 * MILLISECOND)

/* A thread or, with the tid 0, a process. */
struct surveyed_task {
    struct target_thread thread;
    struct schedule total; /* when last read */
    bool is_active;        /* its time on run queues had risen */
};

struct ledger {
    struct map index; /* pid and tid to position + 1 */
    VEC(struct surveyed_task) entries;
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
    uint64_t charged;        /* the same sum, as exactly as the scheduler gives it */
    int64_t lead;            /* of that over the counter, less what was reported; at most 0 */
    struct ledger tasks;
    uint32_t threads;
    uint64_t resident;
    struct usage_survey survey;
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

static void ledger_free(struct ledger *ledger)
{
    map_free(&ledger->index);
    VEC_FREE(&ledger->entries);
}

/* One pass over /proc. */
struct census {
    uint64_t span; /* since the previous one */
    uint64_t resident;
    struct ledger tasks;
    struct map use_of_process; /* pid to its position + 1 in the survey */
    struct cpu_times ticks;
    uint64_t charged;
    uint64_t runnable; /* in the span */
};

/* Enters a task, and returns its rise. One that is new cannot have used more than `most`. */
static struct schedule enter_task(const struct usage_meter *usage, struct census *census,
                                  struct surveyed_task task, uint64_t most)
{
    uint64_t pid = (uint64_t)task.thread.pid;
    uint32_t tid = (uint32_t)task.thread.tid;
    struct schedule rise = {MIN(task.total.running, most), MIN(task.total.runnable, most)};
    uint32_t known = map_get(&usage->tasks.index, pid, tid);
    if (known) {
        struct schedule before = usage->tasks.entries.items[known - 1].total;
        rise = (struct schedule){saturating_rise(before.running, task.total.running),
                                 saturating_rise(before.runnable, task.total.runnable)};
    }
    task.is_active = rise.runnable > 0;
    VEC_PUSH(&census->tasks.entries, task);
    map_put(&census->tasks.index, pid, tid, (uint32_t)census->tasks.entries.count);
    return rise;
}

/* A child's time moves to its parent when it is reaped, so the sums survive its exit. */
static void survey_process(struct usage_meter *usage, struct census *census, pid_t pid)
{
    struct proc_stat stat = {0};
    if (usage->target->kind != TARGET_CPUS && !proc_read_stat(pid, 0, &stat))
        return;
    census->resident += stat.resident_bytes;
    add_times(&census->ticks, stat.own);
    add_times(&census->ticks, stat.children);
    struct surveyed_task task = {{pid}, {clocks_of_process(pid)}};
    census->charged += task.total.running + stat.children.user + stat.children.kernel;
    uint64_t most = census->span * usage->target->cpus.numbers.count;
    uint64_t used = enter_task(usage, census, task, most).running;
    if (used == 0)
        return;
    VEC_PUSH(&usage->survey.uses, (struct task_use){task.thread, (int64_t)used});
    map_put(&census->use_of_process, (uint64_t)pid, 0, (uint32_t)usage->survey.uses.count);
}

static void survey_thread(struct usage_meter *usage, struct census *census,
                          struct target_thread thread)
{
    struct surveyed_task task = {thread};
    if (!clocks_of_thread(thread.pid, thread.tid, &task.total))
        return;
    struct schedule rise = enter_task(usage, census, task, census->span);
    census->runnable += rise.runnable;
    if (rise.running == 0)
        return;
    uint32_t process = map_get(&census->use_of_process, (uint64_t)thread.pid, 0);
    if (!process && usage->target->kind != TARGET_THREADS) {
        VEC_PUSH(&usage->survey.uses, (struct task_use){{thread.pid}});
        process = (uint32_t)usage->survey.uses.count;
        map_put(&census->use_of_process, (uint64_t)thread.pid, 0, process);
    }
    if (process)
        usage->survey.uses.items[process - 1].time -= (int64_t)rise.running;
    VEC_PUSH(&usage->survey.uses, (struct task_use){thread, (int64_t)rise.running});
}

/* Also counts the threads, and lists who has used what. */
static struct census take_census(struct usage_meter *usage, uint64_t span)
{
    struct target *target = usage->target;
    struct census census = {span};
    usage->survey.uses.count = 0;
    struct pid_list pids = {0};
    if (target->kind != TARGET_THREADS && !(target->kind == TARGET_CPUS && target->has_cpu_filter))
        target_list_processes(target, &pids);
    VEC_EACH (pid, &pids.ids)
        survey_process(usage, &census, *pid);
    VEC_FREE(&pids.ids);
    struct proc_stat stat;
    VEC_EACH (thread, &target->chosen.threads) {
        if (proc_read_stat(thread->pid, thread->tid, &stat))
            add_times(&census.ticks, stat.own);
    }
    if (target->kind == TARGET_CPUS)
        census.ticks = proc_read_cpu_times(&target->cpus);

    struct thread_list list = {0};
    target_list_threads(target, &list);
    usage->threads = (uint32_t)list.threads.count;
    /* The scheduler does not say on which CPU a thread ran or waited. */
    for (size_t i = 0; !target->has_cpu_filter && i < list.threads.count; i++)
        survey_thread(usage, &census, list.threads.items[i]);
    if (target->has_cpu_filter)
        usage->survey.uses.count = census.charged = 0;
    VEC_FREE(&list.threads);
    map_free(&census.use_of_process);
    ledger_free(&usage->tasks);
    usage->tasks = census.tasks;
    return census;
}

/* Between the surveys of a large target, its few active threads keep the figure up to date. */
static uint64_t glance_at_threads(struct usage_meter *usage)
{
    uint64_t sum = 0;
    size_t read_count = 0;
    VEC_EACH (entry, &usage->tasks.entries) {
        uint64_t now;
        if (!entry->is_active || read_count++ >= GLANCED_THREADS ||
            !proc_read_runnable(entry->thread.pid, entry->thread.tid, &now))
            continue;
        sum += saturating_rise(entry->total.runnable, now);
        entry->total.runnable = now;
    }
    return sum;
}

/*
 * The counter stops before a task's exit is done, and the scheduler forgets the children that
 * nobody waits for, so the greater sum is the truth. Returns what the counter newly lacks.
 */
static uint64_t take_lead(struct usage_meter *usage, uint64_t charged, uint64_t counted,
                          uint64_t limit)
{
    int64_t rise = (int64_t)(charged - usage->charged);
    usage->charged = charged;
    int64_t lead = usage->lead + rise - (int64_t)counted;
    usage->lead = MIN(lead, 0);
    return lead > 0 && rise <= (int64_t)limit ? (uint64_t)lead : 0;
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

/* Returns the CPU time that the counter has missed. */
static uint64_t survey(struct usage_meter *usage, struct usage_record *record)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct census census = take_census(usage, record->time - usage->surveyed);
    /* Or what ran during the census would seem to have been missed. */
    usage->counted = read_counter(usage);
    uint64_t counted = usage->counted - usage->counted_at_survey;
    uint64_t most = has_counter(usage) ? counted : census.span * usage->target->cpus.numbers.count;
    /* A jump past this is older time, brought in by a process. */
    uint64_t limit = MOST_OVER_COUNTER * most + 2 * SPLIT_MEMORY;
    struct cpu_times added = {saturating_rise(usage->ticks.user, census.ticks.user),
                              saturating_rise(usage->ticks.kernel, census.ticks.kernel)};
    usage->ticks = census.ticks;
    usage->resident = census.resident;
    if (added.user + added.kernel > limit)
        added = (struct cpu_times){0};
    remember_split(usage, added);
    record->user = added.user;
    record->kernel = added.kernel;
    record->runnable = census.runnable;
    uint64_t missed = take_lead(usage, census.charged, counted, limit);
    usage->survey.since = usage->surveyed;
    usage->survey.total = has_counter(usage) ? counted + missed : added.user + added.kernel;
    record->time = clock_now();
    usage->surveyed = record->time;
    usage->counted_at_survey = usage->counted;
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    bool may_rest = cost > CHEAP_SURVEY && has_counter(usage);
    usage->rest_until = may_rest ? record->time + cost * SURVEY_REST : 0;
    return missed;
}

struct usage_meter *usage_open(struct target *target)
{
    struct usage_meter *usage = xcalloc(1, sizeof *usage);
    usage->target = target;
    uint64_t places = counter_places_count(target);
    if (target->kind != TARGET_CPUS && machine_free_descriptors() > places + SPARE_DESCRIPTORS)
        open_counter(usage);
    struct census census = take_census(usage, 0);
    usage->ticks = census.ticks;
    usage->resident = census.resident;
    usage->charged = census.charged;
    remember_split(usage, usage->ticks);
    usage->counted = usage->counted_at_survey = read_counter(usage);
    usage->time = usage->surveyed = clock_now();
    return usage;
}

struct usage_record usage_read(struct usage_meter *usage)
{
    uint64_t before = usage->counted;
    usage->counted = read_counter(usage);
    struct usage_record record = {.time = clock_now()};
    bool has_run = !has_counter(usage) || usage->counted > usage->counted_at_survey;
    uint64_t missed = 0;
    usage->survey.is_fresh = has_run && record.time >= usage->rest_until;
    if (usage->survey.is_fresh)
        missed = survey(usage, &record);
    else if (usage->counted > before)
        record.runnable = glance_at_threads(usage);
    record.span = record.time - usage->time;
    record.resident = usage->resident;
    usage->time = record.time;
    if (has_counter(usage)) {
        uint64_t used = usage->counted - before + missed;
        record.kernel =
            scale(used, usage->recent.kernel, usage->recent.user + usage->recent.kernel);
        record.user = used - record.kernel;
    }
    record.threads = usage->threads;
    return record;
}

struct usage_record usage_read_fully(struct usage_meter *usage)
{
    usage->rest_until = 0;
    return usage_read(usage);
}

const struct usage_survey *usage_last_survey(const struct usage_meter *usage)
{
    return usage->survey.is_fresh ? &usage->survey : NULL;
}

void usage_close(struct usage_meter *usage)
{
    if (!usage)
        return;
    counter_set_close(&usage->counter);
    ledger_free(&usage->tasks);
    VEC_FREE(&usage->survey.uses);
    free(usage);
}
