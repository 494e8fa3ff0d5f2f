/* Samples the events that -e, -F and -c ask for, and changes their frequency. */
#include "collect/collector.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/cpu/governor.h"
#include "ingest/tracepoint_text.h"
#include "perf/event_set.h"
#include "perf/events/spec.h"
#include "perf/events/watchpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* A new generation loses the part of a period that each thread had run, so they grow rare. */
#define FIRST_RENEWAL_PAUSE (500 * MILLISECOND)
#define LONGEST_RENEWAL_PAUSE (30 * SECOND)
enum {
    MOST_RENEWED_DESCRIPTORS = 2048
};

/* A sample takes its whole dump size in the ring, and a burst must fit until we next get a CPU. */
enum {
    BURST_SAMPLES = 2048,
    SMALLEST_BURST_DUMP = 4096
};

/* A sample that wakes a reader pauses the target for some 100 microseconds. */
enum {
    WAKING_FREQUENCY = 199
};

struct sampled_event {
    event_id id;
    bool is_paced;                      /* follows the frequency */
    bool is_in_paced_set;               /* it or its group does */
    struct tracepoint_handler *handler; /* or NULL */
};

struct sampling {
    struct collection *collection;
    struct event_list specs;
    struct sampled_event *events; /* one for each spec */
    struct attachment *attachment;
    struct event_set *paced; /* replaced when the frequency changes */
    struct event_set *fixed; /* events that sample every occurrence, or at a rate of their own */
    uint32_t frequency;
    bool was_rate_chosen;      /* by the user */
    bool wakes_readers;        /* the paced set does, at each sample */
    uint32_t burst_dump_bytes; /* for events that sample each occurrence; 0 for the usual size */
    uint64_t period;           /* wins over the frequency */
    struct governor governor;  /* unless the rate was chosen */
    uint64_t next_renewal;
    uint64_t renewal_pause;
};

static bool has_branch_records(void)
{
    int64_t depth = 0;
    return (file_read_number("/sys/bus/event_source/devices/cpu/caps/branches", &depth) ||
            file_read_number("/sys/bus/event_source/devices/cpu_core/caps/branches", &depth)) &&
           depth > 0;
}

static bool check_frequency(uint32_t frequency, struct error *error)
{
    struct machine machine = machine_inspect();
    uint32_t limit = MIN(machine.max_sample_rate, (uint32_t)(SECOND / SHORTEST_CLOCK_PERIOD));
    return frequency <= limit ||
           FAIL(error,
                "%u Hz is above the kernel's limit of %u Hz; lower the frequency, or raise "
                "kernel.perf_event_max_sample_rate",
                frequency, limit);
}

static bool has_clock(const struct event_list *specs)
{
    for (size_t i = 0; i < specs->count; i++) {
        if (event_is_clock(&specs->items[i]))
            return true;
    }
    return false;
}

static bool choose_events(struct sampling *sampling, const struct capture_config *config,
                          struct error *error)
{
    bool uses_branches = config->call_graph == CALL_GRAPH_LBR;
    if (uses_branches && !has_branch_records())
        return FAIL(error, "this CPU has no last branch records (LBR), or the virtual machine "
                           "hides them; use --call-graph dwarf or fp");
    for (size_t i = 0; i < config->events.count; i++) {
        if (!event_list_parse(&sampling->specs, config->events.items[i], error))
            return false;
    }
    if (sampling->specs.count == 0 && uses_branches &&
        !event_list_parse(&sampling->specs, "cycles", error))
        return false;
    bool needs_clock = sampling->specs.count == 0 ||
                       (config->mode == CAPTURE_WALL && !has_clock(&sampling->specs));
    if (needs_clock && !event_list_parse(&sampling->specs, "cpu-clock", error))
        return false;
    sampling->period = config->period;
    sampling->frequency = config->frequency;
    if (!config->frequency)
        sampling->frequency = MIN(DEFAULT_FREQUENCY, machine_inspect().max_sample_rate);
    return config->period || check_frequency(sampling->frequency, error);
}

/* Tries an event on ourselves, and returns the errno or 0. */
static int try_event(const struct event_spec *spec)
{
    struct perf_event_attr attr = spec->attr;
    attr.disabled = attr.freq = 1;
    attr.sample_freq = 1;
    int descriptor = perf_open_or_user_only(&attr, (struct perf_place){.cpu = PERF_ANY}, -1);
    int number = descriptor < 0 ? errno : 0;
    file_close(&descriptor);
    return number;
}

