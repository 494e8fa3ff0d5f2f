#include "format/io/growth_meter.h"

#include <string.h>

enum {
    SAMPLE_BYTES = 24,
    DEFINITION_BYTES = 64, /* an entry in a table, and in the index to it */
    USUAL_EVENTS = 16,
};

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t note_location(location_depths *depths, struct frame_list frames)
{
    size_t bytes = DEFINITION_BYTES;
    for (uint32_t i = 0; i < frames.count; i++)
        bytes += sizeof(struct frame) + length_of(frames.items[i].name) +
                 length_of(frames.items[i].file);
    VEC_PUSH(depths, (uint8_t)MAX(frames.count, 1));
    return bytes;
}

/* Each inlined frame is a node of its own in a tree. */
static uint32_t frames_of(const location_depths *depths, location_id location)
{
    return location > 0 && location <= depths->count ? depths->items[location - 1] : 1;
}

size_t growth_of_record(location_depths *depths, const struct record *record)
{
    switch (record->kind) {
    case RECORD_SAMPLE:
        return SAMPLE_BYTES + length_of(record->sample.detail);
    case RECORD_STACK:
        return (size_t)DEFINITION_BYTES * frames_of(depths, record->stack.location);
    case RECORD_LOCATION:
        return note_location(depths, record->location.frames);
    case RECORD_THREAD:
        return DEFINITION_BYTES + length_of(record->thread.name) +
               length_of(record->thread.process) + length_of(record->thread.command);
    case RECORD_MODULE:
        return sizeof record->module + length_of(record->module.path);
    case RECORD_EPOCH:
        depths->count = 0;
        return 0;
    default:
        return DEFINITION_BYTES;
    }
}

/* The nodes that a sample adds to the tree of its event. */
static uint64_t count_new_rows(struct growth_meter *meter, const struct sample_record *sample)
{
    uint64_t rows = 0;
    stack_id stack = sample->stack;
    while (stack > 0 && stack <= meter->stacks.count &&
           !map_get(&meter->rows, stack, sample->event)) {
        map_put(&meter->rows, stack, sample->event, 1);
        rows += meter->stacks.items[stack - 1].frames;
        stack = meter->stacks.items[stack - 1].parent;
    }
    return rows;
}

/*
 * Events share their stacks, but a report goes through them all for each event and gives it a table
 * of its own, so thousands of events multiply the work.
 */
static bool may_multiply(struct growth_meter *meter, const struct record *record)
{
    uint64_t frames = 0;
    uint64_t rows = 0;
    if (record->kind == RECORD_EVENT && record->event.id > USUAL_EVENTS + meter->extra_events) {
        meter->extra_events++;
        frames = meter->stacks.count;
    } else if (record->kind == RECORD_STACK) {
        VEC_PUSH(&meter->stacks,
                 (struct metered_stack){record->stack.parent,
                                        frames_of(&meter->depths, record->stack.location)});
        frames = meter->extra_events;
    } else if (record->kind == RECORD_SAMPLE && record->sample.event > USUAL_EVENTS) {
        rows = count_new_rows(meter, &record->sample);
    } else if (record->kind == RECORD_EDGE) {
        rows = record->edge.event > USUAL_EVENTS;
    } else if (record->kind == RECORD_EPOCH) {
        meter->stacks.count = 0;
        map_clear(&meter->rows);
    }
    return meter->extra_events == 0 ||
           (input_count(meter->input, INPUT_VALUES, frames, &meter->refusal) &&
            input_count(meter->input, INPUT_ROWS, rows, &meter->refusal));
}

static bool put(struct sink *sink, const struct record *record)
{
    struct growth_meter *meter = CONTAINER_OF(sink, struct growth_meter, sink);
    meter->bytes += growth_of_record(&meter->depths, record);
    if (input_check_growth(meter->input, meter->bytes, &meter->refusal) &&
        input_count(meter->input, INPUT_RECORDS, 1, &meter->refusal) && may_multiply(meter, record))
        return sink_put(meter->next, record);
    meter->has_refused = true;
    record_close_descriptors(record);
    return false;
}

static bool flush(struct sink *sink)
{
    return sink_flush(CONTAINER_OF(sink, struct growth_meter, sink)->next);
}

struct growth_meter growth_meter_of(struct input *input, struct sink *next)
{
    return (struct growth_meter){.sink = {put, flush}, .next = next, .input = input};
}

bool growth_meter_finish(struct growth_meter *meter, struct error *error)
{
    VEC_FREE(&meter->depths);
    VEC_FREE(&meter->stacks);
    map_free(&meter->rows);
    if (meter->has_refused)
        *error = meter->refusal;
    return !meter->has_refused;
}
