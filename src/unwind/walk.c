#include "unwind/walk_internal.h"

enum {
    MOST_SIGNAL_FRAMES = 64
};

/* How a walk has gone so far. */
struct progress {
    bool by_rows;      /* restore every register, which is slower */
    bool wants_rows;   /* a row has asked for a register that compact rules do not keep */
    bool in_libunwind; /* libunwind's cursor is at this frame */
    bool crossed_signal;
    size_t frame_pointer_steps; /* in a row */
    size_t signal_frames;
};

static enum walk_end step_by_libunwind(struct walk *walk, struct progress *progress, bool resume)
{
    enum walk_end status = libunwind_step(walk, resume);
    progress->in_libunwind = status == WALK_GOES_ON;
    return status;
}

static enum walk_end step_by_whole_row(struct walk *walk, struct progress *progress)
{
    enum walk_end status = step_by_row(walk);
    progress->wants_rows = status == WALK_UNKNOWN_REGISTER;
    return status == WALK_BAD_RULE ? step_by_libunwind(walk, progress, false) : status;
}

/* Whether the frame pointer points into this frame, and so leads to its caller. */
static bool owns_frame_pointer(const struct walk *walk, struct cfi_rule rule)
{
    uint64_t slot = walk->floor + (uint64_t)rule.cfa_offset + (uint64_t)rule.frame_offset;
    return rule.kind == CFI_FROM_FP ||
           (rule.kind == CFI_FROM_SP && (rule.flags & CFI_SAVES_FRAME) &&
            walk->registers.values[walk->arch->registers.frame_pointer] == slot);
}

static enum walk_end step_with_rule(struct walk *walk, struct progress *progress,
                                    struct cfi_rule rule, bool was_in_libunwind)
{
    bool is_dwarf = !(rule.flags & CFI_FRAME_IS_LATE);
    if (rule.kind == CFI_FROM_FP && !was_in_libunwind &&
        !registers_have(&walk->registers, walk->arch->registers.frame_pointer))
        step_recover_frame_pointer(walk);
    enum walk_end status = WALK_BAD_RULE;
    if (rule.kind == CFI_UNREADABLE || (walk->unwinder->libunwind_only && is_dwarf))
        status = step_by_libunwind(walk, progress, was_in_libunwind);
    /* libunwind knows neither other architectures nor files without .eh_frame_hdr. */
    if (status != WALK_BAD_RULE || rule.kind == CFI_UNREADABLE)
        return status;
    if (rule.kind == CFI_NEEDS_ROW)
        return step_by_whole_row(walk, progress);
    if (progress->by_rows && is_dwarf && step_by_row(walk) == WALK_GOES_ON)
        return WALK_GOES_ON;
    status = step_by_rule(walk, rule);
    return status == WALK_OUT_OF_STACK && owns_frame_pointer(walk, rule) ? step_along_chain(walk)
                                                                         : status;
}

static enum walk_end step_by_runtime(struct walk *walk)
{
    struct frame_stepper *stepper = walk->input->stepper;
    struct frame_step step = {walk->frame, walk->unwinder->frames.count - 1, walk->was_interrupted,
                              walk->stack, &walk->registers};
    return stepper ? stepper->step(stepper, &step) : WALK_BAD_RULE;
}

/* WALK_BAD_RULE if the code does not tell. */
static enum walk_end step_by_machine_code(struct walk *walk, struct progress *progress,
                                          size_t frame_pointer_steps)
{
    struct cfi_rule rule = step_derive_rule(walk);
    if (rule.kind == CFI_OUTERMOST)
        return WALK_COMPLETE;
    enum walk_end status = rule.kind == CFI_NONE ? WALK_BAD_RULE : step_by_derived_rule(walk, rule);
    if (status == WALK_BAD_RULE)
        return step_by_known_code(walk);
    if (rule.kind == CFI_FROM_FP)
        progress->frame_pointer_steps = frame_pointer_steps + 1;
    return status == WALK_OUT_OF_STACK && owns_frame_pointer(walk, rule) ? step_along_chain(walk)
                                                                         : status;
}

static enum walk_end step_without_rule(struct walk *walk, struct progress *progress,
                                       size_t frame_pointer_steps)
{
    if (step_out_of_probe(walk))
        return WALK_GOES_ON;
    enum walk_end status = step_by_runtime(walk);
    if (status != WALK_BAD_RULE)
        return status;
    if (step_is_bare_start(walk->frame))
        return WALK_COMPLETE;
    if (step_is_context_start(walk)) {
        VEC_LAST(&walk->unwinder->frames).address++;
        return WALK_COMPLETE;
    }
    status = step_by_machine_code(walk, progress, frame_pointer_steps);
    if (status != WALK_BAD_RULE)
        return status;
    /* Entry code clears the frame pointer; but code that keeps none can hold a zero there too. */
    if (frame_pointer_steps > 0 && walk->registers.values[walk->arch->registers.frame_pointer] == 0)
        return WALK_COMPLETE;
    status = step_by_frame_pointer(walk);
    progress->frame_pointer_steps = frame_pointer_steps + 1;
    return status == WALK_OUT_OF_STACK ? step_along_chain(walk) : status;
}

