#include "format/json/v8_profile.h"

#include "base/text.h"
#include "format/reading.h"

#include <inttypes.h>

/* Says that the file breaks the format in the way described, and returns false. */
static bool fail(struct error *error, const char *how)
{
    return FAIL(error, "the V8 profile is not valid: %s; save it again", how);
}

bool v8_profile_enter(struct v8_profile *profile, int role, struct error *error)
{
    profile->has_counts |= role == V8_SAMPLES;
    if (role == V8_NODE) {
        uint32_t parent = profile->open_nodes.count > 0 ? VEC_LAST(&profile->open_nodes) : 0;
        VEC_PUSH(&profile->nodes, (struct v8_node){"", "", .parent = parent, .id = UINT32_MAX});
        VEC_PUSH(&profile->open_nodes, (uint32_t)profile->nodes.count);
    } else if (role == V8_DELTAS || role == V8_TIMESTAMPS) {
        profile->chunk.times.count = 0;
        profile->chunk.has_deltas = role == V8_DELTAS;
    }
    return reading_check_entries(profile->nodes.count, "nodes", error);
}

void v8_profile_leave(struct v8_profile *profile, int role)
{
    profile->open_nodes.count -= role == V8_NODE;
}

/* A call frame counts lines and columns from 0, and the older tree from 1. */
static void read_position(const struct json_value *value, uint32_t *position)
{
    if (json_to_index(value, INT32_MAX, position))
        *position += value->parent == V8_CALL_FRAME;
}

static bool read_node_field(struct v8_profile *profile, const struct json_value *value,
                            struct error *error)
{
    uint32_t position = VEC_LAST(&profile->open_nodes);
    struct v8_node *node = &profile->nodes.items[position - 1];
    uint32_t number = 0;
    bool is_number = json_to_index(value, UINT32_MAX, &number);
    profile->has_functions |= span_is(value->key, "functionName");
    profile->has_counts |= span_is(value->key, "hitCount");
    profile->has_sizes |= span_is(value->key, "selfSize");
    if (span_is(value->key, "functionName"))
        return json_to_name(value, &profile->texts, &node->name, error);
    if (span_is(value->key, "url"))
        return json_to_name(value, &profile->texts, &node->url, error);
    if (span_is(value->key, "selfSize"))
        return span_to_decimal(value->text, &node->own) || fail(error, "a size is not a number");
    if (span_is(value->key, "lineNumber"))
        read_position(value, &node->line);
    else if (span_is(value->key, "columnNumber"))
        read_position(value, &node->column);
    else if (span_is(value->key, "hitCount"))
        node->own = profile->has_sizes ? node->own : number;
    else if (is_number && span_is(value->key, "id"))
        node->id = number;
    else if (is_number && (value->parent == V8_CHILDREN || span_is(value->key, "parent")))
        VEC_PUSH(&profile->links, (struct v8_link){position, number, value->parent != V8_CHILDREN});
    return true;
}

bool v8_profile_value(struct v8_profile *profile, const struct json_value *value,
                      struct error *error)
{
    uint32_t id;
    int64_t time;
    switch (value->parent) {
    case V8_SAMPLES:
        if (!json_to_index(value, UINT32_MAX, &id))
            return fail(error, "a sample is not the id of a node");
        VEC_PUSH(&profile->chunk.samples, id);
        return true;
    case V8_DELTAS:
    case V8_TIMESTAMPS:
        if (!json_to_nanoseconds(value, &time))
            return fail(error, "a time is too large or not a number");
        VEC_PUSH(&profile->chunk.times, time);
        return true;
    case V8_NODE:
    case V8_CALL_FRAME:
    case V8_CHILDREN:
        return read_node_field(profile, value, error);
    case V8_PROFILE:
    case JSON_ROLE_TOP:
        if (span_is(value->key, "startTime"))
            json_to_nanoseconds(value, &profile->chunk.start);
        return true;
    default:
        return true;
    }
}

