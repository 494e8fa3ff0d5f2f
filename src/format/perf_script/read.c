/* The text of `perf script`: a header line for each sample, then its frames, leaf first. */
#include "base/text.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/perf_script/stack.h"
#include "format/perf_script/survey.h"
#include "format/reading.h"
#include "format/writers.h"

struct known_origin {
    thread_id thread;
    uint32_t cpu_plus_one;
};

struct script_reader {
    struct emitter *emitter;
    struct error *error;
    struct lines lines;
    struct script_layout layout;
    struct script_stack stack;

    struct intern event_keys; /* an event's id is that of its key */
    VEC(bool) has_arguments;  /* by event id, less one */
    struct intern origin_texts;
    VEC(struct known_origin) origins;
    struct buffer text;

    bool in_sample;
    bool has_own_frame; /* the stack holds the header's frame, which a call chain replaces */
    bool has_samples;
    bool has_period;
    uint32_t origin; /* the id of its text */
    struct sample_record sample;
    struct buffer arguments;
};

/* Takes the facts of `perf script --header`, which are lines such as "# arch : x86_64". */
static void read_comment(struct script_reader *reader, struct span line)
{
    static const struct {
        const char *label;
        const char *key;
    } facts[] = {
        {"hostname", META_HOST},     {"os release", META_KERNEL},       {"arch", META_ARCH},
        {"cpudesc", META_CPU_MODEL}, {"nrcpus online", META_CPU_COUNT}, {"cmdline", META_COMMAND},
    };
    line = span_after(span_trim_start(line), 1);
    struct span label = span_trim(span_take_until(&line, ':'));
    line = span_trim(line);
    int size = (int)MIN(line.size, (size_t)LIMIT_NAME_BYTES / 2);
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (span_is(label, facts[i].label))
            emit_meta(reader->emitter, facts[i].key, "%.*s", size, line.at);
    }
    if (span_is(label, "perf version"))
        emit_meta(reader->emitter, META_RECORDER, "perf %.*s", size, line.at);
}

/* The periods of the clock events are nanoseconds. Without periods, samples are only counted. */
static void define_event(struct emitter *emitter, char *name, bool has_period)
{
    struct event_record event = {.flags = EVENT_HAS_COUNTS, .name = name, .unit = UNIT_COUNT};
    /* We write weights that have fractions as whole numbers, under "NAME/scale=0.001/". */
    char *scale = strstr(name, "/scale=");
    struct span step = span_of(scale ? scale + strlen("/scale=") : "");
    if (scale && span_drop_suffix(&step, "/") && (event.decimals = unit_take_step(&step)) > 0)
        *scale = '\0';
    event.kind = has_period ? reading_time_kind(span_of(name)) : EVENT_OTHER;
    if (event.kind != EVENT_OTHER || (has_period && text_list_has("wall,time", name)))
        event.unit = UNIT_NANOSECONDS;
    emit_event(emitter, event);
}

static bool choose_event(struct script_reader *reader, const struct script_header *header)
{
    const char *unnamed = header->has_period ? "events" : "samples";
    struct span name = header->event.size > 0 ? header->event : span_of(unnamed);
    if (reader->sample.event != 0 && header->has_period == reader->has_period &&
        span_is(name, intern_text(&reader->event_keys, reader->sample.event)))
        return true;
    reader->has_period = header->has_period;
    span_copy(name, &reader->text);
    buffer_add(&reader->text, "\0", header->has_period);
    event_id id = intern_add(&reader->event_keys, reader->text.bytes, reader->text.size);
    reader->sample.event = id;
    if (id <= reader->has_arguments.count)
        return true;
    if (!reading_check_events(id, reader->error) || !reading_check_name(name.size, reader->error))
        return false;
    define_event(reader->emitter, buffer_text(&reader->text), header->has_period);
    VEC_PUSH(&reader->has_arguments, script_is_tracepoint(name));
    return true;
}

