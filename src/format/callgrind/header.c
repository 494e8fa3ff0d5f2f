#include "format/callgrind/header.h"

#include "base/units.h"
#include "format/reading.h"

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

bool callgrind_header_read(struct callgrind_header *header, struct span key, struct span value,
                           struct error *error)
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