void v8_profile_settle(struct v8_profile *profile, uint32_t run)
{
    VEC_EXTEND(&profile->runs, (size_t)run + 1);
    struct v8_run *whole = &profile->runs.items[run];
    struct v8_run *chunk = &profile->chunk;
    for (; profile->settled_nodes < profile->nodes.count; profile->settled_nodes++)
        profile->nodes.items[profile->settled_nodes].run = run;
    VEC_EACH (sample, &chunk->samples)
        VEC_PUSH(&whole->samples, *sample);
    VEC_EACH (time, &chunk->times)
        VEC_PUSH(&whole->times, *time);
    whole->has_deltas |= chunk->has_deltas;
    whole->start = chunk->start ? chunk->start : whole->start;
    profile->settled_entries += chunk->samples.count + chunk->times.count;
    chunk->samples.count = chunk->times.count = 0;
    chunk->has_deltas = false;
    chunk->start = 0;
}

size_t v8_profile_bytes(const struct v8_profile *profile)
{
    size_t entries =
        profile->settled_entries + profile->chunk.samples.count + profile->chunk.times.count;
    return profile->nodes.count * sizeof *profile->nodes.items + entries * sizeof(int64_t) +
           profile->links.count * sizeof *profile->links.items +
           profile->runs.count * sizeof *profile->runs.items + intern_bytes(&profile->texts);
}

/* The node that stands for all that a log lacks, under one marker. */
static uint32_t stand_in(struct v8_profile *profile, uint32_t *position, const char *marker)
{
    if (*position == 0) {
        VEC_PUSH(&profile->nodes, (struct v8_node){marker, ""});
        *position = (uint32_t)profile->nodes.count;
    }
    return *position;
}

static bool resolve_ids(struct v8_profile *profile, const struct map *nodes_by_id,
                        struct error *error)
{
    uint32_t cut = 0;
    uint32_t unknown = 0;
    VEC_EACH (link, &profile->links) {
        uint32_t other =
            map_get(nodes_by_id, link->other_id, profile->nodes.items[link->node - 1].run);
        if (other == 0 && link->is_parent && profile->may_have_gaps)
            other = stand_in(profile, &cut, MARKER_TRUNCATED);
        if (link->is_parent)
            profile->nodes.items[link->node - 1].parent = other;
        else if (other != 0)
            profile->nodes.items[other - 1].parent = link->node;
    }
    for (uint32_t run = 0; run < profile->runs.count; run++) {
        VEC_EACH (sample, &profile->runs.items[run].samples) {
            *sample = map_get(nodes_by_id, *sample, run);
            if (*sample == 0 && !profile->may_have_gaps)
                return fail(error, "a sample refers to a node that is missing");
            if (*sample == 0)
                *sample = stand_in(profile, &unknown, MARKER_NO_STACK);
        }
    }
    return true;
}

static bool resolve_times(struct v8_run *run, struct error *error)
{
    if (run->times.count < run->samples.count)
        run->times.count = 0;
    /* Beside timestamps, the start is in whole seconds, which is too coarse to use. */
    if (!run->has_deltas && run->times.count > 0)
        run->start = run->times.items[0];
    int64_t now = run->start;
    for (size_t i = 0; run->has_deltas && i < run->times.count; i++) {
        now += run->times.items[i];
        if (now >= JSON_MOST_NANOSECONDS || now <= -JSON_MOST_NANOSECONDS)
            return fail(error, "its times overflow");
        run->times.items[i] = now;
    }
    return true;
}

bool v8_profile_resolve(struct v8_profile *profile, struct error *error)
{
    if (profile->nodes.count == 0)
        return fail(error, "it has no nodes");
    if (!profile->has_functions)
        return fail(error, "its nodes name no functions");
    if (!profile->has_counts && !profile->has_sizes)
        return fail(error, "it has neither samples nor hit counts");
    struct map nodes_by_id = {0};
    for (uint32_t i = 0; i < profile->nodes.count; i++)
        map_put(&nodes_by_id, profile->nodes.items[i].id, profile->nodes.items[i].run, i + 1);
    bool done = resolve_ids(profile, &nodes_by_id, error);
    map_free(&nodes_by_id);
    VEC_EACH (run, &profile->runs)
        done = done && resolve_times(run, error);
    return done;
}

