#include "fuzz/walks.h"

#include "base/clock.h"
#include "fuzz/harness.h"

enum {
    SUBJECT = 0x7ffffff0 /* a tid that no thread has */
};

struct stepper {
    struct frame_stepper base;
    const struct runtime *runtime;
    void *state;
    struct runtime_sample sample;
};

static const struct code_region *find(struct code_map *map, uint64_t address)
{
    static const struct code_region everywhere = {0, UINT64_MAX};
    return map && address ? &everywhere : NULL;
}

static enum walk_end step(struct frame_stepper *base, struct frame_step *step)
{
    struct stepper *stepper = CONTAINER_OF(base, struct stepper, base);
    return stepper->runtime->step(stepper->state, &stepper->sample, step);
}

static void name_frames(struct stepper *stepper, const struct unwinder *unwinder)
{
    place_list places = {0};
    struct runtime_sample *sample = &stepper->sample;
    sample->frames = unwinder->frames.items;
    sample->frame_count = unwinder->frames.count;
    sample->places = &places;
    if (stepper->runtime->survey)
        stepper->runtime->survey(stepper->state, sample);
    for (size_t i = 0; i < sample->frame_count; i++)
        stepper->runtime->expand(stepper->state, sample, i);
    if (stepper->runtime->conclude)
        stepper->runtime->conclude(stepper->state, sample);
    REQUIRE(places.count <= sample->frame_count * LIMIT_INLINE_DEPTH);
    VEC_FREE(&places);
}

void fuzz_walk(const struct runtime *runtime, const struct runtime_host *host, void *state,
               struct cursor tail, uint64_t stack_start)
{
    struct code_map code = {find, 1};
    struct thread thread = {SUBJECT, host->process, {"fifteen letters"}};
    struct stepper stepper = {{step}, runtime, state};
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
