#include "perf/counter_set.h"

#include "base/file.h"
#include "base/sums.h"

#include <errno.h>
#include <unistd.h>

enum {
    COUNTER_ATTEMPTS = 8,
};

static uint64_t scaled(struct counter_reading rise)
{
    if (rise.running == 0 || rise.running >= rise.enabled)
        return rise.value;
    long double whole = (long double)rise.value * rise.enabled / rise.running + 0.5L;
    return whole < (long double)UINT64_MAX ? (uint64_t)whole : UINT64_MAX;
}

void counter_value_add(struct counter_value *value, struct counter_reading before,
                       struct counter_reading after)
{
    struct counter_reading rise = {.value = saturating_rise(before.value, after.value),
                                   .enabled = saturating_rise(before.enabled, after.enabled),
                                   .running = saturating_rise(before.running, after.running)};
    struct counter_reading *sum = &value->sum;
    sum->value = saturating_sum(sum->value, scaled(rise));
    sum->enabled = saturating_sum(sum->enabled, rise.enabled);
    sum->running = saturating_sum(sum->running, rise.running);
    /* A target that never ran has really counted nothing. */
    value->state = sum->running == 0 && sum->enabled > 0 ? COUNTER_NOT_COUNTED : COUNTER_COUNTED;
}

double counter_running_share(const struct counter_value *value)
{
    if (value->state != COUNTER_COUNTED)
        return 0;
    const struct counter_reading *sum = &value->sum;
    return sum->running < sum->enabled ? (double)sum->running / (double)sum->enabled : 1;
}

size_t counter_places_count(struct target *target)
{
    size_t cpus = target->cpus.numbers.count;
    if (!target_is_per_thread(target))
        return cpus;
    struct thread_list list = {0};
    target_list_threads(target, &list);
    size_t threads = list.threads.count;
    VEC_FREE(&list.threads);
    return target->has_cpu_filter ? threads * cpus : threads;
}

void descriptor_list_close(struct descriptor_list *list)
{
    VEC_EACH (descriptor, &list->descriptors)
        file_close(descriptor);
    VEC_FREE(&list->descriptors);
}

/* As the time enabled, marks a pinned event that has lost its place and so reads nothing. */
static const uint64_t EVICTED = UINT64_MAX;

/* The opening of the counters that follow the target. */
struct opening {
    struct counter_set *set;
    struct target *target;
    bool at_exec;
    struct descriptor_list
        all; /* for each place, one for each counter: -1 if it does not count there */
    const struct counted_event *failed;
    struct perf_place refused;
};

static int open_counter(struct counted_event *counter, struct perf_event_attr attr,
                        struct perf_place place, int leader)
{
    const struct event_spec *spec = counter->spec;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.sample_period = 0;
    attr.freq = false;
    attr.precise_ip = 0;
    int descriptor = perf_open(&attr, place, leader);
    if (descriptor >= 0 || !perf_is_forbidden(errno) || spec->chose_levels || spec->needs_kernel)
        return descriptor;
    attr.exclude_kernel = attr.exclude_hv = true;
    descriptor = perf_open(&attr, place, leader);
    /* The clocks run on in the kernel, whatever is excluded. */
    counter->misses_kernel |= descriptor >= 0 && !event_is_clock(spec);
    if (descriptor < 0 && errno == EINVAL)
        errno = EACCES; /* this PMU cannot tell the levels apart */
    return descriptor;
}

/* The state that an errno stands for, or COUNTER_COUNTED if the event itself is not to blame. */
static enum counter_state state_after(int number, const struct event_spec *spec)
{
    if (perf_is_forbidden(number))
        return COUNTER_NOT_PERMITTED;
    bool is_unknown_code = number == EINVAL && spec->attr.type != PERF_TYPE_BREAKPOINT;
    return perf_is_unsupported(number) || is_unknown_code ? COUNTER_NOT_SUPPORTED : COUNTER_COUNTED;
}

