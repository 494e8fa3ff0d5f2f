#include "perf/counter_set.h"

#include <errno.h>
#include <unistd.h>

/* As the time enabled, marks a pinned event that has lost its place and so reads nothing. */
static const uint64_t EVICTED = UINT64_MAX;

/* The opening of the counters that follow the target. */
struct opening {
    struct counter_set *set;
    bool inherits;
    bool at_exec;
    const struct counter *failed;
};

static int open_counter(struct counter *counter, struct perf_event_attr attr,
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

/* Appends one descriptor for each counter: -1 for those that do not count here. */
static bool open_place(void *context, struct perf_place place, struct descriptor_list *out)
{
    struct opening *opening = context;
    int leader = -1;
    uint32_t group = 0;
    VEC_EACH (counter, &opening->set->counters) {
        const struct event_spec *spec = counter->spec;
        if (spec->group == 0 || spec->group != group)
            leader = -1;
        group = spec->group;
        struct perf_event_attr attr = spec->attr;
        attr.inherit = opening->inherits;
        attr.disabled = attr.enable_on_exec = opening->at_exec && leader < 0;
        bool is_wanted = counter->state == COUNTER_COUNTED && !spec->cpus;
        int descriptor = is_wanted ? open_counter(counter, attr, place, leader) : -1;
        if (is_wanted && descriptor < 0) {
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
        VEC_PUSH(&out->descriptors, descriptor);
    }
    return true;
}

/* Such a PMU counts for a whole package, whatever runs there. */
static void open_on_packages(struct counter *counter)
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
        VEC_PUSH(&set->counters, (struct counter){.spec = spec});
    /* A thread's counter on one CPU stays enabled while the thread runs on others. */
    set->is_unscaled = target->has_cpu_filter && target_is_per_thread(target);
    struct opening opening = {set, target_inherits(target), at_exec, set->counters.items};
    struct descriptor_list all = {0};
    struct perf_place refused;
    if (!counter_places_open(target, open_place, &opening, &all, &refused))
        return perf_explain(errno, &opening.failed->spec->attr, refused, opening.failed->spec->name,
                            error);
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
    struct counter counter = {.spec = spec};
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
