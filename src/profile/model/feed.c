/*
 * A feed remembers what its stream defined, and enters a thread or stack in the profile only when
 * a sample needs it. So the memory cap may drop any of them, and they come back whole when used.
 */
#include "profile/model/model_internal.h"

struct fed_event {
    event_id own;
    uint32_t decimals;
};

struct fed_thread {
    thread_id remembered; /* in the feed's table */
    thread_id own;        /* in the profile's, or 0 until it is needed */
};

struct fed_stack {
    stack_id parent;
    location_id location;
    uint32_t depth;
    stack_id own; /* 0 until it is needed */
};

enum {
    FEED_BATCH_SAMPLES = 32,
    RECORDS_BETWEEN_CAP_CHECKS = 512,
    MARKERS_AROUND_A_STACK = 8,
    MOST_COUNTERS = 1024,
};

/* Samples that are counted in their events, and not yet in the detail. */
struct sample_batch {
    size_t count;
    struct cell cells[FEED_BATCH_SAMPLES]; /* with the stream's stack ids */
    struct logged_sample samples[FEED_BATCH_SAMPLES];
};

/* The vectors are indexed by the stream's ids, so each starts with an entry for 0. */
struct profile_feed {
    struct sink sink;
    struct profile *profile;
    uint32_t serial;
    bool failed;
    struct error error;
    uint32_t unchecked_records;

    bool has_times;
    uint64_t first_time; /* on the stream's clock */
    uint64_t starts_at;  /* the same moment on the profile's */

    VEC(struct fed_event) events;
    VEC(module_id) modules;
    VEC(struct fed_thread) threads;
    struct thread_table remembered_threads;
    VEC(location_id) locations;
    VEC(struct fed_stack) stacks;
    VEC(stack_id) path;
    struct sample_batch batch;
};

/* Every function below that yields false has set the feed's error. */

/* Far enough from the top that ranges can be added to times. */
#define LATEST_TIME ((uint64_t)INT64_MAX)

static bool refuse_sum(struct profile_feed *feed, const char *what)
{
    return FAIL(&feed->error,
                "the sum of %s overflows 64 bits; scale the weights down, or split the input",
                what);
}

/* Moves a time to the profile's clock, on which each stream follows the one before it. */
static bool translate_time(struct profile_feed *feed, uint64_t *time)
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

/* Fails because the stream uses an id that it has not defined. */
static bool refuse_undefined(struct profile_feed *feed, const char *what, uint32_t id)
{
    return FAIL(&feed->error, "%s %u is used before it is defined; the input is damaged", what, id);
}

static bool refuse_out_of_turn(struct profile_feed *feed, const char *what, uint32_t id)
{
    return FAIL(&feed->error, "%s %u is defined out of turn; the input is damaged", what, id);
}

static bool put_event(struct profile_feed *feed, struct event_record event)
{
    if (event.id == 0 || event.id > feed->events.count)
        return refuse_out_of_turn(feed, "event", event.id);
    if (!translate_time(feed, &event.since))
        return false;
    VEC_EXTEND(&feed->events, (size_t)event.id + 1);
    struct fed_event *fed = &feed->events.items[event.id];
    fed->own = model_define_event(feed->profile, event, fed->own, feed->serial, &feed->error);
    fed->decimals = event.decimals;
    return fed->own != 0;
}

static bool put_thread(struct profile_feed *feed, const struct thread_record *thread)
{
    if (thread->id != feed->threads.count)
        return refuse_out_of_turn(feed, "thread", thread->id);
    VEC_PUSH(&feed->threads, (struct fed_thread){threads_add(&feed->remembered_threads, thread)});
    return true;
}

static bool put_module(struct profile_feed *feed, struct module_record module)
{
    if (module.id != feed->modules.count)
        return refuse_out_of_turn(feed, "module", module.id);
    module.build_id.size = MIN(module.build_id.size, LIMIT_BUILD_ID_BYTES);
    VEC_PUSH(&feed->modules, catalogue_module(&feed->profile->catalogue, &module));
    return true;
}

