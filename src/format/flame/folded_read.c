/* Folded stacks: "root;...;leaf WEIGHT" on each line, or two weights for before and after. */
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/lines.h"
#include "format/reading.h"
#include "format/writers.h"

#include <ctype.h>

enum {
    MOST_COLUMNS = 2,
    LONGEST_COLOUR = 40, /* in bytes */
};

struct row {
    struct span stack;
    struct decimal weights[MOST_COLUMNS];
};

struct sums {
    struct decimal weights[MOST_COLUMNS];
};

/* Weights are summed first and sent last, since only then is it known how many places they need. */
struct folded_reader {
    struct input *input;
    struct emitter *emitter;
    struct error *error;
    size_t columns;
    bool has_rows;
    bool is_nested; /* its head has rows of several frames */
    struct sums total;
    VEC(struct sums) sums;      /* by stack id */
    struct intern places;       /* the text of a frame and those inlined into it */
    VEC(location_id) locations; /* by the id of that text, less one */
    struct buffer names;
};

/* Ruby names its singleton classes #<Class:Name>. */
static bool is_comment(struct span line)
{
    line = span_trim_start(line);
    return span_starts_with(line, "#") && !span_starts_with(line, "#<");
}

static bool parse_row(struct span line, size_t columns, struct row *row)
{
    for (size_t i = columns; i-- > 0;) {
        if (!decimal_parse(span_take_last_word(&line), 0, &row->weights[i]))
            return false;
    }
    row->stack = span_trim(line);
    return line.size > 0; /* a blank before the weight is an empty stack; a bare number is not */
}

/* We write a leaf that ends in a number as "worker 7  10", with two spaces before its weight. */
static bool has_two_weights(struct span line)
{
    struct row row;
    if (!parse_row(line, 2, &row))
        return false;
    size_t weights_size = (size_t)(span_end(line) - span_end(row.stack));
    size_t last_size = span_take_last_word(&line).size;
    bool is_set_apart = span_drop_suffix(&line, "  ") && !is_blank(line.at[line.size - 1]);
    return !is_set_apart || weights_size != span_take_last_word(&line).size + last_size + 3;
}

/* Whether the text ends inside a terminal's colour code, as "ESC[0" does in "ESC[0;32m". */
static bool ends_in_colour(struct span text)
{
    text = span_after(text, text.size - MIN(text.size, (size_t)LONGEST_COLOUR));
    while (text.size > 0 && (is_digit(text.at[text.size - 1]) || text.at[text.size - 1] == ';'))
        text.size--;
    return span_ends_with(text, "\033[");
}

/* Whether a semicolon parts two names. In prose and in code, a blank or nothing follows one. */
static bool is_nested(struct span stack)
{
    const char *start = stack.at;
    for (span_take_until(&stack, ';'); stack.size > 0; span_take_until(&stack, ';')) {
        if (!is_blank(stack.at[0]) && stack.at[0] != ';' &&
            !ends_in_colour(span_between(start, stack.at)))
            return true;
    }
    return false;
}

static size_t count_among(struct span text, const char *bytes)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += span_find(span_of(bytes), text.at[i]) != NULL;
    return count;
}

/* Whether a word is a date, a time of day or a network address. */
static bool is_stamp(struct span word)
{
    size_t digits = count_among(word, "0123456789");
    if (digits >= 2 && count_among(word, ":") >= 2 &&
        digits + count_among(word, "abcdef:/") == word.size)
        return true;
    return digits >= 4 && digits + count_among(word, "[]-/:.,+TZ") == word.size &&
           (count_among(word, "-/") >= 2 || count_among(word, ":") >= 2 ||
            count_among(word, ".") == 3);
}

/* Whether a row is one of a log, a table or a program, whatever semicolons it has. */
static bool is_foreign(struct span stack)
{
    struct span start = stack;
    struct span last = span_take_last_word(&start);
    if (start.size > 0 && count_among(last, "=+-*/<>") == last.size &&
        !span_find_text(start, "operator"))
        return true;
    if (span_find_text(stack, "\033[") && !is_nested(stack))
        return true;
    while (stack.size > 0) {
        for (struct span frame = span_take_until(&stack, ';'); frame.size > 0;) {
            if (is_stamp(span_take_word(&frame)))
                return true;
        }
    }
    return false;
}

/* Whether a row is laid out as in a table: in aligned columns, or as "label: value". */
static bool is_tabular(struct span line, struct span stack)
{
    enum {
        WIDEST_GAP = 8 /* a tab that was turned to spaces */
    };
    struct span rest = span_between(span_end(stack), span_end(line));
    bool is_aligned = rest.size - span_trim_start(rest).size > WIDEST_GAP ||
                      span_find(stack, '\t') || span_find_text(stack, "  ");
    return stack.size > 0 && (is_aligned || span_find(span_of(":=,|"), stack.at[stack.size - 1]));
}

