/* Linux perf's files and pipes. Their records go through the same ingest as live ones. */
#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"
#include "base/units.h"
#include "format/format.h"
#include "format/io/input.h"
#include "format/perf_data/features.h"
#include "ingest/ingest.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

/*
 * Puts the records of a perf.data file in time order. perf copies one CPU's ring after another,
 * and marks the end of each such round; no later record is older than the round before the mark.
 */

struct waiting_record {
    uint64_t time;
    uint64_t round;
    uint32_t offset;
    uint32_t size;
};

/* Starts with `ingest` and `swapped` set. */
struct record_order {
    struct ingest *ingest;
    bool swapped;
    VEC(struct waiting_record) waiting;
    struct buffer copies[2]; /* of this round and the one before */
    uint64_t round;
    uint64_t newest;
    uint64_t newest_before; /* at the last mark */
    uint64_t delivered;
    uint64_t refused; /* records that were malformed, or of no known event */
};

enum {
    TIDY_EVERY = 4096
};

/* Old files have no marks. Past this much, order is kept only within such a stretch. */
static const size_t MOST_ROUND_BYTES = 128 * MIB;

static void deliver(struct record_order *order, struct cursor bytes)
{
    bytes.swapped = order->swapped;
    order->refused += !ingest_record(order->ingest, bytes);
    if (++order->delivered % TIDY_EVERY == 0)
        ingest_tidy(order->ingest);
}

/* Most of a DWARF file is unused room for stacks, which keeps its place but is not copied. */
static void add_copy(struct buffer *copies, struct cursor bytes, struct cursor unused)
{
    size_t before = (size_t)(unused.at - bytes.at);
    buffer_reserve(copies, bytes.left);
    buffer_add(copies, bytes.at, before);
    copies->size += unused.left;
    buffer_add(copies, unused.at + unused.left, bytes.left - before - unused.left);
}

static int compare_records(const void *first, const void *second)
{
    const struct waiting_record *a = first;
    const struct waiting_record *b = second;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->round != b->round ? COMPARE(a->round, b->round) : COMPARE(a->offset, b->offset);
}

/* Takes the mark at the end of a round. */
static void record_order_end_round(struct record_order *order)
{
    VEC_SORT(&order->waiting, compare_records);
    size_t kept = 0;
    VEC_EACH (record, &order->waiting) {
        if (record->time > order->newest_before)
            order->waiting.items[kept++] = *record;
        else
            deliver(order, cursor_over(order->copies[record->round % 2].bytes + record->offset,
                                       record->size));
    }
    order->waiting.count = kept;
    order->newest_before = order->newest;
    order->copies[++order->round % 2].size = 0;
}

/* Takes a whole kernel record, and returns its time. One without goes to the ingest at once. */
static uint64_t record_order_add(struct record_order *order, struct cursor bytes)
{
    uint64_t time = ingest_time_of(order->ingest, bytes);
    if (time == 0 || time == UINT64_MAX) {
        deliver(order, bytes);
        return 0;
    }
    struct buffer *copies = &order->copies[order->round % 2];
    VEC_PUSH(&order->waiting, (struct waiting_record){time, order->round, (uint32_t)copies->size,
                                                      (uint32_t)bytes.left});
    add_copy(copies, bytes, ingest_unused_part(order->ingest, bytes));
    order->newest = MAX(order->newest, time);
    if (copies->size + order->waiting.count * sizeof *order->waiting.items > MOST_ROUND_BYTES)
        record_order_end_round(order);
    return time;
}

/* Delivers every record that waits. Due before a new event, which could change how one is read. */
static void record_order_flush(struct record_order *order)
{
    order->newest_before = UINT64_MAX;
    record_order_end_round(order);
}

/* Delivers every record that still waits, and releases the memory. */
static void record_order_finish(struct record_order *order)
{
    record_order_flush(order);
    VEC_FREE(&order->waiting);
    buffer_free(&order->copies[0]);
    buffer_free(&order->copies[1]);
}

/* The records of a perf.data file or pipe: the kernel's, and those that perf adds. */

/* For `size`: up to the end of the input. */
#define PERF_RECORDS_TO_END UINT64_MAX

/* The records of one file: `size` bytes from the input's present place. */
struct perf_records {
    struct input *input;
    uint64_t size;
};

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

/* Consumes `size` bytes of the input. False if it ends first. */
static bool perf_records_skip(struct input *input, uint64_t size)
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

/*
 * Reads the records of one or more files in time order. Damage ends the reading of a file with a
 * warning that says where; it is a failure only if there is no sample at all.
 */
