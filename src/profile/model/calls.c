#include "profile/model/calls.h"

#include "base/containers/bisect.h"
#include "base/sums.h"
#include "profile/model/model_internal.h"

enum {
    MOST_TRACED_NAMES = 65536,
    MOST_LISTED_UNDER_CAP = 100 * 1000,
    MOST_LISTED = 2 * 1000 * 1000,
    KEPT_WITH_CHILDREN = 20,
    MOST_KEPT_CHILDREN = 1000,
};

static uint64_t key_of(const void *tallies, size_t index)
{
    return ((const struct tally *)tallies)[index].key;
}

static bool add_tally(tally_vec *tallies, struct tally more)
{
    size_t at = bisect(tallies->items, tallies->count, key_of, more.key);
    if (at > 0 && tallies->items[at - 1].key == more.key)
        return !__builtin_add_overflow(tallies->items[at - 1].count, more.count,
                                       &tallies->items[at - 1].count);
    if (tallies->count == LIMIT_TALLIES)
        return false;
    VEC_RESERVE(tallies, tallies->count + 1);
    memmove(&tallies->items[at + 1], &tallies->items[at], (tallies->count++ - at) * sizeof more);
    tallies->items[at] = more;
    return true;
}

static bool add_tallies(tally_vec *tallies, struct tally_list more)
{
    for (uint32_t i = 0; i < more.count; i++) {
        if (!add_tally(tallies, more.items[i]))
            return false;
    }
    return true;
}

static struct traced_name *find_or_add(struct profile *profile, const struct calls_record *calls)
{
    struct traced_calls *traced = &profile->traced;
    const char *name = catalogue_string(&profile->catalogue, calls->name);
    uint32_t kind = calls->flags & CALLS_ARE_SYSTEM_CALLS;
    uint32_t number = map_get(&traced->index_of_name, (uintptr_t)name, kind);
    if (number == 0) {
        if (traced->names.count == MOST_TRACED_NAMES)
            return NULL;
        VEC_PUSH(&traced->names, (struct traced_name){.sum.name = name});
        number = (uint32_t)traced->names.count;
        map_put(&traced->index_of_name, (uintptr_t)name, kind, number);
    }
    return &traced->names.items[number - 1];
}

static void keep_time(struct traced_time *time, const struct calls_record *calls)
{
    if (!time->has_started || time->has_stopped)
        time->from = calls->time - MIN(calls->time, time->to - time->from);
    time->has_started = true;
    time->has_stopped = calls->flags & CALLS_HAVE_STOPPED;
    time->to = MAX(calls->time, time->from);
}

static const struct traced_time *time_of(const struct profile *profile, size_t index)
{
    const struct traced_name *name = &profile->traced.names.items[index];
    return name->sum.flags & CALLS_ARE_SYSTEM_CALLS ? &profile->traced.system_calls : &name->time;
}

bool model_add_calls(struct profile *profile, const struct calls_record *calls)
{
    if ((calls->flags & CALLS_ARE_SYSTEM_CALLS) && !*calls->name) {
        keep_time(&profile->traced.system_calls, calls);
        return true;
    }
    struct traced_name *name = find_or_add(profile, calls);
    if (!name || calls->count > UINT64_MAX - name->sum.count ||
        calls->total > UINT64_MAX - name->sum.total)
        return false;
    keep_time(&name->time, calls);
    name->sum.flags |= calls->flags & ~(uint32_t)CALLS_HAVE_STOPPED;
    name->sum.callers = calls->callers ? calls->callers : name->sum.callers;
    name->sum.time = MAX(name->sum.time, calls->time);
    name->sum.count += calls->count;
    name->sum.total += calls->total;
    name->sum.longest = MAX(name->sum.longest, calls->longest);
    return add_tallies(&name->latencies, calls->latencies) &&
           add_tallies(&name->errors, calls->errors);
}

static uint64_t end_of(const struct listed_call *call)
{
    return saturating_sum(call->time, call->duration);
}