void v8_profile_free(struct v8_profile *profile)
{
    VEC_PUSH(&profile->runs, profile->chunk);
    VEC_EACH (run, &profile->runs) {
        VEC_FREE(&run->samples);
        VEC_FREE(&run->times);
    }
    VEC_FREE(&profile->runs);
    VEC_FREE(&profile->nodes);
    VEC_FREE(&profile->links);
    VEC_FREE(&profile->open_nodes);
    intern_free(&profile->texts);
}

/* What V8 takes for one function: a name at one place in one script. */
struct script_function {
    const struct v8_node *node; /* the first that has it */
    uint64_t self;
    uint32_t namesakes; /* the functions of this name in scripts of this base name */
    location_id location;
};

struct node_state {
    uint32_t function; /* its position */
    uint32_t depth;
    stack_id stack;
    bool is_placed; /* the two above are set */
};

struct v8_reader {
    const struct v8_profile *profile;
    struct emitter *emitter;
    struct error *error;
    struct node_state *states; /* by node, with an unused first */
    VEC(struct script_function) functions;
    VEC(uint32_t) heaviest; /* by id of namesakes: the position of one, plus one */
    VEC(uint32_t) path;
    bool has_samples;
};

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): every node has its function */
static void gather_functions(struct v8_reader *reader)
{
    struct intern places = {0};
    struct intern names = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < reader->profile->nodes.count; i++) {
        const struct v8_node *node = &reader->profile->nodes.items[i];
        key.size = 0;
        buffer_printf(&key, "%s%c%s", node->name, '\0', text_base_name(node->url));
        struct script_function function = {node, 0, intern_add(&names, key.bytes, key.size), 0};
        buffer_printf(&key, "%c%s:%" PRIu32 ":%" PRIu32, '\0', node->url, node->line, node->column);
        uint32_t id = intern_add(&places, key.bytes, key.size);
        if (id > reader->functions.count)
            VEC_PUSH(&reader->functions, function);
        reader->states[i + 1].function = id - 1;
        reader->functions.items[id - 1].self += reader->has_samples ? 0 : node->own;
    }
    VEC_EACH (run, &reader->profile->runs) {
        VEC_EACH (node, &run->samples)
            reader->functions.items[reader->states[*node].function].self++;
    }
    VEC_EXTEND(&reader->heaviest, (size_t)intern_count(&names) + 1);
    VEC_EACH (function, &reader->functions) {
        uint32_t *heaviest = &reader->heaviest.items[function->namesakes];
        if (*heaviest == 0 || function->self > reader->functions.items[*heaviest - 1].self)
            *heaviest = (uint32_t)(function - reader->functions.items) + 1;
    }
    intern_free(&places);
    intern_free(&names);
    buffer_free(&key);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* Anonymous functions, and the lesser of two with one name, are told apart by their place. */
static location_id locate(struct v8_reader *reader, uint32_t position)
{
    struct script_function *function = &reader->functions.items[position];
    if (function->location != 0)
        return function->location;
    const struct v8_node *node = function->node;
    struct buffer name = {0};
    buffer_add_text(&name, *node->name ? node->name : "(anonymous)");
    if (!*node->name || reader->heaviest.items[function->namesakes] != position + 1)
        buffer_printf(&name, " %s%s%" PRIu32 ":%" PRIu32, text_base_name(node->url),
                      *node->url ? ":" : "", node->line, node->column);
    name.size = MIN(name.size, (size_t)LIMIT_NAME_BYTES);
    const char *file = node->url + (text_starts_with(node->url, "file://") ? strlen("file://") : 0);
    struct frame frame = {.name = buffer_text(&name), .file = file, .line = node->line};
    frame.flags = reading_name_flags(span_of(frame.name)) & FRAME_MARKER;
    module_id module = *file ? emit_module_path(reader->emitter, MODULE_FILE, file) : 0;
    function->location = emit_named(reader->emitter, module, 0, (struct frame_list){&frame, 1});
    buffer_free(&name);
    return function->location;
}

