/* Callgrind and cachegrind files. They hold a call graph: exact costs and edges, but no stacks. */
#include "base/span.h"
#include "base/units.h"
#include "format/callgrind/events.h"
#include "format/file_labels.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/reading.h"
#include "format/writers.h"
#include "stream/emitter.h"

/* The "key: value" lines of a callgrind file, which say what the numbers of a cost line mean. */

enum {
    CALLGRIND_MOST_POSITIONS = 3
};

enum callgrind_position {
    POSITION_LINE,
    POSITION_ADDRESS,
    POSITION_OTHER,
};

/* Starts as `{.events.emitter = emitter}`. */
struct callgrind_header {
    struct callgrind_events events;
    enum callgrind_position positions[CALLGRIND_MOST_POSITIONS];
    size_t position_count; /* 0 until stated, which means a line alone */
    bool expects_totals;   /* the creator always ends a part with them, and they have not come */
};

/* Splits a header line. False if the line is not one. */
static bool callgrind_split_header(struct span line, struct span *key, struct span *value)
{
    size_t size = 0;
    while (size < line.size && line.at[size] >= 'a' && line.at[size] <= 'z')
        size++;
    *key = (struct span){line.at, size};
    *value = span_after(line, size);
    if (size == 0 || !span_drop_prefix(value, ":"))
        return false;
    *value = span_trim(*value);
    return true;
}

/* Whether the format defines a key. */
static bool callgrind_is_header_key(struct span key)
{
    static const char *const keys[] = {"version", "creator",   "pid",     "thread",
                                       "part",    "cmd",       "desc",    "event",
                                       "events",  "positions", "summary", "totals"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (span_is(key, keys[i]))
            return true;
    }
    return false;
}

static bool read_positions(struct callgrind_header *header, struct span value, struct error *error)
{
    header->position_count = 0;
    for (struct span word; (word = span_take_word(&value)).size > 0;) {
        if (header->position_count == CALLGRIND_MOST_POSITIONS)
            return FAIL(error, "there are too many positions; check what wrote the file");
        header->positions[header->position_count++] = span_is(word, "line")    ? POSITION_LINE
                                                      : span_is(word, "instr") ? POSITION_ADDRESS
                                                                               : POSITION_OTHER;
    }
    return true;
}

/* "totals:" must equal the sum of the cost lines. "summary:" need not, and often does not. */
static void check_totals(struct callgrind_header *header, struct span value)
{
    header->expects_totals = false;
    VEC_EACH (column, &header->events.columns) {
        uint64_t stated;
        if (callgrind_parse_number(span_take_word(&value), &stated) && stated != column->sum)
            emit_notice(header->events.emitter, NOTICE_WARNING, "callgrind totals",
                        "the costs of %.100s add up to %s, but the file says %s; "
                        "check that it is whole",
                        intern_text(&header->events.words, column->word),
                        units_count(column->sum).text, units_count(stated).text);
        column->sum = 0;
    }
}

static void check_version(const struct callgrind_header *header, struct span value)
{
    uint64_t major;
    if (span_to_decimal(span_take_until(&value, '.'), &major) && major > 1)
        emit_notice(header->events.emitter, NOTICE_WARNING, "callgrind version",
                    "the file has version %s of its format, and is read as version 1; "
                    "check its totals with the tool that wrote it",
                    units_count(major).text);
}

/* Takes in a header line. */
static bool callgrind_header_read(struct callgrind_header *header, struct span key,
                                  struct span value, struct error *error)
{
    if (!reading_check_name(value.size, error))
        return false;
    if (span_is(key, "events"))
        return callgrind_events_list(&header->events, value, error);
    if (span_is(key, "positions"))
        return read_positions(header, value, error);
    if (span_is(key, "event"))
        return callgrind_events_describe(&header->events, value, error);
    if (span_is(key, "version")) {
        check_version(header, value);
    } else if (span_is(key, "totals")) {
        check_totals(header, value);
    } else if (span_is(key, "cmd")) {
        emit_meta(header->events.emitter, META_COMMAND, "%.*s", (int)value.size, value.at);
    } else if (span_is(key, "pid")) {
        emit_meta(header->events.emitter, META_PIDS, "%.*s", (int)value.size, value.at);
    } else if (span_is(key, "creator")) {
        emit_meta(header->events.emitter, META_RECORDER, "%.*s", (int)value.size, value.at);
        header->expects_totals =
            span_starts_with(value, "callgrind-") || span_starts_with(value, PACKAGE_NAME);
    }
    return true;
}

/* The functions and calls of a callgrind file, on their way into the stream. */

