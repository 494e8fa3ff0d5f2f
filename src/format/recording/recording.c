/* Writes recordings, and reads them as far as they are whole. */
#include "format/recording/recording.h"

#include "base/file.h"
#include "base/units.h"
#include "format/format.h"
#include "format/io/destination.h"
#include "format/io/growth_meter.h"
#include "format/io/rotation.h"
#include "format/recording/recording_layout.h"
#include "profile/query/replay.h"
#include "stream/codec.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum {
    /* Small blocks lose little to a cut, and cost little since they share one history. */
    BLOCK_USUAL_BYTES = 16 * 1024,
    /* They grow with the file, or a short recording would be one block and lose all. */
    BLOCK_FIRST_BYTES = 1024,
    /* These keep the compressor near 2 MB, however long the run. */
    COMPRESSION_LEVEL = 7,
    WINDOW_LOG = 19,
    TABLE_LOG = 16,
};

struct recording_writer {
    struct sink sink;
    char *path;
    int descriptor; /* -1 when writing to `stream` */
    FILE *stream;
    int failure; /* the first errno */
    uint64_t size;
    uint32_t checksum;
    struct codec codec;
    ZSTD_CCtx *compressor;
    struct buffer records; /* not yet in a block */
    struct buffer block;
};

static bool write_bytes(struct recording_writer *writer, const void *bytes, size_t size)
{
    if (writer->failure != 0)
        return false;
    bool done = writer->stream ? fwrite(bytes, 1, size, writer->stream) == size
                               : file_write_all(writer->descriptor, bytes, size);
    if (done)
        writer->size += size;
    else
        writer->failure = errno != 0 ? errno : EIO;
    return done;
}

static void write_header(struct recording_writer *writer)
{
    uint8_t header[RECORDING_HEADER_BYTES];
    const uint16_t version[] = {htole16(RECORDING_MAJOR), htole16(RECORDING_MINOR)};
    memcpy(header, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    memcpy(header + RECORDING_MAGIC_SIZE, version, sizeof version);
    writer->checksum = recording_header_checksum(header);
    write_bytes(writer, header, sizeof header);
}

/* Appends the waiting records to the block, so that they can be unpacked without what follows. */
static void pack_records(struct recording_writer *writer, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {writer->records.bytes, writer->records.size, 0};
    for (size_t held = 1; held > 0;) {
        size_t room = ZSTD_compressBound(in.size - in.pos) + held;
        ZSTD_outBuffer out = {buffer_reserve(&writer->block, room), room, 0};
        held = ZSTD_compressStream2(writer->compressor, &out, &in, directive);
        if (ZSTD_isError(held))
            out_of_memory(); /* with valid parameters, nothing else can go wrong */
        writer->block.size += out.pos;
    }
}

static bool write_block(struct recording_writer *writer, ZSTD_EndDirective directive)
{
    buffer_reserve(&writer->block, BLOCK_HEADER_BYTES);
    writer->block.size = BLOCK_HEADER_BYTES;
    pack_records(writer, directive);

    uint8_t *block = (uint8_t *)writer->block.bytes;
    uint32_t packed = (uint32_t)(writer->block.size - BLOCK_HEADER_BYTES);
    const uint32_t sizes[] = {htole32(packed), htole32((uint32_t)writer->records.size)};
    memcpy(block, sizes, sizeof sizes);
    writer->checksum = recording_block_checksum(writer->checksum, block, packed);
    memcpy(block + sizeof sizes, &(uint32_t){htole32(writer->checksum)}, sizeof(uint32_t));

    bool done = write_bytes(writer, block, writer->block.size);
    writer->block.size = writer->records.size = 0;
    return done;
}

static bool flush_records(struct sink *sink)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, sink);
    return writer->records.size > 0 ? write_block(writer, ZSTD_e_flush) : writer->failure == 0;
}

static bool put_record(struct sink *sink, const struct record *record)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, sink);
    record_close_descriptors(record);
    if (writer->failure != 0)
        return false;
    if (record->kind == RECORD_NOTICE && record->notice.level == NOTICE_PROGRESS)
        return true;
    codec_encode(&writer->codec, record, &writer->records);
    uint64_t limit = MIN(BLOCK_FIRST_BYTES + writer->size / 2, BLOCK_USUAL_BYTES);
    return writer->records.size < limit || flush_records(sink);
}

