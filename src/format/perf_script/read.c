/* The text of `perf script`: a header line for each sample, then its frames, leaf first. */
#include "base/text.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/perf_script/line.h"
#include "format/perf_script/stack.h"
#include "format/reading.h"
#include "format/writers.h"

/* Judges from its first lines whether text is that of `perf script`, and which fields it has. */

struct script_layout {
    enum script_anchor anchor; /* the least that this file's headers have */
    bool is_flat;              /* no anchor and no call chains: each line is a sample */
};

enum {
    SURVEYED_LINES = 500,
    REMEMBERED_EVENTS = 16,
};

/* What the head of a file shows about the fields that were printed. */
struct survey {
    size_t timed;   /* headers with a time */
    size_t evented; /* headers with an event but no time */
    size_t flat;    /* other headers that hold their sample's one frame */
    size_t frames;
    size_t chained; /* frames that can only be part of a call chain */
    size_t others;
    bool could_be_folded;

    size_t proofs;       /* lines that hardly anything but perf would print */
    size_t timed_proofs; /* those of them that are headers with a time */
    struct span events[REMEMBERED_EVENTS];
    size_t event_count;
};

/* Names in folded stacks can hold all that marks a header, but every line ends in a weight. */
static bool is_like_folded(struct span line, struct script_header header)
{
    struct span stack = line;
    struct decimal weight;
    return decimal_parse(span_take_last_word(&stack), 0, &weight) &&
           !script_starts_with_address(line) &&
           (span_find(stack, ';') || (header.event.size == 0 && !script_has_frame(header)) ||
            (header.anchor < ANCHOR_EVENT && !script_is_tracepoint(header.event)));
}

static size_t count_of(struct span text, const char *bytes)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += span_find(span_of(bytes), text.at[i]) != NULL;
    return count;
}

/* An indented word or a column of numbers also parses as a frame, but is no proof. */
static bool proves_frame(struct span text, bool is_padded)
{
    enum {
        SHORTEST_ADDRESS = 4,
        SHORTEST_LOADED_ADDRESS = 6,
        LONGEST_UNIT = 2, /* as in "2048 kB" */
    };
    struct script_frame frame;
    if (!script_parse_frame(text, &frame))
        return false;
    if (span_starts_with(frame.module, "/") || span_starts_with(frame.module, "["))
        return true;
    struct span rest = text;
    struct span address = span_take_word(&rest);
    size_t digits = count_of(address, "0123456789");
    size_t letters = count_of(address, "abcdef");
    if (digits + letters < address.size)
        return false;
    if (span_find_text(rest, "+0x") ||
        (text.at[0] == '\t' && address.at[-1] != '\t' && rest.at - text.at == SCRIPT_ADDRESS_WIDTH))
        return true;
    if (!is_padded || digits == 0 || address.size < SHORTEST_ADDRESS)
        return false;
    return letters > 0 || (digits >= SHORTEST_LOADED_ADDRESS && frame.symbol.size > LONGEST_UNIT &&
                           !is_digit(frame.symbol.at[0]));
}

static bool proves_own_frame(struct script_header header)
{
    struct span tail = header.tail;
    struct span frame = script_take_frame(&tail, script_is_tracepoint(header.event));
    struct span rest = frame;
    span_take_word(&rest);
    const char *field = span_end(span_trim_end(tail));
    return frame.size > 0 && proves_frame(frame, rest.at - field >= SCRIPT_ADDRESS_WIDTH);
}

/* "SYSTEM:NAME", as opposed to a time of day, a file's line or a logger's "INFO:root". */
static bool is_named_like_tracepoint(struct span event)
{
    static const char lower[] = "abcdefghijklmnopqrstuvwxyz";
    struct span name = event;
    struct span system = span_take_until(&name, ':');
    return script_is_tracepoint(event) && count_of(system, lower) > 0 && name.size > 0 &&
           !span_find(system, '.') && !is_digit(name.at[0]) && !span_find(name, ':');
}

/* A profile names its few events over and over, while the words before colons in prose vary. */
static bool repeats_event(struct survey *survey, struct span event)
{
    for (size_t i = 0; i < survey->event_count; i++) {
        if (span_equal(survey->events[i], event))
            return true;
    }
    if (survey->event_count < REMEMBERED_EVENTS)
        survey->events[survey->event_count++] = event;
    return false;
}

/* perf prints microseconds or nanoseconds, which a version number before a colon lacks. */
static bool has_fine_time(struct span line, struct script_header header)
{
    struct span time = span_between(span_end(header.origin), span_end(line));
    span_take_until(&time, '.');
    size_t places = span_take_until(&time, ':').size;
    return places == 6 || places == 9;
}

