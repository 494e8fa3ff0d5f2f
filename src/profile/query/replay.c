#include "profile/query/replay.h"

#include "base/text.h"
#include "profile/model/calls.h"
#include "profile/query/sample_selector.h"
#include "stream/emitter.h"
#include "stream/heap.h"

#include <string.h>

struct visit {
    sample_visitor *visitor;
    void *context;
    stack_id stack; /* whose frames are held */
    VEC(struct visible_frame) frames;
};

static void list_frames(struct visit *visit, const struct sample_selector *selector, stack_id stack)
{
    size_t depth = 0;
    for (uint32_t node = stack; node != 0; node = selector_parent(selector, node))
        depth++;
    VEC_RESERVE(&visit->frames, depth);
    visit->frames.count = depth;
    visit->stack = stack;
    for (uint32_t node = stack; node != 0; node = selector_parent(selector, node)) {
        struct site site = selector_site(selector, node);
        visit->frames.items[--depth] = (struct visible_frame){
            .function = label_function(site.label),
            .module = selector_location(selector, site)->module,
            .address = selector_location(selector, site)->address,
            .file = site.file,
            .line = site.line,
            .flags = label_flags(selector->profile, site.label),
        };
    }
}

static bool visit_sample(void *context, struct sample_selector *selector,
                         struct sample_record sample)
{
    struct visit *visit = context;
    if (visit->stack != sample.stack)
        list_frames(visit, selector, sample.stack);
    struct visible_sample visible = {sample, visit->frames.items, visit->frames.count};
    return visit->visitor(visit->context, &visible);
}

bool profile_each_sample(struct profile *profile, const struct query *query, sample_visitor *visit,
                         void *context)
{
    struct sample_selector selector = {0};
    selector_aim(&selector, profile, query, BY_ADDRESS);
    bool *wanted = xcalloc(profile->events.count, sizeof *wanted);
    wanted[selector.parts[0]] = wanted[selector.parts[1]] = true;
    struct visit state = {visit, context};
    bool finished = selector.is_balance
                        ? selector_each_balance(&selector, visit_sample, &state)
                        : selector_each_sample(&selector, wanted, visit_sample, &state);
    VEC_FREE(&state.frames);
    free(wanted);
    selector_free(&selector);
    return finished;
}

/* The vectors lead from the profile's ids to the stream's; 0 until one is sent. */
struct replay {
    struct profile *profile;
    struct sample_selector selector;
    struct emitter emitter;
    bool keeps_graphs;
    VEC(event_id) events;
    VEC(module_id) modules;
    VEC(thread_id) threads;
    VEC(location_id) locations;
    VEC(stack_id) stacks; /* by node of the stack filter's paths */
    VEC(uint32_t) pending;
};

static void send(struct replay *replay, struct record record)
{
    emit_record(&replay->emitter, &record);
}

static module_id sent_module(struct replay *replay, module_id id)
{
    VEC_EXTEND(&replay->modules, (size_t)id + 1);
    if (id != 0 && replay->modules.items[id] == 0)
        replay->modules.items[id] =
            emit_module(&replay->emitter, *profile_module(replay->profile, id));
    return replay->modules.items[id];
}

static thread_id sent_thread(struct replay *replay, thread_id id)
{
    VEC_EXTEND(&replay->threads, (size_t)id + 1);
    if (id != 0 && replay->threads.items[id] == 0)
        replay->threads.items[id] =
            emit_thread(&replay->emitter, *profile_thread(replay->profile, id));
    return replay->threads.items[id];
}

static struct frame frame_of(const struct profile *profile, struct site site)
{
    return (struct frame){profile_function(profile, label_function(site.label))->name, site.file,
                          site.line, label_flags(profile, site.label)};
}

/* An address is sent as one, so that a reader with the binaries can still find better names. */
static location_id sent_location(struct replay *replay, location_id id)
{
    VEC_EXTEND(&replay->locations, (size_t)id + 1);
    if (replay->locations.items[id] != 0)
        return replay->locations.items[id];
    struct location_table *table = &replay->profile->detail.locations;
    const struct location *location = &table->locations.items[id];
    struct frame frames[LIMIT_INLINE_DEPTH];
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct stored_frame *stored = &table->frames.items[location->first_frame + i];
        struct site site = {label_of(stored->function, stored->inlined), stored->line,
                            stored->file};
        frames[i] = frame_of(replay->profile, site);
    }
    struct names_record names = {sent_module(replay, location->module),
                                 location->address,
                                 location->quality,
                                 {frames, location->frame_count}};
    struct emitter *emitter = &replay->emitter;
    if (!location->by_address)
        return replay->locations.items[id] =
                   emit_named(emitter, names.module, names.address, names.frames);
    replay->locations.items[id] = emit_address(emitter, names.module, names.address);
    if (names.frames.count > 0)
        send(replay, (struct record){.kind = RECORD_NAMES, .names = names});
    return replay->locations.items[id];
}