static struct recording_writer *start(const char *path, int descriptor, FILE *stream)
{
    struct recording_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct recording_writer){.sink = {put_record, flush_records},
                                        .path = xstrdup(path),
                                        .descriptor = descriptor,
                                        .stream = stream,
                                        .compressor = ZSTD_createCCtx()};
    if (!writer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_hashLog, TABLE_LOG);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_chainLog, TABLE_LOG);
    write_header(writer);
    return writer;
}

static int create_file(const char *path, struct error *error)
{
    if (!destination_check(path, true, error) || !rotation_keep_old(path, error))
        return -1;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, RECORDING_MODE);
    if (descriptor < 0)
        destination_fail(path, errno, error);
    return descriptor;
}

struct recording_writer *recording_create(const char *path, struct error *error)
{
    int descriptor = destination_is_stream(path) ? destination_open_stream(path, true, error)
                                                 : create_file(path, error);
    if (descriptor < 0)
        return NULL;
    destination_restrict(descriptor, RECORDING_MODE);
    struct recording_writer *writer = start(path, descriptor, NULL);
    if (writer->failure == 0)
        return writer;
    recording_close(writer, error);
    return NULL;
}

struct recording_writer *recording_create_on(FILE *out)
{
    return start("the recording", -1, out);
}

struct sink *recording_sink(struct recording_writer *writer)
{
    return &writer->sink;
}

bool recording_close(struct recording_writer *writer, struct error *error)
{
    if (flush_records(&writer->sink))
        write_block(writer, ZSTD_e_end);
    if (writer->descriptor >= 0 && close(writer->descriptor) != 0 && writer->failure == 0)
        writer->failure = errno;
    int failure = writer->failure;
    bool done = failure == 0 || destination_fail(writer->path, failure, error);
    ZSTD_freeCCtx(writer->compressor);
    codec_free(&writer->codec);
    buffer_free(&writer->records);
    buffer_free(&writer->block);
    free(writer->path);
    free(writer);
    errno = failure;
    return done;
}

enum {
    /* Real recordings unpack to about 3 times their size, and the most uniform ones to 700. */
    MOST_EXPANSION = 2048,
};

enum outcome {
    OUTCOME_MORE,
    OUTCOME_WHOLE,
    OUTCOME_CUT,
    OUTCOME_DAMAGED,
    OUTCOME_TOO_LARGE,
    OUTCOME_NO_MEMORY,
};

struct reader {
    struct input *input;
    struct emitter *emitter;
    ZSTD_DCtx *decompressor;
    struct codec codec;
    struct buffer records;
    uint32_t checksum;
    location_depths depths;
    uint64_t stack_bytes; /* about what the stacks so far take in a profile */
    uint64_t machine_bytes;
    /* How far the recording is whole. */
    uint64_t unpacked_bytes;
    uint64_t known_records;
    uint64_t unknown_records;
    uint64_t samples;
    uint64_t first_time;
    uint64_t last_time;
};

static enum likelihood detect_recording(struct cursor head)
{
    const uint8_t *magic = cursor_take(&head, RECORDING_MAGIC_SIZE);
    bool found = magic && memcmp(magic, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) == 0;
    return found ? LIKELY_CERTAIN : LIKELY_NOT;
}

static struct cursor peek(struct reader *reader, size_t size)
{
    struct cursor bytes = input_peek(reader->input, size);
    cursor_set_big_endian(&bytes, false);
    return bytes;
}

static bool read_header(struct reader *reader, struct error *error)
{
    struct cursor bytes = peek(reader, RECORDING_HEADER_BYTES);
    if (bytes.left < RECORDING_HEADER_BYTES)
        return FAIL(error, "the recording is cut short inside its header; record or copy it again");
    reader->checksum = recording_header_checksum(bytes.at);
    cursor_take(&bytes, RECORDING_MAGIC_SIZE);
    unsigned major = cursor_u16(&bytes);
    if (major == 0)
        return FAIL(error, "the header of the recording is damaged; record or copy it again");
    if (major > RECORDING_MAJOR)
        return FAIL(error,
                    "the recording has format version %u, and this stacktop reads version %d; "
                    "open it with a newer stacktop",
                    major, RECORDING_MAJOR);
    input_consume(reader->input, RECORDING_HEADER_BYTES);
    return true;
}

