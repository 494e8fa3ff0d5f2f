#include "format/growth_meter.h"

#include "base/units.h"

#include <string.h>
#include <unistd.h>

enum {
    SAMPLE_BYTES = 24,
    DEFINITION_BYTES = 64, /* an entry in a table, and in the index to it */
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
static size_t stack_bytes(const struct growth_meter *meter, location_id location)
{
    bool is_known = location > 0 && location <= meter->depths.count;
    return (size_t)DEFINITION_BYTES * (is_known ? meter->depths.items[location - 1] : 1);
}

static size_t measure(struct growth_meter *meter, const struct record *record)
{
    switch (record->kind) {
    case RECORD_SAMPLE:
        return SAMPLE_BYTES + length_of(record->sample.detail);
    case RECORD_STACK:
        return stack_bytes(meter, record->stack.location);
    case RECORD_LOCATION:
        return note_location(meter, record->location.frames);
    case RECORD_THREAD:
        return DEFINITION_BYTES + length_of(record->thread.name) +
               length_of(record->thread.process);
    case RECORD_MODULE:
        return sizeof record->module + length_of(record->module.path);
    case RECORD_EPOCH:
        meter->depths.count = 0;
        return 0;
    default:
        return DEFINITION_BYTES;
    }
}

/* Each epoch repeats earlier stacks, so size alone says nothing against a long recording. */
static bool may_go_on(struct growth_meter *meter)
{
    if (!meter->is_for_recording)
        return input_check_growth(meter->input, meter->bytes, &meter->refusal);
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
    if (may_go_on(meter))
        return sink_put(meter->next, record);
    meter->has_refused = true;
    record_close_descriptors(record);
    return false;
}

static bool flush(struct sink *sink)
{
    return sink_flush(CONTAINER_OF(sink, struct growth_meter, sink)->next);
}

struct growth_meter growth_meter_of(const struct input *input, struct sink *next)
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
    if (meter->has_refused)
        *error = meter->refusal;
    return !meter->has_refused;
}