/* Whether a stack of one frame looks like a function, rather than a sentence. */
static bool is_name(struct span stack)
{
    if (stack.size == 0 || span_find(span_of(")]>"), stack.at[stack.size - 1]))
        return true;
    /* Blanks belong to a qualified name only in its types and operators. */
    struct span start = stack;
    if (span_find_text(span_take_last_word(&start), "::") || span_find_text(stack, "::operator") ||
        (span_find_text(stack, "::") && count_among(stack, "(<") > 0))
        return true;
    struct span rest = stack;
    struct span first = span_take_word(&rest);
    if (is_digit(first.at[0]))
        return rest.size == 0 && span_starts_with(first, "0x");
    return rest.size == 0 && !span_find(first, ',') &&
           (first.size > 1 || isalpha((unsigned char)first.at[0]));
}

/* Whether a stack is rather a message that ends in a number. Threads have names of several words.
 */
static bool is_message(struct span stack)
{
    if (is_nested(stack) || span_find_text(stack, "operator"))
        return false;
    if (line_is_chatter(stack) || (span_find(stack, ' ') && is_foreign(stack)))
        return true;
    size_t plain_words = 0;
    for (struct span rest = stack; rest.size > 0;) {
        struct span word = span_take_word(&rest);
        plain_words += count_among(word, "abcdefghijklmnopqrstuvwxyz") == word.size;
    }
    return plain_words >= 2 && !is_name(stack);
}

struct survey {
    size_t rows;
    size_t nested_rows; /* with several frames */
    size_t named_rows;  /* with one frame that looks like a function */
    size_t table_rows;
    size_t foreign_rows;
    size_t double_rows; /* with two weights */
    size_t comments;
    size_t others;
};

static void survey_row(struct survey *survey, struct span line, struct row row)
{
    survey->rows++;
    survey->double_rows += has_two_weights(line);
    struct row shorter;
    if (parse_row(line, MOST_COLUMNS, &shorter) && span_trim(shorter.stack).size > 0)
        row = shorter;
    if (is_foreign(row.stack))
        survey->foreign_rows++;
    else if (is_nested(row.stack))
        survey->nested_rows++;
    else if (is_tabular(line, row.stack))
        survey->table_rows++;
    else
        survey->named_rows += is_name(row.stack);
}

static struct survey survey_head(struct cursor head)
{
    struct survey survey = {0};
    for (struct lines lines = lines_of_head(head); lines_next(&lines);) {
        struct row row;
        if (is_comment(lines.line)) {
            survey.comments++;
        } else if (survey.rows == 0 && line_is_chatter(lines.line)) {
            continue;
        } else if (parse_row(lines.line, 1, &row)) {
            survey_row(&survey, lines.line, row);
        } else {
            survey.others++;
        }
    }
    return survey;
}

static enum likelihood folded_detect(struct cursor head)
{
    if (!reading_is_text(head.at, head.left))
        return LIKELY_NOT;
    struct survey survey = survey_head(head);
    size_t stacks = survey.nested_rows + survey.named_rows;
    size_t doubtful = survey.rows - stacks;
    if (survey.nested_rows > 0 && stacks > survey.others && stacks >= doubtful)
        return LIKELY_YES;
    if (survey.nested_rows > 0 &&
        survey.others + doubtful <= MIN((size_t)LINES_FEW_STRAYS, 3 * stacks))
        return LIKELY_MAYBE;
    /* A name and a number is little to go by, so nearly every line must be just that. */
    size_t strays = survey.others + survey.table_rows + survey.foreign_rows;
    if (stacks > MAX(doubtful, strays) && stacks >= survey.comments && strays <= 2 + stacks / 10)
        return LIKELY_MAYBE;
    /* One very long line shows no weight in the head. Reading it settles the matter. */
    bool is_long_line = survey.rows + survey.others == 0 && head.left >= INPUT_HEAD_BYTES;
    return is_long_line && memchr(head.at, ';', head.left) ? LIKELY_MAYBE : LIKELY_NOT;
}

bool folded_is_plausible(struct cursor head)
{
    if (!reading_is_text(head.at, head.left))
        return false;
    struct survey survey = survey_head(head);
    return survey.rows - survey.foreign_rows > survey.others + survey.foreign_rows;
}

/* Removes the marks from the end of a frame's name, and returns the flags that they stand for. */
static uint32_t take_marks(struct span *name)
{
    uint32_t flags = 0;
    while (name->size > strlen("_[k]") && span_ends_with(*name, "]")) {
        if (!(flags & FRAME_KERNEL) && span_drop_suffix(name, "_[k]"))
            flags |= FRAME_KERNEL;
        else if (!(flags & FRAME_INLINED) && span_drop_suffix(name, "_[i]"))
            flags |= FRAME_INLINED;
        else if (!(flags & FRAME_JIT) && span_drop_suffix(name, "_[j]"))
            flags |= FRAME_JIT;
        else
            break;
    }
    return flags;
}

/* Takes the next frame, with the inlined frames that follow it. */
static struct span take_place(struct span *stack)
{
    struct span place = span_take_until(stack, ';');
    for (unsigned count = 1; count < LIMIT_INLINE_DEPTH && place.size > 0; count++) {
        struct span rest = *stack;
        struct span next = span_take_until(&rest, ';');
        const char *end = span_end(next);
        if (!(take_marks(&next) & FRAME_INLINED))
            break;
        place = span_between(place.at, end);
        *stack = rest;
    }
    return place;
}

