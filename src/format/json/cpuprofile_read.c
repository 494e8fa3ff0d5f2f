/*
 * The .cpuprofile of Chrome, node and deno. It gives two events: `samples`, and `time`, in which a
 * sample weighs the wall time since the one before. Gaps distort the second, so the first is shown.
 */
#include "base/text.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/input.h"
#include "format/json/json_reader.h"
#include "format/reading.h"
#include "stream/emitter.h"

#include <inttypes.h>

/* A V8 .cpuprofile in memory: a list of nodes, or the older tree under "head". */

/* Nodes are known by their position plus one. */
struct cpuprofile_node {
    const char *name; /* never NULL, like the url */
    const char *url;
    uint32_t line; /* of the function's start, counting from 1; 0 if unknown, like the column */
    uint32_t column;
    uint32_t parent; /* 0 for a root. Nothing says that parents form a tree. */
    uint32_t hits;
};

/* Starts zeroed. Times are nanoseconds. */
struct cpuprofile_file {
    VEC(struct cpuprofile_node) nodes;
    VEC(uint32_t) samples; /* the node of each */
    VEC(int64_t) times;    /* of each sample, or none; they may step back a little */
    int64_t start;
    struct intern texts;
};

enum role {
    NODES = JSON_ROLE_FIRST,
    NODE,
    CALL_FRAME,
    CHILDREN,
    SAMPLES,
    DELTAS,
    TIMESTAMPS,
};

static const struct json_rule rules[] = {
    {NODES, NULL, NODE},
    {NODE, "callFrame", CALL_FRAME},
    {NODE, "children", CHILDREN},
    {CHILDREN, NULL, NODE},
    {JSON_ROLE_TOP, "nodes", NODES},
    {JSON_ROLE_TOP, "head", NODE},
    {JSON_ROLE_TOP, "samples", SAMPLES},
    {JSON_ROLE_TOP, "timeDeltas", DELTAS},
    {JSON_ROLE_TOP, "timestamps", TIMESTAMPS},
    {JSON_ROLE_TOP, "profile", JSON_ROLE_TOP}, /* the inspector's reply, saved as it came */
};

/* A node names another by an id that may not have been read yet. */
struct link {
    uint32_t node;
    uint32_t other_id;
    bool is_parent; /* the other is its parent, else its child */
};

struct loader {
    struct json_handler handler;
    struct cpuprofile_file *file;
    VEC(uint32_t) open_nodes;
    VEC(struct link) links;
    struct map nodes_by_id;
    bool has_deltas;
    bool has_functions;
    bool has_counts; /* a list of samples, even an empty one, or hit counts */
};

/* Says that the file breaks the format in the way described, and returns false. */
static bool cpuprofile_fail(struct error *error, const char *how)
{
    return FAIL(error, "the .cpuprofile is not valid: %s; save it again", how);
}

static bool on_enter(struct json_handler *handler, int role, struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    loader->has_counts |= role == SAMPLES;
    if (role == NODE) {
        uint32_t parent = loader->open_nodes.count > 0 ? VEC_LAST(&loader->open_nodes) : 0;
        VEC_PUSH(&loader->file->nodes, (struct cpuprofile_node){"", "", .parent = parent});
        VEC_PUSH(&loader->open_nodes, (uint32_t)loader->file->nodes.count);
    } else if (role == DELTAS || role == TIMESTAMPS) {
        loader->file->times.count = 0;
        loader->has_deltas = role == DELTAS;
    }
    return reading_check_entries(loader->file->nodes.count, "nodes", error);
}

static bool on_leave(struct json_handler *handler, int role, struct error *error)
{
    (void)error;
    CONTAINER_OF(handler, struct loader, handler)->open_nodes.count -= role == NODE;
    return true;
}

static bool parse_microseconds(struct span text, int64_t *nanoseconds)
{
    bool negative = span_drop_prefix(&text, "-");
    struct decimal value;
    if (!decimal_parse(text, 3, &value) || value.whole >= INT64_MAX / 2)
        return false;
    int64_t size = (int64_t)decimal_scaled(value, 0);
    *nanoseconds = negative ? -size : size;
    return true;
}

