/* Writes a record stream as a recording, in the format of stacktop(5). */
#ifndef STACKTOP_FORMAT_RECORDING_RECORDING_H
#define STACKTOP_FORMAT_RECORDING_RECORDING_H

#include "base/error.h"
#include "format/io/input.h"
#include "stream/record.h"

#include <stdio.h>

enum {
    RECORDING_MODE = 0600 /* command lines and names are nobody else's business */
};

struct recording_writer;

/*
 * Starts a recording at `path`, with mode 0600, keeping an existing file as PATH.old; "-" is
 * standard output. NULL on failure.
 */
struct recording_writer *recording_create(const char *path, struct error *error);

/* Starts a recording on a stream, which stays the caller's to close. */
struct recording_writer *recording_create_on(FILE *out);

/* Takes the records. Each flush writes a block; after a write error, records are refused. */
struct sink *recording_sink(struct recording_writer *writer);

/* Ends the recording and releases the writer. False, with errno, if any write ever failed. */
bool recording_close(struct recording_writer *writer, struct error *error);

/*
 * Whether a reader may go on after stacks that take `bytes`. Each epoch repeats earlier stacks, so
 * they are too many only if they are out of proportion to both the machine and the file.
 */
bool recording_stacks_fit(const struct input *input, uint64_t bytes, uint64_t machine_bytes);

#endif
