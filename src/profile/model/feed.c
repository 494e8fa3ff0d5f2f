#include "profile/model/feed.h"

enum {
    RECORDS_BETWEEN_CAP_CHECKS = 512
};

/* Far enough from the top that ranges can be added to times. */
#define LATEST_TIME ((uint64_t)INT64_MAX)

static bool refuse_sum(struct profile_feed *feed, const char *what)
{
    return FAIL(&feed->error,
                "the sum of %s overflows 64 bits; scale the weights down, or split the input",
                what);
}

bool feed_translate_time(struct profile_feed *feed, uint64_t *time)
{
    if (*time == 0)
        return true;
    if (!feed->has_times) {
        feed->has_times = true;
        feed->first_time = *time;
        feed->starts_at = feed->profile->latest > 0 ? feed->profile->latest + 1 : *time;
    }
    if (*time <= LATEST_TIME && feed->starts_at <= LATEST_TIME) {
        uint64_t moved = *time + feed->starts_at;
        *time = moved > feed->first_time ? moved - feed->first_time : 1;
        if (*time <= LATEST_TIME)
            return true;
    }
    return FAIL(&feed->error, "a time lies centuries away; the input is damaged");
}

static void widen_run(struct profile *profile, uint64_t time)
{
    if (profile->origin == 0 || time < profile->origin)
        profile->origin = time;
    profile->latest = MAX(profile->latest, time);
}

/* As feed_translate_time(), for a moment that belongs to the run. */
static bool take_time(struct profile_feed *feed, uint64_t *time)
{
    if (!feed_translate_time(feed, time))
        return false;
    if (*time > 0)
        widen_run(feed->profile, *time);
    return true;
}

/* The event that a weight belongs to, with the weight in its decimals. NULL on failure. */
static struct event *weighed_event(struct profile_feed *feed, event_id id, uint64_t *weight)
{
    if (id == 0 || id >= feed->events.count || feed->events.items[id].own == feed->profile->wall) {
        feed_refuse_undefined(feed, "event", id);
        return NULL;
    }
    struct event *event = &feed->profile->events.items[feed->events.items[id].own];
    if (event_convert(event, feed->events.items[id].decimals, weight))
        return event;
    refuse_sum(feed, event->record.name);
    return NULL;
}

static bool put_sample(struct profile_feed *feed, struct sample_record sample)
{
    if (sample.thread >= feed->threads.count)
        return feed_refuse_undefined(feed, "thread", sample.thread);
    if (sample.stack >= feed->stacks.count)
        return feed_refuse_undefined(feed, "stack", sample.stack);
    struct event *event = weighed_event(feed, sample.event, &sample.weight);
    if (!event || !take_time(feed, &sample.time))
        return false;
    struct amount amount = {sample.weight, sample.count};
    if (!event_account(event, amount))
        return refuse_sum(feed, event->record.name);
    if (event->record.flags & EVENT_IS_GRAPH) {
        location_id leaf = feed->locations.items[feed->stacks.items[sample.stack].location];
        graph_add_cost(&event->graph,
                       (struct graph_cost){leaf, feed_own_thread(feed, sample.thread), amount});
    } else if (!amount_is_zero(amount)) {
        feed_log_sample(feed, &event->record, &sample);
    }
    return true;
}

static bool put_edge(struct profile_feed *feed, struct edge_record edge)
{
    struct event *event = weighed_event(feed, edge.event, &edge.weight);
    if (!event || !feed_check_location(feed, edge.caller) ||
        !feed_check_location(feed, edge.callee))
        return false;
    if (!(event->record.flags & EVENT_IS_GRAPH))
        return true;
    edge.event = event->record.id;
    edge.caller = feed->locations.items[edge.caller];
    edge.callee = feed->locations.items[edge.callee];
    return graph_add_edge(&event->graph, &edge) || refuse_sum(feed, "the costs of calls");
}

static bool put_lost(struct profile_feed *feed, struct lost_record lost)
{
    if (lost.event >= feed->events.count)
        return feed_refuse_undefined(feed, "event", lost.event);
    if (!feed_translate_time(feed, &lost.time))
        return false;
    event_id own = feed->events.items[lost.event].own;
    struct event *event = &feed->profile->events.items[own == feed->profile->wall ? 0 : own];
    struct reading reading = {.time = lost.time > 0 ? lost.time : feed->profile->latest};
    reading.values[lost.cause <= LOST_TO_THROTTLE ? lost.cause : LOST_IN_KERNEL] = lost.count;
    return series_add(&event->lost, reading) || refuse_sum(feed, "the lost samples");
}

