/* The content of a file or pipe: decompressed, and as UTF-8 if it has a byte order mark. */
#ifndef STACKTOP_FORMAT_IO_INPUT_H
#define STACKTOP_FORMAT_IO_INPUT_H

#include "base/cursor.h"
#include "base/error.h"

/* The first bytes of every recording, which are all that it takes to recognise one. */
#define RECORDING_MAGIC "\x89STK\r\n\x1a\n"
#define RECORDING_MAGIC_SIZE (sizeof RECORDING_MAGIC - 1)

enum {
    INPUT_HEAD_BYTES = 256 * 1024 /* the most that input_head() gives */
};

/* What takes time even if it takes no memory, and so has a limit in base/bounds.h. */
enum input_item {
    INPUT_RECORDS,
    INPUT_VALUES,
    INPUT_ROWS,
    INPUT_ITEM_KINDS,
};

struct input;

/*
 * Opens a file, standard input for "-", or the file `data` of a folder that perf wrote. Reads
 * nothing yet, so it never blocks on a pipe.
 */
struct input *input_open(const char *path, struct error *error);

/*
 * Opens a regular file of bare bytes that belongs to `whole`, and counts towards its size and
 * progress. NULL with errno set.
 */
struct input *input_open_part(struct input *whole, const char *path);

/* An input over a copy of some bytes. */
struct input *input_from_memory(const void *bytes, size_t size);

/* Releases an input. Accepts NULL. */
void input_close(struct input *input);

/* The path that it was opened with. */
const char *input_path(const struct input *input);

/*
 * The start of the content, without consuming it: enough to tell text formats apart, but of a
 * stacktop recording only what has arrived, so that a live stream shows at once.
 */
bool input_head(struct input *input, struct cursor *head, struct error *error);

/*
 * Waits until `size` bytes are buffered or the content ends, and returns a cursor over all that
 * is buffered, valid until the next call. Nothing is consumed.
 */
struct cursor input_peek(struct input *input, size_t size);

/* Peeks at all that is left. Fails on an input error, and past `limit` bytes. */
bool input_peek_all(struct input *input, size_t limit, struct cursor *all, struct error *error);

/* Consumes `size` bytes that were peeked. */
void input_consume(struct input *input, size_t size);

/* Counts lines towards the limit on unpacking, since even the shortest take time. */
void input_count_lines(struct input *input, uint64_t count);

/* The number of bytes consumed so far. */
uint64_t input_offset(const struct input *input);

/* Fails if `held` bytes of memory are out of all proportion to what has been read of the file. */
bool input_check_growth(const struct input *input, uint64_t held, struct error *error);

/* Counts items. Fails once there are too many of the kind for what has been read of the file. */
bool input_count(struct input *input, enum input_item kind, uint64_t count, struct error *error);

/* A descriptor for pread() if the content is a plain regular file, else -1. */
int input_seekable_descriptor(const struct input *input);

/* Why the content ended early (a read error, damaged compression, a limit), or NULL. */
const struct error *input_error(const struct input *input);

/* Whether that error is only that compressed data stops short, so that what came is sound. */
bool input_is_cut(const struct input *input);

/* Whether input_cancel() was called, so that the content may stop anywhere. */
bool input_is_cancelled(const struct input *input);

/* For any thread: how much of a regular file has been read, from 0 to 1; negative for a pipe. */
double input_progress(const struct input *input);

/* For any thread: makes the content end now, also for a reader that is waiting on a pipe. */
void input_cancel(struct input *input);

#endif