static void adapt_to_machine(struct event_spec *spec, struct emitter *emitter)
{
    while (spec->most_precise && spec->attr.precise_ip > 0 && try_event(spec) != 0)
        spec->attr.precise_ip--;
    if (!spec->falls_to_clock || !perf_is_unsupported(try_event(spec)))
        return;
    emit_notice(emitter, NOTICE_WARNING, "event",
                "%s is not supported here, as there are no hardware counters; sampling cpu-clock "
                "instead",
                spec->name);
    event_fall_back(spec);
}

static struct perf_event_attr attr_of(const struct sampling *sampling, size_t index)
{
    const struct event_spec *spec = &sampling->specs.items[index];
    struct perf_event_attr attr = spec->attr;
    if (sampling->events[index].is_paced) {
        attr.freq = sampling->period == 0;
        attr.sample_period = sampling->period ? sampling->period : sampling->frequency;
    } else if (attr.sample_period == 0) {
        attr.sample_period = 1;
    }
    if (event_is_clock(spec) && !attr.freq)
        attr.sample_period = MAX(attr.sample_period, SHORTEST_CLOCK_PERIOD);
    if (spec->format)
        attr.sample_type |= PERF_SAMPLE_RAW;
    attr.wakeup_events = sampling->wakes_readers && sampling->events[index].is_in_paced_set;
    return attr;
}

static bool joins_group(const struct event_list *specs, size_t index)
{
    uint32_t group = specs->items[index].group;
    return index > 0 && group != 0 && specs->items[index - 1].group == group;
}

/* With `opened`, the attributes that the kernel accepted. */
static void define_event(struct sampling *sampling, size_t index,
                         const struct perf_event_attr *opened)
{
    const struct event_spec *spec = &sampling->specs.items[index];
    struct event_record event = {
        .id = sampling->events[index].id,
        .kind = event_is_clock(spec) ? EVENT_CPU : EVENT_OTHER,
        .flags = EVENT_HAS_COUNTS | EVENT_MARKS_CUTS |
                 (opened->exclude_kernel ? EVENT_MISSES_KERNEL : 0),
        .name = spec->name,
        .unit = spec->unit,
        .frequency = opened->freq ? (uint32_t)opened->sample_freq : 0,
        .period = opened->freq ? 0 : opened->sample_period,
    };
    if (index == 0 && sampling->collection->config.mode == CAPTURE_CPU)
        event.flags |= EVENT_IS_DEFAULT;
    struct emitter *emitter = sampling->attachment->emitter;
    sampling->events[index].id = emit_event(emitter, event);
    if (opened->exclude_kernel && !spec->attr.exclude_kernel &&
        sampling->collection->config.mode != CAPTURE_HEAP)
        emit_notice(emitter, NOTICE_WARNING, TOPIC_KERNEL_TIME,
                    "kernel time is not sampled, as kernel.perf_event_paranoid is %d; use sudo, or "
                    "run `sudo sysctl kernel.perf_event_paranoid=1`",
                    sampling->attachment->machine.paranoid);
}

static struct set_member member_of(const struct sampling *sampling, size_t index)
{
    const struct event_spec *spec = &sampling->specs.items[index];
    const struct sampled_event *event = &sampling->events[index];
    struct set_member member = {
        .attr = attr_of(sampling, index),
        .name = spec->name,
        .joins_group = joins_group(&sampling->specs, index),
        .wants_stack = true,
        .needs_kernel = spec->needs_kernel || spec->chose_levels,
        .is_on_some_cpus = spec->is_on_some_cpus,
        .skips_idle_loop = event_is_clock(spec),
        .event = event->id,
        .handler = event->handler ? tracepoint_handler_base(event->handler) : NULL,
    };
    if (spec->samples_each && !member.attr.freq && sampling->burst_dump_bytes > 0) {
        member.wants_stack = false;
        ingest_ask_for_stack(&member.attr, sampling->burst_dump_bytes);
    }
    return member;
}

static struct event_set *open_set(struct sampling *sampling, bool paced, struct error *error)
{
    VEC(struct set_member) members = {0};
    for (size_t i = 0; i < sampling->specs.count; i++) {
        if (sampling->events[i].is_in_paced_set == paced)
            VEC_PUSH(&members, member_of(sampling, i));
    }
    struct event_set *set =
        event_set_open(sampling->attachment, members.items, members.count, error);
    int number = errno;
    bool has_members = members.count > 0;
    VEC_FREE(&members);
    for (size_t i = 0, member = 0; set && i < sampling->specs.count; i++) {
        if (sampling->events[i].is_in_paced_set != paced)
            continue;
        if (sampling->events[i].id == sampling->collection->clock)
            sampling->attachment->has_fair_clock = event_set_is_on_cpus(set, member);
        define_event(sampling, i, event_set_attr(set, member++));
    }
    if (set && paced && sampling->wakes_readers && has_members)
        sampling->attachment->waking_layout = perf_layout_of(event_set_attr(set, 0));
    errno = number;
    return set;
}