/* A name, as an id of `callgrind_graph.names`; 0 if unknown. */
typedef uint32_t callgrind_name;

struct callgrind_place {
    callgrind_name object;
    callgrind_name file;
    callgrind_name function;
    uint32_t line;
    uint64_t address;
};

struct callgrind_call {
    event_id event;
    location_id caller;
    struct callgrind_place callee;
    bool names_object; /* else the callee's object is a guess: the caller's */
    uint64_t weight;
    uint64_t count;
};

/* Starts as `{.emitter = emitter}`. */
struct callgrind_graph {
    struct emitter *emitter;
    struct intern names;
    struct map homes;       /* holds each (function, object) that has costs */
    struct map first_homes; /* function to the first such object, plus one */
    struct file_labels labels;
    struct intern places;
    VEC(location_id) locations; /* by id of `places`; 0 until it is needed */
    struct map call_ids;        /* (caller and callee, event) to a position in `calls`, plus one */
    VEC(struct callgrind_call) calls;
};

/* The id of a name. "???", which is how the tools say that they do not know, gives 0. */
static callgrind_name callgrind_graph_name(struct callgrind_graph *graph, struct span text)
{
    bool is_unknown = text.size == 0 || span_is(text, "???");
    return is_unknown ? 0 : intern_add(&graph->names, text.at, text.size);
}

static const char *text_of(const struct callgrind_graph *graph, callgrind_name name)
{
    return name != 0 ? intern_text(&graph->names, name) : "";
}

static struct listed_function listed_at(const struct callgrind_graph *graph,
                                        struct callgrind_place place)
{
    return (struct listed_function){text_of(graph, place.function), text_of(graph, place.file),
                                    place.object};
}

/* The name that keeps the function of a place in its own file apart from earlier namesakes. */
static callgrind_name labelled_function(struct callgrind_graph *graph, struct callgrind_place place)
{
    const char *name = file_labels_name(&graph->labels, listed_at(graph, place));
    return callgrind_graph_name(graph, span_of(name));
}

static location_id define_location(struct callgrind_graph *graph, struct callgrind_place place)
{
    const char *path = text_of(graph, place.object);
    enum module_kind kind = reading_module_kind(span_of(path));
    struct frame frame = {.file = text_of(graph, place.file), .line = place.line};
    frame.name = place.function != 0 ? text_of(graph, place.function) : "[unknown]";
    frame.flags = reading_name_flags(span_of(frame.name)) | reading_module_flags(kind);
    module_id module = *path ? emit_module_path(graph->emitter, kind, path) : 0;
    return emit_named(graph->emitter, module, place.address, (struct frame_list){&frame, 1});
}

static location_id location_of(struct callgrind_graph *graph, struct callgrind_place place)
{
    uint32_t id = intern_add(&graph->places, &place, sizeof place);
    VEC_EXTEND(&graph->locations, (size_t)id + 1);
    if (graph->locations.items[id] == 0)
        graph->locations.items[id] = define_location(graph, place);
    return graph->locations.items[id];
}

/* The location of a place that has costs, or makes calls. */
static location_id callgrind_graph_locate(struct callgrind_graph *graph,
                                          struct callgrind_place place)
{
    map_put(&graph->homes, place.function, place.object, 1);
    if (map_get(&graph->first_homes, place.function, 0) == 0)
        map_put(&graph->first_homes, place.function, 0, place.object + 1);
    return location_of(graph, place);
}

/* Adds a call to those like it, since Xdebug lists each on its own. False if a sum overflows. */
static bool callgrind_graph_add_call(struct callgrind_graph *graph,
                                     const struct callgrind_call *call)
{
    uint32_t callee = intern_add(&graph->places, &call->callee, sizeof call->callee);
    uint64_t ends = (uint64_t)call->caller << 32 | callee;
    uint32_t position = map_get(&graph->call_ids, ends, call->event);
    if (position == 0) {
        VEC_PUSH(&graph->calls, *call);
        map_put(&graph->call_ids, ends, call->event, (uint32_t)graph->calls.count);
        return true;
    }
    struct callgrind_call *sum = &graph->calls.items[position - 1];
    return !__builtin_add_overflow(sum->weight, call->weight, &sum->weight) &&
           !__builtin_add_overflow(sum->count, call->count, &sum->count);
}

