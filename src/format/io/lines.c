#include "format/io/lines.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

static const char *find_or_end(const struct lines *lines, char byte)
{
    const char *end = span_end(lines->window);
    const char *found = span_find(span_between(lines->next, end), byte);
    return found ? found : end;
}

static void set_window(struct lines *lines, struct cursor bytes)
{
    lines->window = (struct span){bytes.at ? (const char *)bytes.at : "", bytes.left};
    lines->next = lines->window.at;
    lines->line_feed = find_or_end(lines, '\n');
    lines->carriage_return = find_or_end(lines, '\r');
}

struct lines lines_of_input(struct input *input)
{
    struct lines lines = {.input = input};
    set_window(&lines, input_peek(input, 1));
    return lines;
}

struct lines lines_of_head(struct cursor head)
{
    struct lines lines = {.at_end = true, .ends_midway = head.left >= INPUT_HEAD_BYTES};
    set_window(&lines, head);
    return lines;
}

/* Keeps the unfinished line and adds more after it. */
static void slide_window(struct lines *lines)
{
    size_t done = (size_t)(lines->next - lines->window.at);
    size_t kept = lines->window.size - done;
    /* A long line grows by a share of itself, so that searching it again stays cheap. */
    size_t wanted = kept + kept / 2 + 1;
    input_consume(lines->input, done);
    input_count_lines(lines->input, lines->number - lines->counted);
    lines->counted = lines->number;
    set_window(lines, input_peek(lines->input, wanted));
    lines->at_end = lines->window.size < wanted;
    lines->ends_midway = input_error(lines->input) || input_is_cancelled(lines->input);
}

/* Where the next line stops, or NULL if there is no line. */
static const char *find_line_end(struct lines *lines)
{
    for (;;) {
        if (lines->line_feed < lines->next)
            lines->line_feed = find_or_end(lines, '\n');
        if (lines->carriage_return < lines->next)
            lines->carriage_return = find_or_end(lines, '\r');
        const char *end = span_end(lines->window);
        const char *stop = MIN(lines->line_feed, lines->carriage_return);
        lines->too_long = stop - lines->next > LIMIT_LINE_BYTES;
        if (lines->too_long)
            return NULL;
        /* A carriage return at the very end may be half of a pair. */
        if (stop < end && (*stop == '\n' || stop + 1 < end || lines->at_end))
            return stop;
        if (lines->at_end)
            return lines->next < end && !lines->ends_midway ? end : NULL;
        slide_window(lines);
    }
}

bool lines_next(struct lines *lines)
{
    lines->after_blank = false;
    for (const char *stop; (stop = find_line_end(lines)); lines->after_blank = true) {
        const char *end = span_end(lines->window);
        lines->line = span_trim_end(span_between(lines->next, stop));
        span_drop_prefix(&lines->line, "\xef\xbb\xbf");
        lines->next = stop + (stop < end);
        if (lines->next < end && *stop == '\r' && *lines->next == '\n')
            lines->next++;
        lines->number++;
        if (lines->line.size > 0) {
            lines->given++;
            return true;
        }
    }
    return false;
}

void lines_skip(struct lines *lines)
{
    if (lines->skipped++ > 0)
        return;
    struct span text = span_trim(lines->line);
    lines->first_skipped = lines->number;
    snprintf(lines->excerpt, sizeof lines->excerpt, "%.*s",
             (int)MIN(text.size, (size_t)LINES_EXCERPT_BYTES), text.at);
}

void lines_ignore(struct lines *lines)
{
    lines->ignored++;
}

static bool check_format(const struct lines *lines, const char *format, struct error *error)
{
    uint64_t used = lines->given - lines->ignored - lines->skipped;
    if (lines->skipped <= used || (used > 0 && lines->skipped <= LINES_FEW_STRAYS))
        return true;
    return FAIL(error,
                "unknown format: %s of %s lines are not %s, the first being line %" PRIu64
                ": \"%s\"; if the file holds a profile, remove the other text",
                units_count(lines->skipped).text, units_count(lines->skipped + used).text, format,
                lines->first_skipped, lines->excerpt);
}

bool lines_blame(const struct lines *lines, struct error *error)
{
    struct short_text place;
    snprintf(place.text, sizeof place.text, "line %" PRIu64, lines->number);
    error_prefix(error, place.text);
    return false;
}

static void warn_of_skipped(const struct lines *lines, struct emitter *emitter)
{
    /* The topic names the file, so that each of several merged files keeps its warning. */
    char *topic = xasprintf("skipped lines of %s", input_path(lines->input));
    bool one = lines->skipped == 1;
    emit_notice(emitter, NOTICE_WARNING, topic,
                "skipped %s %s line %" PRIu64 ": \"%s\"; check that %s no samples",
                units_count(lines->skipped).text, one ? "line," : "lines, the first being",
                lines->first_skipped, lines->excerpt, one ? "it holds" : "they hold");
    free(topic);
}

bool lines_finish(const struct lines *lines, const char *format, struct emitter *emitter,
                  struct error *error)
{
    if (lines->too_long)
        return FAIL(error, "line %" PRIu64 " is over the limit of %s; check that the file is text",
                    lines->number + 1, units_bytes(LIMIT_LINE_BYTES).text);
    const struct error *early_end = input_error(lines->input);
    if (early_end && !input_is_cut(lines->input)) {
        *error = *early_end;
        return false;
    }
    if (format && !check_format(lines, format, error))
        return false;
    if (lines->skipped > 0)
        warn_of_skipped(lines, emitter);
    if (early_end)
        emit_notice(emitter, NOTICE_WARNING, "cut input", "after line %" PRIu64 " %s",
                    lines->number, early_end->text);
    return true;
}

/* Knows "$ ls", "user@host:~$ ls", "[user@host dir]# ls", "(venv) host% ls" and "PS C:\> ls". */
static bool is_prompt(struct span line)
{
    struct span word = span_take_word(&line);
    if (span_starts_with(word, "(") && span_ends_with(word, ")"))
        word = span_take_word(&line);
    if (span_is(word, "PS") || (word.size > 2 && memcmp(word.at + 1, ":\\", 2) == 0))
        return span_find(word, '>') || span_find_text(line, "> ");
    bool names_host = span_find(word, '@') && !span_find(word, ';');
    if (names_host && !span_ends_with(word, "$") && !span_ends_with(word, "#")) {
        word = span_take_word(&line);
        if (span_starts_with(span_trim_start(line), "% "))
            return true;
    }
    bool has_sign = word.size > 0 && span_find(span_of("$#%"), word.at[word.size - 1]);
    if (span_is(word, ">") || span_is(word, "+") || (has_sign && (word.size == 1 || names_host))) {
        span_take_word(&line);
        return line.size > 0; /* one word alone is the weight of an oddly named stack */
    }
    return false;
}

bool line_is_chatter(struct span line)
{
    static const char *const remarks[] = {
        "Warning:", "WARNING:",   "warning:",   "Error:",     "error:", "[ perf record:",
        "py-spy> ", "Failed to ", "failed to ", "Processed ", "Lost ",
    };
    line = span_trim_start(line);
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        if (span_starts_with(line, remarks[i]) && !span_find(line, ';'))
            return true;
    }
    return is_prompt(line);
}