static bool take_code(struct profile_feed *feed, module_id *module, struct frame_list frames)
{
    if (*module >= feed->modules.count)
        return refuse_undefined(feed, "module", *module);
    if (frames.count > LIMIT_INLINE_DEPTH)
        return FAIL(&feed->error, "more than %d frames at one address; the input is damaged",
                    LIMIT_INLINE_DEPTH);
    *module = feed->modules.items[*module];
    return true;
}

static bool put_location(struct profile_feed *feed, struct location_record location)
{
    struct profile *profile = feed->profile;
    if (location.id != feed->locations.count)
        return refuse_out_of_turn(feed, "location", location.id);
    if (!take_code(feed, &location.module, location.frames))
        return false;
    VEC_PUSH(&feed->locations,
             locations_define(&profile->detail.locations, &profile->catalogue, &location));
    return true;
}

static bool put_names(struct profile_feed *feed, struct names_record names)
{
    if (!take_code(feed, &names.module, names.frames))
        return false;
    locations_name(&feed->profile->detail.locations, &feed->profile->catalogue, &names);
    return true;
}

/* Whether the stream has defined this location. */
static bool check_location(struct profile_feed *feed, location_id id)
{
    return (id > 0 && id < feed->locations.count) || refuse_undefined(feed, "location", id);
}

static bool put_stack(struct profile_feed *feed, const struct stack_record *stack)
{
    if (stack->id != feed->stacks.count)
        return refuse_out_of_turn(feed, "stack", stack->id);
    if (stack->parent >= stack->id)
        return refuse_undefined(feed, "stack", stack->parent);
    if (!check_location(feed, stack->location))
        return false;
    uint32_t depth = feed->stacks.items[stack->parent].depth + 1;
    if (depth > LIMIT_STACK_DEPTH + MARKERS_AROUND_A_STACK)
        return FAIL(&feed->error, "a stack is deeper than %d frames; cut the stacks shorter",
                    LIMIT_STACK_DEPTH);
    VEC_PUSH(&feed->stacks, (struct fed_stack){stack->parent, stack->location, depth});
    return true;
}

/* A thread of the stream, without entering it in the profile. */
static const struct thread_record *feed_thread(const struct profile_feed *feed, thread_id id)
{
    return threads_get(&feed->remembered_threads, feed->threads.items[id].remembered);
}

/* The profile's id for a thread of the stream. */
static thread_id own_thread(struct profile_feed *feed, thread_id id)
{
    struct fed_thread *thread = &feed->threads.items[id];
    if (id != 0 && thread->own == 0)
        thread->own = threads_add(&feed->profile->detail.threads, feed_thread(feed, id));
    return thread->own;
}

/* The profile's id for a stack of the stream. */
static stack_id own_stack(struct profile_feed *feed, stack_id id)
{
    struct fed_stack *stacks = feed->stacks.items;
    for (; id != 0 && stacks[id].own == 0; id = stacks[id].parent)
        VEC_PUSH(&feed->path, id);
    stack_id own = stacks[id].own;
    while (feed->path.count > 0) {
        struct fed_stack *next = &stacks[feed->path.items[--feed->path.count]];
        own = trie_child(&feed->profile->detail.stacks, own, feed->locations.items[next->location]);
        next->own = own;
    }
    return own;
}

/* Releases what start_epoch() prepared. */
static void free_epoch(struct profile_feed *feed)
{
    VEC_FREE(&feed->threads);
    VEC_FREE(&feed->locations);
    VEC_FREE(&feed->stacks);
    threads_free(&feed->remembered_threads);
}

/* Forgets the stream's threads, locations and stacks, and is ready for new ones. */
static void start_epoch(struct profile_feed *feed)
{
    free_epoch(feed);
    VEC_EXTEND(&feed->threads, 1);
    VEC_EXTEND(&feed->locations, 1);
    VEC_EXTEND(&feed->stacks, 1);
}