/* Sends the calls. They wait for the end because a callee's object may be stated only later. */
static void callgrind_graph_emit_calls(struct callgrind_graph *graph)
{
    VEC_EACH (call, &graph->calls) {
        if (graph->emitter->refused)
            return;
        /* pprof and some converters never state the object of a callee. */
        struct callgrind_place callee = call->callee;
        uint32_t home = map_get(&graph->first_homes, callee.function, 0);
        if (!call->names_object && home && !map_get(&graph->homes, callee.function, callee.object))
            callee.object = home - 1;
        callee.function = labelled_function(graph, callee);
        struct edge_record edge = {call->event, call->caller, location_of(graph, callee),
                                   call->weight, call->count};
        emit_record(graph->emitter, &(struct record){.kind = RECORD_EDGE, .edge = edge});
    }
}

/* The memory that the tables hold. */
static size_t callgrind_graph_bytes(const struct callgrind_graph *graph)
{
    return intern_bytes(&graph->names) + intern_bytes(&graph->places) +
           map_bytes(&graph->labels.facts) + map_bytes(&graph->call_ids) +
           graph->calls.count * sizeof *graph->calls.items;
}

/* Releases the tables. */
static void callgrind_graph_free(struct callgrind_graph *graph)
{
    intern_free(&graph->names);
    map_free(&graph->homes);
    map_free(&graph->first_homes);
    file_labels_free(&graph->labels);
    intern_free(&graph->places);
    VEC_FREE(&graph->locations);
    map_free(&graph->call_ids);
    VEC_FREE(&graph->calls);
}

/* "(N)" abbreviates a name. Each of these kinds has its own numbers. */
enum name_kind {
    NAME_OF_OBJECT,
    NAME_OF_FILE,
    NAME_OF_FUNCTION,
};

struct callgrind_reader {
    struct error *error;
    struct lines lines;
    struct callgrind_header header;
    struct callgrind_graph graph;
    struct map abbreviations; /* (number, kind) to a name, plus one */

    uint64_t positions[CALLGRIND_MOST_POSITIONS]; /* of the last cost line */
    struct callgrind_place place;
    callgrind_name function_file; /* `place.file` leaves it for inlined code */
    bool file_is_used;            /* a cost line has come since the file was named */
    struct callgrind_call call;
    bool names_callee_file;
    bool in_call; /* the next cost line is that of `call` */
};

static bool is_cost_line(struct span line)
{
    return is_digit(line.at[0]) || span_find(span_of("+-*"), line.at[0]);
}

static enum likelihood callgrind_detect(struct cursor head)
{
    enum {
        MOST_HEADER_LINES = 200
    };
    bool has_events = false;
    bool has_costs = false;
    struct lines lines = lines_of_head(head);
    for (int count = 0; count < MOST_HEADER_LINES && lines_next(&lines); count++) {
        struct span line = span_trim_start(lines.line);
        struct span key;
        struct span value;
        if (span_is(line, "# callgrind format") || (has_events && span_starts_with(line, "fn=")))
            return LIKELY_CERTAIN;
        /* Its other keys, such as "version", are also those of many a file of settings. */
        has_costs |= span_starts_with(line, "fl=") || span_starts_with(line, "ob=");
        if (callgrind_split_header(line, &key, &value)) {
            has_events |= span_is(key, "events");
            has_costs |= span_is(key, "positions") || span_is(key, "totals");
        }
    }
    return has_events && has_costs ? LIKELY_YES : LIKELY_NOT;
}

/* Takes "NAME", "(N) NAME" or "(N)". */
static bool read_name(struct callgrind_reader *reader, enum name_kind kind, struct span text,
                      callgrind_name *name)
{
    text = span_trim_start(text);
    struct span rest = text;
    uint64_t number;
    bool is_numbered = span_drop_prefix(&rest, "(") && span_find(rest, ')') &&
                       callgrind_parse_number(span_take_until(&rest, ')'), &number);
    uint32_t known = is_numbered ? map_get(&reader->abbreviations, number, kind) : 0;
    if (known != 0 && rest.size == 0) {
        *name = known - 1;
        return true;
    }
    /* A function's number that was never defined is all the name that there is. */
    if (is_numbered && (rest.size > 0 || kind != NAME_OF_FUNCTION))
        text = span_trim_start(rest);
    if (!reading_check_name(text.size, reader->error))
        return false;
    *name = callgrind_graph_name(&reader->graph, text);
    if (is_numbered)
        map_put(&reader->abbreviations, number, kind, *name + 1);
    return true;
}

