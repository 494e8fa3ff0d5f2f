#include "format/perf_data/records.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"
#include "base/units.h"
#include "format/perf_data/order.h"

#include <inttypes.h>
#include <zstd.h>

enum tool_record {
    TOOL_FIRST = 64,
    TOOL_ATTR = 64,
    TOOL_EVENT_TYPE = 65,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_END_OF_ROUND = 68,
    TOOL_HARDWARE_TRACE = 71,
    TOOL_EVENT_UPDATE = 78,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED_2 = 83,
};

enum {
    HEADER_BYTES = sizeof(struct perf_event_header),
    UPDATE_OF_NAME = 2,
    UNPACK_STEP_BYTES = 256 * 1024,
    MOST_TRACING_BYTES = 64 * 1024 * 1024,
    /* The unused part of a stack dump is zeroes, so real files unpack a thousandfold. */
    MOST_EXPANSION = 10000,
};

#define TURN_DURATION MILLISECOND

/* The reader of one file. */
struct reader {
    struct input *input;
    uint64_t end;    /* the offset of that, or PERF_RECORDS_TO_END */
    uint64_t latest; /* the time that it has reached; UINT64_MAX when it is over */
    bool is_alone;   /* marks of rounds say nothing of the other files */
    bool is_damaged;
    bool swapped;
    struct perf_features *features;
    struct perf_events *events;
    struct record_order *order;
    ZSTD_DCtx *zstd; /* one stream runs through all compressed records */
    struct buffer unpacked;
    uint64_t unpacked_bytes;
    uint64_t flushed_samples;
    struct error damage;
};

struct header {
    uint32_t type;
    uint16_t size;
};

static struct header header_of(struct cursor bytes)
{
    struct header header = {cursor_u32(&bytes)};
    cursor_u16(&bytes);
    header.size = cursor_u16(&bytes);
    return header;
}

bool perf_records_skip(struct input *input, uint64_t size)
{
    while (size > 0) {
        size_t buffered = input_peek(input, 1).left;
        size_t step = (size_t)MIN(size, buffered);
        if (step == 0)
            return false;
        input_consume(input, step);
        size -= step;
    }
    return true;
}

static bool take_attr(struct reader *reader, struct cursor body)
{
    struct cursor fields = body;
    cursor_u32(&fields);
    uint32_t size = cursor_u32(&fields);
    struct cursor attributes = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
    if (attributes.failed)
        return FAIL(&reader->damage, "an event's attributes are damaged");
    record_order_flush(reader->order);
    return perf_events_add(reader->events, attributes, body, &reader->damage);
}

/* Takes any record but those that have data after them or inside them. */
static bool take_record(struct reader *reader, struct cursor bytes)
{
    uint32_t type = header_of(bytes).type;
    struct cursor body = bytes;
    cursor_take(&body, HEADER_BYTES);
    if (type == TOOL_ATTR)
        return take_attr(reader, body);
    uint64_t first = cursor_u64(&body);
    if (type < TOOL_FIRST) {
        uint64_t time = record_order_add(reader->order, bytes);
        reader->latest = MAX(reader->latest, time);
    } else if (type == TOOL_END_OF_ROUND && reader->is_alone) {
        record_order_end_round(reader->order);
    } else if (type == TOOL_BUILD_ID) {
        perf_features_read(reader->features, FEATURE_BUILD_IDS, bytes);
    } else if (type == TOOL_FEATURE) {
        perf_features_read(reader->features, first, body);
    } else if (type == TOOL_EVENT_TYPE) {
        perf_events_name_tracepoint(reader->events, first, cursor_string(&body));
    } else if (type == TOOL_EVENT_UPDATE && first == UPDATE_OF_NAME) {
        uint64_t id = cursor_u64(&body);
        perf_events_name(reader->events, id, SIZE_MAX, cursor_string(&body));
    }
    return true;
}