/* A call frame counts lines and columns from 0, and the older tree from 1. */
static void read_position(const struct json_value *value, uint32_t *position)
{
    if (json_to_index(value, INT32_MAX, position))
        *position += value->parent == CALL_FRAME;
}

static bool read_node_field(struct loader *loader, const struct json_value *value,
                            struct error *error)
{
    uint32_t position = VEC_LAST(&loader->open_nodes);
    struct cpuprofile_node *node = &loader->file->nodes.items[position - 1];
    uint32_t number = 0;
    bool is_number = json_to_index(value, UINT32_MAX, &number);
    loader->has_functions |= span_is(value->key, "functionName");
    loader->has_counts |= span_is(value->key, "hitCount");
    if (span_is(value->key, "functionName"))
        return json_to_name(value, &loader->file->texts, &node->name, error);
    if (span_is(value->key, "url"))
        return json_to_name(value, &loader->file->texts, &node->url, error);
    if (span_is(value->key, "lineNumber"))
        read_position(value, &node->line);
    else if (span_is(value->key, "columnNumber"))
        read_position(value, &node->column);
    else if (span_is(value->key, "hitCount"))
        node->hits = number;
    else if (is_number && span_is(value->key, "id"))
        map_put(&loader->nodes_by_id, number, 0, position);
    else if (is_number && (value->parent == CHILDREN || span_is(value->key, "parent")))
        VEC_PUSH(&loader->links, (struct link){position, number, value->parent != CHILDREN});
    return true;
}

static bool on_value(struct json_handler *handler, const struct json_value *value,
                     struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    struct cpuprofile_file *file = loader->file;
    uint32_t id;
    int64_t time;
    if (value->parent == SAMPLES) {
        if (!json_to_index(value, UINT32_MAX, &id))
            return cpuprofile_fail(error, "a sample is not the id of a node");
        VEC_PUSH(&file->samples, id);
    } else if (value->parent == DELTAS || value->parent == TIMESTAMPS) {
        if (!parse_microseconds(value->text, &time))
            return cpuprofile_fail(error, "a time is too large or not a number");
        VEC_PUSH(&file->times, time);
    } else if (value->parent == JSON_ROLE_TOP && span_is(value->key, "startTime")) {
        parse_microseconds(value->text, &file->start);
    } else if (value->parent == NODE || value->parent == CALL_FRAME || value->parent == CHILDREN) {
        return read_node_field(loader, value, error);
    }
    return true;
}

static bool resolve_ids(const struct loader *loader, struct error *error)
{
    struct cpuprofile_file *file = loader->file;
    if (file->nodes.count == 0)
        return cpuprofile_fail(error, "it has no nodes");
    if (!loader->has_functions)
        return cpuprofile_fail(error, "its nodes name no functions");
    if (!loader->has_counts)
        return cpuprofile_fail(error, "it has neither samples nor hit counts");
    VEC_EACH (link, &loader->links) {
        uint32_t other = map_get(&loader->nodes_by_id, link->other_id, 0);
        if (link->is_parent)
            file->nodes.items[link->node - 1].parent = other;
        else if (other != 0)
            file->nodes.items[other - 1].parent = link->node;
    }
    VEC_EACH (sample, &file->samples) {
        *sample = map_get(&loader->nodes_by_id, *sample, 0);
        if (*sample == 0)
            return cpuprofile_fail(error, "a sample refers to a node that is missing");
    }
    return true;
}

static bool resolve_times(const struct loader *loader, struct error *error)
{
    struct cpuprofile_file *file = loader->file;
    if (file->times.count < file->samples.count)
        file->times.count = 0;
    /* Beside timestamps, the start is in whole seconds, which is too coarse to use. */
    if (!loader->has_deltas && file->times.count > 0)
        file->start = file->times.items[0];
    int64_t now = file->start;
    for (size_t i = 0; loader->has_deltas && i < file->times.count; i++) {
        now += file->times.items[i];
        if (now >= INT64_MAX / 2 || now <= INT64_MIN / 2)
            return cpuprofile_fail(error, "its times overflow");
        file->times.items[i] = now;
    }
    return true;
}