/* Takes the positions, which may be relative to the last ones, from the front of a line. */
static bool take_positions(const struct callgrind_reader *reader, struct span *line,
                           uint64_t *positions, struct callgrind_place *place)
{
    for (size_t i = 0; i < MAX(reader->header.position_count, 1); i++) {
        struct span word = span_take_word(line);
        bool falls = span_drop_prefix(&word, "-");
        bool is_same = span_is(word, "*");
        bool is_relative = falls || is_same || span_drop_prefix(&word, "+");
        uint64_t number = 0;
        if (!is_same && !callgrind_parse_number(word, &number))
            return false;
        positions[i] = (is_relative ? reader->positions[i] : 0) + (falls ? -number : number);
        if (reader->header.positions[i] == POSITION_LINE)
            place->line = positions[i] <= UINT32_MAX ? (uint32_t)positions[i] : 0;
        else if (reader->header.positions[i] == POSITION_ADDRESS)
            place->address = positions[i];
    }
    return true;
}

/* "calls=COUNT TARGET". What is not said of the callee is as for the caller. */
static void read_call(struct callgrind_reader *reader, struct span value)
{
    struct callgrind_call *call = &reader->call;
    uint64_t positions[CALLGRIND_MOST_POSITIONS];
    call->count = 0;
    if (!callgrind_parse_number(span_take_word(&value), &call->count))
        lines_skip(&reader->lines);
    call->callee.line = 0;
    take_positions(reader, &value, positions, &call->callee);
    if (!call->names_object)
        call->callee.object = reader->place.object;
    if (!reader->names_callee_file)
        call->callee.file = reader->place.file;
    reader->in_call = true;
}

/* Cachegrind writes "." for none, and some converters write fractions. */
static bool parse_cost(struct span word, uint64_t *cost, bool *is_negative)
{
    struct decimal value = {0};
    if (callgrind_parse_number(word, cost))
        return true;
    bool has_sign = span_drop_prefix(&word, "-");
    if (!span_is(word, ".") && !decimal_parse(word, 0, &value))
        return false;
    *cost = has_sign ? 0 : decimal_scaled(value, 0);
    *is_negative |= has_sign;
    return true;
}

static bool has_valid_costs(struct callgrind_reader *reader, struct span costs)
{
    bool is_negative = false;
    uint64_t cost;
    for (struct span word; (word = span_take_word(&costs)).size > 0;) {
        if (!parse_cost(word, &cost, &is_negative))
            return false;
    }
    if (is_negative)
        emit_notice(reader->graph.emitter, NOTICE_WARNING, "negative costs",
                    "costs below zero, such as freed memory, count as zero; "
                    "read the totals as amounts gained");
    return true;
}

/* False if a sum overflows. */
static bool add_cost(struct callgrind_reader *reader, location_id location,
                     struct callgrind_column *column)
{
    if (reader->in_call) {
        reader->call.event = column->event;
        reader->call.caller = location;
        reader->call.weight = column->cost;
        return callgrind_graph_add_call(&reader->graph, &reader->call);
    }
    if (column->cost > 0) {
        struct sample_record sample = {.event = column->event, .weight = column->cost};
        sample.stack = emit_stack(reader->graph.emitter, 0, location);
        emit_sample(reader->graph.emitter, sample);
    }
    return !__builtin_add_overflow(column->sum, column->cost, &column->sum);
}

/* Costs that a line leaves out are 0. The first is always added: it has a call's count. */
static bool add_costs(struct callgrind_reader *reader, struct span costs)
{
    struct callgrind_events *events = &reader->header.events;
    callgrind_events_settle(events);
    location_id location = callgrind_graph_locate(&reader->graph, reader->place);
    bool fits = true;
    size_t given = 0;
    do {
        struct callgrind_column *column = &events->columns.items[given++];
        if (!parse_cost(span_take_word(&costs), &column->cost, &(bool){false}))
            column->cost = 0;
        fits &= add_cost(reader, location, column);
    } while (given < events->listed && costs.size > 0);
    fits &= callgrind_events_derive(events, given);
    for (size_t i = events->listed; fits && i < events->columns.count; i++)
        fits = add_cost(reader, location, &events->columns.items[i]);
    return fits || reading_fail_overflow(reader->error);
}

static bool read_costs(struct callgrind_reader *reader, struct span line)
{
    /* A value takes at least a digit and a space. */
    if (!input_count(reader->lines.input, INPUT_RECORDS, 1, reader->error) ||
        !input_count(reader->lines.input, INPUT_VALUES, line.size / 2, reader->error))
        return false;
    uint64_t positions[CALLGRIND_MOST_POSITIONS] = {0};
    bool is_valid = reader->header.events.listed > 0 &&
                    take_positions(reader, &line, positions, &reader->place) &&
                    has_valid_costs(reader, line);
    if (is_valid)
        memcpy(reader->positions, positions, sizeof positions);
    else
        lines_skip(&reader->lines);
    bool done = !is_valid || (line.size == 0 && !reader->in_call) || add_costs(reader, line);
    if (reader->in_call)
        reader->in_call = reader->call.names_object = reader->names_callee_file = false;
    reader->file_is_used = true;
    return done;
}