size_t feed_bytes(const struct profile_feed *feed)
{
    return feed->modules.capacity * sizeof(module_id) +
           feed->threads.capacity * sizeof(struct fed_thread) +
           threads_bytes(&feed->remembered_threads) +
           feed->locations.capacity * sizeof(location_id) +
           feed->stacks.capacity * sizeof(struct fed_stack);
}

void feed_move(struct profile_feed *feed, struct location_table *fresh)
{
    const struct location_table *old = &feed->profile->detail.locations;
    for (size_t id = 1; id < feed->locations.count; id++)
        feed->locations.items[id] = locations_copy(fresh, old, feed->locations.items[id]);
    VEC_EACH (thread, &feed->threads)
        thread->own = 0;
    VEC_EACH (stack, &feed->stacks)
        stack->own = 0;
}

/*
 * In a large profile, the way from a sample's stack to its cell is three fetches from distant
 * memory, each of which needs the one before. Samples go that way in batches, a step at a time, so
 * that their fetches overlap.
 */

/* Enters the samples that wait in the batch. */
static void settle(struct profile_feed *feed)
{
    struct sample_batch *batch = &feed->batch;
    struct detail *detail = &feed->profile->detail;
    for (size_t i = 0; i < batch->count; i++)
        batch->cells[i].stack = own_stack(feed, batch->cells[i].stack);
    cells_prefetch(&detail->cells, batch->cells, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        batch->samples[i].cell = cells_add(&detail->cells, &batch->cells[i]);
        sample_log_add(&detail->log, &batch->samples[i]);
    }
    batch->count = 0;
}

/* Takes a sample whose ids are checked. It reaches the detail by settle() at the latest. */
static void log_sample(struct profile_feed *feed, const struct event_record *event,
                       const struct sample_record *sample)
{
    struct sample_batch *batch = &feed->batch;
    struct amount amount = {sample->weight, sample->count};
    __builtin_prefetch(&feed->stacks.items[sample->stack]);
    batch->cells[batch->count] =
        (struct cell){sample->stack, own_thread(feed, sample->thread), event->id, amount};
    batch->samples[batch->count++] = (struct logged_sample){
        .cpu_plus_one = sample->cpu_plus_one,
        .time = sample->time,
        .amount = amount,
        .is_interval =
            event->kind == EVENT_WAIT && sample->weight > 0 && sample->weight <= sample->time,
        .detail = sample->detail && *sample->detail ? sample->detail : NULL,
    };
    /* A detail's text lasts no longer than its record. */
    if (batch->count == FEED_BATCH_SAMPLES || batch->samples[batch->count - 1].detail)
        settle(feed);
}

void model_settle(struct profile *profile)
{
    VEC_EACH (feed, &profile->feeds)
        settle(*feed);
}

static void widen_run(struct profile *profile, uint64_t time)
{
    if (profile->origin == 0 || time < profile->origin)
        profile->origin = time;
    profile->latest = MAX(profile->latest, time);
}

/* As translate_time(), for a moment that belongs to the run. */
static bool take_time(struct profile_feed *feed, uint64_t *time)
{
    if (!translate_time(feed, time))
        return false;
    if (*time > 0)
        widen_run(feed->profile, *time);
    return true;
}