static bool choose_thread(struct script_reader *reader, struct span text)
{
    if (span_is_interned_as(text, &reader->origin_texts, reader->origin))
        return true;
    uint32_t id = reader->origin = intern_add(&reader->origin_texts, text.at, text.size);
    if (id > reader->origins.count) {
        struct script_origin origin = script_parse_origin(text);
        if (!reading_check_name(origin.name.size, reader->error))
            return false;
        struct thread_record thread = {.pid = origin.pid, .tid = origin.tid};
        thread.name = span_copy(origin.name, &reader->text);
        thread.process = origin.pid == origin.tid ? thread.name : NULL;
        struct known_origin known = {.cpu_plus_one = origin.cpu_plus_one};
        if (origin.tid != 0 || (origin.name.size > 0 && !span_is(origin.name, ":0")))
            known.thread = emit_thread(reader->emitter, thread);
        VEC_PUSH(&reader->origins, known);
    }
    reader->sample.thread = reader->origins.items[id - 1].thread;
    reader->sample.cpu_plus_one = reader->origins.items[id - 1].cpu_plus_one;
    return true;
}

static void end_sample(struct script_reader *reader)
{
    if (!reader->in_sample)
        return;
    reader->sample.stack = script_stack_finish(&reader->stack);
    reader->sample.detail = reader->arguments.size > 0 ? buffer_text(&reader->arguments) : NULL;
    emit_sample(reader->emitter, reader->sample);
    reader->in_sample = reader->has_own_frame = false;
    reader->has_samples = true;
}

/* Of the records that the --show options print, only "PERF_RECORD_LOST lost N" matters. */
static void read_side_record(struct script_reader *reader, struct script_header header)
{
    struct record record = {.kind = RECORD_LOST, .lost.time = header.time};
    if (span_is(header.event, "PERF_RECORD_LOST") &&
        span_to_decimal(span_take_last_word(&header.tail), &record.lost.count))
        emit_record(reader->emitter, &record);
}

static bool read_tail(struct script_reader *reader, struct span tail)
{
    bool has_arguments = reader->has_arguments.items[reader->sample.event - 1];
    reader->arguments.size = 0;
    if (tail.size == 0)
        return true;
    reader->has_own_frame = true;
    if (!has_arguments && script_stack_add_known(&reader->stack, span_trim_start(tail)))
        return true;
    struct span frame = script_take_frame(&tail, has_arguments);
    tail = span_trim(tail);
    if (has_arguments)
        buffer_add(&reader->arguments, tail.at, MIN(tail.size, (size_t)LIMIT_NAME_BYTES));
    reader->has_own_frame = frame.size > 0;
    return frame.size == 0 || script_stack_add(&reader->stack, frame, reader->error);
}

static bool begin_sample(struct script_reader *reader, struct script_header header)
{
    end_sample(reader);
    if (span_starts_with(header.event, "PERF_RECORD_")) {
        read_side_record(reader, header);
        return true;
    }
    reader->in_sample = true;
    reader->sample.time = header.time;
    reader->sample.weight = header.has_period ? header.period : 1;
    reader->sample.count = 1;
    return choose_event(reader, &header) && choose_thread(reader, header.origin) &&
           read_tail(reader, header.tail);
}

static bool has_chain(const struct script_reader *reader)
{
    return reader->in_sample && !reader->has_own_frame && reader->stack.places.count > 0;
}

/* Whether the line can only be one more caller of the sample, if it is a frame at all. */
static bool continues_chain(const struct script_reader *reader)
{
    return reader->in_sample && !reader->has_own_frame && !reader->lines.after_blank;
}

/* Pasted frames lose their indentation, and then must not be confused with remarks. */
static bool is_frame(const struct script_reader *reader, struct script_header header)
{
    struct span line = reader->lines.line;
    struct script_frame frame;
    if (!script_parse_frame(line, &frame))
        return false;
    if (script_starts_with_address(line) && header.anchor != ANCHOR_TIME)
        return true;
    if (header.anchor >= ANCHOR_EVENT || (header.anchor == ANCHOR_WORD && header.tail.size == 0))
        return false;
    if (reader->layout.anchor == ANCHOR_NONE ||
        (reader->layout.anchor == ANCHOR_WORD && script_has_frame(header)))
        return header.anchor == ANCHOR_NONE && is_blank(line.at[0]) &&
               frame.symbol.size + frame.module.size > 0;
    return is_blank(line.at[0]) || frame.module.size > 0 || continues_chain(reader);
}

static bool read_frame(struct script_reader *reader)
{
    /* With no header fields at all, only a blank line parts the samples. */
    bool is_parted = !reader->in_sample || (reader->lines.after_blank && has_chain(reader));
    if (reader->layout.anchor == ANCHOR_NONE && is_parted &&
        !begin_sample(reader, script_parse_header(span_of(""))))
        return false;
    if (!reader->in_sample) {
        lines_skip(&reader->lines);
        return true;
    }
    if (reader->has_own_frame)
        reader->stack.places.count = 0;
    reader->has_own_frame = false;
    return script_stack_add(&reader->stack, reader->lines.line, reader->error);
}