static bool unpack(struct reader *reader, const uint8_t *payload, size_t packed, size_t unpacked)
{
    /* One spare byte shows a payload that holds more than its header says. */
    reader->records.size = 0;
    ZSTD_outBuffer out = {buffer_reserve(&reader->records, unpacked + 1), unpacked + 1, 0};
    ZSTD_inBuffer in = {payload, packed, 0};
    while (in.pos < in.size && out.pos < out.size)
        if (ZSTD_isError(ZSTD_decompressStream(reader->decompressor, &out, &in)))
            return false;
    reader->records.size = out.pos;
    return out.pos == unpacked;
}

static void note_progress(struct reader *reader, const struct record *record)
{
    uint64_t time = 0;
    reader->known_records++;
    if (record->kind == RECORD_TICK)
        time = record->tick.time;
    if (record->kind == RECORD_SAMPLE) {
        time = record->sample.time;
        reader->samples += MIN(record->sample.count, UINT64_MAX - reader->samples);
    }
    if (reader->first_time == 0)
        reader->first_time = time;
    reader->last_time = MAX(reader->last_time, time);
}

bool recording_stacks_fit(const struct input *input, uint64_t bytes, uint64_t machine_bytes)
{
    /* Tables and trees take at least as much again as the stacks. */
    return bytes <= machine_bytes / 2 || input_check_growth(input, bytes, &(struct error){0});
}

static bool has_room_for(struct reader *reader, const struct record *record)
{
    if (record->kind != RECORD_STACK && record->kind != RECORD_LOCATION &&
        record->kind != RECORD_EPOCH)
        return true;
    reader->stack_bytes += growth_of_record(&reader->depths, record);
    return recording_stacks_fit(reader->input, reader->stack_bytes, reader->machine_bytes);
}

static enum outcome emit_records(struct reader *reader)
{
    struct cursor bytes = cursor_over(reader->records.bytes, reader->records.size);
    while (bytes.left > 0 && !reader->emitter->refused) {
        struct record record;
        enum decode_result result = codec_decode(&reader->codec, &bytes, &record);
        if (result == DECODE_UNKNOWN_KIND) {
            reader->unknown_records++;
            continue;
        }
        if (result != DECODE_RECORD)
            return OUTCOME_DAMAGED;
        if (!has_room_for(reader, &record))
            return OUTCOME_NO_MEMORY;
        note_progress(reader, &record);
        emit_record(reader->emitter, &record);
    }
    return OUTCOME_MORE;
}

static enum outcome read_block(struct reader *reader)
{
    struct cursor header = peek(reader, BLOCK_HEADER_BYTES);
    uint32_t packed = cursor_u32(&header);
    uint32_t unpacked = cursor_u32(&header);
    uint32_t checksum = cursor_u32(&header);
    if (header.failed)
        return OUTCOME_CUT;
    if (packed > BLOCK_MOST_BYTES || unpacked > BLOCK_MOST_BYTES)
        return OUTCOME_DAMAGED;
    size_t size = BLOCK_HEADER_BYTES + (size_t)packed;
    struct cursor block = peek(reader, size);
    if (block.left < size)
        return OUTCOME_CUT;
    if (recording_block_checksum(reader->checksum, block.at, packed) != checksum)
        return OUTCOME_DAMAGED;
    reader->checksum = checksum;
    reader->unpacked_bytes += unpacked;
    if (reader->unpacked_bytes > BLOCK_MOST_BYTES + MOST_EXPANSION * input_offset(reader->input))
        return OUTCOME_TOO_LARGE;
    if (!unpack(reader, block.at + BLOCK_HEADER_BYTES, packed, unpacked))
        return OUTCOME_DAMAGED;
    enum outcome outcome = emit_records(reader);
    if (outcome != OUTCOME_MORE)
        return outcome;
    input_consume(reader->input, size);
    /* The next block of a live stream may be a second away. */
    emitter_flush(reader->emitter);
    return unpacked > 0 ? OUTCOME_MORE : OUTCOME_WHOLE;
}