static bool read_file_name(struct callgrind_reader *reader, struct span key, struct span value)
{
    reader->file_is_used = false;
    if (!read_name(reader, NAME_OF_FILE, value, &reader->place.file))
        return false;
    if (span_is(key, "fl"))
        reader->function_file = reader->place.file;
    return true;
}

static bool read_function_name(struct callgrind_reader *reader, struct span value)
{
    /* Python's converters name a function's file with fi=, just before the function. */
    if (!reader->file_is_used)
        reader->function_file = reader->place.file;
    reader->place.file = reader->function_file;
    struct callgrind_graph *graph = &reader->graph;
    if (!read_name(reader, NAME_OF_FUNCTION, value, &reader->place.function))
        return false;
    graph->labels.spares_first = true;
    file_labels_note(&graph->labels, listed_at(graph, reader->place));
    reader->place.function = labelled_function(graph, reader->place);
    return true;
}

/* "KEY=VALUE". Jumps are of no use here, but their lines can define the numbers of names. */
static bool read_setting(struct callgrind_reader *reader, struct span value)
{
    struct span key = span_take_until(&value, '=');
    callgrind_name unused;
    if (span_is(key, "fn"))
        return read_function_name(reader, value);
    if (span_is(key, "fl") || span_is(key, "fi") || span_is(key, "fe"))
        return read_file_name(reader, key, value);
    if (span_is(key, "ob"))
        return read_name(reader, NAME_OF_OBJECT, value, &reader->place.object);
    if (span_is(key, "cfn"))
        return read_name(reader, NAME_OF_FUNCTION, value, &reader->call.callee.function);
    if (span_is(key, "cfi") || span_is(key, "cfl")) {
        reader->names_callee_file = true;
        return read_name(reader, NAME_OF_FILE, value, &reader->call.callee.file);
    }
    if (span_is(key, "cob")) {
        reader->call.names_object = true;
        return read_name(reader, NAME_OF_OBJECT, value, &reader->call.callee.object);
    }
    if (span_is(key, "jfi") || span_is(key, "jfn") || span_is(key, "frfn"))
        return read_name(reader, span_is(key, "jfi") ? NAME_OF_FILE : NAME_OF_FUNCTION, value,
                         &unused);
    if (span_is(key, "calls"))
        read_call(reader, value);
    else if (!span_is(key, "jump") && !span_is(key, "jcnd") && !span_is(key, "rec"))
        lines_skip(&reader->lines);
    return true;
}

static bool read_line(struct callgrind_reader *reader)
{
    struct span line = span_trim_start(reader->lines.line);
    struct span key;
    struct span value;
    if (is_cost_line(line))
        return read_costs(reader, line);
    if (line.at[0] == '#') {
        lines_ignore(&reader->lines);
        return true;
    }
    if (callgrind_split_header(line, &key, &value) && callgrind_is_header_key(key))
        return callgrind_header_read(&reader->header, key, value, reader->error);
    return read_setting(reader, line);
}

static bool read_lines(struct callgrind_reader *reader)
{
    struct emitter *emitter = reader->graph.emitter;
    while (!emitter->refused && lines_next(&reader->lines)) {
        size_t held = callgrind_graph_bytes(&reader->graph) + map_bytes(&reader->abbreviations);
        if (!input_check_growth(reader->lines.input, held, reader->error) || !read_line(reader))
            return lines_blame(&reader->lines, reader->error);
    }
    callgrind_events_settle(&reader->header.events);
    callgrind_graph_emit_calls(&reader->graph);
    if (reader->header.expects_totals)
        emit_notice(emitter, NOTICE_WARNING, "callgrind totals",
                    "the file lacks its closing totals, so it may be cut short; "
                    "check that it is whole");
    return lines_finish(&reader->lines, "callgrind data", emitter, reader->error);
}

static bool callgrind_read(struct input *input, const struct read_options *options,
                           struct emitter *emitter, struct error *error)
{
    (void)options;
    struct callgrind_reader reader = {.error = error,
                                      .lines = lines_of_input(input),
                                      .header.events.emitter = emitter,
                                      .graph.emitter = emitter};
    bool done = read_lines(&reader);
    callgrind_events_free(&reader.header.events);
    callgrind_graph_free(&reader.graph);
    map_free(&reader.abbreviations);
    return done;
}

const struct format callgrind_format = {
    .name = "callgrind",
    .description = "callgrind",
    .extension = ".callgrind",
    .detect = callgrind_detect,
    .read = callgrind_read,
    .write = callgrind_write,
};
