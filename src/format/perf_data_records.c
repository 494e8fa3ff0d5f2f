#include "format/perf_data_records.h"

#include "base/units.h"
#include "format/perf_data_order.h"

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

struct reader {
    struct input *input;
    bool swapped;
    struct perf_features *features;
    struct perf_events *events;
    struct record_order order;
    ZSTD_DCtx *zstd; /* one stream runs through all compressed records */
    struct buffer unpacked;
    uint64_t unpacked_bytes;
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
        record_order_add(&reader->order, bytes);
    } else if (type == TOOL_END_OF_ROUND) {
        record_order_end_round(&reader->order);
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

static bool read_all(struct reader *reader, uint64_t size)
{
    struct emitter *emitter = reader->events->emitter;
    uint64_t start = input_offset(reader->input);
    while (input_offset(reader->input) - start < size && !emitter->refused) {
        /* What came through a pipe shows before we wait for more. */
        if (input_peek(reader->input, 0).left == 0)
            emitter_flush(emitter);
        if (size == PERF_RECORDS_TO_END && input_peek(reader->input, 1).left == 0)
            return !input_error(reader->input) || fail_cut(reader);
        if (!read_record(reader))
            return false;
    }
    return true;
}

bool perf_records_read(struct input *input, uint64_t size, bool swapped,
                       struct perf_features *features, struct error *error)
{
    struct perf_events *events = features->events;
    struct reader reader = {input, swapped, features, events, {events->ingest, swapped}};
    bool is_whole = read_all(&reader, size) || input_is_cancelled(input);
    record_order_finish(&reader.order);
    ZSTD_freeDCtx(reader.zstd);
    buffer_free(&reader.unpacked);
    if (!is_whole && events->samples == 0)
        return FAIL(error, "at byte %" PRIu64 ", before any sample, %s; copy or record it again",
                    input_offset(input), reader.damage.text);
    if (!is_whole)
        emit_notice(events->emitter, NOTICE_WARNING, "damage",
                    "at byte %" PRIu64 " %s; showing the %s samples before it", input_offset(input),
                    reader.damage.text, units_count(events->samples).text);
    if (reader.order.refused > 0)
        emit_notice(events->emitter, NOTICE_WARNING, "bad-records",
                    "%s damaged records were skipped; copy or record the file again",
                    units_count(reader.order.refused).text);
    return true;
}
