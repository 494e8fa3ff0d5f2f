#include "format/io/gzip_writer.h"

#include "base/alloc.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WRAPPER = 16, /* added to the window bits */
    MEMORY_LEVEL = 8,
};

struct gzip_writer {
    FILE *out;
    z_stream stream;
    Bytef packed[16 * 1024];
};

struct gzip_writer *gzip_writer_new(FILE *out)
{
    struct gzip_writer *writer = xcalloc(1, sizeof *writer);
    writer->out = out;
    if (deflateInit2(&writer->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    return writer;
}

static void pack(struct gzip_writer *writer, int flush)
{
    do {
        writer->stream.next_out = writer->packed;
        writer->stream.avail_out = sizeof writer->packed;
        deflate(&writer->stream, flush);
        fwrite(writer->packed, 1, sizeof writer->packed - writer->stream.avail_out, writer->out);
    } while (writer->stream.avail_out == 0);
}

void gzip_writer_add(struct gzip_writer *writer, const void *bytes, size_t size)
{
    writer->stream.next_in = bytes;
    writer->stream.avail_in = (uInt)size;
    pack(writer, Z_NO_FLUSH);
}

void gzip_writer_finish(struct gzip_writer *writer)
{
    pack(writer, Z_FINISH);
    deflateEnd(&writer->stream);
    free(writer);
}