static bool define_place(struct folded_reader *reader, struct span place)
{
    struct frame frames[LIMIT_INLINE_DEPTH] = {0};
    uint32_t count = 0;
    char *names = span_copy(place, &reader->names);
    for (struct span rest = place; rest.size > 0; count++) {
        struct span name = span_take_until(&rest, ';');
        uint32_t flags = take_marks(&name) | (frames[0].flags & (FRAME_KERNEL | FRAME_JIT));
        if (!reading_check_name(name.size, reader->error))
            return false;
        char *copy = names + (name.at - place.at);
        copy[name.size] = '\0';
        frames[count] = (struct frame){.name = copy, .flags = flags | reading_name_flags(name)};
    }
    /* A module keeps the kernel's `read` apart from the C library's. */
    module_id module = 0;
    if (frames[0].flags & FRAME_KERNEL)
        module = emit_module_path(reader->emitter, MODULE_KERNEL, "[kernel]");
    else if (frames[0].flags & FRAME_JIT)
        module = emit_module_path(reader->emitter, MODULE_ANONYMOUS, "[jit]");
    VEC_PUSH(&reader->locations,
             emit_named(reader->emitter, module, 0, (struct frame_list){frames, count}));
    return true;
}

static bool add_row(struct folded_reader *reader, struct row row)
{
    stack_id stack = 0;
    for (size_t depth = 1; row.stack.size > 0; depth++) {
        if (!input_count(reader->input, INPUT_VALUES, 1, reader->error))
            return false;
        struct span place = take_place(&row.stack);
        if (place.size == 0)
            continue;
        uint32_t id = intern_add(&reader->places, place.at, place.size);
        if (!reading_check_depth(depth, reader->error) ||
            (id > reader->locations.count && !define_place(reader, place)))
            return false;
        stack = emit_stack(reader->emitter, stack, reader->locations.items[id - 1]);
    }
    VEC_EXTEND(&reader->sums, (size_t)stack + 1);
    for (size_t i = 0; i < reader->columns; i++) {
        if (!decimal_add(&reader->total.weights[i], row.weights[i]))
            return reading_fail_overflow(reader->error);
        decimal_add(&reader->sums.items[stack].weights[i], row.weights[i]);
    }
    reader->has_rows = true;
    return true;
}

static void emit_column(struct folded_reader *reader, size_t column, const char *name)
{
    unsigned places = 0;
    VEC_EACH (sums, &reader->sums)
        places = MAX(places, decimal_places(sums->weights[column]));
    places = decimal_places_that_fit(reader->total.weights[column], places);
    struct event_record event = {.name = name, .unit = UNIT_COUNT, .decimals = places};
    event.flags = column + 1 == reader->columns ? EVENT_IS_DEFAULT : 0;
    struct sample_record sample = {.event = emit_event(reader->emitter, event)};
    for (; sample.stack < reader->sums.count; sample.stack++) {
        sample.weight = decimal_scaled(reader->sums.items[sample.stack].weights[column], places);
        if (sample.weight > 0)
            emit_sample(reader->emitter, sample);
    }
}

static bool read_rows(struct folded_reader *reader, struct lines *lines)
{
    while (!reader->emitter->refused && lines_next(lines)) {
        struct row row;
        if (is_comment(lines->line))
            lines_ignore(lines);
        else if ((!reader->has_rows && line_is_chatter(lines->line)) ||
                 !parse_row(lines->line, reader->columns, &row) ||
                 (reader->is_nested && is_message(row.stack)))
            lines_skip(lines);
        else if (!add_row(reader, row))
            return lines_blame(lines, reader->error);
    }
    return lines_finish(lines, "folded stacks", reader->emitter, reader->error);
}

static bool folded_read(struct input *input, const struct read_options *options,
                        struct emitter *emitter, struct error *error)
{
    (void)options;
    struct cursor head;
    if (!input_head(input, &head, error))
        return false;
    /* A name may end in a number, so it takes two on all lines but the odd damaged one. */
    struct survey survey = survey_head(head);
    bool differential = survey.rows > 0 && survey.double_rows >= survey.rows - survey.rows / 10;
    struct folded_reader reader = {.input = input,
                                   .emitter = emitter,
                                   .error = error,
                                   .columns = 1 + differential,
                                   .is_nested = survey.nested_rows > 0};
    struct lines lines = lines_of_input(input);
    bool done = read_rows(&reader, &lines);
    if (done && differential) {
        emit_column(&reader, 0, "before");
        emit_column(&reader, 1, "after");
    } else if (done) {
        emit_column(&reader, 0, "count");
    }
    VEC_FREE(&reader.sums);
    intern_free(&reader.places);
    VEC_FREE(&reader.locations);
    buffer_free(&reader.names);
    return done;
}

const struct format folded_format = {
    .name = "folded",
    .description = "folded stacks",
    .extension = ".folded",
    .compares = true,
    .detect = folded_detect,
    .read = folded_read,
    .write = folded_write,
};