/* Whether a node's frame is inlined into its parent's, at one address. */
static bool continues_parent(const struct sample_selector *selector, uint32_t node)
{
    if (selector_parent(selector, node) == 0)
        return false;
    struct site inner = selector_site(selector, node);
    struct site outer = selector_site(selector, selector_parent(selector, node));
    return inner.location != 0 && inner.location == outer.location && inner.index > outer.index;
}

/* The node above the frames that share an address with that of `node`. */
static uint32_t above_location(const struct sample_selector *selector, uint32_t node,
                               uint32_t *count)
{
    for (*count = 1; continues_parent(selector, node); ++*count)
        node = selector_parent(selector, node);
    return selector_parent(selector, node);
}

static module_id module_of_site(struct replay *replay, struct site site)
{
    if (site.location != 0)
        return sent_module(replay, selector_location(&replay->selector, site)->module);
    const char *name = profile_function(replay->profile, label_function(site.label))->module;
    return *name ? emit_module_path(&replay->emitter, MODULE_FILE, name) : 0;
}

static location_id sent_frames(struct replay *replay, uint32_t node)
{
    const struct sample_selector *selector = &replay->selector;
    struct site site = selector_site(selector, node);
    uint32_t count;
    above_location(selector, node, &count);
    if (site.location != 0 && count == selector_location(selector, site)->frame_count)
        return sent_location(replay, site.location);
    struct frame frames[LIMIT_INLINE_DEPTH];
    for (uint32_t i = count; i-- > 0; node = selector_parent(selector, node))
        frames[i] = frame_of(replay->profile, selector_site(selector, node));
    return emit_named(&replay->emitter, module_of_site(replay, site),
                      selector_location(selector, site)->address,
                      (struct frame_list){frames, count});
}

static stack_id sent_stack(struct replay *replay, uint32_t node)
{
    VEC_EXTEND(&replay->stacks, replay->selector.stack_filter.paths.nodes.count);
    for (uint32_t count; node != 0 && replay->stacks.items[node] == 0;) {
        VEC_PUSH(&replay->pending, node);
        node = above_location(&replay->selector, node, &count);
    }
    stack_id stack = replay->stacks.items[node];
    while (replay->pending.count > 0) {
        node = replay->pending.items[--replay->pending.count];
        stack = emit_stack(&replay->emitter, stack, sent_frames(replay, node));
        replay->stacks.items[node] = stack;
    }
    return stack;
}

static bool send_sample(void *context, struct sample_selector *selector,
                        struct sample_record sample)
{
    (void)selector;
    struct replay *replay = context;
    sample.event = replay->events.items[sample.event];
    sample.thread = sent_thread(replay, sample.thread);
    sample.stack = sent_stack(replay, sample.stack);
    emit_sample(&replay->emitter, sample);
    return !replay->emitter.refused;
}

static void send_graph(struct replay *replay, event_id event)
{
    const struct graph *graph = &replay->profile->events.items[event].graph;
    VEC_EACH (cost, &graph->costs) {
        struct sample_record sample = {
            .event = replay->events.items[event],
            .thread = sent_thread(replay, cost->thread),
            .weight = cost->amount.weight,
            .count = cost->amount.count,
        };
        if (cost->location != 0)
            sample.stack = emit_stack(&replay->emitter, 0, sent_location(replay, cost->location));
        emit_sample(&replay->emitter, sample);
    }
    VEC_EACH (edge, &graph->edges) {
        struct edge_record sent = *edge;
        sent.event = replay->events.items[event];
        sent.caller = sent_location(replay, edge->caller);
        sent.callee = sent_location(replay, edge->callee);
        send(replay, (struct record){.kind = RECORD_EDGE, .edge = sent});
    }
}

