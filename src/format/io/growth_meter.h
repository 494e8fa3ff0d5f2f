/*
 * Stands between a reader and its sink, and stops a small file from becoming a huge profile.
 * Formats name a frame once and refer to it often, so the file's size alone bounds nothing.
 */
#ifndef STACKTOP_FORMAT_IO_GROWTH_METER_H
#define STACKTOP_FORMAT_IO_GROWTH_METER_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "format/io/input.h"
#include "stream/record.h"

/* The number of frames of each location of a stream. Starts zeroed. */
typedef VEC(uint8_t) location_depths;

/* About what a record takes in a profile. It must see a stream's locations and epochs in order. */
size_t growth_of_record(location_depths *depths, const struct record *record);

struct metered_stack {
    stack_id parent;
    uint32_t frames; /* of its last location */
};

struct growth_meter {
    struct sink sink; /* for the reader */
    struct sink *next;
    struct input *input;
    location_depths depths;
    VEC(struct metered_stack) stacks;
    struct map rows;       /* holds each (stack, event) that has been counted */
    uint32_t extra_events; /* beyond the usual few */
    uint64_t bytes;        /* about what the records so far take in a profile */
    bool has_refused;
    struct error refusal;
};

/* A meter for what is read from `input` into `next`. */
struct growth_meter growth_meter_of(struct input *input, struct sink *next);

/* Releases the meter. Fails if it has stopped the reader. */
bool growth_meter_finish(struct growth_meter *meter, struct error *error);

#endif
