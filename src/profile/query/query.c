#include "profile/query/query.h"

#include "base/text.h"
#include "profile/model/store.h"
#include "stream/heap.h"

bool query_add_filter(struct query *query, struct filter filter)
{
    if (query->filter_count >= QUERY_MOST_FILTERS)
        return false;
    query->filters[query->filter_count++] = filter;
    return true;
}

uint32_t query_group(const struct query *query)
{
    return query->group ? query->group : GROUP_FUNCTION | GROUP_MODULE;
}

bool query_is_plain(const struct query *query)
{
    return query->filter_count == 0 && !query->hide_kernel && !query->hide_user &&
           !query->hide_inlined && !query->only_own;
}

/* "cycles" also chooses "cycles:u", if nothing else could be meant. */
static event_id event_named(const struct profile *profile, const char *name)
{
    event_id modified = 0;
    size_t candidates = 0;
    for (event_id id = 1; id <= profile_event_count(profile); id++) {
        const char *known = profile_event(profile, id)->name;
        if (text_equal(known, name))
            return id;
        if (text_starts_with(known, name) && known[strlen(name)] == ':') {
            modified = id;
            candidates++;
        }
    }
    return candidates == 1 ? modified : 0;
}

/* Without CPU time, any event that is counted while running will do: cycles, or a file's own. */
static event_id running_event(const struct profile *profile)
{
    event_id usual = profile_default_event(profile);
    if (profile->first_cpu != 0)
        return profile->first_cpu;
    if (profile_event(profile, usual)->kind == EVENT_OTHER)
        return usual;
    for (event_id id = 1; id <= profile_event_count(profile); id++) {
        if (profile_event(profile, id)->kind == EVENT_OTHER)
            return id;
    }
    return 0;
}

static event_id chosen_event(const struct query *query, const struct profile *profile)
{
    if (query->event)
        return event_named(profile, query->event);
    switch (query->mode) {
    case MODE_CPU:
        return running_event(profile);
    case MODE_OFFCPU:
        return profile->first_wait ? profile->first_wait : event_named(profile, EVENT_NAME_WAIT);
    case MODE_WALL:
        return profile->wall ? profile->wall : event_named(profile, EVENT_NAME_WALL);
    default:
        return profile_default_event(profile);
    }
}

static void explain_missing_event(const struct query *query, const struct profile *profile,
                                  struct error *error)
{
    struct buffer known = {0};
    for (event_id id = 1; id <= profile_event_count(profile); id++)
        if (!(profile_event(profile, id)->flags & EVENT_IS_HIDDEN))
            buffer_printf(&known, "%s%s", id > 1 ? ", " : "", profile_event(profile, id)->name);
    if (known.size == 0)
        error_set(error, ERROR_FAILURE, "no samples: the profile is empty; record it again");
    else if (query->event)
        error_set(error, ERROR_FAILURE, "the profile has no event '%s'; choose one of %s",
                  query->event, buffer_text(&known));
    else
        error_set(error, ERROR_FAILURE,
                  "the profile does not hold %s; record with --mode wall, or use --event with "
                  "one of %s",
                  query->mode == MODE_CPU      ? "CPU time"
                  : query->mode == MODE_OFFCPU ? "waits"
                                               : "both CPU time and waits",
                  buffer_text(&known));
    buffer_free(&known);
}

event_id query_event(const struct query *query, const struct profile *profile, struct error *error)
{
    event_id event = chosen_event(query, profile);
    if (event == 0)
        explain_missing_event(query, profile, error);
    else if (profile->origin == 0 && (query->range.from > 0 || query->range.to > 0))
        return FAIL(error, "the profile has no times; leave out --time");
    return event;
}

struct time_range query_range(const struct query *query, const struct profile *profile)
{
    uint64_t duration = profile_duration(profile);
    struct time_range range = query->range;
    if (range.to == 0 || range.to > duration)
        range.to = duration;
    if (query->window > 0 && range.to > query->window)
        range.from = MAX(range.from, range.to - query->window);
    const struct event_record *event = profile_event(profile, chosen_event(query, profile));
    uint64_t since = event->since;
    if (event_is_peak(event))
        range.from = 0;
    if (since > profile->origin)
        range.from = MAX(range.from, since - profile->origin);
    range.from = MIN(range.from, range.to);
    return range;
}

bool filter_is_about_threads(const struct filter *filter)
{
    return filter->kind == FILTER_TIDS || filter->kind == FILTER_PIDS ||
           filter->kind == FILTER_THREAD_NAMES || filter->kind == FILTER_HIDE_IDLE;
}

bool filter_names_function(const struct filter *filter)
{
    return filter->text && (filter->kind == FILTER_FOCUS || filter->kind == FILTER_LEAVE_OUT ||
                            filter->kind == FILTER_DROP);
}

bool filter_lists(const struct filter *filter, const char *item)
{
    const char *list = filter->text ? filter->text : "";
    return text_equal(list, item) || (*item && text_list_has(list, item));
}
