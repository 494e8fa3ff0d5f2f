#include "format/callgrind/events.h"

#include "format/io/decimal.h"
#include "format/reading.h"

enum {
    LIMIT_FORMULA_BYTES = 2048 /* of all together, since each is worked out for every line */
};

bool callgrind_parse_number(struct span word, uint64_t *value)
{
    return span_starts_with(word, "0x") ? span_to_hex(word, value) : span_to_decimal(word, value);
}

static struct callgrind_event *event_of(const struct callgrind_events *events, uint32_t word)
{
    return &events->known.items[word - 1];
}

/* The id of an event's word, or 0 if there are too many. */
static uint32_t add_word(struct callgrind_events *events, struct span text, struct error *error)
{
    uint32_t word = intern_add(&events->words, text.at, text.size);
    VEC_EXTEND(&events->known, word);
    return reading_check_events(word, error) ? word : 0;
}

bool callgrind_events_describe(struct callgrind_events *events, struct span value,
                               struct error *error)
{
    struct span formula = span_take_until(&value, ':');
    uint32_t word = add_word(events, span_trim(span_take_until(&formula, '=')), error);
    if (word == 0 || event_of(events, word)->long_name)
        return word != 0;
    value = span_trim(value);
    formula = span_trim(formula);
    event_of(events, word)->long_name = xstrndup(value.at, value.size);
    event_of(events, word)->formula = xstrndup(formula.at, formula.size);
    if (formula.size > 0)
        VEC_PUSH(&events->derived_words, word);
    events->is_settled = false;
    events->formula_bytes += formula.size;
    return events->formula_bytes <= LIMIT_FORMULA_BYTES ||
           FAIL(error, "the formulas of events are over the limit of %d bytes; remove some",
                LIMIT_FORMULA_BYTES);
}

static void add_column(struct callgrind_events *events, uint32_t word)
{
    VEC_PUSH(&events->columns,
             (struct callgrind_column){.word = word, .terms_end = events->terms.count});
    event_of(events, word)->column_plus_one = events->columns.count;
}

static void keep_columns(struct callgrind_events *events, size_t count)
{
    while (events->columns.count > count)
        event_of(events, events->columns.items[--events->columns.count].word)->column_plus_one = 0;
    events->terms.count = 0;
}

bool callgrind_events_list(struct callgrind_events *events, struct span value, struct error *error)
{
    keep_columns(events, 0);
    events->is_settled = false;
    for (struct span text; (text = span_take_word(&value)).size > 0;) {
        uint32_t word = add_word(events, text, error);
        if (word == 0 || !reading_check_events(events->columns.count + 1, error))
            return false;
        add_column(events, word);
    }
    events->listed = events->columns.count;
    return true;
}

/* Takes "WORD", "10 WORD", "10*WORD" or "10WORD", where the word already has a column. */
static bool add_term(struct callgrind_events *events, struct span text)
{
    text = span_trim(text);
    struct callgrind_term term = {.factor = 1};
    size_t digits =
        strspn(text.at, span_starts_with(text, "0x") ? "x0123456789abcdefABCDEF" : "0123456789");
    if (digits > 0 && !callgrind_parse_number((struct span){text.at, digits}, &term.factor))
        return false;
    text = span_trim_start(span_after(text, digits));
    span_drop_prefix(&text, "*");
    text = span_trim_start(text);
    uint32_t word = intern_find(&events->words, text.at, text.size);
    if (word == 0 || event_of(events, word)->column_plus_one == 0)
        return false;
    term.column = event_of(events, word)->column_plus_one - 1;
    VEC_PUSH(&events->terms, term);
    return true;
}

static void add_derived_column(struct callgrind_events *events, uint32_t word)
{
    size_t first_term = events->terms.count;
    for (struct span rest = span_of(event_of(events, word)->formula); rest.size > 0;) {
        if (!add_term(events, span_take_until(&rest, '+'))) {
            events->terms.count = first_term;
            emit_notice(events->emitter, NOTICE_WARNING, "callgrind formula",
                        "the event %.100s is left out, as its formula is not a sum of the events "
                        "before it; check its `event:` line",
                        intern_text(&events->words, word));
            return;
        }
    }
    add_column(events, word);
}

/*
 * The format has no units, so costs stay as they are under the name that the file gives them.
 * The exception is a long name that ends in a unit of ours, as in "cpu-clock (nanoseconds)".
 */
static event_id define_event(struct emitter *emitter, const char *word, const char *description)
{
    struct event_record event = {.flags = EVENT_IS_GRAPH, .name = word, .unit = UNIT_COUNT};
    char *long_name = xstrdup(description ? description : "");
    char *open = strrchr(long_name, '(');
    struct span unit = span_of(open && open > long_name + 1 ? open + 1 : "");
    unsigned decimals = unit_take_step(&unit);
    static const char *const units[] = {UNIT_NANOSECONDS, UNIT_BYTES, UNIT_COUNT};
    bool has_unit = open && span_drop_suffix(&unit, ")");
    for (size_t i = 0; has_unit && i < COUNT_OF(units); i++) {
        if (!span_is(unit, units[i]))
            continue;
        open[-1] = '\0';
        event.name = long_name;
        event.unit = units[i];
        event.decimals = decimals;
        event.kind = i == 0 ? reading_time_kind(span_of(long_name)) : EVENT_OTHER;
    }
    event_id id = emit_event(emitter, event);
    free(long_name);
    return id;
}

void callgrind_events_settle(struct callgrind_events *events)
{
    if (events->is_settled || events->listed == 0)
        return;
    events->is_settled = true;
    keep_columns(events, events->listed);
    VEC_EACH (word, &events->derived_words) {
        if (event_of(events, *word)->column_plus_one == 0)
            add_derived_column(events, *word);
    }
    VEC_EACH (column, &events->columns) {
        struct callgrind_event *event = event_of(events, column->word);
        if (event->id == 0)
            event->id = define_event(events->emitter, intern_text(&events->words, column->word),
                                     event->long_name);
        column->event = event->id;
    }
}

bool callgrind_events_derive(struct callgrind_events *events, size_t given)
{
    struct callgrind_column *columns = events->columns.items;
    size_t next_term = 0;
    for (size_t i = events->listed; i < events->columns.count; i++) {
        columns[i].cost = 0;
        for (; next_term < columns[i].terms_end; next_term++) {
            struct callgrind_term term = events->terms.items[next_term];
            bool is_zero = term.column >= given && term.column < events->listed;
            uint64_t part = is_zero ? 0 : columns[term.column].cost;
            if (__builtin_mul_overflow(part, term.factor, &part) ||
                __builtin_add_overflow(columns[i].cost, part, &columns[i].cost))
                return false;
        }
    }
    return true;
}

void callgrind_events_free(struct callgrind_events *events)
{
    VEC_EACH (event, &events->known) {
        free(event->long_name);
        free(event->formula);
    }
    intern_free(&events->words);
    VEC_FREE(&events->known);
    VEC_FREE(&events->derived_words);
    VEC_FREE(&events->columns);
    VEC_FREE(&events->terms);
}
