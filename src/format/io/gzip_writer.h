/* Writes one gzip member to a stream. */
#ifndef STACKTOP_FORMAT_IO_GZIP_WRITER_H
#define STACKTOP_FORMAT_IO_GZIP_WRITER_H

#include <stdio.h>

struct gzip_writer;

/* Starts the member. The caller checks the stream for write errors. */
struct gzip_writer *gzip_writer_new(FILE *out);

/* Adds at most 4 GiB of content. */
void gzip_writer_add(struct gzip_writer *writer, const void *bytes, size_t size);

/* Ends the member and releases the writer. */
void gzip_writer_finish(struct gzip_writer *writer);

#endif
