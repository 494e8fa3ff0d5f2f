/*
 * Walks and names the frames of a JVM whose memory is the input. It begins with the exported
 * variables, and ends with the registers and the stack.
 */
#include "runtime/hotspot/hotspot.h"
#include "base/clock.h"
#include "fuzz/harness.h"

enum {
    MEMORY_START = 0x10000,
    STACK_BYTES = 512,
    REGISTERS = 16,
    WALKS = 8,
    TAIL_BYTES = STACK_BYTES + sizeof(uint64_t) * (REGISTERS + WALKS),
    SUBJECT = 0x7ffffff0, /* a tid that no thread has */
};

struct input_memory {
    struct target_memory base;
    struct cursor bytes;
};

struct stepper {
    struct frame_stepper base;
    void *state;
    struct runtime_sample sample;
};

static size_t read_input(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    struct cursor bytes = CONTAINER_OF(memory, struct input_memory, base)->bytes;
    cursor_take(&bytes, address - MEMORY_START);
    size = MIN(size, bytes.left);
    cursor_copy(&bytes, out, size);
    return size;
}

static const struct code_region *find(struct code_map *map, uint64_t address)
{
    static const struct code_region everywhere = {0, UINT64_MAX};
    return map && address ? &everywhere : NULL;
}

static enum walk_end step(struct frame_stepper *base, struct frame_step *step)
{
    struct stepper *stepper = CONTAINER_OF(base, struct stepper, base);
    return hotspot_runtime.step(stepper->state, &stepper->sample, step);
}

static void name_frames(struct stepper *stepper, const struct unwinder *unwinder)
{
    place_list places = {0};
    struct runtime_sample *sample = &stepper->sample;
    sample->frames = unwinder->frames.items;
    sample->frame_count = unwinder->frames.count;
    sample->places = &places;
    hotspot_runtime.survey(stepper->state, sample);
    for (size_t i = 0; i < sample->frame_count; i++)
        hotspot_runtime.expand(stepper->state, sample, i);
    hotspot_runtime.conclude(stepper->state, sample);
    REQUIRE(places.count <= sample->frame_count * LIMIT_INLINE_DEPTH);
    VEC_FREE(&places);
}

static void walk_from_many_places(const struct runtime_host *host, void *state, struct cursor tail,
                                  uint64_t stack_start)
{
    struct code_map code = {find, 1};
    struct thread thread = {SUBJECT, host->process, {"fifteen letters"}};
    struct stepper stepper = {{step}, state};
    struct walk_input input = {.arch = &arch_x86_64, .code = &code, .stepper = &stepper.base};
    input.stack = (struct stack_copy){stack_start, cursor_slice(&tail, STACK_BYTES), 8};
    input.chain = input.stack.bytes;
    for (unsigned number = 0; number < REGISTERS; number++)
        registers_set(&input.registers, number, cursor_u64(&tail));
    registers_set(&input.registers, arch_x86_64.registers.stack_pointer, stack_start);
    struct unwinder unwinder = {0};
    for (unsigned walk = 0; walk < WALKS; walk++) {
        input.registers.pc = cursor_u64(&tail);
        stepper.sample = (struct runtime_sample){&thread, clock_now(), .input = &input};
        if (walk == WALKS - 1)
            registers_forget(&input.registers, arch_x86_64.registers.frame_pointer);
        REQUIRE((walk ? unwind_stack(&unwinder, &input) : unwind_chain(&unwinder, &input)) !=
                WALK_GOES_ON);
        name_frames(&stepper, &unwinder);
    }
    unwinder_free(&unwinder);
}

bool fuzz_hotspot(struct cursor input)
{
    if (input.left < TAIL_BYTES)
        return false;
    struct input_memory memory = {{read_input}, input};
    struct emitter emitter = {.sink = &(struct sink){.put = sink_discard}};
    struct script_names names = {.emitter = &emitter};
    struct process process = {0};
    struct runtime_host host = {&process, .memory = &memory.base, .names = &names,
                                .emitter = &emitter};
    uint64_t exports[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        exports[i] = MEMORY_START + i * sizeof(uint64_t);
    void *state = hotspot_open(&host, exports);
    size_t before_tail = input.left - TAIL_BYTES;
    cursor_take(&input, before_tail);
    walk_from_many_places(&host, state, input, MEMORY_START + before_tail);
    hotspot_runtime.release(state);
    script_names_free(&names);
    emitter_free(&emitter);
    return true;
}