static bool put_usage(struct profile_feed *feed, struct usage_record usage)
{
    return take_time(feed, &usage.time) &&
           (model_add_usage(feed->profile, &usage) || refuse_sum(feed, "the CPU time"));
}

static bool put_counter(struct profile_feed *feed, struct counter_record counter)
{
    return take_time(feed, &counter.time) &&
           (model_add_counter(feed->profile, &counter) ||
            FAIL(&feed->error, "the counters are too many or too large; the input is damaged"));
}

static bool put_end(struct profile_feed *feed, struct end_record end)
{
    if (!take_time(feed, &end.time))
        return false;
    feed->profile->end = end;
    feed->profile->has_ended = true;
    return true;
}

static bool put_calls(struct profile_feed *feed, struct calls_record calls)
{
    if (calls.callers >= feed->events.count)
        return feed_refuse_undefined(feed, "event", calls.callers);
    calls.callers = feed->events.items[calls.callers].own;
    return take_time(feed, &calls.time) &&
           (model_add_calls(feed->profile, &calls) ||
            FAIL(&feed->error, "the traced calls are too many or too long; the input is damaged"));
}

static bool put_call(struct profile_feed *feed, struct call_record call)
{
    if (call.thread >= feed->threads.count)
        return feed_refuse_undefined(feed, "thread", call.thread);
    if (!take_time(feed, &call.time))
        return false;
    model_add_call(feed->profile, &call, feed_thread(feed, call.thread));
    return true;
}

static bool apply(struct profile_feed *feed, const struct record *record)
{
    switch (record->kind) {
    case RECORD_META:
        model_set_meta(feed->profile, &record->meta);
        return true;
    case RECORD_NOTICE:
        model_set_notice(feed->profile, &record->notice);
        return true;
    case RECORD_EVENT:
        return feed_put_event(feed, record->event);
    case RECORD_THREAD:
        return feed_put_thread(feed, &record->thread);
    case RECORD_MODULE:
        return feed_put_module(feed, record->module);
    case RECORD_LOCATION:
        return feed_put_location(feed, record->location);
    case RECORD_NAMES:
        return feed_put_names(feed, record->names);
    case RECORD_STACK:
        return feed_put_stack(feed, &record->stack);
    case RECORD_SAMPLE:
        return put_sample(feed, record->sample);
    case RECORD_EDGE:
        return put_edge(feed, record->edge);
    case RECORD_LOST:
        return put_lost(feed, record->lost);
    case RECORD_USAGE:
        return put_usage(feed, record->usage);
    case RECORD_COUNTER:
        return put_counter(feed, record->counter);
    case RECORD_TICK:
        return take_time(feed, &(uint64_t){record->tick.time});
    case RECORD_EPOCH:
        feed_settle(feed);
        feed_start_epoch(feed);
        return true;
    case RECORD_END:
        return put_end(feed, record->end);
    case RECORD_CALLS:
        return put_calls(feed, record->calls);
    case RECORD_CALL:
        return put_call(feed, record->call);
    default:
        return true;
    }
}

static bool put(struct sink *sink, const struct record *record)
{
    struct profile_feed *feed = CONTAINER_OF(sink, struct profile_feed, sink);
    record_close_descriptors(record);
    if (feed->failed)
        return false;
    feed->failed = !apply(feed, record);
    feed->profile->revision++;
    if (++feed->unchecked_records == RECORDS_BETWEEN_CAP_CHECKS) {
        feed->unchecked_records = 0;
        cap_enforce(feed->profile);
    }
    return !feed->failed;
}

struct profile_feed *profile_feed_new(struct profile *profile)
{
    struct profile_feed *feed = xcalloc(1, sizeof *feed);
    feed->sink.put = put;
    feed->profile = profile;
    feed->serial = ++profile->feed_serial;
    VEC_EXTEND(&feed->events, 1);
    VEC_EXTEND(&feed->modules, 1);
    feed_start_epoch(feed);
    VEC_PUSH(&profile->feeds, feed);
    return feed;
}

struct sink *profile_feed_sink(struct profile_feed *feed)
{
    return &feed->sink;
}

const struct error *profile_feed_error(const struct profile_feed *feed)
{
    return feed->failed ? &feed->error : NULL;
}

void profile_feed_free(struct profile_feed *feed)
{
    if (!feed)
        return;
    feed_settle(feed);
    VEC_EACH (place, &feed->profile->feeds) {
        if (*place == feed)
            *place = feed->profile->feeds.items[--feed->profile->feeds.count];
    }
    feed_free_epoch(feed);
    VEC_FREE(&feed->events);
    VEC_FREE(&feed->modules);
    VEC_FREE(&feed->path);
    free(feed);
}