static void prepare_event(struct sampling *sampling, size_t index, bool rate_was_given)
{
    struct event_spec *spec = &sampling->specs.items[index];
    struct sampled_event *event = &sampling->events[index];
    adapt_to_machine(spec, sampling->attachment->emitter);
    event->is_paced = spec->attr.sample_period == 0 && (!spec->samples_each || rate_was_given);
    struct perf_event_attr attr = attr_of(sampling, index);
    define_event(sampling, index, &attr);
    if (!sampling->collection->clock && event_is_clock(spec))
        sampling->collection->clock = event->id;
    if (spec->format)
        event->handler = tracepoint_handler_new(sampling->attachment->ingest, event->id,
                                                spec->format, attr.freq ? 0 : attr.sample_period);
    /* A handler knows its period for good, so its event is left out of later changes. */
    event->is_in_paced_set = joins_group(&sampling->specs, index)
                                 ? sampling->events[index - 1].is_in_paced_set
                                 : event->is_paced && !(event->handler && !attr.freq);
}

/* Whether the paced events must now begin to wake readers, and so may have a new frequency. */
static bool start_waking(struct sampling *sampling)
{
    if (sampling->wakes_readers || !sampling->attachment->wakes_at_samples)
        return false;
    sampling->wakes_readers = true;
    if (sampling->was_rate_chosen || sampling->frequency <= WAKING_FREQUENCY)
        return true;
    sampling->frequency = WAKING_FREQUENCY;
    emit_notice(
        sampling->attachment->emitter, NOTICE_INFO, "script-rate",
        "sampling at %d Hz, as Python frames are read without BPF, which briefly pauses the "
        "target; use sudo for %d Hz at less cost",
        WAKING_FREQUENCY, DEFAULT_FREQUENCY);
    return true;
}

static bool cpu_open(void *state, struct error *error)
{
    struct sampling *sampling = state;
    const struct attachment *attachment = sampling->attachment;
    const struct capture_config *config = &sampling->collection->config;
    if (config->dump_bytes == 0)
        sampling->burst_dump_bytes =
            (uint32_t)MIN(attachment->dump_bytes,
                          MAX(attachment->rings.size / BURST_SAMPLES, SMALLEST_BURST_DUMP));
    sampling->was_rate_chosen = config->frequency || config->period;
    start_waking(sampling);
    sampling->events = xcalloc(sampling->specs.count, sizeof *sampling->events);
    if (!event_list_locate(&sampling->specs, attachment->target, error))
        return false;
    for (size_t i = 0; i < sampling->specs.count; i++)
        prepare_event(sampling, i, sampling->was_rate_chosen);
    struct error refusal; /* the clocks then go on the threads */
    if (has_clock(&sampling->specs) && attachment->mark && attachment->machine.privileged)
        attachment_filter(sampling->attachment, &refusal);
    if (!(sampling->paced = open_set(sampling, true, error)) ||
        !(sampling->fixed = open_set(sampling, false, error)))
        return false;
    event_set_enable(sampling->paced);
    event_set_enable(sampling->fixed);
    return true;
}

static void hand_over(struct sampling *sampling, struct event_set *next)
{
    if (sampling->paced)
        event_set_disable(sampling->paced);
    event_set_enable(next);
    event_set_close(sampling->paced);
    sampling->paced = next;
}

/*
 * The kernel's way to change a period misses inherited events, so a new generation takes over.
 * If there are not descriptors for both, the old one goes first, at the price of a short gap.
 */
static bool replace_paced(struct sampling *sampling, struct error *error)
{
    struct event_set *next = open_set(sampling, true, error);
    if (!next && errno == EMFILE && sampling->paced) {
        event_set_close(sampling->paced);
        sampling->paced = NULL;
        next = open_set(sampling, true, error);
    }
    if (next)
        hand_over(sampling, next);
    return next != NULL;
}

/* Gives the threads that inherited their clocks ones of their own, whose periods can vary. */
static void renew_if_useful(struct sampling *sampling)
{
    uint64_t now = sampling->attachment->horizon;
    if (now < sampling->next_renewal || !event_set_has_busy_copy(sampling->paced))
        return;
    sampling->renewal_pause =
        MIN(MAX(2 * sampling->renewal_pause, FIRST_RENEWAL_PAUSE), LONGEST_RENEWAL_PAUSE);
    sampling->next_renewal = now + sampling->renewal_pause;
    struct thread_list list = {0};
    attachment_list_threads(sampling->attachment, &list);
    size_t descriptors = list.threads.count * sampling->attachment->rings.each.count;
    VEC_FREE(&list.threads);
    if (descriptors > MOST_RENEWED_DESCRIPTORS)
        return;
    struct error ignored;
    struct event_set *next = open_set(sampling, true, &ignored);
    if (next)
        hand_over(sampling, next);
}

