#include "format/perf_script/survey.h"

#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/reading.h"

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

enum likelihood perf_script_detect(struct cursor head)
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

struct script_layout script_survey(struct cursor head)
{
    struct survey survey = survey_head(head);
    if (survey.timed > 0 || survey.evented + survey.flat + survey.frames == 0)
        return (struct script_layout){ANCHOR_TIME};
    if (survey.evented > 0 && survey.evented >= survey.flat)
        return (struct script_layout){ANCHOR_WORD};
    return (struct script_layout){.is_flat = survey.chained == 0 || survey.flat > survey.frames};
}
