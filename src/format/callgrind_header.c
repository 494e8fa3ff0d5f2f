#include "format/callgrind_header.h"

#include "base/units.h"
#include "format/reading.h"
#include "format/weight.h"

bool callgrind_split_header(struct span line, struct span *key, struct span *value)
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

bool callgrind_parse_number(struct span word, uint64_t *value)
{
    return span_starts_with(word, "0x") ? span_to_hex(word, value) : span_to_decimal(word, value);
}

bool callgrind_is_header_key(struct span key)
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

/* "event: WORD : LONG NAME" */
static void read_description(struct callgrind_header *header, struct span value)
{
    struct span word = span_trim(span_take_until(&value, ':'));
    value = span_trim(value);
    if (intern_add(&header->described_words, word.at, word.size) > header->descriptions.count)
        VEC_PUSH(&header->descriptions, xstrndup(value.at, value.size));
}

/*
 * The format has no units, so costs stay as they are under the name that the file gives them.
 * The exception is a long name that ends in a unit of ours, as in "cpu-clock (nanoseconds)".
 */
static void define_event(struct callgrind_header *header, event_id id)
{
    const char *word = intern_text(&header->event_words, id);
    struct event_record event = {.flags = EVENT_IS_GRAPH, .name = word, .unit = UNIT_COUNT};
    uint32_t described = intern_find(&header->described_words, word, strlen(word));
    char *long_name = xstrdup(described ? header->descriptions.items[described - 1] : "");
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
    emit_event(header->emitter, event);
    free(long_name);
}

static bool read_events(struct callgrind_header *header, struct span value, struct error *error)
{
    header->columns.count = 0;
    for (struct span word; (word = span_take_word(&value)).size > 0;) {
        uint32_t known = intern_count(&header->event_words);
        event_id id = intern_add(&header->event_words, word.at, word.size);
        if (!reading_check_events(MAX(id, header->columns.count + 1), error))
            return false;
        if (id > known)
            define_event(header, id);
        VEC_PUSH(&header->columns, (struct callgrind_column){.event = id});
    }
    return true;
}

/* "totals:" must equal the sum of the cost lines. "summary:" need not, and often does not. */
static void check_totals(struct callgrind_header *header, struct span value)
{
    header->expects_totals = false;
    VEC_EACH (column, &header->columns) {
        uint64_t stated;
        if (callgrind_parse_number(span_take_word(&value), &stated) && stated != column->sum)
            emit_notice(header->emitter, NOTICE_WARNING, "callgrind totals",
                        "the costs of %.100s add up to %s, but the file says %s; "
                        "check that it is whole",
                        intern_text(&header->event_words, column->event),
                        units_count(column->sum).text, units_count(stated).text);
        column->sum = 0;
    }
}

bool callgrind_header_read(struct callgrind_header *header, struct span key, struct span value,
                           struct error *error)
{
    if (!reading_check_name(value.size, error))
        return false;
    if (span_is(key, "events"))
        return read_events(header, value, error);
    if (span_is(key, "positions"))
        return read_positions(header, value, error);
    if (span_is(key, "event")) {
        read_description(header, value);
    } else if (span_is(key, "totals")) {
        check_totals(header, value);
    } else if (span_is(key, "cmd")) {
        emit_meta(header->emitter, META_COMMAND, "%.*s", (int)value.size, value.at);
    } else if (span_is(key, "pid")) {
        emit_meta(header->emitter, META_PIDS, "%.*s", (int)value.size, value.at);
    } else if (span_is(key, "creator")) {
        emit_meta(header->emitter, META_RECORDER, "%.*s", (int)value.size, value.at);
        header->expects_totals =
            span_starts_with(value, "callgrind-") || span_starts_with(value, PACKAGE_NAME);
    }
    return true;
}

void callgrind_header_free(struct callgrind_header *header)
{
    VEC_EACH (description, &header->descriptions)
        free(*description);
    VEC_FREE(&header->descriptions);
    VEC_FREE(&header->columns);
    intern_free(&header->event_words);
    intern_free(&header->described_words);
}