/* A record may begin in one compressed piece and end in the next. */
static bool take_unpacked(struct reader *reader)
{
    struct cursor rest = cursor_over(reader->unpacked.bytes, reader->unpacked.size);
    rest.swapped = reader->swapped;
    while (rest.left >= HEADER_BYTES && header_of(rest).size <= rest.left) {
        if (header_of(rest).size < HEADER_BYTES)
            return FAIL(&reader->damage, "a compressed record has an impossible size");
        if (!take_record(reader, cursor_slice(&rest, header_of(rest).size)))
            return false;
    }
    buffer_consume(&reader->unpacked, reader->unpacked.size - rest.left);
    return true;
}

static bool unpack(struct reader *reader, struct cursor packed)
{
    if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
        out_of_memory();
    if (packed.failed)
        return FAIL(&reader->damage, "a compressed record has an impossible size");
    ZSTD_inBuffer in = {packed.at, packed.left, 0};
    for (bool is_full = true; (in.pos < in.size || is_full) && !reader->events->emitter->refused;) {
        ZSTD_outBuffer out = {buffer_reserve(&reader->unpacked, UNPACK_STEP_BYTES),
                              UNPACK_STEP_BYTES, 0};
        size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
        if (ZSTD_isError(result))
            return FAIL(&reader->damage, "zstd cannot unpack a record (%s)",
                        ZSTD_getErrorName(result));
        reader->unpacked.size += out.pos;
        reader->unpacked_bytes += out.pos;
        is_full = out.pos == out.size;
        if (reader->unpacked_bytes / MOST_EXPANSION > input_offset(reader->input) + packed.left)
            return FAIL(&reader->damage, "it unpacks to more than %d times its size",
                        MOST_EXPANSION);
        if (!take_unpacked(reader))
            return false;
    }
    return true;
}

static struct cursor peek(struct reader *reader, size_t size)
{
    struct cursor bytes = input_peek(reader->input, size);
    bytes.swapped = reader->swapped;
    return cursor_slice(&bytes, size);
}

static bool fail_cut(struct reader *reader)
{
    const struct error *cause = input_error(reader->input);
    return FAIL(&reader->damage, "%s", cause ? cause->text : "the file is cut short");
}

static bool take_tracing_data(struct reader *reader, uint32_t size)
{
    if (size > MOST_TRACING_BYTES)
        return FAIL(&reader->damage, "its tracing data has an impossible size");
    perf_features_read(reader->features, FEATURE_TRACING_DATA, peek(reader, size));
    return perf_records_skip(reader->input, size) || fail_cut(reader);
}

static bool skip_hardware_trace(struct reader *reader, uint64_t size)
{
    emit_notice(
        reader->events->emitter, NOTICE_WARNING, "hardware-trace",
        "its hardware trace is not decoded; turn it into samples with perf inject --itrace");
    return perf_records_skip(reader->input, size) || fail_cut(reader);
}

static bool read_record(struct reader *reader)
{
    struct cursor bytes = peek(reader, HEADER_BYTES);
    struct header header = header_of(bytes);
    if (!bytes.failed && header.size < HEADER_BYTES)
        return FAIL(&reader->damage, "a record has an impossible size");
    if (bytes.failed || (bytes = peek(reader, header.size)).failed)
        return fail_cut(reader);
    struct cursor body = bytes;
    cursor_take(&body, HEADER_BYTES);
    uint64_t following = header.type == TOOL_TRACING_DATA     ? cursor_u32(&body)
                         : header.type == TOOL_HARDWARE_TRACE ? cursor_u64(&body)
                                                              : 0;
    if (header.type == TOOL_COMPRESSED_2)
        body = cursor_slice(&body, cursor_u64(&body));
    bool is_packed = header.type == TOOL_COMPRESSED || header.type == TOOL_COMPRESSED_2;
    if (!(is_packed ? unpack(reader, body) : take_record(reader, bytes)))
        return false;
    input_consume(reader->input, header.size);
    if (header.type == TOOL_TRACING_DATA)
        return take_tracing_data(reader, (uint32_t)following);
    return following == 0 || skip_hardware_trace(reader, following);
}

