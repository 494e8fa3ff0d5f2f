#include "format/perf_script_survey.h"

#include "format/decimal.h"
#include "format/lines.h"
#include "format/reading.h"

enum {
    SURVEYED_LINES = 500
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

static void survey_line(struct survey *survey, const struct lines *lines,
                        enum script_anchor *previous)
{
    struct script_header header = script_parse_header(lines->line);
    struct script_frame frame;
    struct script_source source;
    bool is_frame = script_starts_with_address(lines->line) ||
                    (*previous != ANCHOR_NONE && span_ends_with(lines->line, ")") &&
                     script_parse_frame(lines->line, &frame));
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
    if (known > 0 && survey.could_be_folded)
        return survey.timed == known && survey.others == 0 ? LIKELY_MAYBE : LIKELY_NOT;
    if (known > 0 && known >= survey.others)
        return LIKELY_YES;
    bool has_banner = span_starts_with((struct span){(const char *)head.at, head.left}, "# ====");
    return survey.timed > 0 || (has_banner && survey.others == 0) ? LIKELY_MAYBE : LIKELY_NOT;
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