static bool is_source(const struct script_reader *reader)
{
    struct script_source source;
    return reader->stack.places.count > 0 && VEC_LAST(&reader->stack.places).source == 0 &&
           (is_blank(reader->lines.line.at[0]) || reader->layout.anchor != ANCHOR_NONE) &&
           script_parse_source(reader->lines.line, &source);
}

/* Whether the next line is a frame. It looks no further than what is buffered. */
static bool precedes_frame(const struct lines *lines)
{
    struct lines ahead = *lines;
    ahead.at_end = true;
    return lines_next(&ahead) && script_starts_with_address(ahead.line);
}

/* Whether a line with little or nothing to mark it is a header, rather than a remark. */
static bool is_plain_header(const struct script_reader *reader, struct script_header header)
{
    if (header.anchor < reader->layout.anchor || line_is_chatter(reader->lines.line))
        return false;
    if (reader->layout.is_flat)
        return script_has_frame(header);
    if (script_has_frame(header) || script_is_tracepoint(header.event) ||
        precedes_frame(&reader->lines))
        return true;
    enum {
        LONGEST_ORIGIN = 48 /* a thread's name, its ids and a CPU */
    };
    bool is_short = span_trim(header.origin).size <= LONGEST_ORIGIN && header.tail.size == 0;
    /* With nothing else to mark it, the header of an empty call chain follows a blank line. */
    if (header.anchor == ANCHOR_NONE && !reader->lines.after_blank && reader->in_sample)
        return false;
    return is_short && (reader->has_samples || reader->in_sample || header.has_period);
}

static bool read_line(struct script_reader *reader)
{
    struct span line = reader->lines.line;
    if (continues_chain(reader) && script_stack_add_known(&reader->stack, line))
        return true;
    if (script_is_comment(line)) {
        read_comment(reader, line);
        lines_ignore(&reader->lines);
        return true;
    }
    if (line.at[0] == '\t' && script_starts_with_address(line) && continues_chain(reader))
        return read_frame(reader);
    struct script_header header = script_parse_header(line);
    if (header.anchor != ANCHOR_TIME && !reader->layout.is_flat && is_frame(reader, header))
        return read_frame(reader);
    if (header.anchor == ANCHOR_TIME ||
        (header.anchor == ANCHOR_EVENT && (header.tail.size == 0 || script_has_frame(header))))
        return begin_sample(reader, header);
    if (script_is_extra(line)) {
        lines_ignore(&reader->lines);
        return true;
    }
    if (!script_starts_with_address(line) && is_source(reader))
        return script_stack_add_source(&reader->stack, line, reader->error);
    if (is_plain_header(reader, header))
        return begin_sample(reader, header);
    /* This may be a damaged header, whose frames must not join the sample before it. */
    if (reader->lines.after_blank && has_chain(reader))
        end_sample(reader);
    lines_skip(&reader->lines);
    return true;
}

static bool read_lines(struct script_reader *reader)
{
    while (!reader->emitter->refused && lines_next(&reader->lines)) {
        if (!read_line(reader))
            return lines_blame(&reader->lines, reader->error);
    }
    if (!reader->lines.ends_midway) /* else its outer frames may be missing */
        end_sample(reader);
    return lines_finish(&reader->lines, "perf script text", reader->emitter, reader->error);
}

static bool perf_script_read(struct input *input, const struct read_options *options,
                             struct emitter *emitter, struct error *error)
{
    (void)options;
    struct cursor head;
    if (!input_head(input, &head, error))
        return false;
    struct script_layout layout = script_survey(head);
    struct script_reader reader = {
        .emitter = emitter, .error = error, .layout = layout, .stack.emitter = emitter};
    reader.lines = lines_of_input(input);
    bool done = read_lines(&reader);
    script_stack_free(&reader.stack);
    intern_free(&reader.event_keys);
    VEC_FREE(&reader.has_arguments);
    intern_free(&reader.origin_texts);
    VEC_FREE(&reader.origins);
    buffer_free(&reader.text);
    buffer_free(&reader.arguments);
    return done;
}

const struct format perf_script_format = {
    .name = "script",
    .description = "perf script text",
    .extension = ".script",
    .detect = perf_script_detect,
    .read = perf_script_read,
    .write = perf_script_write,
};