static void send_samples(struct replay *replay)
{
    bool *wanted = xcalloc(replay->events.count, sizeof *wanted);
    for (event_id id = 1; id < replay->events.count; id++) {
        wanted[id] = replay->events.items[id] != 0;
        if (wanted[id] && replay->keeps_graphs &&
            (profile_event(replay->profile, id)->flags & EVENT_IS_GRAPH)) {
            send_graph(replay, id);
            wanted[id] = false;
        }
    }
    selector_each_sample(&replay->selector, wanted, send_sample, replay);
    free(wanted);
}

/* What the query shows becomes the default, so that the copy opens on the same view. */
static void send_events(struct replay *replay, const struct query *query)
{
    const struct sample_selector *selector = &replay->selector;
    VEC_EXTEND(&replay->events, replay->profile->events.count);
    for (event_id id = 1; id < replay->events.count; id++) {
        if (query->event && id != selector->event && id != selector->parts[0] &&
            id != selector->parts[1])
            continue;
        struct event_record event = *profile_event(replay->profile, id);
        if (event_is_peak(&event) && selector->bounds.from > 0)
            continue;
        event.id = 0;
        event.flags &= ~(uint32_t)EVENT_IS_DEFAULT;
        event.flags |= id == selector->event ? EVENT_IS_DEFAULT : 0;
        if ((event.flags & EVENT_IS_GRAPH) && !replay->keeps_graphs) {
            event.flags ^= EVENT_IS_GRAPH;
            event.flags |= EVENT_IS_APPROXIMATE;
            emit_notice(&replay->emitter, NOTICE_WARNING, "inferred stacks",
                        "the stacks were inferred from a call graph; only self costs are exact");
        }
        event.id = replay->events.items[id] = emit_event(&replay->emitter, event);
        if (replay->profile->events.items[id].resumed > event.since) {
            event.since = replay->profile->events.items[id].resumed;
            emit_event(&replay->emitter, event);
        }
    }
}

static void send_remarks(struct replay *replay)
{
    VEC_EACH (meta, &replay->profile->metas)
        send(replay, (struct record){.kind = RECORD_META, .meta = *meta});
    VEC_EACH (notice, &replay->profile->notices) {
        if (notice->level != NOTICE_PROGRESS)
            send(replay, (struct record){.kind = RECORD_NOTICE, .notice = *notice});
    }
}

static void send_losses(struct replay *replay, event_id event)
{
    struct reading part;
    VEC_EACH (reading, &replay->profile->events.items[event].lost.readings) {
        for (enum loss_cause cause = 0; cause <= LOST_TO_THROTTLE; cause++) {
            struct lost_record lost = {replay->events.items[event], cause, reading->time,
                                       reading->values[cause]};
            if (lost.count > 0 && reading_within(reading, replay->selector.bounds, &part))
                send(replay, (struct record){.kind = RECORD_LOST, .lost = lost});
        }
    }
}

static void send_readings(struct replay *replay)
{
    struct reading part;
    VEC_EACH (reading, &replay->profile->usage.readings) {
        if (!reading_within(reading, replay->selector.bounds, &part))
            continue;
        struct usage_record usage = {part.time,
                                     part.span,
                                     part.values[USAGE_USER],
                                     part.values[USAGE_KERNEL],
                                     part.values[USAGE_RUNNABLE],
                                     part.peak};
        usage.resident = part.level;
        send(replay, (struct record){.kind = RECORD_USAGE, .usage = usage});
    }
    VEC_EACH (counter, &replay->profile->counters) {
        VEC_EACH (reading, &counter->series.readings) {
            if (reading_within(reading, replay->selector.bounds, &part))
                send(replay, (struct record){
                                 .kind = RECORD_COUNTER,
                                 .counter = {counter->name, part.time, part.span, part.values[0]}});
        }
    }
}

static void send_traced(struct replay *replay, struct calls_record sum,
                        const struct traced_time *time)
{
    struct calls_record start = {sum.name, sum.flags & ~(uint32_t)CALLS_HAVE_STOPPED, sum.callers,
                                 time->from};
    sum.time = time->to;
    send(replay, (struct record){.kind = RECORD_CALLS, .calls = start});
    send(replay, (struct record){.kind = RECORD_CALLS, .calls = sum});
}