static bool open_counters_at(struct opening *opening, struct perf_place place)
{
    int leader = -1;
    uint32_t group = 0;
    VEC_EACH (counter, &opening->set->counters) {
        const struct event_spec *spec = counter->spec;
        if (spec->group == 0 || spec->group != group)
            leader = -1;
        group = spec->group;
        struct perf_event_attr attr = spec->attr;
        attr.inherit = target_inherits(opening->target);
        attr.disabled = attr.enable_on_exec = opening->at_exec && leader < 0;
        bool is_wanted = counter->state == COUNTER_COUNTED && !spec->cpus;
        int descriptor = is_wanted ? open_counter(counter, attr, place, leader) : -1;
        bool is_other_core =
            descriptor < 0 && errno == ENOENT && spec->is_on_some_cpus && place.cpu != PERF_ANY;
        if (is_wanted && descriptor < 0 && !is_other_core) {
            enum counter_state state = state_after(errno, spec);
            opening->failed = counter;
            int refusal = state == COUNTER_COUNTED ? errno : perf_try_place(place);
            if (refusal != 0) {
                errno = refusal;
                return false;
            }
            /* A member that counts alone but not here has made its group too large. */
            bool is_crowded = leader >= 0 && counter_try(spec) == COUNTER_COUNTED;
            counter->state = is_crowded ? COUNTER_NOT_COUNTED : state;
        }
        if (leader < 0)
            leader = descriptor;
        VEC_PUSH(&opening->all.descriptors, descriptor);
    }
    return true;
}

static bool open_place(struct opening *opening, struct perf_place place)
{
    struct descriptor_list *all = &opening->all;
    size_t before = all->descriptors.count;
    if (open_counters_at(opening, place))
        return true;
    while (all->descriptors.count > before)
        file_close(&all->descriptors.items[--all->descriptors.count]);
    opening->refused = place;
    return false;
}

static bool open_on_cpus(struct opening *opening, int task, bool is_cgroup)
{
    VEC_EACH (cpu, &opening->target->cpus.numbers) {
        if (!open_place(opening, (struct perf_place){task, *cpu, is_cgroup}))
            return false;
    }
    return true;
}

static bool open_on_threads(struct opening *opening, const struct thread_list *list)
{
    bool any = false;
    errno = ESRCH;
    VEC_EACH (thread, &list->threads) {
        if (opening->target->has_cpu_filter
                ? open_on_cpus(opening, thread->tid, false)
                : open_place(opening, (struct perf_place){.task = thread->tid, .cpu = PERF_ANY}))
            any = true;
        else if (!target_may_skip(opening->target, errno))
            return false;
    }
    return any;
}

static bool has_newcomer(struct target *target, const struct thread_list *before)
{
    struct map known = {0};
    VEC_EACH (thread, &before->threads)
        map_put(&known, (uint64_t)thread->tid, 0, 1);
    struct thread_list now = {0};
    target_list_threads(target, &now);
    bool found = false;
    VEC_EACH (thread, &now.threads)
        found |= !map_get(&known, (uint64_t)thread->tid, 0);
    VEC_FREE(&now.threads);
    map_free(&known);
    return found;
}

/*
 * A thread born meanwhile may or may not have inherited a counter, and nothing tells which, so we
 * start again. If threads never stop coming, their parent is old, and was among the first opened.
 */
static bool open_until_stable(struct opening *opening)
{
    struct thread_list list = {0};
    bool opened;
    int attempts = 0;
    do {
        descriptor_list_close(&opening->all);
        target_list_threads(opening->target, &list);
        opened = open_on_threads(opening, &list);
    } while (opened && ++attempts < COUNTER_ATTEMPTS && has_newcomer(opening->target, &list));
    int number = errno;
    VEC_FREE(&list.threads);
    errno = number;
    return opened;
}

