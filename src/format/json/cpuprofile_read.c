/*
 * The .cpuprofile of Chrome, node and deno. It gives two events: `samples`, and `time`, in which a
 * sample weighs the wall time since the one before. Gaps distort the second, so the first is shown.
 */
#include "base/text.h"
#include "format/format.h"
#include "format/io/json_reader.h"
#include "format/json/cpuprofile_file.h"
#include "format/reading.h"

#include <inttypes.h>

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