struct ranked_call {
    uint64_t duration;
    size_t place;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_call *first = left;
    const struct ranked_call *second = right;
    return first->duration != second->duration ? COMPARE(second->duration, first->duration)
                                               : COMPARE(first->place, second->place);
}

static void keep_children(const struct traced_calls *traced, size_t parent, bool *kept)
{
    const struct listed_call *calls = traced->listed.items;
    size_t children = 0;
    for (size_t i = parent; i-- > 0 && children < MOST_KEPT_CHILDREN;) {
        if (calls[i].tid == calls[parent].tid && calls[i].time >= calls[parent].time &&
            end_of(&calls[i]) <= end_of(&calls[parent])) {
            kept[i] = true;
            children++;
        }
    }
}

/* Keeps the latest quarter, the slowest quarter, and what the very slowest called. */
static void thin_out(struct traced_calls *traced)
{
    size_t count = traced->listed.count;
    struct ranked_call *ranked = xcalloc(count, sizeof *ranked);
    bool *kept = xcalloc(count, sizeof *kept);
    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_call){traced->listed.items[i].duration, i};
    vec_sort(ranked, count, sizeof *ranked, compare_ranked);
    for (size_t i = 0; i < count / 4; i++) {
        kept[ranked[i].place] = kept[count - 1 - i] = true;
        if (i < KEPT_WITH_CHILDREN)
            keep_children(traced, ranked[i].place, kept);
    }
    traced->listed.count = 0;
    for (size_t i = 0; i < count; i++)
        if (kept[i])
            traced->listed.items[traced->listed.count++] = traced->listed.items[i];
    traced->unlisted += count - traced->listed.count;
    free(ranked);
    free(kept);
}

void model_add_call(struct profile *profile, const struct call_record *call,
                    const struct thread_record *thread)
{
    if (profile->traced.listed.count >=
        (profile->cap.bytes ? MOST_LISTED_UNDER_CAP : MOST_LISTED)) {
        thin_out(&profile->traced);
        model_set_notice(
            profile, &(struct notice_record){NOTICE_WARNING, "kept calls",
                                             "single calls are too many to list, so only the "
                                             "slowest and the latest stay; the totals are whole"});
    }
    struct listed_call listed = {
        .name = catalogue_string(&profile->catalogue, call->name),
        .thread_name = catalogue_string(&profile->catalogue, thread->name),
        .pid = thread->pid,
        .tid = thread->tid,
        .depth = call->depth,
        .time = call->time,
        .duration = call->duration,
    };
    VEC_PUSH(&profile->traced.listed, listed);
}

size_t traced_bytes(const struct traced_calls *traced)
{
    return traced->names.capacity * sizeof(struct traced_name) + map_bytes(&traced->index_of_name) +
           traced->listed.capacity * sizeof(struct listed_call);
}

void traced_free(struct traced_calls *traced)
{
    VEC_EACH (name, &traced->names) {
        VEC_FREE(&name->latencies);
        VEC_FREE(&name->errors);
    }
    VEC_FREE(&traced->names);
    VEC_FREE(&traced->listed);
    map_free(&traced->index_of_name);
}

size_t profile_traced_count(const struct profile *profile)
{
    return profile->traced.names.count;
}

struct calls_record profile_traced(const struct profile *profile, size_t index)
{
    const struct traced_name *name = &profile->traced.names.items[index];
    struct calls_record sum = name->sum;
    sum.flags |= time_of(profile, index)->has_stopped ? CALLS_HAVE_STOPPED : 0;
    sum.latencies = (struct tally_list){name->latencies.items, (uint32_t)name->latencies.count};
    sum.errors = (struct tally_list){name->errors.items, (uint32_t)name->errors.count};
    return sum;
}

uint64_t profile_traced_span(const struct profile *profile, size_t index)
{
    const struct traced_time *time = time_of(profile, index);
    uint64_t to = time->has_stopped ? time->to : profile->latest;
    return to - MIN(to, MAX(time->from, profile->origin));
}

struct call_listing profile_call_listing(const struct profile *profile)
{
    const struct traced_calls *traced = &profile->traced;
    return (struct call_listing){traced->listed.items, traced->listed.count, traced->unlisted};
}