static bool proves_header(struct survey *survey, struct span line, struct script_header header)
{
    if (proves_own_frame(header))
        return true;
    bool is_whole = header.tail.size == 0 || is_named_like_tracepoint(header.event) ||
                    span_starts_with(header.event, "PERF_RECORD_");
    if (header.anchor == ANCHOR_TIME) {
        bool has_both = header.has_period && header.event.size > 0;
        bool has_thread = header.event.size > 0 && script_parse_origin(header.origin).tid != 0;
        return has_both || (is_whole && (has_thread || has_fine_time(line, header))) ||
               (has_fine_time(line, header) && script_starts_with_address(header.tail));
    }
    if (is_named_like_tracepoint(header.event))
        return header.anchor == ANCHOR_EVENT || repeats_event(survey, header.event);
    return is_whole && header.event.size > 0 && !is_digit(header.event.at[0]) &&
           (header.anchor == ANCHOR_EVENT || header.has_period) &&
           repeats_event(survey, header.event);
}

static void seek_proof(struct survey *survey, struct span line, struct script_header header)
{
    if (proves_header(survey, line, header)) {
        survey->proofs++;
        survey->timed_proofs += header.anchor == ANCHOR_TIME;
    } else {
        struct span rest = line;
        span_take_word(&rest);
        survey->proofs += proves_frame(line, rest.at - line.at >= SCRIPT_ADDRESS_WIDTH);
    }
}

static void survey_line(struct survey *survey, const struct lines *lines,
                        enum script_anchor *previous)
{
    struct script_header header = script_parse_header(lines->line);
    struct script_frame frame;
    struct script_source source;
    bool is_frame = script_starts_with_address(lines->line) ||
                    (*previous != ANCHOR_NONE && span_ends_with(lines->line, ")") &&
                     script_parse_frame(lines->line, &frame));
    seek_proof(survey, lines->line, header);
    survey->could_be_folded &= is_like_folded(lines->line, header);
    if (header.anchor == ANCHOR_TIME) {
        survey->timed++;
    } else if (header.anchor == ANCHOR_EVENT || (header.anchor == ANCHOR_WORD && !is_frame)) {
        bool is_sure =
            script_has_frame(header) || script_is_tracepoint(header.event) ||
            ((header.anchor == ANCHOR_EVENT || header.has_period) && header.tail.size == 0);
        *(is_sure ? &survey->evented : &survey->others) += 1;
    } else if (is_frame) {
        survey->frames++;
        survey->chained +=
            lines->after_blank || lines->line.at[0] == '\t' ||
            lines->line.size - span_trim_start(lines->line).size >= SCRIPT_ADDRESS_WIDTH;
        survey->evented += *previous == ANCHOR_WORD;
        header.anchor = *previous == ANCHOR_NONE ? ANCHOR_NONE : ANCHOR_EVENT;
    } else if (script_has_frame(header)) {
        survey->flat++;
    } else if (script_is_extra(lines->line) || script_parse_source(lines->line, &source)) {
        return;
    } else {
        survey->others++;
    }
    *previous = header.anchor;
}

static struct survey survey_head(struct cursor head)
{
    struct survey survey = {.could_be_folded = true};
    enum script_anchor previous = ANCHOR_NONE;
    struct lines lines = lines_of_head(head);
    for (size_t count = 0; count < SURVEYED_LINES && lines_next(&lines);) {
        if (script_is_comment(lines.line) || line_is_chatter(lines.line))
            continue;
        survey_line(&survey, &lines, &previous);
        count++;
    }
    return survey;
}

/* The format's `detect`. */
static enum likelihood perf_script_detect(struct cursor head)
{
    if (!reading_is_text(head.at, head.left))
        return LIKELY_NOT;
    struct survey survey = survey_head(head);
    size_t known = survey.timed + survey.evented + survey.flat + survey.frames;
    if (known + survey.others == 0) { /* the --header of a run without samples */
        struct span text = {(const char *)head.at, head.left};
        return span_find_text(text, "# captured on") ? LIKELY_MAYBE : LIKELY_NOT;
    }
    if (known > 0 && survey.could_be_folded)
        return survey.timed_proofs == known && survey.others == 0 ? LIKELY_MAYBE : LIKELY_NOT;
    if (known >= survey.others && 3 * survey.proofs >= known + survey.others)
        return LIKELY_YES;
    /* With times, the reader can tell samples from other text, and gives up if that prevails. */
    return survey.timed_proofs > 0 ? LIKELY_MAYBE : LIKELY_NOT;
}

/* The layout of the text that starts with `head`. */
static struct script_layout script_survey(struct cursor head)
{
    struct survey survey = survey_head(head);
    if (survey.timed > 0 || survey.evented + survey.flat + survey.frames == 0)
        return (struct script_layout){ANCHOR_TIME};
    if (survey.evented > 0 && survey.evented >= survey.flat)
        return (struct script_layout){ANCHOR_WORD};
    return (struct script_layout){.is_flat = survey.chained == 0 || survey.flat > survey.frames};
}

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