/* Gives a node and its callers their stacks. */
static bool place_node(struct v8_reader *reader, uint32_t wanted)
{
    const struct v8_node *nodes = reader->profile->nodes.items;
    for (uint32_t at = wanted; at != 0 && !reader->states[at].is_placed;
         at = nodes[at - 1].parent) {
        if (reader->path.count > reader->profile->nodes.count)
            return fail(reader->error, "a node is its own caller");
        VEC_PUSH(&reader->path, at);
    }
    while (reader->path.count > 0) {
        uint32_t at = reader->path.items[--reader->path.count];
        const struct node_state *parent = &reader->states[nodes[at - 1].parent];
        struct node_state *state = &reader->states[at];
        state->is_placed = true;
        if (nodes[at - 1].parent == 0 && text_equal(nodes[at - 1].name, "(root)"))
            continue;
        state->depth = parent->depth + 1;
        if (!reading_check_depth(state->depth, reader->error))
            return false;
        state->stack = emit_stack(reader->emitter, parent->stack, locate(reader, state->function));
    }
    return true;
}

static event_id define_event(struct emitter *emitter, const char *name, const char *unit)
{
    return emit_event(emitter,
                      (struct event_record){.flags = EVENT_HAS_COUNTS, .name = name, .unit = unit});
}

/* Hit counts often disagree with the samples, so they serve only where there are none. */
static bool emit_own_weights(struct v8_reader *reader)
{
    const struct v8_profile *profile = reader->profile;
    struct event_record heap = {.name = "inuse_space", .unit = UNIT_BYTES};
    event_id event = profile->has_sizes ? emit_event(reader->emitter, heap)
                                        : define_event(reader->emitter, "samples", UNIT_COUNT);
    for (uint32_t at = 1; at <= profile->nodes.count; at++) {
        uint64_t own = profile->nodes.items[at - 1].own;
        if (own == 0)
            continue;
        if (!place_node(reader, at))
            return false;
        struct sample_record sample = {.event = event, .stack = reader->states[at].stack};
        sample.weight = own;
        sample.count = profile->has_sizes ? 0 : own;
        emit_sample(reader->emitter, sample);
    }
    return true;
}

static bool emit_run(struct v8_reader *reader, const struct v8_run *run, int64_t shift,
                     event_id counted, event_id timed)
{
    uint64_t origin = (uint64_t)(run->start + shift);
    uint64_t reached = 0; /* since the start */
    for (size_t i = 0; i < run->samples.count && !reader->emitter->refused; i++) {
        if (!place_node(reader, run->samples.items[i]))
            return false;
        int64_t elapsed = timed ? run->times.items[i] - run->start : 0;
        uint64_t passed = elapsed > (int64_t)reached ? (uint64_t)elapsed - reached : 0;
        reached += passed;
        struct sample_record sample = {counted, run->thread, .weight = 1, .count = 1};
        sample.stack = reader->states[run->samples.items[i]].stack;
        sample.time = timed ? origin + reached : 0;
        emit_sample(reader->emitter, sample);
        sample.event = timed;
        sample.weight = passed;
        if (timed)
            emit_sample(reader->emitter, sample);
    }
    return true;
}

static bool emit_runs(struct v8_reader *reader, int64_t shift)
{
    event_id counted = define_event(reader->emitter, "samples", UNIT_COUNT);
    event_id timed = 0;
    VEC_EACH (run, &reader->profile->runs) {
        if (run->times.count > 0 && !timed)
            timed = define_event(reader->emitter, "time", UNIT_NANOSECONDS);
        if (!emit_run(reader, run, shift, counted, run->times.count > 0 ? timed : 0))
            return false;
    }
    return true;
}

bool v8_profile_emit(const struct v8_profile *profile, int64_t shift, struct emitter *emitter,
                     struct error *error)
{
    struct v8_reader reader = {.profile = profile, .emitter = emitter, .error = error};
    reader.states = xcalloc(profile->nodes.count + 1, sizeof *reader.states);
    VEC_EACH (run, &profile->runs)
        reader.has_samples |= run->samples.count > 0;
    gather_functions(&reader);
    bool done = reader.has_samples ? emit_runs(&reader, shift) : emit_own_weights(&reader);
    free(reader.states);
    VEC_FREE(&reader.functions);
    VEC_FREE(&reader.heaviest);
    VEC_FREE(&reader.path);
    return done;
}
