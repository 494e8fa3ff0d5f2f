#include "base/file.h"
#include "format/io/destination.h"
#include "format/io/rotation.h"
#include "format/recording/recording_layout.h"
#include "stream/codec.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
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

uint64_t recording_size(const struct recording_writer *writer)
{
    return writer->size;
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
