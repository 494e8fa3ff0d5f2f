/*
 * Every sample in order of arrival, in about eight bytes each. Samples are kept in chunks that
 * know their span of time, so that a query decodes only the chunks that its range touches.
 */
#ifndef STACKTOP_PROFILE_MODEL_SAMPLE_LOG_H
#define STACKTOP_PROFILE_MODEL_SAMPLE_LOG_H

#include "base/containers/buffer.h"
#include "base/cursor.h"
#include "profile/model/weight.h"

typedef uint32_t cell_id;

/* A half-open range on the profile's clock. Samples without a time are at 0. */
struct bounds {
    uint64_t from;
    uint64_t to;
};

#define BOUNDS_ALL ((struct bounds){0, UINT64_MAX})

struct logged_sample {
    cell_id cell;
    uint32_t cpu_plus_one;
    uint64_t time;
    struct amount amount;
    bool is_interval;   /* covers the `weight` before `time`; the weight is from 1 to `time` */
    const char *detail; /* or NULL */
};

struct log_chunk {
    struct buffer bytes;
    uint64_t first; /* the number of samples before this chunk */
    uint32_t count;
    uint64_t earliest;
    uint64_t latest;
};

/* A zeroed log is empty. */
struct sample_log {
    VEC(struct log_chunk) chunks;
    uint64_t count;
    size_t bytes;
    struct logged_sample last; /* fields are stored only where they differ from this */
};

/* Decodes one chunk. */
struct log_reader {
    struct cursor in;
    struct logged_sample sample;
};

/* Appends a sample. */
void sample_log_add(struct sample_log *log, const struct logged_sample *sample);

/* Changes a sample. */
typedef void sample_editor(void *context, struct logged_sample *sample);

/* Edits every sample, taking little more memory than the log already holds. */
void sample_log_edit(struct sample_log *log, sample_editor *edit, void *context);

/* Releases the memory and leaves the log empty. */
void sample_log_free(struct sample_log *log);

/* A reader that stands before the first sample of a chunk. */
struct log_reader log_read(const struct log_chunk *chunk);

/* Moves `reader->sample` on. False at the end of the chunk. */
bool log_next(struct log_reader *reader);

/* Whether any sample of a chunk may lie within the bounds. */
static inline bool chunk_touches(const struct log_chunk *chunk, struct bounds bounds)
{
    return chunk->latest >= bounds.from && chunk->earliest < bounds.to;
}

/* Whether every sample of a chunk lies wholly within the bounds. */
static inline bool chunk_is_within(const struct log_chunk *chunk, struct bounds bounds)
{
    return chunk->earliest >= bounds.from && chunk->latest < bounds.to;
}

/* The part of a sample within the bounds. An interval's count goes with its last nanosecond. */
static inline struct amount sample_within(const struct logged_sample *sample, struct bounds bounds)
{
    uint64_t moment = sample->time - sample->is_interval;
    bool counted = moment >= bounds.from && moment < bounds.to;
    if (!sample->is_interval)
        return counted ? sample->amount : (struct amount){0};
    uint64_t from = MAX(sample->time - sample->amount.weight, bounds.from);
    uint64_t to = MIN(sample->time, bounds.to);
    return (struct amount){to > from ? to - from : 0, counted ? sample->amount.count : 0};
}

#endif