/* The sums cover the whole run, so they would be wrong in a copy of a part of it. */
static void send_calls(struct replay *replay)
{
    const struct traced_calls *traced = &replay->profile->traced;
    for (size_t i = 0; i < traced->names.count && replay->selector.is_whole_run; i++) {
        struct calls_record sum = profile_traced(replay->profile, i);
        sum.callers = replay->events.items[sum.callers];
        send_traced(replay, sum, &traced->names.items[i].time);
    }
    if (traced->system_calls.has_started && replay->selector.is_whole_run) {
        uint32_t stopped = traced->system_calls.has_stopped ? CALLS_HAVE_STOPPED : 0;
        send_traced(replay, (struct calls_record){"", CALLS_ARE_SYSTEM_CALLS | stopped},
                    &traced->system_calls);
    }
    VEC_EACH (call, &traced->listed) {
        if (call->time < replay->selector.bounds.from || call->time >= replay->selector.bounds.to)
            continue;
        struct thread_record thread = {0, call->pid, call->tid, call->thread_name};
        struct call_record sent = {call->name, emit_thread(&replay->emitter, thread), call->depth,
                                   call->time, call->duration};
        send(replay, (struct record){.kind = RECORD_CALL, .call = sent});
    }
}

static void send_run(struct replay *replay, const struct query *query)
{
    const struct profile *profile = replay->profile;
    uint64_t start = MIN(MAX(replay->selector.bounds.from, profile->origin), profile->latest);
    struct end_record end = profile->end;
    end.time = MAX(MIN(replay->selector.bounds.to, profile->latest), start);
    send_remarks(replay);
    if (start > 0)
        send(replay, (struct record){.kind = RECORD_TICK, .tick = {start}});
    send_events(replay, query);
    send_samples(replay);
    for (event_id event = 0; event < replay->events.count; event++) {
        if (event == 0 || replay->events.items[event] != 0)
            send_losses(replay, event);
    }
    send_readings(replay);
    send_calls(replay);
    send(replay, (struct record){.kind = RECORD_END, .end = end});
}

bool profile_replay(struct profile *profile, const struct query *query, struct sink *sink)
{
    /* Their module says that they are to be hidden, so the copy can keep them. */
    struct query whole = *query;
    whole.show_runtime |= query->filter_count == 0;
    query = &whole;
    struct replay replay = {profile, .emitter.sink = sink, .keeps_graphs = query_is_plain(query)};
    for (event_id id = 1; id < profile->events.count && !replay.keeps_graphs; id++)
        model_infer_stacks(profile, id);
    selector_aim(&replay.selector, profile, query, BY_ADDRESS);
    send_run(&replay, query);
    emitter_flush(&replay.emitter);
    bool sent = !replay.emitter.refused;
    emitter_free(&replay.emitter);
    selector_free(&replay.selector);
    VEC_FREE(&replay.events);
    VEC_FREE(&replay.modules);
    VEC_FREE(&replay.threads);
    VEC_FREE(&replay.locations);
    VEC_FREE(&replay.stacks);
    VEC_FREE(&replay.pending);
    return sent;
}

struct renamer {
    struct sink sink;
    struct sink *next;
    const struct profile *profile;
    name_cutter *cut;
};

static bool put_renamed(struct sink *sink, const struct record *record)
{
    const struct renamer *renamer = CONTAINER_OF(sink, struct renamer, sink);
    if (record->kind != RECORD_THREAD || !record->thread.process)
        return sink_put(renamer->next, record);
    const char *process = record->thread.process;
    char *name = xstrndup(process, renamer->cut(renamer->profile, process));
    struct record renamed = *record;
    renamed.thread.process = name;
    if (text_equal(record->thread.name, process))
        renamed.thread.name = name;
    bool taken = sink_put(renamer->next, &renamed);
    free(name);
    return taken;
}

static bool changes_any(const struct profile *profile, name_cutter *cut)
{
    VEC_EACH (thread, &profile->detail.threads.threads) {
        if (thread->process[cut(profile, thread->process)] != '\0')
            return true;
    }
    return false;
}

struct profile *profile_with_cut_names(struct profile *profile, name_cutter *cut)
{
    if (!changes_any(profile, cut))
        return NULL;
    struct profile *copy = profile_new(0);
    struct profile_feed *feed = profile_feed_new(copy);
    struct renamer renamer = {{put_renamed}, profile_feed_sink(feed), profile, cut};
    profile_replay(profile, &(struct query){0}, &renamer.sink);
    profile_feed_free(feed);
    return copy;
}
