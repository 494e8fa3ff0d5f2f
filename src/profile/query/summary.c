#include "profile/query/summary.h"

#include "base/clock.h"
#include "profile/query/analysis_internal.h"
#include "profile/query/owners.h"
#include "profile/query/timeline.h"
#include "stream/heap.h"

#include <fnmatch.h>
#include <math.h>

/* Concurrency is averaged over slices long enough to hold several samples of each busy CPU. */
enum {
    SAMPLES_PER_SLICE = 10,
    MOST_SLICES = 100000,
};

enum spin {
    SPIN_NOT_ASKED,
    SPIN_NO,
    SPIN_ITSELF, /* its self time is spinning, but it may also call real work */
    SPIN_WHOLLY,
};

static const struct {
    const char *pattern;
    enum spin spin;
} spinners[] = {
    {"*pthread_spin_lock", SPIN_WHOLLY},
    {"*sched_yield", SPIN_WHOLLY},
    {"*queued_spin_lock_slowpath", SPIN_WHOLLY},
    {"queued_*_lock_slowpath", SPIN_WHOLLY},
    {"_raw_spin_lock*", SPIN_WHOLLY},
    {"osq_lock", SPIN_WHOLLY},
    {"*_spin_on_owner", SPIN_WHOLLY},
    {"rwsem_optimistic_spin", SPIN_WHOLLY},
    {"do_spin", SPIN_WHOLLY},
    {"gomp_*barrier_wait*", SPIN_ITSELF},
    {"gomp_mutex_lock_slow", SPIN_ITSELF},
    {"*__kmp_wait*", SPIN_ITSELF},
    {"__kmp_*_barrier_*", SPIN_ITSELF},
    {"*kmp_flag*::wait*", SPIN_ITSELF},
    {"tbb::*atomic_backoff::*", SPIN_WHOLLY},
    {"*tbb::*::spin_wait_*", SPIN_WHOLLY},
    {"runtime.procyield*", SPIN_WHOLLY},
    {"runtime.osyield*", SPIN_WHOLLY},
    {"SpinPause*", SPIN_WHOLLY},
    {"ObjectMonitor::TrySpin*", SPIN_WHOLLY},
    {"core::hint::spin_loop", SPIN_WHOLLY},
    {"std::sys::*::spin", SPIN_WHOLLY},
    {"parking_lot_core::spinwait::*", SPIN_WHOLLY},
    {"crossbeam_utils::backoff::Backoff::s*", SPIN_WHOLLY},
    {"absl::*SpinLock::SpinLoop*", SPIN_WHOLLY},
    {"s_lock", SPIN_WHOLLY},
    {"ut_delay*", SPIN_WHOLLY},
};

static enum spin spin_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(spinners); i++) {
        if (fnmatch(spinners[i].pattern, name, 0) == 0)
            return spinners[i].spin;
    }
    return SPIN_NO;
}

/* Keeps the list's heaviest entries, in order. */
static void offer(struct summary_list *list, struct summary_entry entry)
{
    list->weight += entry.weight;
    size_t at = list->count;
    for (; at > 0 && list->entries[at - 1].weight < entry.weight; at--) {
        if (at < SUMMARY_MOST_ENTRIES)
            list->entries[at] = list->entries[at - 1];
    }
    if (entry.weight == 0 || at == SUMMARY_MOST_ENTRIES)
        return;
    list->entries[at] = entry;
    list->count = MIN(list->count + 1, (size_t)SUMMARY_MOST_ENTRIES);
}

static struct summary_entry entry_for(const struct profile *profile, function_id id,
                                      uint64_t weight)
{
    const struct function *function = profile_function(profile, id);
    return (struct summary_entry){id, function->name, function->module, weight};
}

static void find_owners(struct summary_list *list, struct analysis *analysis)
{
    for (size_t i = 0; i < list->count; i++) {
        struct owner owner = analysis_owner(analysis, list->entries[i].function);
        list->entries[i].owner = owner.weight > owner.whole / 2 ? owner.function : 0;
    }
}

static void find_spinning(struct summary *summary, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    VEC_EXTEND(&summary->spins, profile->catalogue.functions.count);
    uint64_t *weights = xcalloc(summary->spins.count, sizeof *weights);
    function_id *within = xcalloc(analysis->self.count, sizeof *within);
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id id = label_function(selector_site(&analysis->selector, node).label);
        uint8_t *spin = &summary->spins.items[id];
        if (*spin == SPIN_NOT_ASKED)
            *spin = (uint8_t)spin_of(profile_function(profile, id)->name);
        within[node] = within[selector_parent(&analysis->selector, node)];
        if (within[node] == 0 && *spin == SPIN_WHOLLY)
            within[node] = id;
        weights[within[node] == 0 && *spin == SPIN_ITSELF ? id : within[node]] +=
            analysis->self.items[node].weight;
    }
    for (function_id id = 1; id < summary->spins.count; id++)
        offer(&summary->spinning, entry_for(profile, id, weights[id]));
    free(within);
    free(weights);
}

static void study_running(struct summary *summary, struct profile *profile,
                          const struct query *query)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, query);
    summary->running = *analysis_totals(analysis);
    struct table table = analysis_table(analysis);
    for (size_t i = 0; i < table.count; i++)
        offer(&summary->hotspots,
              entry_for(profile, table.rows[i].function, table.rows[i].cost.self));
    find_owners(&summary->hotspots, analysis);
    find_spinning(summary, analysis);
    verdict_explain_blind_spot(&summary->blind_spot, analysis);
    if (summary->verdict != VERDICT_WAITING ||
        heap_event_named(summary->running.event.name) != HEAP_EVENT_COUNT)
        verdict_describe(&summary->verdict_line, &summary->usage, analysis, &summary->locks);
    analysis_free(analysis);
}