/*
 * What came through a pipe shows before we wait for more. And the first samples go at once, since
 * loading the symbols that they need can take longer than reading the whole file.
 */
static void flush_if_due(struct reader *reader)
{
    const struct perf_events *events = reader->events;
    if (input_peek(reader->input, 0).left > 0 && events->samples <= 2 * reader->flushed_samples)
        return;
    emitter_flush(events->emitter);
    reader->flushed_samples = events->samples;
}

/* Reads records up to the first that is later than `time`. False once the file is over. */
static bool read_until(struct reader *reader, uint64_t time)
{
    struct input *input = reader->input;
    struct emitter *emitter = reader->events->emitter;
    while (reader->latest <= time) {
        if (input_offset(input) >= reader->end || emitter->refused)
            return false;
        flush_if_due(reader);
        bool is_over = reader->end == PERF_RECORDS_TO_END && input_peek(input, 1).left == 0;
        if (is_over && !input_error(input))
            return false;
        if (!read_record(reader)) {
            reader->is_damaged = !input_is_cancelled(input);
            return false;
        }
    }
    return true;
}

/* Each file of a folder is one CPU's ring, so taking turns by time keeps them nearly in order. */
static void read_in_turns(struct reader *readers, size_t count)
{
    for (uint64_t earliest = 0; earliest < UINT64_MAX;) {
        uint64_t time = MIN(saturating_sum(earliest, TURN_DURATION), UINT64_MAX - 1);
        earliest = UINT64_MAX;
        for (struct reader *reader = readers; reader < readers + count; reader++) {
            if (!read_until(reader, time))
                reader->latest = UINT64_MAX;
            earliest = MIN(earliest, reader->latest);
        }
    }
}

static bool report_damage(const struct reader *reader, struct error *error)
{
    const struct perf_events *events = reader->events;
    struct short_text place;
    snprintf(place.text, sizeof place.text, "%" PRIu64 "%s%.12s", input_offset(reader->input),
             reader->is_alone ? "" : " of ",
             reader->is_alone ? "" : text_base_name(input_path(reader->input)));
    if (events->samples == 0)
        return FAIL(error, "at byte %s, before any sample, %s; copy or record it again", place.text,
                    reader->damage.text);
    emit_notice(events->emitter, NOTICE_WARNING, "damage",
                "at byte %s %s; showing the %s samples %s", place.text, reader->damage.text,
                units_count(events->samples).text,
                reader->is_alone ? "before it" : "that are whole");
    return true;
}

bool perf_records_read(const struct perf_records *files, size_t count, bool swapped,
                       struct perf_features *features, struct error *error)
{
    struct record_order order = {features->events->ingest, swapped};
    struct reader *readers = xcalloc(count, sizeof *readers);
    for (size_t i = 0; i < count; i++)
        readers[i] =
            (struct reader){.input = files[i].input,
                            .end = saturating_sum(input_offset(files[i].input), files[i].size),
                            .is_alone = count == 1,
                            .swapped = swapped,
                            .features = features,
                            .events = features->events,
                            .order = &order};
    read_in_turns(readers, count);
    record_order_finish(&order);
    bool done = true;
    for (size_t i = 0; i < count; i++) {
        done = done && (!readers[i].is_damaged || report_damage(&readers[i], error));
        ZSTD_freeDCtx(readers[i].zstd);
        buffer_free(&readers[i].unpacked);
    }
    free(readers);
    if (order.refused > 0)
        emit_notice(features->events->emitter, NOTICE_WARNING, "bad-records",
                    "%s damaged records were skipped; copy or record the file again",
                    units_count(order.refused).text);
    return done;
}