static void warn_of_early_end(struct reader *reader, const char *fault)
{
    const struct error *cause = input_error(reader->input);
    struct buffer text = {0};
    buffer_printf(&text, "the recording is %s after byte %" PRIu64, fault,
                  input_offset(reader->input));
    if (cause)
        buffer_printf(&text, " (%s)", cause->text);
    buffer_add_text(&text, "; showing the first ");
    if (reader->last_time > reader->first_time)
        buffer_printf(&text, "%s, ", units_time(reader->last_time - reader->first_time).text);
    emit_notice(reader->emitter, NOTICE_WARNING, "damage", "%s%s samples", buffer_text(&text),
                units_count(reader->samples).text);
    buffer_free(&text);
}

static bool report_outcome(struct reader *reader, enum outcome outcome, struct error *error)
{
    const char *fault = outcome == OUTCOME_CUT ? "cut short" : "damaged";
    if (outcome == OUTCOME_TOO_LARGE)
        return FAIL(error,
                    "the recording unpacks to over %d times its size, which is the limit; "
                    "record it again",
                    MOST_EXPANSION);
    if (outcome == OUTCOME_NO_MEMORY)
        return FAIL(error,
                    "its stacks need more than the %s of memory in this machine; open it on a "
                    "larger one",
                    units_bytes(reader->machine_bytes).text);
    if (outcome != OUTCOME_WHOLE && reader->known_records == 0)
        return FAIL(error, "the recording is %s in its first block; record or copy it again",
                    fault);
    if (outcome != OUTCOME_WHOLE)
        warn_of_early_end(reader, fault);
    else if (peek(reader, 1).left > 0)
        emit_notice(reader->emitter, NOTICE_WARNING, "damage",
                    "the recording ends at byte %" PRIu64 ", and what follows was ignored; "
                    "to merge recordings, name each file",
                    input_offset(reader->input));
    if (reader->unknown_records > 0)
        emit_notice(reader->emitter, NOTICE_INFO, "newer-records",
                    "%s records of unknown kinds were skipped; a newer stacktop may show more",
                    units_count(reader->unknown_records).text);
    return true;
}

static bool read_recording(struct input *input, const struct read_options *options,
                           struct emitter *emitter, struct error *error)
{
    (void)options;
    struct reader reader = {.input = input, .emitter = emitter};
    long pages = sysconf(_SC_PHYS_PAGES);
    reader.machine_bytes = pages > 0 ? (uint64_t)pages * (uint64_t)getpagesize() : UINT64_MAX;
    if (!read_header(&reader, error))
        return false;
    reader.decompressor = ZSTD_createDCtx();
    if (!reader.decompressor)
        out_of_memory();
    ZSTD_DCtx_setParameter(reader.decompressor, ZSTD_d_windowLogMax, RECORDING_LARGEST_WINDOW_LOG);
    enum outcome outcome = OUTCOME_MORE;
    while (outcome == OUTCOME_MORE && !emitter->refused)
        outcome = read_block(&reader);
    bool done = emitter->refused || report_outcome(&reader, outcome, error);
    ZSTD_freeDCtx(reader.decompressor);
    codec_free(&reader.codec);
    VEC_FREE(&reader.depths);
    buffer_free(&reader.records);
    return done;
}

static bool write_recording(const struct export_request *request, FILE *out, struct error *error)
{
    if (request->query.event && !query_event(&request->query, request->profile, error))
        return false;
    struct recording_writer *writer = recording_create_on(out);
    profile_replay(request->profile, &request->query, recording_sink(writer));
    return recording_close(writer, error);
}

const struct format recording_format = {
    .name = "prof",
    .description = "stacktop recordings",
    .extension = ".prof",
    .is_binary = true,
    .detect = detect_recording,
    .read = read_recording,
    .write = write_recording,
};