static void study_waits(struct summary *summary, struct profile *profile, const struct query *query)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, query);
    cause_vec causes = {0};
    analysis_causes(analysis, ACTIVITY_HELD_UP, &causes);
    if (causes.count == 0)
        analysis_causes(analysis, ACTIVITY_WAITING, &causes);
    VEC_EACH (cause, &causes) {
        struct summary_entry entry = entry_for(profile, cause->function, cause->weight);
        entry.detail = cause->wait_kind;
        offer(&summary->waits, entry);
    }
    summary->idle = analysis_totals(analysis)->weight - summary->waits.weight;
    VEC_FREE(&causes);
    if (summary->verdict_line.size == 0)
        verdict_describe(&summary->verdict_line, &summary->usage, analysis, &summary->locks);
    analysis_free(analysis);
}

/* Samples give the finer picture, unless some of the CPU time or of their times is missing. */
static void measure_slices(const struct summary *summary, struct profile *profile,
                           const struct query *query, struct usage *slices, size_t count)
{
    bool samples_mislead = (summary->running.event.flags & EVENT_MISSES_KERNEL) ||
                           summary->running.unreached > 0 || profile->cap.time_step > 0;
    if (samples_mislead && summary->usage.span > 0 && query->filter_count == 0) {
        profile_usage_buckets(profile, summary->range, slices, count);
        return;
    }
    struct timeline timeline = {0};
    timeline_build_sum(&timeline, profile, query, count);
    for (size_t i = 0; i < timeline.bucket_count; i++) {
        slices[i].span =
            timeline_bucket_start(&timeline, i + 1) - timeline_bucket_start(&timeline, i);
        slices[i].user = timeline.all.buckets[i].user;
        slices[i].kernel = timeline.all.buckets[i].kernel;
    }
    timeline_free(&timeline);
}

/* One sample more or less in a slice is jitter, not another CPU. */
static double busy_cpus(const struct usage *slice)
{
    double cpus = MIN(usage_shares(slice).cpu / 100, UINT16_MAX);
    double whole = round(cpus);
    return whole >= 1 && fabs(cpus - whole) <= 1.5 / SAMPLES_PER_SLICE ? whole : cpus;
}

static void add_busy_time(struct summary *summary, double cpus, uint64_t span)
{
    uint32_t level = ((uint32_t)cpus + summary->busy_step - 1) / summary->busy_step;
    summary->busy[level] += span;
    if (span > 0)
        summary->busy_levels = MAX(summary->busy_levels, level + 1);
}

static void count_busy_cpus(struct summary *summary, struct profile *profile,
                            const struct query *query)
{
    const struct totals *running = &summary->running;
    uint64_t length = summary->range.to - summary->range.from;
    if (running->event.kind != EVENT_CPU || length == 0 || running->samples == 0)
        return;
    uint64_t period = MAX((running->weight - running->unreached) / running->samples, MILLISECOND);
    size_t count = MIN(MAX(length / period / SAMPLES_PER_SLICE, 1), (size_t)MOST_SLICES);
    struct usage *slices = xcalloc(count, sizeof *slices);
    measure_slices(summary, profile, query, slices, count);
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, (uint32_t)ceil(busy_cpus(&slices[i])));
    summary->busy_step = most > 0 ? (most - 1) / (SUMMARY_BUSY_LEVELS - 1) + 1 : 1;
    for (size_t i = 0; i < count; i++) {
        /* A slice with 1.3 busy CPUs had two for 30% of it, and one for the rest. */
        double cpus = busy_cpus(&slices[i]);
        uint64_t above = (uint64_t)((cpus - floor(cpus)) * (double)slices[i].span);
        add_busy_time(summary, ceil(cpus), above);
        add_busy_time(summary, floor(cpus), slices[i].span - above);
    }
    free(slices);
}

static void start_over(struct summary *summary, struct profile *profile, const struct query *query)
{
    summary->range = query_range(query, profile);
    summary->usage = profile_usage(profile, summary->range);
    summary->verdict = verdict_of(&summary->usage);
    summary->hotspots = summary->spinning = summary->waits = (struct summary_list){0};
    memset(summary->busy, 0, sizeof summary->busy);
    summary->busy_levels = 0;
    summary->verdict_line.size = summary->blind_spot.size = summary->counters.count = 0;
    for (size_t i = 0; i < profile_counter_count(profile); i++)
        VEC_PUSH(&summary->counters, profile_counter(profile, i, summary->range));
}

/* Each analysis is released before the next is made, since the memory cap has room for one. */
void summary_update(struct summary *summary, struct profile *profile, const struct query *query)
{
    struct error ignored;
    const struct event_record *event =
        profile_event(profile, query_event(query, profile, &ignored));
    start_over(summary, profile, query);
    locks_find(&summary->locks, profile, query);
    struct query part = *query;
    part.group = 0;
    part.thread_roots = part.charges_waiters = false;
    if (event->kind == EVENT_WAIT || event->kind == EVENT_WALL) {
        part.event = NULL;
        part.mode = MODE_CPU;
        part.range.from = summary->range.from;
    }
    study_running(summary, profile, &part);
    count_busy_cpus(summary, profile, &part);

    part.event = NULL;
    part.mode = MODE_OFFCPU;
    study_waits(summary, profile, &part);
    verdict_add_growth(&summary->verdict_line, profile, summary->range);
}

void summary_free(struct summary *summary)
{
    buffer_free(&summary->verdict_line);
    buffer_free(&summary->blind_spot);
    VEC_FREE(&summary->counters);
    VEC_FREE(&summary->spins);
    locks_free(&summary->locks);
    *summary = (struct summary){0};
}