/* The event that a weight belongs to, with the weight in its decimals. NULL on failure. */
static struct event *weighed_event(struct profile_feed *feed, event_id id, uint64_t *weight)
{
    if (id == 0 || id >= feed->events.count || feed->events.items[id].own == feed->profile->wall) {
        refuse_undefined(feed, "event", id);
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
        return refuse_undefined(feed, "thread", sample.thread);
    if (sample.stack >= feed->stacks.count)
        return refuse_undefined(feed, "stack", sample.stack);
    struct event *event = weighed_event(feed, sample.event, &sample.weight);
    if (!event || !take_time(feed, &sample.time))
        return false;
    struct amount amount = {sample.weight, sample.count};
    if (!event_account(event, amount))
        return refuse_sum(feed, event->record.name);
    if (event->record.flags & EVENT_IS_GRAPH) {
        location_id leaf = feed->locations.items[feed->stacks.items[sample.stack].location];
        graph_add_cost(&event->graph,
                       (struct graph_cost){leaf, own_thread(feed, sample.thread), amount});
    } else if (!amount_is_zero(amount)) {
        log_sample(feed, &event->record, &sample);
    }
    return true;
}

static bool put_edge(struct profile_feed *feed, struct edge_record edge)
{
    struct event *event = weighed_event(feed, edge.event, &edge.weight);
    if (!event || !check_location(feed, edge.caller) || !check_location(feed, edge.callee))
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
        return refuse_undefined(feed, "event", lost.event);
    if (!translate_time(feed, &lost.time))
        return false;
    event_id own = feed->events.items[lost.event].own;
    struct event *event = &feed->profile->events.items[own == feed->profile->wall ? 0 : own];
    struct reading reading = {.time = lost.time > 0 ? lost.time : feed->profile->latest};
    reading.values[lost.cause <= LOST_TO_THROTTLE ? lost.cause : LOST_IN_KERNEL] = lost.count;
    return series_add(&event->lost, reading) || refuse_sum(feed, "the lost samples");
}

static bool put_usage(struct profile_feed *feed, struct usage_record usage)
{
    if (!take_time(feed, &usage.time))
        return false;
    struct reading reading = {
        .time = usage.time, .span = usage.span, .peak = usage.threads, .level = usage.resident};
    reading.values[USAGE_USER] = usage.user;
    reading.values[USAGE_KERNEL] = usage.kernel;
    reading.values[USAGE_RUNNABLE] = usage.runnable;
    reading.values[USAGE_WAITING] = usage_waiting(&usage);
    return series_add(&feed->profile->usage, reading) || refuse_sum(feed, "the CPU time");
}

/* NULL if the name is new and there are too many. */
static struct series *counter_named(struct profile *profile, const char *name)
{
    name = catalogue_string(&profile->catalogue, name);
    VEC_EACH (counter, &profile->counters) {
        if (counter->name == name)
            return &counter->series;
    }
    if (profile->counters.count == MOST_COUNTERS)
        return NULL;
    VEC_PUSH(&profile->counters, (struct counter_series){name});
    return &VEC_LAST(&profile->counters).series;
}

static bool put_counter(struct profile_feed *feed, struct counter_record counter)
{
    if (!take_time(feed, &counter.time))
        return false;
    struct series *series = counter_named(feed->profile, counter.name);
    struct reading reading = {counter.time, counter.span, {counter.value}};
    return (series && series_add(series, reading)) ||
           FAIL(&feed->error, "the counters are too many or too large; the input is damaged");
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
        return refuse_undefined(feed, "event", calls.callers);
    calls.callers = feed->events.items[calls.callers].own;
    return take_time(feed, &calls.time) &&
           (model_add_calls(feed->profile, &calls) ||
            FAIL(&feed->error, "the traced calls are too many or too long; the input is damaged"));
}

static bool put_call(struct profile_feed *feed, struct call_record call)
{
    if (call.thread >= feed->threads.count)
        return refuse_undefined(feed, "thread", call.thread);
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
        return put_event(feed, record->event);
    case RECORD_THREAD:
        return put_thread(feed, &record->thread);
    case RECORD_MODULE:
        return put_module(feed, record->module);
    case RECORD_LOCATION:
        return put_location(feed, record->location);
    case RECORD_NAMES:
        return put_names(feed, record->names);
    case RECORD_STACK:
        return put_stack(feed, &record->stack);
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
        settle(feed);
        start_epoch(feed);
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
    start_epoch(feed);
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
    settle(feed);
    VEC_EACH (place, &feed->profile->feeds) {
        if (*place == feed)
            *place = feed->profile->feeds.items[--feed->profile->feeds.count];
    }
    free_epoch(feed);
    VEC_FREE(&feed->events);
    VEC_FREE(&feed->modules);
    VEC_FREE(&feed->path);
    free(feed);
}