/* Such a PMU counts for a whole package, whatever runs there. */
static void open_on_packages(struct counted_event *counter)
{
    struct cpu_list cpus = {0};
    if (!cpu_list_parse(counter->spec->cpus, &cpus))
        counter->state = COUNTER_NOT_SUPPORTED;
    VEC_EACH (cpu, &cpus.numbers) {
        struct perf_place place = {.task = PERF_ANY, .cpu = *cpu};
        int descriptor = open_counter(counter, counter->spec->attr, place, -1);
        if (descriptor < 0)
            counter->state =
                perf_is_forbidden(errno) ? COUNTER_NOT_PERMITTED : COUNTER_NOT_SUPPORTED;
        else
            VEC_PUSH(&counter->places.descriptors, descriptor);
    }
    VEC_FREE(&cpus.numbers);
}

bool counter_set_open(struct counter_set *set, const struct event_list *events,
                      struct target *target, bool at_exec, struct error *error)
{
    VEC_EACH (spec, events)
        VEC_PUSH(&set->counters, (struct counted_event){.spec = spec});
    /* A thread's counter on one CPU stays enabled while the thread runs on others. */
    set->is_unscaled = target->has_cpu_filter && target_is_per_thread(target);
    struct opening opening = {set, target, at_exec, .failed = set->counters.items,
                              .refused.cpu = PERF_ANY};
    bool is_cgroup = target->kind == TARGET_CGROUP;
    bool opened = target_is_per_thread(target)
                      ? open_until_stable(&opening)
                      : open_on_cpus(&opening, is_cgroup ? target->cgroup : PERF_ANY, is_cgroup);
    struct descriptor_list all = opening.all;
    if (!opened) {
        descriptor_list_close(&all);
        const struct event_spec *spec = opening.failed->spec;
        return perf_explain(errno, &spec->attr, opening.refused, spec->name, error);
    }
    for (size_t i = 0; i < all.descriptors.count; i++)
        if (all.descriptors.items[i] >= 0)
            VEC_PUSH(&set->counters.items[i % events->count].places.descriptors,
                     all.descriptors.items[i]);
    VEC_FREE(&all.descriptors);
    VEC_EACH (counter, &set->counters)
        if (counter->spec->cpus)
            open_on_packages(counter);
    return true;
}

void counter_set_read(const struct counter_set *set, counter_mark *mark)
{
    mark->count = 0;
    VEC_EACH (counter, &set->counters) {
        VEC_EACH (descriptor, &counter->places.descriptors) {
            struct counter_reading reading;
            if (read(*descriptor, &reading, sizeof reading) != sizeof reading)
                reading = (struct counter_reading){.enabled = EVICTED};
            else if (set->is_unscaled)
                reading.enabled = reading.running;
            VEC_PUSH(mark, reading);
        }
    }
}

void counter_set_between(const struct counter_set *set, const counter_mark *from,
                         const counter_mark *to, struct counter_value *values)
{
    size_t at = 0;
    VEC_EACH (counter, &set->counters) {
        struct counter_value value = {0};
        enum counter_state state = counter->state;
        for (size_t i = 0; i < counter->places.descriptors.count; i++, at++) {
            counter_value_add(&value, from->count ? from->items[at] : (struct counter_reading){0},
                              to->items[at]);
            /* What the other places counted is only a part, of unknown size. */
            if (to->items[at].enabled == EVICTED)
                state = COUNTER_NOT_COUNTED;
        }
        *values++ = state == COUNTER_COUNTED ? value : (struct counter_value){state};
    }
}

void counter_set_close(struct counter_set *set)
{
    VEC_EACH (counter, &set->counters)
        descriptor_list_close(&counter->places);
    VEC_FREE(&set->counters);
}

enum counter_state counter_try(const struct event_spec *spec)
{
    struct counted_event counter = {.spec = spec};
    if (spec->cpus) {
        open_on_packages(&counter);
        descriptor_list_close(&counter.places);
        return counter.state;
    }
    struct perf_event_attr attr = spec->attr;
    attr.disabled = true;
    int descriptor = open_counter(&counter, attr, (struct perf_place){.cpu = PERF_ANY}, -1);
    if (descriptor < 0)
        return perf_is_forbidden(errno) ? COUNTER_NOT_PERMITTED : COUNTER_NOT_SUPPORTED;
    close(descriptor);
    return COUNTER_COUNTED;
}
