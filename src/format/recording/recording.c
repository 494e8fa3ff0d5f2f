/* Reads recordings, as far as they are whole. */
#include "base/units.h"
#include "format/format.h"
#include "format/recording/recording_layout.h"
#include "profile/query/replay.h"
#include "stream/codec.h"

#include <inttypes.h>
#include <zstd.h>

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
};

struct reader {
    struct input *input;
    struct emitter *emitter;
    ZSTD_DCtx *decompressor;
    struct codec codec;
    struct buffer records;
    uint32_t checksum;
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

static bool emit_records(struct reader *reader)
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
            return false;
        note_progress(reader, &record);
        emit_record(reader->emitter, &record);
    }
    return true;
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
    if (!unpack(reader, block.at + BLOCK_HEADER_BYTES, packed, unpacked) || !emit_records(reader))
        return OUTCOME_DAMAGED;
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