static size_t bytes_held(const struct json_handler *handler)
{
    const struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    const struct cpuprofile_file *file = loader->file;
    return file->nodes.count * sizeof *file->nodes.items +
           file->samples.count * sizeof *file->samples.items +
           file->times.count * sizeof *file->times.items +
           loader->links.count * sizeof *loader->links.items + map_bytes(&loader->nodes_by_id) +
           intern_bytes(&file->texts);
}

/* Reads a file. The emitter gets only notices. */
static bool cpuprofile_file_load(struct cpuprofile_file *file, struct input *input,
                                 struct emitter *emitter, struct error *error)
{
    struct loader loader = {
        .handler = {rules, COUNT_OF(rules), on_enter, on_leave, on_value, bytes_held},
        .file = file};
    bool done = json_read(input, &loader.handler, emitter, error) && resolve_ids(&loader, error) &&
                resolve_times(&loader, error);
    VEC_FREE(&loader.open_nodes);
    VEC_FREE(&loader.links);
    map_free(&loader.nodes_by_id);
    return done;
}

/* Releases what a file holds. */
static void cpuprofile_file_free(struct cpuprofile_file *file)
{
    VEC_FREE(&file->nodes);
    VEC_FREE(&file->samples);
    VEC_FREE(&file->times);
    intern_free(&file->texts);
}