/* Where the other stack cannot be followed, the runtime's switch is the entry of this one. */
static enum walk_end step_to_other_stack(struct walk *walk)
{
    size_t count = walk->unwinder->frames.count;
    enum walk_end status = step_along_chain(walk);
    return walk->unwinder->frames.count == count ? WALK_COMPLETE : status;
}

/*
 * For a frame without a rule. That of a signal's return code may begin only at its first byte, and
 * it ends with the system call, so a thread that is inside that call is just past it.
 */
static bool is_signal_return(struct walk *walk, struct cfi_rule *rule)
{
    if (!walk->frame.region->file)
        return false;
    uint64_t pc = walk->was_interrupted ? walk->frame.address - 1 : walk->frame.address + 1;
    struct cfi_rule at_pc = code_rule_at(walk->frame.region, pc);
    if (!(at_pc.flags & CFI_SIGNAL_FRAME))
        return step_is_signal_return(walk);
    *rule = at_pc;
    walk->frame.address -= walk->was_interrupted;
    return true;
}

static enum walk_end step(struct walk *walk, struct progress *progress)
{
    struct cfi_rule rule = code_rule_at(walk->frame.region, walk->frame.address);
    bool was_in_libunwind = progress->in_libunwind;
    size_t frame_pointer_steps = progress->frame_pointer_steps;
    progress->in_libunwind = false;
    progress->frame_pointer_steps = 0;
    progress->crossed_signal = rule.kind == CFI_NONE ? is_signal_return(walk, &rule)
                                                     : (rule.flags & CFI_SIGNAL_FRAME) != 0;
    /* No call precedes a signal's return code, so it goes by its own first byte. */
    if (progress->crossed_signal && !walk->was_interrupted)
        VEC_LAST(&walk->unwinder->frames).address = ++walk->frame.address;
    switch (rule.kind) {
    case CFI_OUTERMOST:
        return WALK_COMPLETE;
    case CFI_SWITCHES_STACK:
        return step_to_other_stack(walk);
    case CFI_NONE:
        return progress->crossed_signal ? step_over_signal(walk)
                                        : step_without_rule(walk, progress, frame_pointer_steps);
    default:
        return step_with_rule(walk, progress, rule, was_in_libunwind);
    }
}

static uint64_t value_or_zero(const struct registers *registers, unsigned number)
{
    return registers_have(registers, number) ? registers->values[number] : 0;
}

/* The frame that the walk's registers describe. */
static struct walked_frame present_frame(const struct walk *walk)
{
    struct walked_frame frame = step_locate(walk->input, walk->registers.pc, walk->was_interrupted);
    frame.sp = value_or_zero(&walk->registers, walk->arch->registers.stack_pointer);
    frame.fp = value_or_zero(&walk->registers, walk->arch->registers.frame_pointer);
    return frame;
}

/* Checks the step just made, and makes its result the present frame. */
static enum walk_end arrive(struct walk *walk, struct progress *progress)
{
    uint64_t floor = walk->registers.values[walk->arch->registers.stack_pointer];
    /* A handler may run on another stack, and a leaf need not move the stack pointer. */
    bool went_up = progress->crossed_signal
                       ? ++progress->signal_frames < MOST_SIGNAL_FRAMES
                       : floor > walk->floor || (floor == walk->floor && walk->was_interrupted);
    if (!went_up || walk->unwinder->frames.count >= MOST_FRAMES)
        return WALK_NO_PROGRESS;
    walk->floor = floor;
    walk->was_interrupted = progress->crossed_signal;
    walk->frame = present_frame(walk);
    if (!walk->frame.region)
        return WALK_UNMAPPED;
    VEC_PUSH(&walk->unwinder->frames, walk->frame);
    return WALK_GOES_ON;
}

static enum walk_end walk_once(struct unwinder *unwinder, struct walk_input *input,
                               struct progress *progress)
{
    struct walk walk = {
        .unwinder = unwinder,
        .input = input,
        .arch = input->arch,
        .stack = &input->stack,
        .registers = input->registers,
        .was_interrupted = true,
        .floor = input->registers.values[input->arch->registers.stack_pointer],
    };
    walk.frame = present_frame(&walk);
    unwinder->frames.count = 0;
    VEC_PUSH(&unwinder->frames, walk.frame);
    enum walk_end status = walk.frame.region ? WALK_GOES_ON : WALK_UNMAPPED;
    bool may_hurry = !progress->by_rows && !unwinder->libunwind_only;
    while (status == WALK_GOES_ON) {
        if (may_hurry && step_while_plain(&walk)) {
            progress->in_libunwind = false;
            progress->frame_pointer_steps = 0;
        }
        status = step(&walk, progress);
        if (status == WALK_GOES_ON)
            status = arrive(&walk, progress);
    }
    return status;
}

enum walk_end unwind_stack(struct unwinder *unwinder, struct walk_input *input)
{
    struct progress progress = {0};
    enum walk_end end = walk_once(unwinder, input, &progress);
    if (progress.wants_rows)
        end = walk_once(unwinder, input, &(struct progress){.by_rows = true});
    return end;
}

void unwinder_free(struct unwinder *unwinder)
{
    VEC_FREE(&unwinder->frames);
    libunwind_free(unwinder->libunwind);
    unwinder->libunwind = NULL;
}
