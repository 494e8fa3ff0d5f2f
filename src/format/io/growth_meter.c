#include "format/io/growth_meter.h"

#include "base/units.h"

#include <string.h>
#include <unistd.h>

enum {
    SAMPLE_BYTES = 24,
    DEFINITION_BYTES = 64, /* an entry in a table, and in the index to it */
    USUAL_EVENTS = 16,
};

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t note_location(struct growth_meter *meter, struct frame_list frames)
{
    size_t bytes = DEFINITION_BYTES;
    for (uint32_t i = 0; i < frames.count; i++)
        bytes += sizeof(struct frame) + length_of(frames.items[i].name) +
                 length_of(frames.items[i].file);
    VEC_PUSH(&meter->depths, (uint8_t)MAX(frames.count, 1));
    return bytes;
}

/* Each inlined frame is a node of its own in a tree. */
static size_t note_stack(struct growth_meter *meter, const struct stack_record *stack)
{
    bool is_known = stack->location > 0 && stack->location <= meter->depths.count;
    uint32_t frames = is_known ? meter->depths.items[stack->location - 1] : 1;
    if (!meter->is_for_recording)
        VEC_PUSH(&meter->stacks, (struct metered_stack){stack->parent, frames});
    return (size_t)DEFINITION_BYTES * frames;
}

static size_t measure(struct growth_meter *meter, const struct record *record)
{
    switch (record->kind) {
    case RECORD_SAMPLE:
        return SAMPLE_BYTES + length_of(record->sample.detail);
    case RECORD_STACK:
        return note_stack(meter, &record->stack);
    case RECORD_LOCATION:
        return note_location(meter, record->location.frames);
    case RECORD_THREAD:
        return DEFINITION_BYTES + length_of(record->thread.name) +
               length_of(record->thread.process);
    case RECORD_MODULE:
        return sizeof record->module + length_of(record->module.path);
    case RECORD_EPOCH:
        meter->depths.count = meter->stacks.count = 0;
        map_clear(&meter->rows);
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
static uint64_t steps_of_many_events(struct growth_meter *meter, const struct record *record)
{
    switch (record->kind) {
    case RECORD_EVENT:
        if (record->event.id <= USUAL_EVENTS + meter->extra_events)
            return 0;
        meter->extra_events++;
        return meter->stacks.count;
    case RECORD_STACK:
        return meter->extra_events;
    case RECORD_SAMPLE:
        return record->sample.event > USUAL_EVENTS
                   ? STEPS_OF_ROW * count_new_rows(meter, &record->sample)
                   : 0;
    case RECORD_EDGE:
        return record->edge.event > USUAL_EVENTS ? STEPS_OF_ROW : 0;
    default:
        return 0;
    }
}

static uint64_t steps_of(struct growth_meter *meter, const struct record *record)
{
    uint64_t steps = record->kind == RECORD_LOCATION ? STEPS_OF_LOCATION : STEPS_OF_RECORD;
    return steps + steps_of_many_events(meter, record);
}

/* Each epoch repeats earlier stacks, so size alone says nothing against a long recording. */
static bool may_go_on(struct growth_meter *meter, const struct record *record)
{
    if (!meter->is_for_recording)
        return input_check_growth(meter->input, meter->bytes, &meter->refusal) &&
               input_take_steps(meter->input, steps_of(meter, record), &meter->refusal);
    /* Tables and trees take at least as much again as the stacks. */
    return meter->bytes <= meter->machine_bytes / 2 ||
           input_check_growth(meter->input, meter->bytes, &meter->refusal) ||
           FAIL(&meter->refusal,
                "its stacks need more than the %s of memory in this machine; open it on a larger "
                "one",
                units_bytes(meter->machine_bytes).text);
}

static bool put(struct sink *sink, const struct record *record)
{
    struct growth_meter *meter = CONTAINER_OF(sink, struct growth_meter, sink);
    size_t bytes = measure(meter, record);
    if (!meter->is_for_recording || record->kind == RECORD_STACK || record->kind == RECORD_LOCATION)
        meter->bytes += bytes;
    if (may_go_on(meter, record))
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
    long pages = sysconf(_SC_PHYS_PAGES);
    return (struct growth_meter){
        .sink = {put, flush},
        .next = next,
        .input = input,
        .machine_bytes = pages > 0 ? (uint64_t)pages * (uint64_t)getpagesize() : UINT64_MAX};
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