/* What V8 takes for one function: a name at one place in one script. */
struct script_function {
    const struct cpuprofile_node *node; /* the first that has it */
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

struct cpuprofile_reader {
    struct cpuprofile_file file;
    struct emitter *emitter;
    struct error *error;
    struct node_state *states; /* by node, with an unused first */
    VEC(struct script_function) functions;
    VEC(uint32_t) heaviest; /* by id of namesakes: the position of one, plus one */
    VEC(uint32_t) path;
};

static enum likelihood cpuprofile_detect(struct cursor head)
{
    /* Traces hold CPU profiles among their events, and heap profiles have the same nodes. */
    if (json_head_has_key(head, "traceEvents") || json_head_has_key(head, "selfSize"))
        return LIKELY_NOT;
    bool has_tree = json_head_has_key(head, "nodes") || json_head_has_key(head, "head");
    if ((has_tree && json_head_has_key(head, "functionName")) ||
        json_head_has_key(head, "timeDeltas"))
        return LIKELY_YES;
    /* With its keys in another order, a long profile shows only numbers at first. */
    bool is_long = head.left >= INPUT_HEAD_BYTES;
    return is_long && json_head_has_key(head, "samples") ? LIKELY_MAYBE : LIKELY_NOT;
}

static void gather_functions(struct cpuprofile_reader *reader)
{
    struct intern places = {0};
    struct intern names = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < reader->file.nodes.count; i++) {
        const struct cpuprofile_node *node = &reader->file.nodes.items[i];
        key.size = 0;
        buffer_printf(&key, "%s%c%s", node->name, '\0', text_base_name(node->url));
        struct script_function function = {node, 0, intern_add(&names, key.bytes, key.size), 0};
        buffer_printf(&key, "%c%s:%" PRIu32 ":%" PRIu32, '\0', node->url, node->line, node->column);
        uint32_t id = intern_add(&places, key.bytes, key.size);
        if (id > reader->functions.count)
            VEC_PUSH(&reader->functions, function);
        reader->states[i + 1].function = id - 1;
        reader->functions.items[id - 1].self += reader->file.samples.count == 0 ? node->hits : 0;
    }
    VEC_EACH (node, &reader->file.samples)
        reader->functions.items[reader->states[*node].function].self++;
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

/* Anonymous functions, and the lesser of two with one name, are told apart by their place. */
static location_id locate(struct cpuprofile_reader *reader, uint32_t position)
{
    struct script_function *function = &reader->functions.items[position];
    if (function->location != 0)
        return function->location;
    const struct cpuprofile_node *node = function->node;
    struct buffer name = {0};
    buffer_add_text(&name, *node->name ? node->name : "(anonymous)");
    if (!*node->name || reader->heaviest.items[function->namesakes] != position + 1)
        buffer_printf(&name, " %s%s%" PRIu32 ":%" PRIu32, text_base_name(node->url),
                      *node->url ? ":" : "", node->line, node->column);
    name.size = MIN(name.size, (size_t)LIMIT_NAME_BYTES);
    const char *file = node->url + (text_starts_with(node->url, "file://") ? strlen("file://") : 0);
    struct frame frame = {.name = buffer_text(&name), .file = file, .line = node->line};
    module_id module = *file ? emit_module_path(reader->emitter, MODULE_FILE, file) : 0;
    function->location = emit_named(reader->emitter, module, 0, (struct frame_list){&frame, 1});
    buffer_free(&name);
    return function->location;
}

/* Gives a node and its callers their stacks. */
static bool place_node(struct cpuprofile_reader *reader, uint32_t wanted)
{
    const struct cpuprofile_node *nodes = reader->file.nodes.items;
    for (uint32_t at = wanted; at != 0 && !reader->states[at].is_placed;
         at = nodes[at - 1].parent) {
        if (reader->path.count > reader->file.nodes.count)
            return cpuprofile_fail(reader->error, "a node is its own caller");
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
static bool emit_hits(struct cpuprofile_reader *reader)
{
    event_id counted = define_event(reader->emitter, "samples", UNIT_COUNT);
    for (uint32_t at = 1; at <= reader->file.nodes.count; at++) {
        uint32_t hits = reader->file.nodes.items[at - 1].hits;
        if (hits == 0)
            continue;
        if (!place_node(reader, at))
            return false;
        struct sample_record sample = {.event = counted, .weight = hits, .count = hits};
        sample.stack = reader->states[at].stack;
        emit_sample(reader->emitter, sample);
    }
    return true;
}

static bool emit_samples(struct cpuprofile_reader *reader)
{
    const struct cpuprofile_file *file = &reader->file;
    struct emitter *emitter = reader->emitter;
    event_id counted = define_event(emitter, "samples", UNIT_COUNT);
    event_id timed = file->times.count ? define_event(emitter, "time", UNIT_NANOSECONDS) : 0;
    uint64_t origin = (uint64_t)MAX(file->start, 1);
    if (timed)
        emit_record(emitter, &(struct record){.kind = RECORD_TICK, .tick.time = origin});
    uint64_t reached = 0; /* since the start */
    for (size_t i = 0; i < file->samples.count && !emitter->refused; i++) {
        if (!place_node(reader, file->samples.items[i]))
            return false;
        int64_t elapsed = timed ? file->times.items[i] - file->start : 0;
        uint64_t passed = elapsed > (int64_t)reached ? (uint64_t)elapsed - reached : 0;
        reached += passed;
        struct sample_record sample = {.event = counted, .weight = 1, .count = 1};
        sample.stack = reader->states[file->samples.items[i]].stack;
        sample.time = timed ? origin + reached : 0;
        emit_sample(emitter, sample);
        sample.event = timed;
        sample.weight = passed;
        if (timed)
            emit_sample(emitter, sample);
    }
    return true;
}

static bool cpuprofile_read(struct input *input, const struct read_options *options,
                            struct emitter *emitter, struct error *error)
{
    (void)options;
    struct cpuprofile_reader reader = {.emitter = emitter, .error = error};
    bool done = cpuprofile_file_load(&reader.file, input, emitter, error);
    if (done) {
        reader.states = xcalloc(reader.file.nodes.count + 1, sizeof *reader.states);
        gather_functions(&reader);
        done = reader.file.samples.count > 0 ? emit_samples(&reader) : emit_hits(&reader);
    }
    cpuprofile_file_free(&reader.file);
    free(reader.states);
    VEC_FREE(&reader.functions);
    VEC_FREE(&reader.heaviest);
    VEC_FREE(&reader.path);
    return done;
}

const struct format cpuprofile_format = {
    .name = "cpuprofile",
    .description = "Chrome and node .cpuprofile",
    .detect = cpuprofile_detect,
    .read = cpuprofile_read,
};