static void govern(struct sampling *sampling)
{
    struct governor *governor = &sampling->governor;
    const struct attachment *attachment = sampling->attachment;
    if (sampling->was_rate_chosen || attachment->horizon < governor_due(governor) ||
        event_set_taken(sampling->paced) == 0)
        return;
    if (governor->frequency != sampling->frequency)
        *governor = (struct governor){sampling->frequency, sampling->frequency};
    uint32_t before = sampling->frequency;
    sampling->frequency = governor_review(
        governor, (struct sampler_effort){attachment->horizon, clock_read(CLOCK_THREAD_CPUTIME_ID),
                                          event_set_taken(sampling->paced),
                                          event_set_lost(sampling->paced, 0)});
    struct error ignored;
    if (sampling->frequency == before)
        return;
    if (!replace_paced(sampling, &ignored))
        governor->frequency = sampling->frequency = before;
    else if (sampling->frequency == governor->wanted)
        emit_notice(attachment->emitter, NOTICE_INFO, "rate", "%s", "");
    else
        emit_notice(attachment->emitter, NOTICE_INFO, "rate",
                    "sampling at %u Hz rather than %u, to keep up with so many busy CPUs; shares "
                    "and times stay true",
                    sampling->frequency, governor->wanted);
}

static uint64_t cpu_poll(void *state)
{
    struct sampling *sampling = state;
    uint64_t fixed = event_set_jitter(sampling->fixed);
    if (!sampling->paced)
        return fixed;
    struct error error;
    if (start_waking(sampling) && !replace_paced(sampling, &error) && !sampling->paced) {
        emit_notice(sampling->attachment->emitter, NOTICE_WARNING, "sampling",
                    "sampling has stopped: %s", error.text);
        return fixed;
    }
    renew_if_useful(sampling);
    govern(sampling);
    if (!sampling->paced)
        return fixed;
    uint64_t paced = event_set_jitter(sampling->paced);
    return MIN(paced, fixed);
}

/* On failure the old frequency stays. */
static bool set_frequency(struct sampling *sampling, uint32_t frequency, struct error *error)
{
    bool any = false;
    for (size_t i = 0; i < sampling->specs.count; i++)
        any |= sampling->events[i].is_paced && sampling->events[i].is_in_paced_set;
    if (!any)
        return FAIL(error, "these events have no frequency; start again with -F to give them one");
    if (frequency == 0)
        return FAIL(error, "0 Hz would take no samples; give a frequency of 1 or more");
    if (!check_frequency(frequency, error))
        return false;
    const struct sampling before = *sampling;
    sampling->frequency = frequency;
    sampling->period = 0;
    sampling->was_rate_chosen = true;
    if (replace_paced(sampling, error))
        return true;
    sampling->frequency = before.frequency;
    sampling->period = before.period;
    struct error again;
    if (!sampling->paced && !replace_paced(sampling, &again))
        emit_notice(sampling->attachment->emitter, NOTICE_WARNING, "sampling",
                    "sampling has stopped: %s", again.text);
    return false;
}

static bool cpu_request(void *state, const struct sampler_request *request, struct error *error)
{
    return request->kind != REQUEST_FREQUENCY || set_frequency(state, request->number, error);
}

static void cpu_stop(void *state)
{
    struct sampling *sampling = state;
    if (sampling->paced)
        event_set_disable(sampling->paced);
    if (sampling->fixed)
        event_set_disable(sampling->fixed);
}

static void cpu_close(void *state)
{
    struct sampling *sampling = state;
    event_set_close(sampling->paced);
    event_set_close(sampling->fixed);
    for (size_t i = 0; sampling->events && i < sampling->specs.count; i++)
        tracepoint_handler_free(sampling->events[i].handler);
    free(sampling->events);
    event_list_free(&sampling->specs);
    free(sampling);
}

static void *cpu_plan(struct collection *collection, struct error *error)
{
    struct sampling *sampling = xmalloc(sizeof *sampling);
    *sampling = (struct sampling){.collection = collection, .attachment = &collection->attachment};
    if (!collection->config.trace_only && !choose_events(sampling, &collection->config, error)) {
        cpu_close(sampling);
        return NULL;
    }
    collection->needs.events += sampling->specs.count;
    collection->needs.symbols |= event_list_has_symbols(&sampling->specs);
    VEC_EACH (spec, &sampling->specs)
        collection->needs.large_rings |= spec->samples_each;
    return sampling;
}

const struct collector cpu_collector = {.plan = cpu_plan,
                                        .open = cpu_open,
                                        .poll = cpu_poll,
                                        .request = cpu_request,
                                        .stop = cpu_stop,
                                        .close = cpu_close};