static bool perf_records_read(const struct perf_records *files, size_t count, bool swapped,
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

enum {
    MAGIC_BYTES = 8,
    PIPE_HEADER_BYTES = 16,
    OLDEST_FILE_HEADER_BYTES = 72,
    FILE_HEADER_BYTES = 104,
    SECTION_BYTES = 16,
};

static const uint64_t MOST_SECTION_BYTES = 64 * MIB;
static const size_t MOST_UNSEEKABLE_BYTES = 2 * GIB;

struct section {
    uint64_t offset;
    uint64_t size;
};

struct file_header {
    uint64_t attr_bytes; /* of the attributes and the section of their ids */
    struct section attrs;
    struct section data;
    uint64_t features; /* the first 64 bits, which hold all that we know */
};

/* A file is read out of order, since what describes its data comes after it. */
struct file {
    int descriptor;       /* -1 if it comes through a pipe or a decompressor, */
    struct cursor memory; /* and then is held whole */
    bool swapped;
};

static bool has_magic(struct cursor head, const char *magic)
{
    return head.left >= MAGIC_BYTES && memcmp(head.at, magic, MAGIC_BYTES) == 0;
}

static enum likelihood detect(struct cursor head)
{
    return has_magic(head, "PERFILE2") || has_magic(head, "2ELIFREP") || has_magic(head, "PERFFILE")
               ? LIKELY_CERTAIN
               : LIKELY_NOT;
}

static struct section take_section(struct cursor *bytes)
{
    struct section section = {cursor_u64(bytes)};
    section.size = cursor_u64(bytes);
    return section;
}

/* The bytes of a section, which `storage` may hold. The cursor has failed if they are not there. */
static struct cursor load(const struct file *file, struct section section, struct buffer *storage)
{
    struct cursor bytes = file->memory;
    if (file->descriptor < 0) {
        cursor_take(&bytes, section.offset);
    } else if (section.size <= MOST_SECTION_BYTES && section.offset <= INT64_MAX) {
        char *start = buffer_reserve(storage, (size_t)section.size);
        ssize_t got = pread(file->descriptor, start, (size_t)section.size, (off_t)section.offset);
        bytes = cursor_over(start, got > 0 ? (size_t)got : 0);
    }
    bytes.swapped = file->swapped;
    return cursor_slice(&bytes, section.size);
}

static bool read_header(struct cursor bytes, struct file_header *header)
{
    cursor_take(&bytes, MAGIC_BYTES);
    uint64_t size = cursor_u64(&bytes);
    header->attr_bytes = cursor_u64(&bytes);
    header->attrs = take_section(&bytes);
    header->data = take_section(&bytes);
    take_section(&bytes); /* names of tracepoints, long out of use */
    header->features = size >= FILE_HEADER_BYTES ? cursor_u64(&bytes) : 0;
    /* The bits are an array of longs, whose halves a big-endian 32-bit machine has the other way.
     */
    uint64_t host = (uint64_t)1 << FEATURE_HOST;
    if (!(header->features & host) && (header->features >> 32 & host))
        header->features = header->features << 32 | header->features >> 32;
    return !bytes.failed && size >= OLDEST_FILE_HEADER_BYTES &&
           header->attr_bytes >= PERF_ATTR_SIZE_VER0 + SECTION_BYTES &&
           header->attrs.size >= header->attr_bytes;
}

static bool read_events(const struct file *file, const struct file_header *header,
                        struct perf_events *events, struct error *error)
{
    struct buffer storage = {0};
    struct buffer id_storage = {0};
    struct cursor table = load(file, header->attrs, &storage);
    uint64_t id_bytes = 0;
    bool ok =
        !table.failed || FAIL(error, "its list of events is missing; copy or record it again");
    while (ok && table.left >= header->attr_bytes) {
        struct cursor attributes = cursor_slice(&table, header->attr_bytes - SECTION_BYTES);
        struct cursor ids = load(file, take_section(&table), &id_storage);
        id_bytes += ids.left;
        ok = ids.failed || id_bytes > MOST_SECTION_BYTES
                 ? FAIL(error, "its list of events is damaged; copy or record it again")
                 : perf_events_add(events, attributes, ids, error);
    }
    buffer_free(&storage);
    buffer_free(&id_storage);
    return ok;
}

/* Returns whether all that we use were there. */
static bool read_features(const struct file *file, const struct file_header *header,
                          struct perf_features *features)
{
    struct buffer storage = {0};
    struct section entry = {header->data.offset + header->data.size, SECTION_BYTES};
    bool is_whole = true;
    for (unsigned feature = 0; feature <= FEATURE_EVENT_NAMES; feature++) {
        if (!(header->features >> feature & 1))
            continue;
        struct cursor place = load(file, entry, &storage);
        struct cursor bytes = load(file, take_section(&place), &storage);
        entry.offset += SECTION_BYTES;
        if (place.failed || bytes.failed)
            is_whole = false;
        else
            perf_features_read(features, feature, bytes);
    }
    buffer_free(&storage);
    return is_whole;
}

/* `perf record --threads` keeps the samples beside the main file, in data.0, data.1 and so on. */
static bool read_folder(struct perf_records own, bool swapped, struct perf_features *features,
                        struct error *error)
{
    const char *own_path = input_path(own.input);
    int folder_length = (int)(text_base_name(own_path) - own_path);
    VEC(struct perf_records) files = {0};
    int cause = 0;
    for (struct perf_records next = own; next.input;) {
        VEC_PUSH(&files, next);
        char *path = xasprintf("%.*sdata.%zu", folder_length, own_path, files.count - 1);
        next = (struct perf_records){input_open_part(own.input, path), PERF_RECORDS_TO_END};
        cause = errno;
        free(path);
    }
    bool done =
        cause == ENOENT && files.count > 1
            ? perf_records_read(files.items, files.count, swapped, features, error)
            : FAIL(error,
                   "its samples are in the files beside it, and data.%zu cannot be opened: %s; "
                   "name the whole folder that perf wrote",
                   files.count - 1, strerror(cause));
    for (size_t i = 1; i < files.count; i++)
        input_close(files.items[i].input);
    VEC_FREE(&files);
    return done;
}

static bool read_file(struct input *input, bool swapped, struct perf_features *features,
                      struct error *error)
{
    struct file file = {input_seekable_descriptor(input), .swapped = swapped};
    if (file.descriptor < 0)
        file.memory = input_peek(input, MOST_UNSEEKABLE_BYTES);
    if (input_error(input) && !input_is_cut(input))
        return FAIL(error, "%s", input_error(input)->text);
    if (file.memory.left >= MOST_UNSEEKABLE_BYTES)
        return FAIL(error, "a perf.data file this large cannot be read in one pass; "
                           "save it uncompressed, and name the file");
    struct cursor start = input_peek(input, FILE_HEADER_BYTES);
    start.swapped = swapped;
    if (file.descriptor < 0)
        file.memory = start;
    struct file_header header;
    if (!read_header(start, &header))
        return FAIL(error, "its perf.data header is damaged; copy or record it again");
    if (!read_events(&file, &header, features->events, error))
        return false;
    /* perf fills in the size and the features when it stops. */
    if (header.data.size == 0 || !read_features(&file, &header, features))
        emit_notice(features->events->emitter, NOTICE_WARNING, "unfinished",
                    "the end of the file is missing, and with it the build ids and the names of "
                    "events; copy it again, or stop perf with Ctrl-C");
    if (!perf_records_skip(input, header.data.offset))
        return FAIL(error, "the file ends before its samples; copy or record it again");
    struct perf_records own = {input, header.data.size ? header.data.size : PERF_RECORDS_TO_END};
    return header.features >> FEATURE_DIRECTORY & 1
               ? read_folder(own, swapped, features, error)
               : perf_records_read(&own, 1, swapped, features, error);
}

static bool read_either(struct input *input, struct perf_features *features, struct error *error)
{
    struct cursor head = input_peek(input, PIPE_HEADER_BYTES);
    if (has_magic(head, "PERFFILE"))
        return FAIL(error, "this perf.data is of the first version, from before Linux 3.4; "
                           "convert it with perf script");
    cursor_set_big_endian(&head, has_magic(head, "2ELIFREP"));
    cursor_take(&head, MAGIC_BYTES);
    if (cursor_u64(&head) != PIPE_HEADER_BYTES)
        return read_file(input, head.swapped, features, error);
    input_consume(input, PIPE_HEADER_BYTES);
    return perf_records_read(&(struct perf_records){input, PERF_RECORDS_TO_END}, 1, head.swapped,
                             features, error);
}

static bool read_perf_data(struct input *input, const struct read_options *options,
                           struct emitter *emitter, struct error *error)
{
    struct perf_events events = {perf_events_hooks(), emitter};
    events.ingest = ingest_new(
        &(struct ingest_options){.symfs = options->symfs, .hooks = &events.hooks}, emitter);
    bool ok = read_either(input, &(struct perf_features){&events}, error);
    if (ok)
        perf_events_finish(&events);
    perf_events_free(&events);
    ingest_free(events.ingest);
    return ok;
}

const struct format perf_data_format = {
    .name = "perf-data",
    .description = "perf.data",
    .detect = detect,
    .read = read_perf_data,
};
