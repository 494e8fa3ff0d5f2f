/* Callgrind and cachegrind files. They hold a call graph: exact costs and edges, but no stacks. */
#include "format/callgrind/graph.h"
#include "format/callgrind/header.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/reading.h"
#include "format/writers.h"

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
    uint64_t steps = STEPS_OF_RECORD + line.size;
    if (!input_take_steps(reader->lines.input, steps, reader->error))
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
    return read_name(reader, NAME_OF_FUNCTION, value, &reader->place.function);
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
